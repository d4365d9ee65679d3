"""The parents that a line suggests, and their rows."""

import numpy as np

from plaintree.runtime.jit import Record, routine, unsigned
from plaintree.scorecard.counting import RAMP, RANGE, SET, UNUSED, count_line
from plaintree.scorecard.search.prices import INTERACTION
from plaintree.scorecard.search.records import Design, Parent
from plaintree.scorecard.search.sample import Sample

#: The `line` of the parent that has no factors.
ROOT = -1


def variants(depth: int) -> int:
    return 2 * depth + 1


@routine
def derive(design: Design, line: int, variant: int, parent: Parent) -> bool:
    """Set the parent's factors from a line's, and say whether that leaves room for one more.

    Variant `f` lacks factor `f`; variant `depth + f` has the opposite of it; variant `2 * depth` is the line itself.
    """
    depth, size = len(parent.factors), 0
    changed = variant % depth if variant < 2 * depth else -1
    for place in range(depth if line != ROOT else 0):
        factor = design.factors[line, place]
        if factor.kind == UNUSED:
            if place == changed:
                return False
        elif place != variant:
            parent.factors[size] = factor
            if place == changed and not _negate(parent.factors[size]):
                return False
            size += 1
    for place in range(size, depth):
        parent.factors[place].kind = UNUSED
    parent.about[0].size = size
    return size < depth


@routine
def _negate(factor: Record) -> bool:
    """Turn a factor into its opposite, if that is one condition."""
    if factor.kind == SET:
        factor.negated = 1 - factor.negated
    elif factor.kind == RANGE and factor.low == -np.inf:
        factor.low, factor.high = factor.high, np.inf
    elif factor.kind == RANGE and factor.high == np.inf:
        factor.low, factor.high = -np.inf, factor.low
    else:
        return False
    factor.missing = 1.0 - factor.missing
    return True


@routine
def reads(parent: Parent, column: int) -> bool:
    found = False
    for place in range(parent.about[0].size):
        found |= parent.factors[place].column == column
    return found


@routine
def rise(factor: Record) -> float:
    """1 for a factor that rises with its column, -1 for one that falls, and 0 for one that does neither or both."""
    if factor.kind == RAMP:
        return 1.0
    if factor.kind != RANGE or factor.low >= factor.high:
        return 0.0
    return np.float64(factor.high == np.inf) - np.float64(factor.low == -np.inf)


@routine
def price_under(design: Design, line: int, factors: np.ndarray) -> float:
    """What `line` pays for these factors, and for joining one more to them."""
    price = 0.0
    for factor in factors:
        if factor.kind == UNUSED:
            break
        is_shared = False
        for other in range(design.state[0].size):
            for known in design.factors[other]:
                if known.column == factor.column and known.kind == factor.kind and other != line:
                    is_same_range = known.low == factor.low and known.high == factor.high
                    is_opposite = known.low == factor.high or known.high == factor.low
                    is_opposite &= abs(known.high - known.low) == abs(factor.high - factor.low) == np.inf
                    is_shared |= known.start == factor.start if factor.kind == SET else is_same_range or is_opposite
        price += INTERACTION + (0.0 if is_shared else factor.price)
    return price


@routine
def gather_rows(design: Design, sample: Sample, line: int, parent: Parent) -> bool:
    """Fill in the rest of a parent from its factors, and say whether `line` under it could be monotone."""
    about, rows, counts = parent.about[0], parent.rows, parent.counts
    about.price, about.has_ramp, about.sign = price_under(design, line, parent.factors), 0, 0.0
    constrained_steps, about.squared_effect = 0, 1.0
    for place in range(about.size):
        factor = parent.factors[place]
        sign = sample.columns[factor.column].direction * rise(factor)
        if sign * about.sign < 0:
            return False
        about.sign = sign if sign else about.sign
        if factor.kind == RAMP:
            about.has_ramp = 1
            about.squared_effect = ((factor.high - factor.low) / factor.per) ** 2
        constrained_steps += sign != 0 and factor.kind != RAMP
    count_line(parent.factors, design.members, sample.values, counts)
    size = unsigned(0)
    for row in range(len(rows)):
        count = counts[row]
        rows[size], counts[size] = row, count
        size += unsigned(count != 0.0)
    about.n_rows = size
    return about.n_rows > 0 and not (about.has_ramp and constrained_steps)
