"""What every search for a set of levels must agree on. Python calls these through `in_python`."""

import math

from plaintree.runtime.jit import routine

#: Up to this many levels, and the gaps, are searched subset by subset where no order of them is sure to be best.
FEW_LEVELS = 10
#: Two sides whose weights differ by less than this share are equally heavy.
EQUAL_WEIGHTS = 1e-12


@routine
def is_the_set(weight: float, rest_weight: float, has_other: bool, rest_has_other: bool, has_last: bool) -> bool:
    """Whether one side of a split is the set, which goes right, while the rest go left with unseen levels.

    *Other* goes where unseen levels go. Without it the lighter side is the set, or else that of the last level.
    """
    if has_other or rest_has_other:
        return rest_has_other
    if abs(weight - rest_weight) > EQUAL_WEIGHTS * (weight + rest_weight):
        return weight < rest_weight
    return has_last


@routine
def chance_gain(levels: int, one_level: bool, noise: float) -> float:
    """How much more than a column of two levels one of `levels` gains by chance, where one row's loss is `noise`."""
    if levels <= 2:
        return 0.0
    return noise * (2.0 * math.log(levels / 2.0) if one_level else levels - 2.0)
