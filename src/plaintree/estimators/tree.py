"""The tree's estimator."""

from dataclasses import dataclass
from typing import Any

from plaintree.estimators.base import Regressor
from plaintree.model.calibration import COVERAGE
from plaintree.table.examples import Given
from plaintree.tree.model import tree_of
from plaintree.tree.nodes import Node, describe_node
from plaintree.tree.rules import Rules, rules_of
from plaintree.tree.story import Story
from plaintree.tree.view import TreeView


@dataclass(kw_only=True, repr=False, eq=False)
class TreeRegressor(Regressor):
    """One exact regression tree for a table of numbers, categories, dates and gaps.

    Parameters
    ----------
    max_leaf_nodes : int or None
        Most leaves. Growth is best-first.
    max_depth : int or None
        Most splits on a path. 50 is the limit, and None means 50.
    min_samples_leaf : int, float or None
        Fewest rows in a leaf, or the least share of them. None is 5 (fewer in a tiny table), or 1 with `tune=False`.
    tune : bool
        Choose size and regularisation by validation, within the limits above. False is plain exact CART.
    kinds : list, dict or None
        For each column, or for some by name: "numeric" ("N"), "categorical" ("C"), "date" or "ignore".
        The rest follow their dtype.
    category_splits : "subset" or "one"
        Whether a split tests a set of levels or a single one.
    leaf_model : "constant" or "linear"
        "linear" puts a formula of at most `max_terms` numeric columns in each leaf.
    max_terms : int
    criterion : "squared_error", "absolute_error", "quantile", "poisson", "gamma" or "tweedie"
    quantile : float
        The quantile that `criterion="quantile"` predicts.
    power : float
        The power of `criterion="tweedie"`, between 1 and 2.
    positive : label or None
        Which of a target's two labels to give the probability of. None is true, yes or 1, or else the rarer.
    monotonic_cst : list, dict or None
        1 where predictions must never fall as a column rises, -1 where they must never rise, else 0.
    splits : dict or None
        By node number: a column, for its best split; `(column, threshold)` or `(column, levels)`; or None, for a leaf.
    round_to : dict or None
        For some columns, the number of which every threshold is a multiple.
    date_parts : bool
        Whether a tuned model may also test a date's weekday, month and hour.
    n_jobs : int or None
        Threads. None is NUMBA_NUM_THREADS, or every core.
    random_state : int, RandomState or None
        Seeds the validation folds, and nothing else.

    Examples
    --------
    >>> X = {"area": [50, 60, 110, 130], "town": ["Hull", "Leeds", "Hull", "Leeds"]}
    >>> model = TreeRegressor(max_depth=1, tune=False).fit(X, [100, 120, 200, 240])
    >>> model.explain({"area": 120, "town": "Leeds"}).rule
    'IF area >= 90 THEN 220 (2 rows)'
    """

    _kind = "tree"

    max_leaf_nodes: int | None = None
    max_depth: int | None = 50
    min_samples_leaf: int | float | None = None
    tune: bool = True
    kinds: Any = None
    category_splits: str = "subset"
    leaf_model: str = "constant"
    max_terms: int = 5
    criterion: str = "squared_error"
    quantile: float = 0.5
    power: float = 1.5
    positive: Any = None
    monotonic_cst: Any = None
    splits: Any = None
    round_to: Any = None
    date_parts: bool = True
    n_jobs: int | None = None
    random_state: Any = 0

    def apply(self, X: Any) -> Any:
        """The number of each row's leaf."""
        numbers = tree_of(self._model).number
        return self._by_rows(X, ["node"], lambda predictions: numbers[predictions.leaves])

    def explain(self, row: Any, coverage: float = COVERAGE) -> Story:
        """Why a row (a dict, a sequence or a one-row frame) gets its prediction."""
        return Story(self._model, row, coverage)

    def rules(self) -> Rules:
        """One rule a leaf. `rules().to_frame()` is the same as a table."""
        return rules_of(self._model)

    def node(
        self, number: int, X: Any = None, y: Any = None, sample_weight: Any = None, *, exposure: Any = None
    ) -> Node:
        """A node's value, size and split; given data, also the rows that reach it, and other splits."""
        return describe_node(self._model, number, X, Given(y, sample_weight, exposure))

    def get_n_leaves(self) -> int:
        return len(tree_of(self._model).leaves)

    def get_depth(self) -> int:
        return tree_of(self._model).depth

    def to_text(self, node: int = 0, levels: int | None = None) -> str:
        """The tree under `node`, to `levels` below it. By default a large tree folds."""
        return TreeView(self._model).text(node, levels)
