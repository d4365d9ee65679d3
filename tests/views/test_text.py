import numpy as np

from plaintree import TreeRegressor


def test_a_small_tree_is_whole():
    model = TreeRegressor(tune=False).fit({"x": [1, 2, 3]}, [0, 1, 8])
    assert model.to_text().splitlines() == [
        "[0] all rows: 3 (3 rows)",
        "|- [1] x < 3: 0.5 (2 rows)",
        "|  |- [3] x < 2 -> 0 (1 row)",
        "|  `- [4] x >= 2 -> 1 (1 row)",
        "`- [2] x >= 3 -> 8 (1 row)",
    ]


def test_a_large_tree_folds_and_says_how_to_see_the_rest():
    model = TreeRegressor(tune=False).fit({"x": np.arange(1024)}, np.arange(1024))
    text = model.to_text()
    assert text.count("32 leaves folded") == 32
    assert "to_text(node=31)" in text
    assert "to_text(levels=10)" in text
    assert model.to_text(node=31).count("->") == 32
    assert model.to_text(levels=10).count("->") == 1024
