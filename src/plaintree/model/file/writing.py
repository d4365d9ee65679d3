"""From a model to the file's records."""

import math
from dataclasses import replace
from datetime import date
from typing import Any, TypeVar

import msgspec
import numpy as np

from plaintree.model.calibration import Calibration
from plaintree.model.columns import Column
from plaintree.model.conditions import Condition, Range
from plaintree.model.file import records
from plaintree.model.fitted import Model
from plaintree.model.scorecard import Line, Scorecard
from plaintree.model.settings import Settings, by_column
from plaintree.model.tree import Tree

Record = TypeVar("Record", bound=msgspec.Struct)


def document_of(model: Model) -> records.Document:
    predictor, used = model.predictor, set(model.predictor.used)
    # The levels of an unused column, which may be people's names, serve no prediction.
    columns = [each if place in used else replace(each, levels=()) for place, each in enumerate(model.columns)]
    return records.Document(
        format=records.FORMAT,
        version=records.VERSION,
        settings=_settings(model.settings, [column.name for column in model.inputs]),
        target=_column(model.target),
        named=model.named,
        columns=tuple(map(_column, columns)),
        tree=_tree(predictor) if isinstance(predictor, Tree) else None,
        scorecard=_scorecard(predictor) if isinstance(predictor, Scorecard) else None,
        tuning=msgspec.convert(model.tuning, records.TuningRecord, from_attributes=True) if model.tuning else None,
        calibration=_calibration(model.calibration) if model.calibration else None,
        horizon=_record(records.HorizonRecord, model.horizon) if model.horizon else None,
        roles=records.RolesRecord(**{role: each and _column(each) for role, each in vars(model.roles).items()}),
        kept=tuple(map(int, model.kept)),
    )


def _record(kind: type[Record], source: Any, **given: Any) -> Record:
    """A record whose fields are `given`, or else are the attributes of `source` by the same names."""
    return kind(
        **{name: _plain(given[name] if name in given else getattr(source, name)) for name in kind.__struct_fields__}
    )


def _plain(value: Any) -> Any:
    """A value in Python's own types."""
    if isinstance(value, np.ndarray):
        return value.ravel().tolist()
    if isinstance(value, (date, np.datetime64)):
        return str(value)
    return value.item() if isinstance(value, np.generic) else value


def _finite(number: float) -> float | None:
    return number if math.isfinite(number) else None


def _column(column: Column) -> records.ColumnRecord:
    return _record(
        records.ColumnRecord,
        column,
        levels=tuple(map(_plain, column.levels)),
        spelling=column.spelling and _record(records.SpellingRecord, column.spelling),
        part=column.part and _record(records.PartRecord, column.part),
    )


def _settings(settings: Settings, names: list[str]) -> records.SettingsRecord:
    def by_name(entries: list[Any]) -> dict[str, Any] | None:
        return {name: _plain(entry) for name, entry in zip(names, entries, strict=True) if entry} or None

    return _record(
        records.SettingsRecord,
        settings,
        kinds=by_name(settings.column_kinds(names)),
        monotonic_cst=by_name(settings.directions(names)),
        round_to=by_name(by_column("round_to", settings.round_to, names)),
        splits=[_split(node, split) for node, split in settings.splits.items()] if settings.splits else None,
    )


def _split(node: int, split: Any) -> records.SplitRecord:
    column, test = split if isinstance(split, (tuple, list)) else (split, None)
    if isinstance(test, (list, tuple, np.ndarray)):
        test = list(map(_plain, test))
    elif isinstance(test, (set, frozenset)):
        test = sorted(map(_plain, test), key=str)
    return records.SplitRecord(int(node), _plain(column), _plain(test))


def _tree(tree: Tree) -> records.TreeRecord:
    return _record(
        records.TreeRecord,
        tree,
        threshold=list(map(_finite, tree.threshold.tolist())),
        set_size=np.diff(tree.set_start),
        target_range=tuple(map(float, tree.target_range)),
        formulas=tree.formulas and _record(records.FormulasRecord, tree.formulas),
        given=sorted(map(int, tree.given)),
    )


def _scorecard(scorecard: Scorecard) -> records.ScorecardRecord:
    return _record(
        records.ScorecardRecord,
        scorecard,
        lines=[_line(line, scorecard.places) for line in scorecard.lines],
        importances=tuple(map(float, scorecard.importances)),
    )


def _line(line: Line, places: dict[str, int]) -> records.LineRecord:
    return _record(
        records.LineRecord,
        line,
        conditions=[_condition(condition, places[condition.column.name]) for condition in line.conditions],
        ramp=line.ramp and _record(records.RampRecord, line.ramp, column=places[line.ramp.column.name]),
    )


def _condition(condition: Condition, place: int) -> records.RangeRecord | records.LevelsRecord:
    if isinstance(condition, Range):
        low, high = _finite(condition.low), _finite(condition.high)
        return _record(records.RangeRecord, condition, column=place, low=low, high=high)
    return _record(records.LevelsRecord, condition, column=place, codes=sorted(map(int, condition.codes)))


def _calibration(calibration: Calibration) -> records.CalibrationRecord:
    return _record(
        records.CalibrationRecord,
        calibration,
        floor=_finite(calibration.floor),
        ceiling=_finite(calibration.ceiling),
        under=calibration.under.tolist(),
        over=calibration.over.tolist(),
        later=None if calibration.later is None else calibration.later.tolist(),
        widenings=tuple(_record(records.WideningRecord, each) for each in calibration.widenings),
        credible_exposure=_finite(calibration.credible_exposure),
    )
