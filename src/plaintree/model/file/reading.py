"""From the file's records to a model. A record that does not fit raises ValueError."""

import math
from typing import Any

import numpy as np
from msgspec.structs import asdict

from plaintree.model.calibration import Calibration, Widening
from plaintree.model.columns import MOST_LEVELS, Column, Part
from plaintree.model.conditions import Condition, Levels, Range
from plaintree.model.file import records
from plaintree.model.file.checks import check_columns, check_model, require
from plaintree.model.fitted import Horizon, Model, Predictor, RoleColumns
from plaintree.model.scorecard import Line, Link, Ramp, Scorecard
from plaintree.model.settings import MOST_TERMS, Settings
from plaintree.model.spelling import Spelling
from plaintree.model.tree import BARS, Formulas, Tree
from plaintree.model.tuning import Extreme, Later, Size, Tuning


def model_of(document: records.Document) -> Model:
    columns = tuple(map(_column, document.columns))
    check_columns(columns)
    model = Model(
        predictor=_predictor(document, columns),
        settings=_settings(document.settings),
        target=_column(document.target),
        named=document.named,
        tuning=_tuning(document.tuning) if document.tuning else None,
        calibration=_calibration(document.calibration) if document.calibration else None,
        horizon=_built(Horizon, document.horizon),
        roles=RoleColumns(**{role: each and _column(each) for role, each in asdict(document.roles).items()}),
        kept=document.kept,
    )
    check_model(model)
    return model


def _built(kind: Any, record: Any, **given: Any) -> Any:
    """An instance of `kind` from the fields of `record`, some of them replaced by those `given`."""
    return None if record is None else kind(**asdict(record) | given)


def _array(record: Any, name: str, shape: tuple[int, ...], dtype: type = np.float64) -> np.ndarray:
    values = getattr(record, name)
    require(len(values) == math.prod(shape), f"`{name}` has the wrong length")
    return np.array(values, dtype).reshape(shape)


def _column(record: records.ColumnRecord) -> Column:
    return _built(Column, record, spelling=_built(Spelling, record.spelling), part=_built(Part, record.part))


def _settings(record: records.SettingsRecord) -> Settings:
    splits = {each.node: each.column if each.test is None else (each.column, each.test) for each in record.splits or ()}
    return _built(Settings, record, splits=splits or None)


def _predictor(document: records.Document, columns: tuple[Column, ...]) -> Predictor:
    if document.settings.model == "tree" and document.tree:
        return _tree(document.tree, columns)
    if document.settings.model == "scorecard" and document.scorecard:
        lines = tuple(_line(line, document.scorecard.link, columns) for line in document.scorecard.lines)
        return _built(Scorecard, document.scorecard, columns=columns, lines=lines)
    raise ValueError(f"it holds no {document.settings.model}")


def _tree(record: records.TreeRecord, columns: tuple[Column, ...]) -> Tree:
    nodes = (len(record.number),)
    sizes, codes = _array(record, "set_size", nodes, np.int64), np.array(record.set_codes, np.int64)
    require((sizes >= 0) & (sizes <= MOST_LEVELS) & (sizes.sum() == len(codes)), "`set_size` does not add up")
    require(codes < MOST_LEVELS, "a level is out of range")
    threshold = _array(record, "threshold", nodes)
    return Tree(
        columns=columns,
        **{name: _array(record, name, nodes, np.int64) for name in ("number", "column", "n_rows")},
        **{name: _array(record, name, nodes) for name in ("value", "plain", "spread", "weight", "gain")},
        threshold=np.where(np.isnan(threshold), np.inf, threshold),
        missing_right=_array(record, "missing_right", nodes, np.bool_),
        set_start=np.concatenate([[0], sizes.cumsum()]),
        set_codes=codes.astype(np.int32),
        histogram=_array(record, "histogram", (*nodes, BARS), np.int64),
        target_range=record.target_range,
        formulas=_formulas(record.formulas, len(record.number)) if record.formulas else None,
        given=frozenset(record.given),
    )


def _formulas(record: records.FormulasRecord, n_nodes: int) -> Formulas:
    n_terms = len(record.column) // max(n_nodes, 1)
    require(0 < n_terms <= MOST_TERMS, "its formulas have no terms, or too many")
    return Formulas(
        column=_array(record, "column", (n_nodes, n_terms), np.int64),
        **{name: _array(record, name, (n_nodes, n_terms)) for name in ("slope", "low", "high", "fill", "deviation")},
        **{name: _array(record, name, (n_nodes,)) for name in ("intercept", "floor", "ceiling")},
    )


def _line(record: records.LineRecord, link: Link, columns: tuple[Column, ...]) -> Line:
    places = [each.column for each in (*record.conditions, record.ramp) if each]
    require(max(places, default=-1) < len(columns), "a line's column is out of range")
    conditions = tuple(_condition(each, columns[each.column]) for each in record.conditions)
    ramp = record.ramp and _built(Ramp, record.ramp, column=columns[record.ramp.column])
    return _built(Line, record, conditions=conditions, ramp=ramp, link=link)


def _condition(record: records.RangeRecord | records.LevelsRecord, column: Column) -> Condition:
    if isinstance(record, records.LevelsRecord):
        return Levels(column, frozenset(record.codes), record.negated, record.missing)
    if record.only_missing:
        return Range(column, math.inf, math.inf, record.missing)
    return Range(column, _or(record.low, -math.inf), _or(record.high, math.inf), record.missing)


def _or(number: float | None, infinity: float) -> float:
    return infinity if number is None else number


def _tuning(record: records.TuningRecord) -> Tuning:
    return _built(
        Tuning,
        record,
        sizes=tuple(_built(Size, size) for size in record.sizes),
        chosen=_built(Size, record.chosen),
        later=_built(Later, record.later),
        extreme=_built(Extreme, record.extreme),
    )


def _calibration(record: records.CalibrationRecord) -> Calibration:
    return _built(
        Calibration,
        record,
        **{name: np.array(getattr(record, name), np.float64) for name in ("noise", "edges", "under", "over")},
        floor=_or(record.floor, -math.inf),
        ceiling=_or(record.ceiling, math.inf),
        later=None if record.later is None else np.array(record.later, np.float64),
        widenings=tuple(_built(Widening, each, shifts=np.array(each.shifts, np.float64)) for each in record.widenings),
        credible_exposure=_or(record.credible_exposure, math.inf),
    )
