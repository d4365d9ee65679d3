"""The scikit-learn estimator: wiring only."""

import os
import warnings
from collections.abc import Callable
from dataclasses import fields
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import DataConversionWarning, NotFittedError

from plaintree.errors import import_extra
from plaintree.explain import scores as metrics
from plaintree.explain.importance import importances
from plaintree.explain.nodes import Node, describe_node
from plaintree.explain.paths import Explanation, explain_row
from plaintree.fit.pipeline import fit_model
from plaintree.model.fitted import Model
from plaintree.model.rules import Rules, rules_of
from plaintree.model.settings import Settings
from plaintree.model.tuning import Tuning
from plaintree.runtime.threads import thread_count
from plaintree.table.examples import Given
from plaintree.table.frames import is_dask
from plaintree.table.predictions import Predictions, encode_rows, predict
from plaintree.table.target import as_target
from plaintree.views.text import tree_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PARAMETERS = [field.name for field in fields(Settings)][:13]


class TreeRegressor(RegressorMixin, BaseEstimator):
    """One exact regression tree for a table of numbers, categories, dates and gaps.

    Parameters
    ----------
    max_leaf_nodes : int or None
        Most leaves. Growth is best-first.
    max_depth : int or None
        Most splits on a path. 50 is the limit, and None means 50.
    min_samples_leaf : int or None
        Fewest rows in a leaf. None is 1 with `tune=False`, and otherwise chosen.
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
    criterion : "squared_error", "absolute_error", "quantile" or "poisson"
    quantile : float
        The quantile that `criterion="quantile"` predicts.
    monotonic_cst : list, dict or None
        1 where predictions must never fall as a column rises, -1 where they must never rise, else 0.
    n_jobs : int or None
        Threads. None is NUMBA_NUM_THREADS, or every core.
    random_state : int or None
        Seeds the validation folds, and nothing else.

    Examples
    --------
    >>> X = {"area": [50, 60, 110, 130], "town": ["Hull", "Leeds", "Hull", "Leeds"]}
    >>> model = TreeRegressor(max_depth=1, tune=False).fit(X, [100, 120, 200, 240])
    >>> model.explain({"area": 120, "town": "Leeds"}).rule
    'IF area >= 90 THEN 220 (2 rows)'
    """

    def __init__(
        self,
        *,
        max_leaf_nodes: int | None = None,
        max_depth: int | None = 50,
        min_samples_leaf: int | None = None,
        tune: bool = True,
        kinds: Any = None,
        category_splits: str = "subset",
        leaf_model: str = "constant",
        max_terms: int = 5,
        criterion: str = "squared_error",
        quantile: float = 0.5,
        monotonic_cst: Any = None,
        n_jobs: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.max_leaf_nodes = max_leaf_nodes
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.tune = tune
        self.kinds = kinds
        self.category_splits = category_splits
        self.leaf_model = leaf_model
        self.max_terms = max_terms
        self.criterion = criterion
        self.quantile = quantile
        self.monotonic_cst = monotonic_cst
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to a pandas, Polars, PyArrow or Dask frame, a NumPy array, or a list of rows."""
        settings = Settings(**{name: getattr(self, name) for name in _PARAMETERS})
        if isinstance(y, np.ndarray) and y.shape[1:] == (1,):
            warnings.warn("A column-vector y was passed when a 1d array was expected.", DataConversionWarning, 2)
        if is_dask(X):
            return self._adopt(_distributed("fit").fit_partitioned(X, Given(y, sample_weight), settings))
        return self._adopt(fit_model(X, Given(y, sample_weight), settings))

    def predict(self, X: Any) -> Any:
        """A prediction for each row of `X`, which may also be one row as a dict. On Dask it is a lazy series."""
        return self._by_rows(X, ["prediction"], lambda predictions: predictions.values)

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Any:
        """An (n, 2) array of bounds that hold about `coverage` of new targets."""
        return self._by_rows(X, ["lower", "upper"], lambda predictions: predictions.interval(coverage))

    def apply(self, X: Any) -> Any:
        """The number of each row's leaf."""
        numbers = self._model.tree.number
        return self._by_rows(X, ["node"], lambda predictions: numbers[predictions.leaves])

    def accuracy(self, X: Any, y: Any, within: float = 0.10) -> float:
        """The share of rows with `abs(prediction - y) < abs(within * y)`. An exact hit always counts."""
        if is_dask(X):
            return _distributed("predict").tally_partitioned(self._model, X, y, within).scores()["accuracy"]
        predictions = self.predict(X)
        return metrics.scores(as_target(y, len(predictions)), predictions, within)["accuracy"]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², as in scikit-learn."""
        if is_dask(X) and sample_weight is None:
            return _distributed("predict").tally_partitioned(self._model, X, y, 0.0).scores()["r2"]
        return super().score(X, y, sample_weight)

    def explain(self, row: Any, coverage: float = 0.9) -> Explanation:
        """Why a row (a dict, a sequence or a one-row frame) gets its prediction."""
        return explain_row(self._model, row, coverage)

    def contributions(self, X: Any) -> np.ndarray:
        """SHAP values, (n, columns + 1), with the base value last. Each row adds up to its prediction."""
        from plaintree.explain.shap import contributions

        threads = thread_count(self.n_jobs)
        return contributions(self._model.tree, encode_rows(self._model, X, threads), threads)

    def rules(self) -> Rules:
        """One rule a leaf. `rules().to_frame()` is the same as a table."""
        return rules_of(self._model.tree)

    def node(self, number: int, X: Any = None, y: Any = None) -> Node:
        """A node's value, size and split; given data, also the rows that reach it and their targets."""
        return describe_node(self._model, number, X, y)

    def get_n_leaves(self) -> int:
        return len(self._model.tree.leaves)

    def get_depth(self) -> int:
        return self._model.tree.depth

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of the loss that the tree removes."""
        return importances(self._model.tree)

    @property
    def tuning_(self) -> Tuning | None:
        """What validation chose, with the size-against-error table; None where nothing was validated."""
        return self._model.tuning

    def to_text(self, node: int = 0, levels: int | None = None) -> str:
        """The tree under `node`, to `levels` below it. By default a large tree folds."""
        return tree_text(self._model.tree, node, levels)

    def to_html(self, X: Any = None, y: Any = None) -> str:
        """A self-contained report. Given data, it also shows predicted against actual."""
        from plaintree.views.report import to_html

        return to_html(self._model, X, y)

    def plot(self) -> "Figure":
        from plaintree.views.plot import plot

        return plot(self._model)

    def to_sql(self, table: str, dialect: str = "sqlite") -> str:
        """One SELECT for "sqlite", "duckdb" or "postgres", whose last column is `prediction`."""
        from plaintree.export.sql import to_sql

        return to_sql(self._model, table, dialect)

    def to_python(self) -> str:
        """Source that defines `predict(row: dict)` with the standard library alone."""
        from plaintree.export.python import to_python

        return to_python(self._model)

    def to_onnx(self) -> Any:
        """An ONNX model with one input for each column that the tree uses."""
        from plaintree.export.onnx import to_onnx

        return to_onnx(self._model)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as versioned JSON, for `load`."""
        from plaintree.model.file import save_model

        save_model(self._model, path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Open a model that `save` or `plaintree fit --out` wrote. No code in the file is run."""
        from plaintree.model.file import load_model

        model = load_model(path)
        return cls(**{name: getattr(model.settings, name) for name in _PARAMETERS})._adopt(model)

    def _adopt(self, model: Model) -> Self:
        self.model_, self.n_features_in_ = model, len(model.tree.columns)
        self.__dict__.pop("feature_names_in_", None)
        if model.named:
            self.feature_names_in_ = np.array([column.name for column in model.tree.columns], object)
        return self

    @property
    def _model(self) -> Model:
        if not hasattr(self, "model_"):
            raise NotFittedError("This TreeRegressor is not fitted yet. Call fit, or load a saved model.")
        return self.model_

    def _by_rows(self, X: Any, names: list[str], result: Callable[[Predictions], np.ndarray]) -> Any:
        """`result` of the predictions: at once, or lazily for each partition."""
        model = self._model
        if is_dask(X):
            return _distributed("predict").lazily(lambda partition: result(predict(model, partition)), X, names)
        return result(predict(model, X, 1 if type(X) is dict else thread_count(self.n_jobs)))

    def _repr_html_inner(self) -> str:
        if not hasattr(self, "model_"):
            return super()._repr_html_inner()
        from plaintree.views.report import notebook_html

        return notebook_html(self.model_)

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_inner()}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.target_tags.positive_only = self.criterion == "poisson"
        return tags


def _distributed(module: str) -> Any:
    return import_extra(f"plaintree.distributed.{module}", "dask")


load = TreeRegressor.load
