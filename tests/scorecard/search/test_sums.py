import numpy as np
from cards import Rows, mixed
from numpy.testing import assert_allclose

from plaintree.scorecard.search.sums import Quadratic


def test_moments_are_those_of_the_dense_design():
    X, signal, rng = mixed(0, 3000)
    rows = Rows(X, rng.poisson(np.exp(signal + 2)), rng.uniform(1, 2, 3000), criterion="poisson")
    path, (partition,) = rows.path(), rows.partitions
    values, objective = path.reference.values, path.objective
    ((batch, placed),) = path.reference.design.placed(objective, partition)
    assert {"curve", "levels", "slopes", "grid"} <= {each.term.kind for each in path.reference.tables}
    design = np.zeros((3000, len(values)))
    for cells, shares, curved in zip(*placed, strict=True):
        design[np.arange(3000), cells] += shares
        if curved:
            design[np.arange(3000), cells + 1] += 1 - shares
    means = np.exp(design @ values)
    free = path.reference.design.free
    assert not free.all() and not values[~free].any()
    design[:, ~free] = 0.0
    moments = Quadratic.of(objective, values, free, partition, [(batch, placed)])
    assert_allclose(moments.gram, design.T * (batch.weights * means) @ design, atol=1e-9)
    assert_allclose(moments.pulls, design.T @ (batch.weights * (batch.y - means)), atol=1e-9)
