"""Choose splits by refitting a formula on both sides. Each step is one pass over the rows, which many nodes share.

1. Rank the levels of each unordered column.
2. Put every column in buckets, and find the boundary at which two formulas fit best.
3. While the buckets beside that boundary hold several values, look again at just those two, more finely.
"""

import math
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any

import numpy as np

from plaintree.runtime.jit import in_python
from plaintree.table.encoded import Table
from plaintree.tree.grow.divide import Permutation
from plaintree.tree.grow.plan import Plan
from plaintree.tree.grow.records import GAPS_LEFT, GAPS_RIGHT, NO_GAPS, NO_SETS
from plaintree.tree.grow.rows import Question, Rows, Totals
from plaintree.tree.grow.split.gains import chance_gain, is_the_set
from plaintree.tree.grow.splitters import Splitter
from plaintree.tree.linear.buckets import (
    BELL,
    BUCKETING,
    BUCKETS,
    BY_LEVEL,
    COUNT,
    GAP_BUCKET,
    LOWEST,
    NEGATED_HIGHEST,
    WEIGHT,
    BucketSums,
    Limits,
    boundary_gains,
    even_bucketing,
)
from plaintree.tree.linear.moments import Measurer, Moments, Scales
from plaintree.tree.linear.select import best_terms, least_squares

#: The sides choose their terms from the node's own and this many more.
_EXTRA_TERMS = 7
#: Squares below this share of the node's are the rounding in its sums of products.
_ROUNDING = 1e-7
#: Scores within this share of that rounding are tied, and the first boundary wins.
_TIE = 0.01
#: With fewer levels than this, ranking them a second way seldom finds another split.
_RANKED_TWICE = 4
#: Where a split tests one level, this bucket holds all those that are not tried.
_UNTRIED = BUCKETS // 2
#: Means within this share of the node's spread differ only by rounding, and keep the levels' own order.
_EQUAL_MEANS = 1e-7
#: Each zoom narrows a threshold down some fifteenfold.
_MOST_ZOOMS = 6
#: Bounds the memory that the answers take.
_NODES_AT_ONCE = 64


class LinearSplitter(Splitter):
    """In judging a split, each term costs `plan.term_price` times the node's residual variance."""

    def __init__(self, rows: Rows) -> None:
        super().__init__(rows)
        self.moments = Measurer(rows).moments

    def are_small(self, plan: Plan, nodes: np.ndarray) -> np.ndarray:
        return np.zeros(len(nodes), bool)

    def find(self, plan: Plan, nodes: np.ndarray, searched: np.ndarray, inherited: None) -> tuple[np.ndarray, None]:
        places, sets = np.flatnonzero(searched), []
        for start in range(0, len(places), _NODES_AT_ONCE):
            sets += self._split(plan, nodes, places[start : start + _NODES_AT_ONCE])
        sizes = np.array([len(codes) for codes in sets])
        nodes["split"]["set_start"][places] = sizes.cumsum() - sizes
        nodes["split"]["set_size"][places] = sizes
        return np.concatenate(sets).astype(np.int32), None

    def _split(self, plan: Plan, nodes: np.ndarray, places: np.ndarray) -> list[np.ndarray]:
        """Give the nodes at these places their splits, and return the codes of each one's set."""
        batch = nodes.take(places)
        pairs = zip(places, self.moments(batch), strict=True)
        searches = [NodeSearch(plan, nodes[place], own).steps() for place, own in pairs]
        sets = [NO_SETS] * len(searches)
        answers: dict[int, Any] = dict.fromkeys(range(len(searches)))
        while True:
            questions = {}
            for k, answer in answers.items():
                try:
                    questions[k] = searches[k].send(answer)
                except StopIteration as finished:
                    sets[k] = finished.value
            if not questions:
                return sets
            totals = self.rows.totals(batch.take(list(questions)), list(questions.values()))
            answers = dict(zip(questions, totals, strict=True))


@dataclass(frozen=True)
class LevelSums:
    """Asks for each level's weight, and its sums of residuals under the node's own formula and of targets."""

    columns: np.ndarray
    sizes: np.ndarray  # the count of each column's codes
    terms: Scales
    slopes: np.ndarray
    mean: float

    def __call__(self, table: Table, part: Permutation) -> Totals:
        weights, target = part.weights_or_ones(), part.y - self.mean
        residual = target - np.einsum("i,ij", self.slopes, self.terms.standard(table, part.rows))
        # The columns' levels stand end to end, and one more place takes every gap.
        n_levels, starts = self.sizes.sum(), self.sizes.cumsum() - self.sizes
        places = np.fmin(table.matrix(part.rows, self.columns) + starts[:, None], n_levels).astype(np.intp).ravel()
        figures = (weights, weights * residual, weights * target)
        sums = [np.bincount(places, np.tile(figure, len(self.columns)), n_levels + 1)[:-1] for figure in figures]
        return Totals(np.array(sums))


@dataclass(frozen=True)
class Boundary:
    """The left side is `bucket` and, unless one level is tested, the buckets before it."""

    bucketing: np.void  # BUCKETING
    sums: np.ndarray  # of each bucket
    minima: np.ndarray
    bucket: int
    gaps_right: bool
    gain: float
    score: float  # the gain less the bucketing's penalty

    def finer_bucketing(self) -> np.ndarray | None:
        """Even buckets over the two beside the boundary; None if they have no values left to part."""
        later = self.bucket + 1 + np.flatnonzero(self.sums[self.bucket + 1 : GAP_BUCKET, COUNT])
        if self.bucketing["method"] == BY_LEVEL or not len(later):  # With no later bucket, only the gaps go right.
            return None
        beside = self.minima[[self.bucket, later[0]]]
        lowest, highest = beside[:, LOWEST], -beside[:, NEGATED_HIGHEST]
        return None if (lowest == highest).all() else even_bucketing(self.bucketing, lowest[0], highest[1])


class NodeSearch:
    def __init__(self, plan: Plan, node: np.void, moments: Moments) -> None:
        self.plan, self.node, self.moments = plan, node, moments
        self.rounding = _ROUNDING * node["loss"]
        self.pool = _pool_of_terms(moments, plan.max_terms + _EXTRA_TERMS)
        self.terms = best_terms(moments.products, plan.max_terms)
        self.slopes, self.squares = least_squares(moments.products, self.terms)
        self.noise = self.squares / node["count"]
        self.bucketings = self._ordered_bucketings()
        self.level_buckets = np.zeros(1, np.uint8)

    def steps(self) -> Generator[Question, Totals, np.ndarray]:
        """Yields questions to the rows, and is sent their answers. Returns the codes of the split's set."""
        if self.squares < self.rounding:  # One formula fits these rows, so no split can gain.
            return NO_SETS
        about = self.plan.columns
        unordered = np.flatnonzero(about["by_set"] & about["offered"] & (about["levels"] > 0))
        if len(unordered):
            sizes, terms = about["levels"][unordered], self.moments.scales.take(self.terms)
            by_level = yield LevelSums(unordered, sizes, terms, self.slopes, self.node["mean"])
            self._add_level_bucketings(unordered, np.split(by_level.sums, sizes.cumsum()[:-1], axis=1))
        if not self.bucketings:
            return NO_SETS

        bucketings = np.array(self.bucketings, BUCKETING)
        by_column = np.argsort(bucketings["column"], kind="stable")  # Ties go to the first.
        best = yield from self._best_boundary(bucketings[by_column])
        if not best.score > self.rounding:
            return NO_SETS
        for _ in range(_MOST_ZOOMS):
            if (finer := best.finer_bucketing()) is None:
                break
            closer = yield from self._best_boundary(finer)
            if not closer.score >= best.score - self.rounding:
                break
            best = closer
        return self._write_split(best) if best.score > self.rounding else NO_SETS

    def _add_level_bucketings(self, columns: np.ndarray, level_sums: list[np.ndarray]) -> None:
        plan, spread = self.plan, math.sqrt(self.node["squares"] / self.node["weight"])
        lookups, start = [], 0
        for column, (weights, residuals, targets) in zip(columns.tolist(), level_sums, strict=True):
            n_present, n_codes = int(np.count_nonzero(weights)), len(weights)
            penalty = plan.level_penalty * in_python(chance_gain)(n_present, plan.one_level, self.noise)
            twice = n_present >= _RANKED_TWICE and not plan.one_level
            for totals in (residuals, targets) if twice else (residuals,):
                ranked = _ranked_levels(weights, totals, spread)
                if plan.one_level:
                    lookups.append(_single_buckets(ranked, n_codes, plan.columns["other"][column]))
                else:
                    lookups.append(_subset_buckets(ranked, n_codes))
                self.bucketings.append((column, BY_LEVEL, 0.0, 0.0, 0.0, start, penalty))
                start += n_codes
        self.level_buckets = np.concatenate(lookups)

    def _write_split(self, best: Boundary) -> np.ndarray:
        split, loss = self.node["split"], self.node["loss"]
        by_level = best.bucketing["method"] == BY_LEVEL
        filled = best.sums[:, COUNT] > 0
        buckets = np.arange(len(filled))
        singly = by_level and self.plan.one_level
        right = filled & (buckets != best.bucket if singly else buckets > best.bucket)
        right[GAP_BUCKET] = best.gaps_right

        codes, cut = NO_SETS, np.inf
        if not by_level:
            cut = best.minima[:GAP_BUCKET, LOWEST][right[:GAP_BUCKET]].min(initial=np.inf)
        elif right[:GAP_BUCKET].any():
            right, codes = self._set_side(best, right)
        split["column"], split["cut"], split["gain"] = best.bucketing["column"], cut, best.gain
        split["gaps"] = NO_GAPS if not filled[GAP_BUCKET] else GAPS_RIGHT if right[GAP_BUCKET] else GAPS_LEFT
        split["score"] = np.float32(best.score / loss) * loss  # Scores that differ only by rounding then tie.
        return codes

    def _ordered_bucketings(self) -> list[tuple[float, ...]]:
        scales, deviation = self.moments.scales, self.moments.deviation
        spreads = np.where(deviation > 0, deviation * scales.width, 1.0)
        about = self.plan.columns[scales.columns]
        offered = np.flatnonzero(about["offered"]).tolist()
        return [(scales.columns[k], BELL, scales.centre[k], spreads[k], about["step"][k], 0, 0.0) for k in offered]

    def _best_boundary(self, bucketings: np.ndarray) -> Generator[Question, Totals, Boundary]:
        plan, pool = self.plan, self.moments.scales.take(self.pool)
        answer = yield BucketSums(pool, self.node["mean"], bucketings, self.level_buckets)
        singly = (bucketings["method"] == BY_LEVEL) & plan.one_level
        limits = Limits(plan.min_rows, plan.max_terms, float(plan.term_price * self.noise))
        gains = boundary_gains(answer.sums, singly, len(self.pool), limits)
        gains[singly, _UNTRIED] = -np.inf
        scores = gains - bucketings["penalty"][:, None, None]
        first_best = np.unravel_index(np.argmax(scores >= scores.max() - _TIE * self.rounding), scores.shape)
        place, bucket, gaps_right = map(int, first_best)
        sums, minima = answer.sums[place].copy(), answer.minima[place].copy()  # Views would keep every column's.
        return Boundary(
            bucketings[place], sums, minima, bucket, bool(gaps_right), gains[first_best], scores[first_best]
        )

    def _set_side(self, best: Boundary, side: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of a side's buckets and the rest, those that are the set; and the codes of their levels."""
        about, start = self.plan.columns[best.bucketing["column"]], best.bucketing["level_start"]
        buckets = self.level_buckets[start : start + about["levels"]]
        present = np.flatnonzero(buckets != GAP_BUCKET)
        inside, is_other = side[buckets[present]], present == about["other"]
        weights = best.sums[side, WEIGHT].sum(), best.sums[~side, WEIGHT].sum()
        others = (is_other & inside).any(), (is_other & ~inside).any()
        if not self.plan.one_level and in_python(is_the_set)(*weights, *others, inside[-1]):
            return side, present[inside]
        return ~side, present[~inside]


def _pool_of_terms(moments: Moments, size: int) -> np.ndarray:
    """The node's best terms, and then any other column that varies: it may matter on one side alone."""
    best = best_terms(moments.products, size)
    is_spare = moments.deviation[: moments.n_candidates] != 0
    is_spare[best] = False
    return np.append(best, np.flatnonzero(is_spare))[:size]


def _ranked_levels(weights: np.ndarray, totals: np.ndarray, spread: float) -> np.ndarray:
    """The codes of the levels that have any weight, in order of their means."""
    present = np.flatnonzero(weights)
    means = totals[present] / weights[present]
    return present[np.argsort(np.rint(means / (_EQUAL_MEANS * spread)), kind="stable")]


def _subset_buckets(ranked: np.ndarray, n_codes: int) -> np.ndarray:
    """A bucket for each code, with the ranked levels spread evenly. A level that is absent gets the gaps'."""
    buckets = np.full(n_codes, GAP_BUCKET, np.uint8)
    buckets[ranked] = np.arange(len(ranked)) * BUCKETS // len(ranked)
    return buckets


def _single_buckets(ranked: np.ndarray, n_codes: int, other: int) -> np.ndarray:
    """A bucket of its own for each of the most extreme levels. *Other* cannot be named, so it is never tried."""
    buckets = np.full(n_codes, GAP_BUCKET, np.uint8)
    buckets[ranked] = _UNTRIED
    named = ranked[ranked != other]
    lowest = named[:_UNTRIED]
    highest = named[_UNTRIED:][::-1][: BUCKETS - 1 - _UNTRIED]
    buckets[lowest] = np.arange(len(lowest))
    buckets[highest] = BUCKETS - 1 - np.arange(len(highest))
    return buckets
