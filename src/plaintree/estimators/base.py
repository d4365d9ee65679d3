"""What the tree's estimator and the scorecard's have in common.

The report and the workbook are imported on use: Jinja and XlsxWriter would each slow every start.
"""

import inspect
import os
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import DataConversionWarning, NotFittedError

from plaintree.errors import PlaintreeError, import_extra
from plaintree.explain.explanation import contributions
from plaintree.explain.importance import importances, leak_text
from plaintree.explain.scores import check_has_accuracy, score_rows
from plaintree.explain.segments import segments
from plaintree.explain.what_if import WhatIf, what_if
from plaintree.export.onnx import to_onnx
from plaintree.export.python import to_python
from plaintree.export.sql import to_sql
from plaintree.fit.losses import loss_of
from plaintree.fit.pipeline import fit_model
from plaintree.fit.refit import kept_text, refit
from plaintree.model import file
from plaintree.model.calibration import COVERAGE
from plaintree.model.fitted import Model
from plaintree.model.metrics import WITHIN
from plaintree.model.settings import Settings
from plaintree.model.tuning import Tuning
from plaintree.runtime.threads import thread_count
from plaintree.table.examples import Given, exposure_of
from plaintree.table.frames import is_dask
from plaintree.table.predictions import Predictions, predict
from plaintree.views.view import view_of

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.figure import Figure


class Regressor(RegressorMixin, BaseEstimator):
    """A subclass names its kind of model, and takes some of `Settings` as its parameters."""

    _kind: ClassVar[str]  # one of the `MODEL_KINDS`
    criterion: str
    n_jobs: int | None

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, exposure: Any = None, groups: Any = None, time: Any = None
    ) -> Self:
        """Fit to a pandas, Polars, PyArrow or Dask frame, a NumPy array, or a list of rows.

        Each of the last three is a column's name or an array. With `exposure`, `y` is a total and predictions are
        rates. Validation holds each of the `groups` out whole, and with `time` it scores only later rows.
        """
        settings = Settings(model=self._kind, **{name: getattr(self, name) for name in self._parameters()})
        if isinstance(y, np.ndarray) and y.shape[1:] == (1,):
            warnings.warn("A column-vector y was passed when a 1d array was expected.", DataConversionWarning, 2)
        fit = on_dask("fit").fit_partitioned if is_dask(X) else fit_model
        model = fit(X, Given(y, sample_weight, exposure, groups, time), settings)
        if leak := leak_text(model):
            warnings.warn(leak, stacklevel=2)
        return self._adopt(model)

    def refit(
        self, X: Any, y: Any, sample_weight: Any = None, *, exposure: Any = None, groups: Any = None, time: Any = None
    ) -> Self:
        """A new estimator with the same splits or lines, and values, counts and intervals from this data.

        Weights, exposure, groups and time that the fit had are taken from the columns of the same names.
        """
        refitted = on_dask("refit").refit_partitioned if is_dask(X) else refit
        model = refitted(self._model, X, Given(y, sample_weight, exposure, groups, time))
        if kept := kept_text(model):
            warnings.warn(kept, stacklevel=2)
        return self._of(model)

    def predict(self, X: Any) -> Any:
        """A prediction for each row of `X`, which may also be one row as a dict. On Dask it is a lazy series."""
        return self._by_rows(X, ["prediction"], lambda predictions: predictions.values)

    def predict_interval(self, X: Any, coverage: float = COVERAGE, *, exposure: Any = None) -> Any:
        """An (n, 2) array of bounds that hold about `coverage` of new targets.

        For a model of rates they are on each row's total, over its `exposure`: by default the column of `X` that
        gave it in training, or else one unit.
        """
        model = self._model
        if is_dask(X):
            return on_dask("predict").intervals_partitioned(model, X, coverage, exposure)
        return self._by_rows(X, [], lambda predictions: predictions.interval(coverage, exposure_of(model, X, exposure)))

    def accuracy(self, X: Any, y: Any, within: float = WITHIN) -> float:
        """The share of rows with `abs(prediction - y) < abs(within * y)`. An exact hit always counts."""
        check_has_accuracy(self._model)
        return self._scores(X, Given(y), within)["accuracy"]

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, exposure: Any = None) -> float:
        """R², as in scikit-learn. For a model of rates, that of the rates, weighted by exposure."""
        return self._scores(X, Given(y, sample_weight, exposure), 0.0)["r2"]

    def segments(self, X: Any, y: Any = None, sample_weight: Any = None, *, exposure: Any = None) -> "pl.DataFrame":
        """A row for each leaf or line: its share of `X` against training, and given `y`, actual against predicted."""
        given = Given(y, sample_weight, exposure)
        if is_dask(X):
            return on_dask("refit").segments_partitioned(self._model, X, given).to_frame()
        return segments(self._model, X, given, thread_count(self.n_jobs)).to_frame()

    def what_if(self, row: Any) -> WhatIf:
        """For each column, the nearest values that change this row's prediction."""
        return what_if(self._model, row)

    def contributions(self, X: Any) -> np.ndarray:
        """What each column adds to each prediction: (n, columns + 1), with the base value last."""
        return contributions(self._model, X, thread_count(self.n_jobs))

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of the loss that the model removes."""
        return importances(self._model.predictor)

    @property
    def tuning_(self) -> Tuning | None:
        """What validation chose, with the size-against-error table; None where nothing was validated."""
        return self._model.tuning

    @property
    def typical_(self) -> dict[str, Any]:
        """The typical training row: each column's median or most common level."""
        return self._model.typical

    @property
    def kept_(self) -> tuple[int, ...]:
        """After `refit`: the leaves, or the lines counting from 1, that had too few rows and kept their values."""
        return self._model.kept

    def to_html(self, X: Any = None, y: Any = None, sample_weight: Any = None, *, exposure: Any = None) -> str:
        """A self-contained report. Given data, it also shows predicted against actual."""
        from plaintree.views.report import to_html

        return to_html(self._model, X, Given(y, sample_weight, exposure))

    def plot(self) -> "Figure":
        return view_of(self._model).plot()

    def to_sql(
        self,
        table: str,
        dialect: str = "sqlite",
        *,
        node: bool = False,
        coverage: float | None = None,
        columns: Sequence[str] | None = None,
    ) -> str:
        """One SELECT of the table's `columns`, by default all, and `prediction`; if asked, also the node and bounds."""
        return to_sql(self._model, table, dialect, node, coverage, columns)

    def to_python(self) -> str:
        """Source that defines `predict(row: dict)` with the standard library alone."""
        return to_python(self._model)

    def to_onnx(self) -> Any:
        """An ONNX model with one input for each column that the model uses."""
        return to_onnx(self._model)

    def to_excel(self, path: str | os.PathLike[str], X: Any = None) -> None:
        """Write a workbook with the model on one sheet, and live formulas that predict the rows of `X` on another."""
        from plaintree.export.excel import to_excel

        to_excel(self._model, path, X)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as versioned JSON, for `load`."""
        file.save_model(self._model, path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Open a model of this kind that `save` or `plaintree fit --out` wrote. No code in the file is run."""
        model = file.load_model(path)
        if model.settings.model != cls._kind:
            raise PlaintreeError(
                f"{str(path)!r} holds a {model.settings.model}, not a {cls._kind}. Open it with plaintree.load."
            )
        return cls._of(model)

    @classmethod
    def _of(cls, model: Model) -> Self:
        """A fitted estimator, with the parameters that gave `model`."""
        return cls(**{name: getattr(model.settings, name) for name in cls._parameters()})._adopt(model)

    @classmethod
    @cache
    def _parameters(cls) -> list[str]:
        return list(inspect.signature(cls).parameters.keys() & Settings.__dataclass_fields__)

    def _adopt(self, model: Model) -> Self:
        self.model_, self.n_features_in_ = model, len(model.inputs)
        self.__dict__.pop("feature_names_in_", None)
        if model.named:
            self.feature_names_in_ = np.array([column.name for column in model.inputs], object)
        return self

    @property
    def _model(self) -> Model:
        if not hasattr(self, "model_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit, or load a saved model.")
        return self.model_

    def _by_rows(self, X: Any, names: list[str], result: Callable[[Predictions], np.ndarray]) -> Any:
        """`result` of the predictions: at once, or lazily for each partition."""
        model = self._model
        if is_dask(X):
            return on_dask("predict").lazily(lambda partition: result(predict(model, partition)), X, names)
        predictions = predict(model, X, 1 if type(X) is dict else thread_count(self.n_jobs))
        if notice := predictions.gaps_notice():
            warnings.warn(notice, stacklevel=3)
        return result(predictions)

    def _scores(self, X: Any, given: Given, within: float) -> dict[str, float]:
        if is_dask(X):
            partitions = on_dask("frames").partitions_of(X, given)
            return on_dask("predict").score_partitions(self._model, partitions, within, None).as_dict()
        return score_rows(self._model, X, given, within, None, thread_count(self.n_jobs)).as_dict()

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the model as its file would, and so opens in later versions too."""
        state = dict(super().__getstate__())
        if "model_" in state:
            state["model_"] = file.to_builtins(state["model_"])
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "model_" in state:
            state = state | {"model_": file.from_builtins(state["model_"])}
        super().__setstate__(state)

    def _repr_html_inner(self) -> str:
        if not hasattr(self, "model_"):
            return super()._repr_html_inner()
        from plaintree.views.report import notebook_html

        return notebook_html(self.model_)

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        if get_config()["display"] == "text":
            return {"text/plain": repr(self)}
        return {"text/plain": repr(self), "text/html": self._repr_html_inner()}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        with suppress(PlaintreeError):  # An unknown criterion is refused by `fit`, not here.
            tags.target_tags.positive_only = loss_of(Settings(criterion=self.criterion)).floor == 0
        return tags


def on_dask(module: str) -> Any:
    return import_extra(f"plaintree.distributed.{module}", "dask")
