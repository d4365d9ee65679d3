"""Round a tuned tree's values to the digits that the noise supports, so that each is stored as it is printed."""

from dataclasses import replace

import numpy as np

from plaintree.fit.grow.plan import Plan
from plaintree.fit.shrinkage import standard_errors
from plaintree.model.rounding import to_steps
from plaintree.tree.model import Tree

#: A value's last digit is at most this share of its standard error,
_OF_ERROR = 0.2
#: and of the value itself, which keeps a total within a quarter of a percent;
_OF_VALUE = 0.005
#: but near zero, no less than this share of the standard error.
_FINEST = 1e-4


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
