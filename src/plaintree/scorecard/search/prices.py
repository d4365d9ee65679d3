"""What each part of a line must gain to be worth having, in units of one row's noise.

The best of many candidates gains something by chance, about the logarithm of their number, and every condition costs
the reader. The figures were set on real tables, on which half or twice any one of them does nearly as well.
"""

import math

from plaintree.runtime.jit import routine

#: Each factor of a line after the first.
INTERACTION = 8.0
#: A range's second end, beyond the choice of it; and a pivot that matters, where it is at neither knot.
SECOND_END, INNER_PIVOT = 2.0, 1.0
#: A knot, as a share of a threshold's price. A knot in the wrong place does less harm.
KNOT = 0.8
#: A threshold or knot that another line has too, as a share of a new one's price. A whole shared factor is free.
KNOWN_EDGE = 0.3
#: A set that cuts across another line's.
CROSSING = 4.0
#: Each level that a set chooses among, and each after the first that it lists.
_LEVEL, LISTED_LEVEL = 0.35, 0.5


@routine
def threshold_price(bins: int) -> float:
    return math.log(max(bins - 1, 1))


@routine
def set_price(levels: int) -> float:
    return _LEVEL * (max(levels - 2, 0) + threshold_price(levels))
