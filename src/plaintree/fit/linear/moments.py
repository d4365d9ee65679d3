"""Each node's ranges, means and sums of products, gathered by questions that add up over partitions."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np

from plaintree.errors import PlaintreeError
from plaintree.fit.grow.divide import Permutation
from plaintree.fit.grow.rows import Question, Rows, Totals
from plaintree.table.encoded import Table

Result = TypeVar("Result")
#: Work on one node that asks questions of its rows, so that many nodes can share each pass over the data.
Inquiry = Generator[Question, Totals, Result]


def inquire(rows: Rows, nodes: np.ndarray, inquiries: Sequence[Inquiry[Result]]) -> list[Result]:
    results: list[Any] = [None] * len(nodes)
    answers: dict[int, Any] = dict.fromkeys(range(len(nodes)))
    while answers:
        questions = {}
        for place, answer in answers.items():
            try:
                questions[place] = inquiries[place].send(answer)
            except StopIteration as done:
                results[place] = done.value
        totals = rows.totals(nodes.take(list(questions)), list(questions.values())) if questions else []
        answers = dict(zip(questions, totals, strict=True))
    return results


@dataclass(frozen=True)
class Moments:
    """One node's columns. Those with an order (numbers, dates, ordered levels) are `measured`; of those, the
    first few may be terms. A *standard* value is `(x - centre) / width`, and 0 where `x` is missing."""

    measured: np.ndarray
    low: np.ndarray
    high: np.ndarray
    centre: np.ndarray
    width: np.ndarray
    deviation: np.ndarray  # of the standard values that are present
    products: np.ndarray  # weighted and centred, of the terms' standard values and then the target
    y_range: np.ndarray


def weights_of(held: Permutation) -> np.ndarray:
    return held.weights if len(held.weights) else np.ones(len(held.y))


def standard(values: np.ndarray, centre: np.ndarray, width: np.ndarray) -> np.ndarray:
    """Standardise (columns, rows) values in place."""
    values -= centre[:, None]
    values /= width[:, None]
    values[np.isnan(values)] = 0.0
    return values


def measure(node: np.void, measured: np.ndarray, n_terms: int, crossed: bool = True) -> Inquiry[Moments]:
    """Without `crossed`, `products` is only two rows: each term with itself and with the target."""
    extents = yield partial(_extents, measured, node["weight"])
    share, seen = extents.sums[0], extents.sums[0] > 0
    low, high = np.where(seen, extents.minima[0], 0.0), np.where(seen, -extents.minima[1], 0.0)
    share = np.where(seen, share, 1.0)
    centre, width = np.clip(extents.sums[1] / share, low, high), np.where(low < high, high / 2 - low / 2, 1.0)
    if node["number"] == 0 and len(extreme := measured[(width < 1e-100) | (width > 1e100)]):
        raise PlaintreeError(
            f"Linear leaves need each column's range to lie between 1e-100 and 1e100, and that of column "
            f"{extreme[0]} (counting from 0) does not. Rescale it, or use constant leaves."
        )
    sums = (yield partial(_products, measured, centre, width, n_terms, node["mean"], crossed)).sums
    deviation = np.sqrt(sums[: len(measured)] / (share * node["weight"]))
    products, y_range = (sums[len(measured) :].reshape(-1, n_terms + 1), np.array([node["lowest"], node["highest"]]))
    return Moments(measured, low, high, centre, width, deviation, products, y_range)


def _extents(measured: np.ndarray, whole: float, table: Table, held: Permutation) -> Totals:
    values, weights = table.matrix(held.rows, measured), weights_of(held) / whole
    minima = np.array([np.fmin.reduce(values, axis=1), -np.fmax.reduce(values, axis=1)])
    values[gaps := np.isnan(values)] = 0.0
    return Totals(np.array([np.einsum("ij,j", ~gaps, weights), np.einsum("ij,j", values, weights)]), minima)


def _products(
    measured: np.ndarray,
    centre: np.ndarray,
    width: np.ndarray,
    n_terms: int,
    mean: float,
    crossed: bool,
    table: Table,
    held: Permutation,
) -> Totals:
    values, root = standard(table.matrix(held.rows, measured), centre, width), np.sqrt(weights_of(held))
    values *= root
    both = np.vstack([values[:n_terms], (held.y - mean) * root])
    products = both @ both.T if crossed else np.array([np.einsum("ij,ij->i", both, both), both @ both[-1]])
    return Totals(np.append(np.einsum("ij,ij->i", values, values), products), np.empty(0))
