"""Each node's ranges, means and sums of products, from two passes over rows that may be in partitions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from plaintree.errors import PlaintreeError
from plaintree.table.encoded import Table
from plaintree.tree.grow.divide import Permutation
from plaintree.tree.grow.rows import Rows, Totals

#: The numeric columns that may be terms: in a wider table, those most correlated with the target.
MOST_CANDIDATES = 64
#: Between these half-ranges, no slope or product leaves float64.
_NARROWEST, _WIDEST = 1e-100, 1e100


@dataclass(frozen=True)
class Scales:
    """Turns columns into *standard* values: `(x - centre) / width`, and 0 where `x` is missing."""

    columns: np.ndarray  # places in the table
    centre: np.ndarray  # the weighted mean
    width: np.ndarray  # half of the range, or 1 if there is none

    def take(self, places: np.ndarray | slice) -> "Scales":
        return Scales(self.columns[places], self.centre[places], self.width[places])

    def standard(self, table: Table, rows: np.ndarray) -> np.ndarray:
        """The (columns, rows) standard values."""
        values = table.matrix(rows, self.columns)
        values -= self.centre[:, None]
        values /= self.width[:, None]
        values[np.isnan(values)] = 0.0
        return values


@dataclass(frozen=True)
class _Extents:
    """What the first pass finds. A column of nothing but gaps counts as zeros."""

    scales: Scales
    low: np.ndarray
    high: np.ndarray
    has_gaps: np.ndarray
    present: np.ndarray  # the share of the weight that has a value

    @staticmethod
    def of(columns: np.ndarray, totals: Totals) -> "_Extents":
        (present, total, gaps_seen), (lowest, negated_highest) = totals.sums, totals.minima
        seen = present > 0
        low, high = np.where(seen, lowest, 0.0), np.where(seen, -negated_highest, 0.0)
        present = np.where(seen, present, 1.0)
        centre = np.clip(total / present, low, high)
        width = np.where(low < high, high / 2 - low / 2, 1.0)
        return _Extents(Scales(columns, centre, width), low, high, gaps_seen > 0, present)


@dataclass(frozen=True)
class Moments(_Extents):
    """One node's columns that have an order. The first `n_candidates` of them may be terms."""

    deviation: np.ndarray  # of the standard values that are present
    products: np.ndarray  # weighted and centred: of the candidates' standard values, and then the target
    weight: float
    y_range: np.ndarray

    @property
    def n_candidates(self) -> int:
        return len(self.products) - 1

    @property
    def candidates(self) -> Scales:
        return self.scales.take(slice(self.n_candidates))

    def only(self, columns: Sequence[int]) -> "Moments":
        """The moments with every candidate but these table columns made constant, so that none is selected."""
        stays = np.append(np.isin(self.candidates.columns, columns), True)
        return replace(self, products=self.products * np.outer(stays, stays))


class Measurer:
    """Measures the nodes of one tree, each of them once. The root must be first in the first call."""

    def __init__(self, rows: Rows) -> None:
        numeric = [place for place, column in enumerate(rows.columns) if column.kind == "numeric"]
        others = [place for place, column in enumerate(rows.columns) if column.kind == "date" or column.ordered]
        self.rows = rows
        self.columns, self.n_candidates = np.array(numeric + others, np.int64), len(numeric)
        self.known: dict[int, Moments] = {}

    def moments(self, nodes: np.ndarray) -> list[Moments]:
        """The moments of these nodes, none of which may be empty."""
        if self.n_candidates > MOST_CANDIDATES:
            self._screen_candidates(nodes[:1])
        numbers = nodes["number"].tolist()
        new = nodes.compress([number not in self.known for number in numbers])
        if len(new):
            self.known.update(zip(new["number"].tolist(), self._measure(new), strict=True))
        return [self.known[number] for number in numbers]

    def _screen_candidates(self, root: np.ndarray) -> None:
        """Move the numeric columns least correlated with the target behind the candidates."""
        candidates = self._extents(root)[0].scales.take(slice(self.n_candidates))
        squares, with_target = self.rows.totals(root, [partial(_with_target, candidates, root["mean"][0])])[0].sums
        explained = np.divide(with_target**2, squares, out=np.zeros(len(squares)), where=squares > 0)
        # In single precision, columns that differ only by rounding tie, and keep their order.
        weak = np.argsort(-explained.astype(np.float32), kind="stable")[MOST_CANDIDATES:]
        self.columns = np.append(np.delete(self.columns, weak), self.columns[weak])
        self.n_candidates = MOST_CANDIDATES

    def _extents(self, nodes: np.ndarray) -> list[_Extents]:
        questions = [partial(_extent_totals, self.columns, weight) for weight in nodes["weight"].tolist()]
        extents = [_Extents.of(self.columns, totals) for totals in self.rows.totals(nodes, questions)]
        if nodes["number"][0] == 0:
            width = extents[0].scales.width
            for place in self.columns[(width < _NARROWEST) | (width > _WIDEST)].tolist():
                raise PlaintreeError(
                    f"Linear leaves need each column's range to lie between 1e-100 and 1e100, and that of column "
                    f"{self.rows.columns[place].name!r} does not. Rescale it, or use constant leaves."
                )
        return extents

    def _measure(self, nodes: np.ndarray) -> list[Moments]:
        extents, size = self._extents(nodes), self.n_candidates + 1
        questions = [
            partial(_product_totals, own.scales, self.n_candidates, mean)
            for own, mean in zip(extents, nodes["mean"].tolist(), strict=True)
        ]
        measured = []
        for node, own, totals in zip(nodes, extents, self.rows.totals(nodes, questions), strict=True):
            squares, products = totals.sums[: len(self.columns)], totals.sums[len(self.columns) :].reshape(size, size)
            weight, y_range = node["weight"], np.array([node["lowest"], node["highest"]])
            deviation = np.sqrt(squares / (own.present * weight))
            measured.append(
                Moments(**vars(own), deviation=deviation, products=products, weight=weight, y_range=y_range)
            )
        return measured


def _extent_totals(columns: np.ndarray, node_weight: float, table: Table, part: Permutation) -> Totals:
    values, shares = table.matrix(part.rows, columns), part.weights_or_ones() / node_weight
    minima = np.array([np.fmin.reduce(values, axis=1), -np.fmax.reduce(values, axis=1)])
    gaps = np.isnan(values)
    values[gaps] = 0.0
    sums = np.einsum("ij,j", ~gaps, shares), np.einsum("ij,j", values, shares), gaps.any(axis=1)
    return Totals(np.array(sums), minima)


def _product_totals(scales: Scales, n_candidates: int, mean: float, table: Table, part: Permutation) -> Totals:
    """Each column's sum of squares, and then the flattened `Moments.products`."""
    root_weights = np.sqrt(part.weights_or_ones())
    values = scales.standard(table, part.rows)
    values *= root_weights
    with_target = np.vstack([values[:n_candidates], (part.y - mean) * root_weights])
    return Totals(np.append(np.einsum("ij,ij->i", values, values), with_target @ with_target.T))


def _with_target(scales: Scales, mean: float, table: Table, part: Permutation) -> Totals:
    """Each column's sum of squares, and its sum of products with the target."""
    values, weights = scales.standard(table, part.rows), part.weights_or_ones()
    sums = np.einsum("ij,ij,j->i", values, values, weights), values @ (weights * (part.y - mean))
    return Totals(np.array(sums))
