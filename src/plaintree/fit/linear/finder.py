"""Choose each split by refitting a formula on both of its sides."""

from dataclasses import replace
from functools import partial

import numpy as np

from plaintree.fit.grow.divide import Permutation
from plaintree.fit.grow.records import GAPS_LEFT, GAPS_RIGHT, NO_GAPS, NO_SETS, Plan
from plaintree.fit.grow.rounds import Unbatched
from plaintree.fit.grow.rows import Rows, Totals
from plaintree.fit.linear.buckets import BELL, BUCKETS, LEVELS, STEPS, VIEW, BucketSums, score_boundaries
from plaintree.fit.linear.moments import Inquiry, Moments, inquire, measure, standard, weights_of
from plaintree.fit.linear.select import best_terms, slopes_of
from plaintree.model.columns import Column
from plaintree.table.encoded import Table

#: The numeric columns that may be terms: in a wider table, those most correlated with the target.
MOST_CANDIDATES = 64
_EXTRA_TERMS = 7
_ZOOMS = 6
_NODES_AT_ONCE = 64


class LinearFinder(Unbatched):
    """In judging a split, each term costs `term_price` times the node's residual variance."""

    def __init__(self, rows: Rows, columns: tuple[Column, ...], max_terms: int, term_price: float) -> None:
        self.rows, self.max_terms, self.term_price = rows, max_terms, term_price
        self.known: dict[int, Moments] = {}
        numeric = [place for place, column in enumerate(columns) if column.kind == "numeric"]
        others = [place for place, column in enumerate(columns) if column.kind == "date" or column.ordered]
        self.measured, self.n_terms = np.array(numeric + others, np.int64), len(numeric)

    def are_small(self, plan: Plan, nodes: np.ndarray) -> np.ndarray:
        return np.zeros(len(nodes), bool)

    def moments(self, nodes: np.ndarray) -> list[Moments]:
        """The moments of these nodes. The root must be first, in the first call."""
        if self.n_terms > MOST_CANDIDATES:
            own, shared = inquire(self.rows, nodes[:1], [measure(nodes[0], self.measured, self.n_terms, False)])[
                0
            ].products
            weak = np.argsort(-(shared**2 / (own + 1e-300))[:-1].astype(np.float32), kind="stable")[MOST_CANDIDATES:]
            self.measured = np.append(np.delete(self.measured, weak), self.measured[weak])
            self.n_terms = MOST_CANDIDATES
        new = nodes.compress([number not in self.known for number in nodes["number"].tolist()])
        found = inquire(self.rows, new, [measure(node, self.measured, self.n_terms) for node in new])
        self.known.update(zip(new["number"].tolist(), found, strict=True))
        return [self.known[number] for number in nodes["number"].tolist()]

    def find(self, plan: Plan, nodes: np.ndarray, searched: np.ndarray, inherited: None) -> tuple[np.ndarray, None]:
        places, sets = np.flatnonzero(searched), []
        for start in range(0, len(places), _NODES_AT_ONCE):
            some = places[start : start + _NODES_AT_ONCE]
            inquiries = map(partial(self._search, plan), map(nodes.__getitem__, some), self.moments(nodes.take(some)))
            sets += inquire(self.rows, nodes.take(some), list(inquiries))
        sizes = np.array([len(codes) for codes in sets])
        nodes["split"]["set_start"][places], nodes["split"]["set_size"][places] = (sizes.cumsum() - sizes, sizes)
        return np.concatenate(sets).astype(np.int32), None

    def _search(self, plan: Plan, node: np.void, moments: Moments) -> Inquiry[np.ndarray]:
        """Give `node` its split, and return the codes of its set."""
        pool = best_terms(moments.products, self.max_terms + _EXTRA_TERMS, 0.0)
        terms = pool[: self.max_terms]
        slopes = slopes_of(moments.products, terms)
        variance = (moments.products[-1, -1] - slopes @ moments.products[terms, -1]) / node["count"]
        blur = 1e-7 * node["loss"]
        if variance * node["count"] < blur:
            return NO_SETS
        spare = np.setdiff1d(np.flatnonzero(moments.deviation[: self.n_terms]), pool)
        pool = np.append(pool, spare)[: self.max_terms + _EXTRA_TERMS]

        scales = moments.deviation * moments.width + (moments.deviation == 0)
        views = [
            (self.measured[k], BELL, moments.centre[k], scales[k], 0)
            for k in np.flatnonzero(plan.columns["offered"][self.measured])
        ]
        tables, handicaps = [np.zeros(1, np.uint8)], [0.0] * len(views)
        if len(by_set := np.flatnonzero(plan.columns["by_set"] & (plan.columns["levels"] > 0))):
            formula = (self.measured[terms], moments.centre[terms], moments.width[terms], slopes, node["mean"])
            sums = (yield partial(_level_sums, by_set, plan.columns["levels"][by_set], *formula)).sums
            for column, own in zip(
                by_set, np.split(sums, plan.columns["levels"][by_set].cumsum()[:-1], axis=1), strict=True
            ):
                present = np.count_nonzero(own[0])
                for totals in own[1 : 2 if present < 4 or plan.one_level else 3]:
                    views.append((column, LEVELS, 0.0, 0.0, sum(map(len, tables))))
                    tables.append(
                        _level_buckets(own[0], totals, np.sqrt(node["squares"] / node["weight"]), plan.one_level)
                    )
                    handicaps.append(plan.level_penalty * variance * max(present - 2, 0) * (not plan.one_level))
        if not views:
            return NO_SETS
        order = np.argsort([view[0] for view in views], kind="stable")
        question = BucketSums(
            self.measured[pool],
            moments.centre[pool],
            moments.width[pool],
            node["mean"],
            np.array(views, VIEW)[order],
            np.concatenate(tables),
        )
        choose = partial(self._choose, plan, question, self.term_price * variance, blur)
        totals = yield question
        view, bucket, gaps_right, gain, score = choose(totals, question.views, np.array(handicaps)[order])
        best, sums, minima = question.views[view : view + 1], totals.sums[view], totals.minima[view]
        for _ in range(_ZOOMS if best["shape"][0] == BELL and score > blur else 0):
            following = bucket + 1 + np.flatnonzero(sums[bucket + 1 : BUCKETS, 0])
            if not len(following) or not (minima[[bucket, following[0]]].sum(axis=1) < 0).any():
                break
            low, high = minima[bucket, 0], -minima[following[0], 1]
            closer = np.array([(best["column"][0], STEPS, low, (high / 2 - low / 2) * 2 / (BUCKETS - 2.5), 0)], VIEW)
            totals = yield replace(question, views=closer)
            if (found := choose(totals, closer, np.zeros(1)))[4] < score - blur:
                break
            (_, bucket, gaps_right, gain, score), sums, minima = found, totals.sums[0], totals.minima[0]
        if score <= blur:
            return NO_SETS

        split, column = node["split"], best["column"][0]
        split["column"], split["gain"], split["score"], split["cut"] = (
            column,
            gain,
            np.float32(score / node["loss"]) * node["loss"],
            np.inf,
        )
        right = sums[:, 0] > 0
        right[bucket if plan.one_level and best["shape"][0] == LEVELS else slice(bucket + 1)] = False
        right[BUCKETS] &= bool(gaps_right)
        codes: np.ndarray = NO_SETS
        if best["shape"][0] != LEVELS:
            split["cut"] = minima[:BUCKETS, 0][right[:BUCKETS]].min(initial=np.inf)
        elif right[:BUCKETS].any():
            if plan.one_level or 2 * sums[right, 1].sum() > sums[:, 1].sum() * (1 + 1e-12):
                right = ~right
            table = question.tables[best["table"][0] :][: plan.columns["levels"][column]]
            codes = np.flatnonzero(right[table] & (table < BUCKETS))
        split["gaps"] = NO_GAPS if not sums[BUCKETS, 0] else GAPS_RIGHT if right[BUCKETS] else GAPS_LEFT
        return codes

    def _choose(
        self,
        plan: Plan,
        question: BucketSums,
        price: float,
        blur: float,
        totals: Totals,
        views: np.ndarray,
        handicaps: np.ndarray,
    ) -> tuple[int, int, int, float, float]:
        """The first (view, bucket, side of the gaps) within rounding of the best, with its gain and score."""
        size, sums = len(question.terms) + 1, totals.sums
        gains, singly = (np.full((len(views), BUCKETS, 2), -np.inf), (views["shape"] == LEVELS) & plan.one_level)
        room = (
            np.empty((4, sums.shape[2])),
            np.empty((size, size)),
            np.empty((self.max_terms + 2, size)),
            np.empty(size + self.max_terms, np.int64),
        )
        score_boundaries(sums, singly, plan.min_rows, self.max_terms, price, *room, gains)
        gains[singly, BUCKETS // 2] = -np.inf  # It may hold many levels.
        scores = gains - handicaps[:, None, None]
        place = np.unravel_index(np.argmax(scores >= scores.max() - blur / 100), scores.shape)
        return int(place[0]), int(place[1]), int(place[2]), gains[place], scores[place]


def _level_sums(
    columns: np.ndarray,
    sizes: np.ndarray,
    terms: np.ndarray,
    centre: np.ndarray,
    width: np.ndarray,
    slopes: np.ndarray,
    mean: float,
    table: Table,
    held: Permutation,
) -> Totals:
    """Each level's weight, and its sums of the formula's residual and of the target."""
    weights, target = weights_of(held), held.y - mean
    residual = target - np.einsum("i,ij", slopes, standard(table.matrix(held.rows, terms), centre, width))
    codes = table.matrix(held.rows, columns) + (sizes.cumsum() - sizes)[:, None]
    codes = np.fmin(codes, sizes.sum()).astype(np.intp).ravel()
    sums = [
        np.bincount(codes, np.tile(each, len(columns)), sizes.sum() + 1)[:-1]
        for each in (weights, weights * residual, weights * target)
    ]
    return Totals(np.array(sums), np.empty(0))


def _level_buckets(weights: np.ndarray, totals: np.ndarray, spread: float, one_level: bool) -> np.ndarray:
    """Buckets for a column's levels, in order of their means. A level that is not there gets none."""
    present = np.flatnonzero(weights)
    order = present[np.argsort(np.rint(totals[present] / weights[present] * 1e7 / spread), kind="stable")]
    buckets, ranks = np.full(len(weights), BUCKETS, np.uint8), np.arange(len(order))
    if one_level:  # The most extreme levels stand alone, and the rest share the middle bucket.
        buckets[order] = BUCKETS // 2
        buckets[order[: BUCKETS // 2]] = ranks[: BUCKETS // 2]
        last = order[BUCKETS // 2 :][::-1][: BUCKETS // 2 - 1]
        buckets[last] = BUCKETS - 1 - ranks[: len(last)]
    else:
        buckets[order] = ranks * BUCKETS // len(order)
    return buckets
