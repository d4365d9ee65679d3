"""The best set of one column's levels under one parent, judged as `shapes` judges ranges and ramps.

Function `g` of the family is 1 in group `g`: the gaps, and then each level or, where levels are many, a few alike.
"""

import numpy as np

from plaintree.runtime.jit import Record, as_int, routine
from plaintree.scorecard.counting import SET
from plaintree.scorecard.search.prices import CROSSING, LISTED_LEVEL, set_price
from plaintree.scorecard.search.records import Candidates, Design, Room
from plaintree.scorecard.search.shapes import ROWS, WEIGHT, gain_of, take_offer

#: The rows of `Room.flips`, for each group: whether it is in the trial set, the part of its product with that set
#: that the lines explain, and how many levels it holds.
_INSIDE, _CROSS, LEVELS = 0, 1, 2


@routine
def best_set(
    design: Design, line: int, about: Record, place: int, bins: int, size: int, family: Candidates, room: Room
) -> None:
    """Try the sets that other lines name, if the `size` groups are single levels. Then climb to a new one from no
    group, from those that pull up, and from those that pull down."""
    state, best, trial = design.state[0], room.offers[0], room.trial[0]
    trial.all_levels, trial.all_groups, trial.n_known = 0.0, 0, 0
    for group in range(size):
        trial.all_levels += room.flips[LEVELS, group]
        trial.all_groups |= (room.tallies[group, ROWS] > 0) << group
    for other in range(state.size if size == bins + 1 else 0):
        for known in design.factors[other]:
            if other != line and known.kind == SET and known.column == place:
                _offer_known(design, about, known, size, family, room)
    for side in range(-1, 2):
        _clear(size, room)
        for group in range(size):
            if side * family.pulls[group] > 0:
                _flip(group, size, family, room)
        _climb(state, about, size, family, room)
        gain = _gain_after(state, about, as_int(0), 0.0, family, room)
        price = set_price(round(trial.all_levels)) + _reading_price(trial.levels, trial.groups, room)
        if gain and gain - state.toll * (about.price + price) > best.score:
            take_offer(best, as_int(SET), gain - state.toll * (about.price + price), gain, price, about.sign)
            best.squared_effect = about.squared_effect
            _write_set(design, bins, size, room)


@routine
def _offer_known(design: Design, about: Record, known: Record, size: int, family: Candidates, room: Room) -> None:
    """Another line's set, or its opposite, costs nothing."""
    state, best, trial = design.state[0], room.offers[0], room.trial[0]
    for negated in range(2):
        missing = known.missing if negated == known.negated else 1.0 - known.missing
        _clear(size, room)
        for group in range(size):
            if design.members[known.start + group - 1] != negated if group else missing > 0:
                _flip(group, size, family, room)
        gain = _gain_after(state, about, as_int(0), 0.0, family, room)
        if gain and gain - state.toll * about.price > best.score:
            take_offer(best, as_int(SET), gain - state.toll * about.price, gain, 0.0, about.sign)
            best.squared_effect, factor = about.squared_effect, best.factor
            factor.start, factor.size, factor.negated, factor.missing = known.start, known.size, negated, missing
    room.known_sets[trial.n_known] = trial.groups
    trial.n_known += 1


@routine
def _reading_price(levels: float, groups: int, room: Room) -> float:
    """A set is printed by its shorter side, and is hard to follow if it cuts across both sides of another."""
    trial, crosses = room.trial[0], False
    inside, outside = groups & trial.all_groups, ~groups & trial.all_groups
    for place in range(trial.n_known):
        known = room.known_sets[place]
        crosses |= (inside & known != 0) & (inside & ~known != 0) & (outside & known != 0) & (outside & ~known != 0)
    return LISTED_LEVEL * max(min(levels, trial.all_levels - levels) - 1, 0.0) + CROSSING * crosses


@routine
def _clear(size: int, room: Room) -> None:
    trial = room.trial[0]
    trial.pull = trial.left = trial.weight = trial.n_rows = trial.levels = 0.0
    trial.groups = 0
    for group in range(size):
        room.flips[_INSIDE, group] = room.flips[_CROSS, group] = 0.0


@routine
def _flip(group: int, size: int, family: Candidates, room: Room) -> None:
    """Let a group join the trial set, or leave it."""
    trial, flips, tallies = room.trial[0], room.flips, room.tallies
    way = 1.0 - 2.0 * flips[_INSIDE, group]
    trial.left += way * (tallies[group, WEIGHT] - 2 * flips[_CROSS, group]) - family.explained[group, group]
    trial.pull += way * family.pulls[group]
    trial.weight += way * tallies[group, WEIGHT]
    trial.n_rows += way * tallies[group, ROWS]
    trial.levels += way * flips[LEVELS, group]
    trial.groups ^= 1 << group
    flips[_INSIDE, group] += way
    for other in range(size):
        flips[_CROSS, other] += way * family.explained[group, other]


@routine
def _gain_after(state: Record, about: Record, group: int, way: float, family: Candidates, room: Room) -> float:
    """The gain of the trial set if a group joined it (`way` 1), left it (-1) or did neither (0)."""
    trial, weight = room.trial[0], room.tallies[group, WEIGHT]
    if not state.min_rows <= trial.n_rows + way * room.tallies[group, ROWS] <= about.n_rows - state.min_rows:
        return 0.0
    left = trial.left + way * (weight - 2 * room.flips[_CROSS, group] - way * family.explained[group, group])
    penalty = state.ridge * about.squared_effect
    return gain_of(trial.pull + way * family.pulls[group], left, trial.weight + way * weight, penalty, about.sign)


@routine
def _climb(state: Record, about: Record, size: int, family: Candidates, room: Room) -> None:
    """Flip the group that helps most, while any does."""
    trial, flips = room.trial[0], room.flips
    gain = _gain_after(state, about, as_int(0), 0.0, family, room)
    top = gain - state.toll * _reading_price(trial.levels, trial.groups, room) if gain else -np.inf
    for _ in range(2 * size):
        chosen = -1
        for group in range(size):
            way = 1.0 - 2.0 * flips[_INSIDE, group]
            gain = _gain_after(state, about, group, way, family, room) if room.tallies[group, ROWS] else 0.0
            if gain and gain > top:
                price = _reading_price(trial.levels + way * flips[LEVELS, group], trial.groups ^ (1 << group), room)
                if gain - state.toll * price > top:
                    top, chosen = gain - state.toll * price, group
        if chosen < 0:
            return
        _flip(chosen, size, family, room)


@routine
def _write_set(design: Design, bins: int, size: int, room: Room) -> None:
    """Name the side without the unnamed levels, or else the lighter one. Levels without rows go with the other."""
    factor, tallies, inside = room.offers[0].factor, room.tallies, room.flips[_INSIDE]
    balance = 0.0
    for group in range(size):
        balance += (2 * inside[group] - 1) * tallies[group, WEIGHT]
    unnamed = room.groups[bins]
    factor.negated = inside[unnamed] > 0 if tallies[unnamed, ROWS] else balance > 0
    factor.start, factor.size = design.state[0].members_used, bins - 1
    factor.missing = inside[0] if tallies[0, ROWS] else factor.negated
    for level in range(bins):
        group = room.groups[1 + level]
        design.members[factor.start + level] = tallies[group, ROWS] > 0 and inside[group] != factor.negated
