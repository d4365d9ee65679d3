"""A tuned tree's values: pulled toward their parents' as far as the splits are in doubt, balanced, and rounded."""

from dataclasses import replace

import numpy as np

from plaintree.model.rounding import to_steps
from plaintree.runtime.jit import greater, kernel, lesser
from plaintree.tree.grow.plan import Plan
from plaintree.tree.model import Tree

#: A node of at least this many rows knows its own mean well enough to stay near it, whatever its parent's is.
_ENOUGH_ROWS = 20
#: How near, in standard errors: three, less room for rounding.
_MOST_ERRORS = 2.85
#: Rounds of scaling to the total and holding near the means. Each leaves a small share of the last one's gap.
_BALANCING_ROUNDS = 4
#: However unequal the weights, a probability stays so far from 0 and 1 that rounding cannot take it there.
_LEAST_CHANCE = 1e-12
#: A value's last digit is at most this share of its standard error,
_OF_ERROR = 0.2
#: and of the value itself, which keeps a total within a quarter of a percent;
_OF_VALUE = 0.005
#: but near zero, no less than this share of the standard error.
_FINEST = 1e-4


def shrunk_values(tree: Tree, plan: Plan, shrinkages: np.ndarray) -> np.ndarray:
    """The (nodes, shrinkages) constant values.

    Each split's step away from its parent is kept in the proportion `evidence / (evidence + shrinkage)`,
    where the evidence is `left rows * right rows / rows`. A split that parts off one row has little.
    """
    parents, own = tree.parent, _own_values(tree, plan)
    by_ratio = plan.loss.link.scales  # Shrinking ratios keeps every value positive.
    steps = own - own[parents]
    if by_ratio:
        steps = np.divide(steps, own[parents], out=np.zeros(len(tree)), where=own[parents] > 0)
    values = np.empty((len(tree), len(shrinkages)))
    values[0] = own[0]
    _take_steps(parents, steps, _evidence(tree, plan), _limits(tree, plan), shrinkages.astype(float), by_ratio, values)
    values[:, shrinkages == 0] = own[:, None]
    return values


@kernel
def _take_steps(
    parents: np.ndarray,
    steps: np.ndarray,
    evidence: np.ndarray,
    limits: tuple[np.ndarray, np.ndarray],
    shrinkages: np.ndarray,
    by_ratio: bool,
    values: np.ndarray,
) -> None:
    low, high = limits
    for node in range(1, len(parents)):
        for i in range(len(shrinkages)):
            kept = evidence[node] / (evidence[node] + shrinkages[i]) if evidence[node] > 0.0 else 0.0
            inherited, step = values[parents[node], i], steps[node] * kept
            moved = inherited * (1.0 + step) if by_ratio else inherited + step
            values[node, i] = lesser(greater(moved, low[node]), high[node])


def near_own_means(tree: Tree, values: np.ndarray, plan: Plan, also: np.ndarray | bool = False) -> np.ndarray:
    """Hold the values of the nodes with enough rows, and of those marked in `also`, near their own means."""
    return values.clip(*_limits(tree, plan, also))


def balanced(tree: Tree, plan: Plan) -> Tree:
    """For rates and costs, scale the values so that the predictions add up to the targets, as plain means do."""
    if not (plan.loss.link.scales or plan.evidence_per_weight) or not plan.loss.from_sums or tree.plain.min() < 0:
        return tree
    shares, values = tree.weight[tree.leaves] / tree.weight[0], tree.value
    for remaining in reversed(range(_BALANCING_ROUNDS)):
        if predicted := shares @ values[tree.leaves]:
            values = values * (tree.plain[0] / predicted)
        if remaining:
            values = near_own_means(tree, values, plan)
    return replace(tree, value=np.append(tree.value[0], values[1:]))


def rounded_values(tree: Tree, plan: Plan) -> Tree:
    """To the digits that the noise supports. A node whose targets are all equal keeps its value, if not moved."""
    doubt = np.maximum(standard_errors(tree), np.abs(tree.value - tree.plain) * (tree.spread == 0))
    steps = np.clip(np.abs(tree.value) * _OF_VALUE, doubt * _FINEST, doubt * _OF_ERROR)
    room = np.minimum(tree.value - plan.loss.floor, plan.loss.ceiling - tree.value)
    steps = np.minimum(steps, room * _OF_VALUE)  # No rate may reach 0, and no probability 0 or 1.
    # A quantile is one row's target, which is not to be given away.
    plain = tree.plain if plan.loss.from_sums else to_steps(tree.plain, steps)
    if plan.directions.any() and steps.any():  # Only one step for all keeps the values in order.
        steps[:] = steps[steps > 0].min()
    return replace(tree, value=to_steps(tree.value, steps), plain=plain)


def standard_errors(tree: Tree) -> np.ndarray:
    return tree.spread / np.sqrt(np.maximum(tree.n_rows - 1, 1))


def _own_values(tree: Tree, plan: Plan) -> np.ndarray:
    """The plain values. A node whose value is one that the loss holds impossible, such as a rate of zero or a
    probability of 1, also gets half a row of the mean weight at its parent's value."""
    impossible = (tree.plain <= plan.loss.floor) | (tree.plain >= plan.loss.ceiling)
    if not impossible.any():
        return tree.plain
    half_a_row = 0.5 * tree.weight[0] / tree.n_rows[0]
    borrowed, values = impossible * half_a_row / (tree.weight + half_a_row), tree.plain.copy()
    values[0] += borrowed[0] * (0.5 - values[0])  # Only a probability is impossible at the root.
    for layer in tree.layers[1:]:
        values[layer] += borrowed[layer] * (values[tree.parent[layer]] - values[layer])
    return values.clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE) if plan.loss.ceiling == 1 else values


def _evidence(tree: Tree, plan: Plan) -> np.ndarray:
    """For each node, that of the split above it. Under exposure, weight counts in place of rows."""
    sizes = tree.weight / plan.units.weight * plan.evidence_per_weight if plan.evidence_per_weight else tree.n_rows
    left, right = sizes[1::2], sizes[2::2]
    share = np.divide(right, left + right, out=np.zeros(len(right)), where=right > 0)
    return np.append(1.0, (left * share).repeat(2))


def _limits(tree: Tree, plan: Plan, also: np.ndarray | bool = False) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and the highest value that each node may take."""
    own = _own_values(tree, plan)
    # Rows of less than the mean weight count for less: one heavy row more would move their mean a long way.
    n_rows = np.minimum(tree.n_rows, np.rint(tree.weight / tree.weight[0] * tree.n_rows[0]))
    is_held = ((n_rows >= _ENOUGH_ROWS) | also) & (own == tree.plain)
    reach = np.where(is_held, _MOST_ERRORS * standard_errors(tree), np.inf)
    return np.maximum(own - reach, own.min()), np.minimum(own + reach, own.max())
