"""What a worker does for its group of partitions in a round. No task changes its inputs."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from plaintree.distributed.partitions import Loaded, Part
from plaintree.distributed.spill import Spilled
from plaintree.fit.grow.bins import sample_rows
from plaintree.fit.grow.contest import Round
from plaintree.fit.grow.divide import Permutation, merge_nodes
from plaintree.fit.grow.grower import grow
from plaintree.fit.grow.histograms import new_histograms
from plaintree.fit.grow.records import Grown, Plan, new_root
from plaintree.fit.grow.rows import LocalRows, Question, Totals, Training
from plaintree.fit.source import Selection
from plaintree.model.columns import Column
from plaintree.table.encoded import Table


@dataclass(frozen=True)
class State:
    """A group's row orders, with each node's span in them, and what the last division found.

    Away from a worker, a node's `start` is its serial number: its row in `spans`.
    """

    held: list[Spilled]  # each a Permutation
    spans: list[np.ndarray]
    report: tuple[np.ndarray, np.ndarray]  # the nodes divided, and their children

    def __sizeof__(self) -> int:
        return sum(shelf.__sizeof__() for shelf in self.held)


@dataclass(frozen=True)
class Copied:
    """Some rows, taken out of their partitions, and the node that each is in."""

    values: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    owners: np.ndarray

    def __sizeof__(self) -> int:
        return self.values.nbytes

    def training(self, columns: tuple[Column, ...], plan: Plan, threads: int = 1) -> Training:
        table = Table.of_matrix(columns, self.values)
        return Training(table, self.y * plan.units.y, self.weights, plan.units.y, plan, threads)

    @staticmethod
    def joined(pieces: Sequence["Copied"]) -> "Copied":
        return Copied(
            *(np.concatenate(arrays, axis=-1) for arrays in zip(*(vars(each).values() for each in pieces), strict=True))
        )


def _each(
    loaded: list[Loaded], parts: list[Part], state: State, nodes: np.ndarray
) -> Iterator[tuple[LocalRows, np.ndarray]]:
    for source, part, held, spans in zip(loaded, parts, state.held, state.spans, strict=True):
        own = nodes.copy()
        own["start"], own["stop"] = spans[nodes["start"]].T
        yield LocalRows(part.training(source), Permutation(*held.arrays()), 1), own


def merge_reports(
    one: tuple[np.ndarray, np.ndarray], other: tuple[np.ndarray, np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    parents, children = one[0].copy(), one[1].copy()
    split = parents["split"]
    split["below"] = np.maximum(split["below"], other[0]["split"]["below"])
    split["cut"] = np.minimum(split["cut"], other[0]["split"]["cut"])
    merge_nodes(children, other[1].copy())
    return parents, children


def report_of(state: State) -> tuple[np.ndarray, np.ndarray]:
    return state.report


def start(loaded: list[Loaded], parts: list[Part], selection: Selection, plan: Plan) -> State:
    held, spans, roots = [], [], []
    for source, part in zip(loaded, parts, strict=True):
        rows = selection.rows(part.training(source, weights=True), part.partition(source))
        held.append(Spilled(rows.held))
        spans.append(np.array([[0, len(rows.held.y)]]))
        roots.append(rows.root(plan))
    return State(held, spans, reduce(merge_reports, [(root[:0], root) for root in roots]))


def divide(loaded: list[Loaded], parts: list[Part], state: State, plan: Plan, grown: Grown) -> State:
    held, spans, reports = [], [], []
    for (rows, nodes), old_spans in zip(_each(loaded, parts, state, grown.nodes), state.spans, strict=True):
        divided = replace(rows, held=rows.held.copy())
        children = divided.divide(plan, Grown(nodes, grown.sets.copy()), np.arange(len(nodes)))
        held.append(Spilled(divided.held))
        spans.append(np.concatenate([old_spans, np.column_stack([children["start"], children["stop"]])]))
        reports.append((nodes, children))
    return State(held, spans, reduce(merge_reports, reports))


def accumulate(loaded: list[Loaded], parts: list[Part], state: State, now: Round, size: int) -> np.ndarray:
    histograms = new_histograms(size)
    for place, (rows, nodes) in enumerate(_each(loaded, parts, state, now.nodes)):
        rows.accumulate(now._replace(nodes=nodes, histograms=histograms), 0, len(now.columns), fresh=not place)
    return histograms


def fetch(
    loaded: list[Loaded], parts: list[Part], state: State, now: Round, start: int, stop: int, most: int
) -> np.ndarray:
    found = _each(loaded, parts, state, now.nodes)
    return np.hstack([rows.fetch(now._replace(nodes=nodes), start, stop, most).copy() for rows, nodes in found])


def totals(
    loaded: list[Loaded], parts: list[Part], state: State, nodes: np.ndarray, questions: list[Question]
) -> list[Totals]:
    return reduce(add_totals, (rows.totals(own, questions) for rows, own in _each(loaded, parts, state, nodes)))


def add_totals(one: list[Totals], other: list[Totals]) -> list[Totals]:
    return [a + b for a, b in zip(one, other, strict=True)]


def copy_nodes(loaded: list[Loaded], parts: list[Part], state: State, nodes: np.ndarray) -> Copied:
    pieces = []
    for rows, own in _each(loaded, parts, state, nodes):
        spans = (rows.held.span(start, stop) for start, stop in own[["start", "stop"]].tolist())
        positions, y, weights = map(np.concatenate, zip(*spans, strict=True))
        owners = np.repeat(np.arange(len(own)), own["stop"] - own["start"])
        pieces.append(Copied(rows.training.table.matrix(positions), y, weights, owners))
    return Copied.joined(pieces)


def copy_sample(loaded: list[Loaded], parts: list[Part], state: State, share: float) -> Copied:
    pieces = []
    for rows, _ in _each(loaded, parts, state, new_root(0)):
        places = sample_rows(len(rows.held.y), math.ceil(share * len(rows.held.y)))
        positions, y, weights = (array[places] if len(array) else array for array in rows.held)
        pieces.append(Copied(rows.training.table.matrix(positions), y, weights, positions))
    return Copied.joined(pieces)


def plan_of(parts: list[Part]) -> Plan:
    return parts[0].plan


def finish(pieces: list[Copied], columns: tuple[Column, ...], plan: Plan, nodes: np.ndarray) -> list[Grown]:
    """Grow these nodes' subtrees on one worker."""
    copied = Copied.joined(pieces)
    training = copied.training(columns, plan)
    positions = np.split(np.argsort(copied.owners, kind="stable"), nodes["count"].cumsum()[:-1])
    found = zip(positions, nodes[["number", "priority"]].tolist(), strict=True)
    return [grow(LocalRows(training, training.permutation(at), 1, *node), plan) for at, node in found]
