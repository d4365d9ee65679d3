"""What a worker does for its group of partitions in a round. No task changes its inputs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from plaintree.distributed.partitions import BinnedPart, Loaded
from plaintree.distributed.spill import Spilled
from plaintree.fit.source import Selection
from plaintree.model.columns import Column
from plaintree.table.encoded import Table
from plaintree.tree.grow.divide import Permutation
from plaintree.tree.grow.grower import grow
from plaintree.tree.grow.plan import Plan
from plaintree.tree.grow.records import NO_NODES, Grown
from plaintree.tree.grow.rounds.contested import Marks
from plaintree.tree.grow.rounds.histograms import Batch, new_histograms
from plaintree.tree.grow.rows import LocalRows, Question, Totals, Training
from plaintree.tree.grow.summaries import merge_nodes


class Report(NamedTuple):
    """The nodes that were last divided, and their children."""

    parents: np.ndarray
    children: np.ndarray


@dataclass(frozen=True)
class State:
    """A group's row orders, with each node's span in them, and what the last division found.

    Away from a worker, a node's `start` is its serial number: its row in `spans`.
    """

    permutations: list[Spilled]
    spans: list[np.ndarray]
    report: Report

    def __sizeof__(self) -> int:
        return sum(spilled.__sizeof__() for spilled in self.permutations)


class Held(NamedTuple):
    """All that a worker holds of one group of partitions."""

    loaded: list[Loaded]
    parts: list[BinnedPart]
    state: State

    def each(self, nodes: np.ndarray) -> Iterator[tuple[LocalRows, np.ndarray]]:
        """Each partition's rows, with a copy of `nodes` that has their spans in that partition."""
        state = self.state
        for loaded, part, spilled, spans in zip(self.loaded, self.parts, state.permutations, state.spans, strict=True):
            own = nodes.copy()
            own["start"], own["stop"] = spans[nodes["start"]].T
            yield LocalRows(part.training(loaded), Permutation(*spilled.arrays()), 1), own


@dataclass(frozen=True)
class Copied:
    """Some rows, taken out of their partitions, and the node that each is in."""

    values: np.ndarray
    y: np.ndarray  # scaled, as are the weights
    weights: np.ndarray
    owners: np.ndarray

    def __sizeof__(self) -> int:
        return self.values.nbytes

    @staticmethod
    def joined(pieces: Sequence["Copied"]) -> "Copied":
        by_field = zip(*((piece.values, piece.y, piece.weights, piece.owners) for piece in pieces), strict=True)
        return Copied(*(np.concatenate(arrays, axis=-1) for arrays in by_field))


def merge_reports(one: Report, other: Report) -> Report:
    parents, children = one.parents.copy(), one.children.copy()
    split = parents["split"]
    split["below"] = np.maximum(split["below"], other.parents["split"]["below"])
    split["cut"] = np.minimum(split["cut"], other.parents["split"]["cut"])
    merge_nodes(children, other.children.copy())
    return Report(parents, children)


def start(loaded: list[Loaded], parts: list[BinnedPart], selection: Selection, plan: Plan) -> State:
    permutations, spans, reports = [], [], []
    for source, part in zip(loaded, parts, strict=True):
        rows = part.training(source, weights=True).selected(selection, part.partition(source))
        permutations.append(Spilled(rows.permutation))
        spans.append(np.array([[0, len(rows.permutation.y)]]))
        reports.append(Report(NO_NODES, rows.root(plan)))
    return State(permutations, spans, reduce(merge_reports, reports))


def divide(held: Held, plan: Plan, grown: Grown) -> State:
    permutations, spans, reports = [], [], []
    for (rows, nodes), old_spans in zip(held.each(grown.nodes), held.state.spans, strict=True):
        divided = replace(rows, permutation=rows.permutation.copy())
        children = divided.divide(plan, Grown(nodes, grown.sets.copy()), np.arange(len(nodes)))
        permutations.append(Spilled(divided.permutation))
        spans.append(np.concatenate([old_spans, np.column_stack([children["start"], children["stop"]])]))
        reports.append(Report(nodes, children))
    return State(permutations, spans, reduce(merge_reports, reports))


def accumulate(held: Held, batch: Batch, columns: tuple[int, int], size: int) -> np.ndarray:
    """The histograms as plain floats, which add up."""
    histograms = new_histograms(size)
    for place, (rows, nodes) in enumerate(held.each(batch.nodes)):
        rows.accumulate(batch._replace(nodes=nodes), columns, histograms, fresh=not place)
    return histograms.view(np.float64)


def fetch(held: Held, batch: Batch, marks: Marks, columns: tuple[int, int], most: int) -> np.ndarray:
    found = held.each(batch.nodes)
    return np.concatenate([rows.fetch(batch._replace(nodes=own), marks, columns, most).copy() for rows, own in found])


def totals(held: Held, nodes: np.ndarray, questions: list[Question]) -> list[Totals]:
    return reduce(add_totals, (rows.totals(own, questions) for rows, own in held.each(nodes)))


def add_totals(one: list[Totals], other: list[Totals]) -> list[Totals]:
    return [a + b for a, b in zip(one, other, strict=True)]


def copy_nodes(held: Held, nodes: np.ndarray) -> Copied:
    pieces = []
    for rows, own in held.each(nodes):
        spans = (rows.permutation.span(start, stop) for start, stop in own[["start", "stop"]].tolist())
        positions, y, weights = map(np.concatenate, zip(*spans, strict=True))
        owners = np.repeat(np.arange(len(own)), own["stop"] - own["start"])
        pieces.append(Copied(rows.training.table.matrix(positions), y, weights, owners))
    return Copied.joined(pieces)


def finish(pieces: list[Copied], columns: tuple[Column, ...], plan: Plan, nodes: np.ndarray) -> list[Grown]:
    """Grow these nodes' subtrees on one worker."""
    copied = Copied.joined(pieces)
    training = Training(Table.of_matrix(columns, copied.values), copied.y * plan.units.y, copied.weights, plan)
    positions = np.split(np.argsort(copied.owners, kind="stable"), nodes["count"].cumsum()[:-1])
    found = zip(positions, nodes[["number", "priority"]].tolist(), strict=True)
    return [grow(LocalRows(training, training.permutation(at), 1, *node), plan) for at, node in found]
