"""Round a tuned tree's values to the digits that the noise supports, so that each is stored as it is printed."""

from dataclasses import replace

import numpy as np

from plaintree.fit.grow.plan import Plan
from plaintree.fit.shrinkage import standard_errors
from plaintree.model.tree import Tree

#: A value's last digit is at most this share of its standard error,
_OF_ERROR = 0.2
#: and of the value itself, which keeps a total within a quarter of a percent;
_OF_VALUE = 0.005
#: but near zero, no less than this share of the standard error.
_FINEST = 1e-4
#: Powers of ten up to this one are exact in float64.
_EXACT_POWER = 22


def rounded_values(tree: Tree, plan: Plan) -> Tree:
    """The value of a node whose targets are all equal stays as it is, unless it was moved."""
    doubt = np.maximum(standard_errors(tree), np.abs(tree.value - tree.plain) * (tree.spread == 0))
    steps = np.clip(np.abs(tree.value) * _OF_VALUE, doubt * _FINEST, doubt * _OF_ERROR)
    room = np.minimum(tree.value - plan.loss.floor, plan.loss.ceiling - tree.value)
    steps = np.minimum(steps, room * _OF_VALUE)  # No rate may reach 0, and no probability 0 or 1.
    # A quantile is one row's target, which is not to be given away.
    plain = tree.plain if plan.loss.from_sums else to_steps(tree.plain, steps)
    if plan.directions.any() and steps.any():  # Only one step for all keeps the values in order.
        steps[:] = steps[steps > 0].min()
    return replace(tree, value=to_steps(tree.value, steps), plain=plain)


def to_steps(values: np.ndarray, steps: np.ndarray, rounding: np.ufunc = np.rint) -> np.ndarray:
    """Each value as a multiple of the largest power of ten that is at most its step; as it is, for a step of 0."""
    is_rounded = steps > np.abs(values) * 1e-15
    exponents = np.floor(np.log10(np.where(is_rounded, steps, 1.0))).clip(-300, 300)
    up, down = 10.0 ** np.maximum(-exponents, 0), 10.0 ** np.maximum(exponents, 0)
    wholes = rounding(values * up / down)
    rounded = wholes / up * down
    for place in np.flatnonzero(np.abs(exponents) > _EXACT_POWER).tolist():
        rounded[place] = float(f"{wholes[place]:.0f}e{exponents[place]:.0f}")
    return np.where(is_rounded, rounded + 0.0, values)
