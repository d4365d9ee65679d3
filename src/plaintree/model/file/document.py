"""Between a model and the file's records. A record that makes no sound model raises ValueError."""

import math
from dataclasses import replace
from datetime import date
from typing import Any, TypeVar

import msgspec
import numpy as np
from msgspec.structs import asdict

from plaintree.model.calibration import Calibration, Widening
from plaintree.model.columns import MOST_COLUMNS, MOST_LEVELS, Column
from plaintree.model.dates import EARLIEST, LATEST
from plaintree.model.file.records import (
    FORMAT,
    VERSION,
    CalibrationRecord,
    ColumnRecord,
    Document,
    HorizonRecord,
    PartRecord,
    PredictorRecord,
    RolesRecord,
    SettingsRecord,
    SpellingRecord,
    SplitRecord,
    TuningRecord,
    WideningRecord,
)
from plaintree.model.fitted import Horizon, Model, RoleColumns
from plaintree.model.kinds import MODEL_KINDS, implementation
from plaintree.model.settings import Settings, by_column
from plaintree.model.tuning import Tuning

AnyRecord = TypeVar("AnyRecord", bound=msgspec.Struct)


def document_of(model: Model) -> Document:
    kind, used = model.settings.model, set(model.predictor.used)
    # The levels of an unused column, which may be people's names, serve no prediction.
    columns = [each if place in used else replace(each, levels=()) for place, each in enumerate(model.columns)]
    return Document(
        format=FORMAT,
        version=VERSION,
        settings=_settings_record(model.settings, [column.name for column in model.inputs]),
        target=_column_record(model.target),
        named=model.named,
        columns=tuple(map(_column_record, columns)),
        **{kind: implementation(PredictorRecord, kind).of(model)},
        tuning=_converted(model.tuning, TuningRecord | None),
        calibration=_calibration_record(model.calibration) if model.calibration else None,
        horizon=record_of(HorizonRecord, model.horizon) if model.horizon else None,
        roles=RolesRecord(**{role: each and _column_record(each) for role, each in vars(model.roles).items()}),
        kept=tuple(map(int, model.kept)),
        typical=tuple(map(_plain, model.stored_typical)),
    )


def record_of(kind: type[AnyRecord], source: Any, **given: Any) -> AnyRecord:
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


def finite(number: float) -> float | None:
    return number if math.isfinite(number) else None


def _column_record(column: Column) -> ColumnRecord:
    return record_of(
        ColumnRecord,
        column,
        levels=tuple(map(_plain, column.levels)),
        spelling=column.spelling and record_of(SpellingRecord, column.spelling),
        part=column.part and record_of(PartRecord, column.part),
    )


def _settings_record(settings: Settings, names: list[str]) -> SettingsRecord:
    def by_name(entries: list[Any]) -> dict[str, Any] | None:
        return {name: _plain(entry) for name, entry in zip(names, entries, strict=True) if entry} or None

    return record_of(
        SettingsRecord,
        settings,
        kinds=by_name(settings.column_kinds(names)),
        monotonic_cst=by_name(settings.directions(names)),
        round_to=by_name(by_column("round_to", settings.round_to, names)),
        splits=[_split_record(node, split) for node, split in settings.splits.items()] if settings.splits else None,
    )


def _split_record(node: int, split: Any) -> SplitRecord:
    column, test = split if isinstance(split, (tuple, list)) else (split, None)
    if isinstance(test, (list, tuple, np.ndarray)):
        test = list(map(_plain, test))
    elif isinstance(test, (set, frozenset)):
        test = sorted(map(_plain, test), key=str)
    return SplitRecord(int(node), _plain(column), _plain(test))


def _calibration_record(calibration: Calibration) -> CalibrationRecord:
    return record_of(
        CalibrationRecord,
        calibration,
        floor=finite(calibration.floor),
        ceiling=finite(calibration.ceiling),
        under=calibration.under.tolist(),
        over=calibration.over.tolist(),
        later=None if calibration.later is None else calibration.later.tolist(),
        widenings=tuple(record_of(WideningRecord, each) for each in calibration.widenings),
        credible_exposure=finite(calibration.credible_exposure),
    )


def document_type(kind: str) -> Any:
    """The type of the document that holds this kind of model."""
    require(kind in MODEL_KINDS, f"it holds the unknown kind of model {kind!r:.40}")
    return Document[implementation(PredictorRecord, kind)]  # type: ignore[misc]


def model_of(document: Document) -> Model:
    columns = _converted(document.columns, tuple[Column, ...])
    _check_columns(columns)
    settings = _settings(document.settings)
    content = getattr(document, settings.model)
    require(content is not None, f"it holds no {settings.model}")
    model = Model(
        predictor=content.read(columns),
        settings=settings,
        target=_converted(document.target, Column),
        named=document.named,
        tuning=_converted(document.tuning, Tuning | None),
        calibration=_calibration(document.calibration) if document.calibration else None,
        horizon=_converted(document.horizon, Horizon | None),
        roles=_converted(document.roles, RoleColumns),
        kept=document.kept,
        stored_typical=document.typical,
    )
    _check_model(model)
    return model


def _converted(source: Any, kind: Any) -> Any:
    """A `kind` from the attributes of `source` by the same names, at every depth."""
    return msgspec.convert(source, kind, from_attributes=True)


def built(kind: Any, record: Any, **given: Any) -> Any:
    """An instance of `kind` from the fields of `record`, some of them replaced by those `given`."""
    return kind(**asdict(record) | given)


def array_of(record: Any, name: str, shape: tuple[int, ...], dtype: type = np.float64) -> np.ndarray:
    values = getattr(record, name)
    require(len(values) == math.prod(shape), f"`{name}` has the wrong length")
    return np.array(values, dtype).reshape(shape)


def _settings(record: SettingsRecord) -> Settings:
    splits = {each.node: each.column if each.test is None else (each.column, each.test) for each in record.splits or ()}
    return built(Settings, record, splits=splits or None)


def or_infinity(number: float | None, infinity: float) -> float:
    return infinity if number is None else number


def _calibration(record: CalibrationRecord) -> Calibration:
    return built(
        Calibration,
        record,
        **{name: np.array(getattr(record, name), np.float64) for name in ("noise", "edges", "under", "over")},
        floor=or_infinity(record.floor, -math.inf),
        ceiling=or_infinity(record.ceiling, math.inf),
        later=None if record.later is None else np.array(record.later, np.float64),
        widenings=tuple(built(Widening, each, shifts=np.array(each.shifts, np.float64)) for each in record.widenings),
        credible_exposure=or_infinity(record.credible_exposure, math.inf),
    )


def require(holds: Any, fault: str) -> None:
    if not np.all(holds):
        raise ValueError(fault)


def _check_columns(columns: tuple[Column, ...]) -> None:
    names = {column.name for column in columns}
    n_inputs = sum(column.part is None for column in columns)
    require(len(names) == len(columns) and 0 < n_inputs <= MOST_COLUMNS, "its columns are absent or share a name")
    for place, column in enumerate(columns):
        types = set(map(type, column.levels))
        distinct = len(column.codes) == len(column.levels) <= MOST_LEVELS
        require(distinct and (len(types) < 2 or types == {int, float}), f"{column.name!r} has inconsistent levels")
        require(column.kind == "categorical" or not (column.levels or column.ordered), f"{column.name!r} has levels")
        if column.part:
            source = column.part.source
            require(source < n_inputs <= place and columns[source].kind == "date", f"{column.name!r} has no date")


def _check_model(model: Model) -> None:
    names = [column.name for column in model.inputs]
    model.settings.column_kinds(names)
    model.settings.directions(names)
    require(len(model.target.codes) == len(model.target.levels) in (0, 2), "its target has the wrong labels")
    if model.calibration:
        _check_calibration(model.calibration, model)
    require(len(model.stored_typical) in (0, len(names)), "`typical` has the wrong length")
    for column, value in zip(model.inputs, model.stored_typical, strict=False):
        if value is not None and column.kind != "categorical":
            require(isinstance(value, float) and (column.kind != "date" or are_dates(value)), "`typical` is invalid")
    if horizon := model.horizon:
        kind = model.inputs[horizon.column].kind if horizon.column < len(model.inputs) else None
        require(kind == "numeric" or (kind == "date" and are_dates(horizon.after)), "its horizon is not a time")
    require(not model.tuning or model.tuning.chosen in model.tuning.sizes, "the chosen size is not in the table")


def are_dates(micros: Any) -> np.ndarray:
    return (np.asarray(micros) >= EARLIEST) & (np.asarray(micros) < LATEST)


def _check_calibration(calibration: Calibration, model: Model) -> None:
    n_nodes, n_bands = model.predictor.n_nodes, len(calibration.edges) + 1
    require(len(calibration.noise) == n_nodes, "`noise` has the wrong length")
    require(np.diff(calibration.edges) >= 0, "`edges` is not ascending")
    require(len(calibration.under) == len(calibration.over) == n_bands, "the scores are not those of the bands")
    for scores in (calibration.under, calibration.over, calibration.later):
        if scores is not None:
            require(len(scores) in (1, n_bands) and scores.size and calibration.n_rows > 0, "a band has no scores")
            require(np.diff(scores) >= 0, "the calibration's scores are not ascending")
    require(calibration.floor <= calibration.ceiling, "a range is reversed")
    read = model.used_inputs
    require(calibration.later is None or (model.horizon and model.horizon.column in read), "`later` has no date")
    for widening in calibration.widenings:
        require(widening.column in read and len(widening.shifts), "a widening is of no column that the model reads")
        require(not widening.unseen or model.columns[widening.column].splits_by_set, "a column has no unseen levels")
