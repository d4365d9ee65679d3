"""Pull each node's value toward its parent's, as far as the split between them is in doubt."""

import numpy as np

from plaintree.fit.losses import Loss
from plaintree.model.tree import Tree


def shrunk_values(tree: Tree, loss: Loss, shrinkages: np.ndarray) -> np.ndarray:
    """The (nodes, shrinkages) constant values.

    Each split's step away from its parent is kept in the proportion `evidence / (evidence + shrinkage)`,
    where the evidence is `left rows * right rows / rows`. A split that parts off one row has little.
    """
    parents = tree.parent
    evidence = tree.n_rows[1::2] * (tree.n_rows[2::2] / tree.n_rows[parents[1::2]])
    kept = 1 / (1 + shrinkages / np.append(1.0, evidence.repeat(2))[:, None])
    steps = tree.plain - tree.plain[parents]
    if loss.link == "log":  # Shrinking ratios keeps every value positive.
        relative = np.divide(steps, tree.plain[parents], out=np.zeros(len(tree)), where=tree.plain[parents] > 0)
        values, combine = 1 + relative[:, None] * kept, np.multiply
    else:
        values, combine = steps[:, None] * kept, np.add  # type: ignore[assignment]
    values[0] = tree.plain[0]
    for layer in tree.layers[1:]:
        combine(values[layer], values.take(parents[layer], axis=0), out=values[layer])
    values[:, shrinkages == 0] = tree.plain[:, None]
    return values.clip(tree.plain.min(), tree.plain.max(), values)
