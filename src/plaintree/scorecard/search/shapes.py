"""The best range or ramp in one column under one parent, by its gain once all the amounts are refitted.

A function `f` that joins the lines gains `pull(f)² / (squares(f) - explained(f) + penalty)`. Each offer is a sum of
a few functions of a `Candidates`, so its gain needs only a few of the family's sums.
"""

import numpy as np

from plaintree.runtime.jit import Record, as_int, routine
from plaintree.scorecard.counting import RAMP, RANGE, UNUSED
from plaintree.scorecard.search.prices import INNER_PIVOT, INTERACTION, KNOT, SECOND_END, threshold_price
from plaintree.scorecard.search.records import Candidates, Room

#: The columns of `Room.tallies`. Weights include the square of the parent's count.
ROWS, WEIGHT, RISE, SQUARES = 0, 1, 2, 3
#: A function repeats the lines if they leave less than this share of the squares that it was computed from.
#: Its sums have about six good digits.
_REPEATED = 1e-4
#: The rounding in a difference of two running sums, as a share of the larger.
_CANCELLED = 1e-3
#: Rows have a level of their own if the lines leave less than this share of a constant on them.
_OWN_LEVEL = 0.05


@routine
def gain_of(pull: float, left: float, scale: float, penalty: float, sign: float) -> float:
    """The gain of a function of which the lines leave `left` squares out of about `scale`.

    It is 0 if the amount would have the wrong sign, or if the function repeats the lines. Since they are shrunk, they
    leave up to a penalty's worth even of a copy.
    """
    is_new = left > _REPEATED * scale and left > min(penalty, scale / 2)
    return pull * pull / (left + penalty) if is_new and pull * sign >= 0.0 else 0.0


@routine
def take_offer(best: Record, kind: int, score: float, gain: float, price: float, sign: float) -> None:
    best.score, best.gain, best.sign = score, gain, sign
    factor = best.factor
    factor.kind, factor.price, factor.negated, factor.missing = kind, price, 0, 0.0


@routine
def best_range(state: Record, about: Record, column: Record, edges: np.ndarray, family: Candidates, room: Room) -> None:
    """Function `b` is 1 for gaps and in the first `b` bins, and `tallies` are sums up to the same bins."""
    best, tallies, explained, pulls, bins = room.offers[0], room.tallies, family.explained, family.pulls, column.bins
    penalty, all_rows = state.ridge * about.squared_effect, tallies[bins, ROWS]
    cut_price = threshold_price(bins)
    for gaps in range(2 if tallies[0, ROWS] else 1):
        for low in range(bins):
            for high in range(low + (low > 0 or not gaps), bins + 1):
                n_rows = tallies[high, ROWS] - tallies[low, ROWS] + gaps * tallies[0, ROWS]
                whole = low == 0 and high == bins and n_rows == all_rows
                if n_rows < state.min_rows or (all_rows - n_rows < state.min_rows and not (whole and about.size)):
                    continue
                cuts = (low > 0) + (0 < high < bins)
                sign = column.direction * ((low > 0) - (0 < high < bins))
                if column.direction and cuts and (cuts == 2 or about.has_ramp or sign * about.sign < 0):
                    continue
                sign = sign if sign else about.sign
                squares = tallies[high, WEIGHT] - tallies[low, WEIGHT] + gaps * tallies[0, WEIGHT]
                left = squares - explained[high, high] - explained[low, low] + 2 * explained[low, high]
                left -= gaps * (explained[0, 0] + 2 * explained[0, high] - 2 * explained[0, low])
                pull = pulls[high] - pulls[low] + gaps * pulls[0]
                gain = gain_of(pull, left, squares + _CANCELLED * tallies[high, WEIGHT], penalty, sign)
                price = cut_price * (room.novelty[low] + room.novelty[high]) + (cuts == 2) * SECOND_END
                score = gain - state.toll * (about.price + price - whole * INTERACTION)
                if gain and score > best.score:
                    take_offer(best, UNUSED if whole else RANGE, score, gain, price, sign)
                    best.squared_effect, factor = about.squared_effect, best.factor
                    factor.low = edges[low] if low else -np.inf
                    factor.high = np.inf if high == bins else edges[high] if high else -np.inf
                    factor.missing = gaps


@routine
def _ramp_sums(
    low: int, high: int, start: float, flat: int, family: Candidates, tallies: np.ndarray
) -> tuple[float, ...]:
    """Of the ramp between two edges, the lower at the height `start`: its total, squares and pull, and what the
    lines leave of its squares and of its product with the `flat` function."""
    explained = family.explained
    total = tallies[high, RISE] - tallies[low, RISE]
    squares = tallies[high, SQUARES] - tallies[low, SQUARES] - 2 * start * total
    left = squares - explained[low, low] - explained[high, high] + 2 * explained[low, high]
    cross = total - explained[flat, high] + explained[flat, low]
    return total, squares, family.pulls[high] - family.pulls[low], left, cross


@routine
def best_ramp(state: Record, about: Record, column: Record, edges: np.ndarray, family: Candidates, room: Room) -> None:
    """Function `b` rises from the first edge to edge `b`, in units of the column's span; the last is 1 but for gaps.

    `tallies[b]` has the RISE and SQUARES of function `b`. A ramp is the difference of two, less its pivot's height
    times the last. The knots are chosen with a free pivot, which then moves to the best edge.
    """
    best, tallies, bins, sign = room.offers[0], room.tallies, column.bins, column.direction
    flat, unit, knot_price = bins + 1, 1.0 / (edges[bins] - edges[0]), KNOT * threshold_price(bins)
    weight = tallies[bins, WEIGHT] - tallies[0, WEIGHT]
    flat_pull, flat_left = family.pulls[flat], weight - family.explained[flat, flat]
    # Where the lines already give these rows a level of their own, the pivot is simply a typical value.
    freedom = 1.0 / (flat_left + state.ridge) if about.size and flat_left > _OWN_LEVEL * weight else 0.0
    top, first, last, price = best.score, -1, -1, 0.0
    for low in range(bins):
        if tallies[bins, ROWS] - tallies[low, ROWS] < state.min_rows:
            break
        for high in range(low + 1, bins + 1):
            rise = (edges[high] - edges[low]) * unit
            if tallies[high, ROWS] - tallies[0, ROWS] < state.min_rows or not rise:
                continue
            total, squares, pull, left, cross = _ramp_sums(
                low, high, (edges[low] - edges[0]) * unit, flat, family, tallies
            )
            if squares >= (1 - _REPEATED) * total * rise:  # Every row is at one end, so this is a step.
                continue
            penalty, height = state.ridge * rise * rise, total / weight
            own_pull = pull - cross * flat_pull * freedom
            if freedom and own_pull:
                own_left = left - cross * cross * freedom + penalty
                height = min(max((cross - flat_pull * own_left / own_pull) * freedom, 0.0), rise)
            pivoted = left + height * (height * flat_left - 2 * cross)
            gain = gain_of(pull - height * flat_pull, pivoted, tallies[high, SQUARES], penalty, sign)
            knots = knot_price * (room.novelty[low] + room.novelty[high] * (edges[high] < edges[bins]))
            if gain and gain - state.toll * (about.price + knots) > top:
                top, first, last, price = gain - state.toll * (about.price + knots), low, high, knots
    if first < 0:
        return
    total, squares, pull, left, cross = _ramp_sums(first, last, (edges[first] - edges[0]) * unit, flat, family, tallies)
    rise = (edges[last] - edges[first]) * unit
    effect = rise * rise
    typical = first
    for edge in range(first, last):
        typical += (edges[edge] / 2 + edges[edge + 1] / 2 - edges[first]) * unit < total / weight
    for pivot in range(first if freedom else typical, (last if freedom else typical) + 1):
        height = (edges[pivot] - edges[first]) * unit
        pivoted = left + height * (height * flat_left - 2 * cross)
        gain = gain_of(pull - height * flat_pull, pivoted, tallies[last, SQUARES], state.ridge * effect, sign)
        whole_price = price + INNER_PIVOT * (freedom > 0 and first < pivot < last)
        score = gain - state.toll * (about.price + whole_price)
        if gain and score > best.score:
            take_offer(best, as_int(RAMP), score, gain, whole_price, sign)
            best.squared_effect, factor = effect, best.factor
            factor.low, factor.high, factor.pivot = edges[first], edges[last], edges[pivot]
            factor.per = edges[bins] - edges[0]
