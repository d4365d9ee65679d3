"""The model file's own types. Their field names are the format's keys, so they change only with its version."""

from typing import Annotated, Any, Generic, Literal, Self, TypeVar

from msgspec import Meta, Struct

from plaintree.model.columns import Column
from plaintree.model.fitted import Model
from plaintree.model.predictor import Predictor

FORMAT, VERSION = "plaintree", 3

Whole = Annotated[int, Meta(ge=-1, le=2**62)]
Place = Annotated[int, Meta(ge=0, le=2**31)]
Amount = Annotated[float, Meta(ge=0)]
#: No target is above 1e300, so no fit gives a number near this; and the sum of all a model's is still finite.
_LARGEST = 1e304
Number = Annotated[float, Meta(ge=-_LARGEST, le=_LARGEST)]
Label = str | bool | int | float


class Header(Struct):
    format: str
    version: int
    settings: Any = None  # which name the kind of model, and so the type of the rest


class SplitRecord(Struct):
    """One entry of the parameter `splits`."""

    node: Whole
    column: Label | None  # None for a leaf
    test: Label | list[Label | None] | None  # None for the column's best split


class SettingsRecord(Struct):
    model: str
    max_leaf_nodes: int | None
    max_lines: int | None
    max_depth: int | None
    min_samples_leaf: int | float | None
    tune: bool
    kinds: dict[str, str] | None
    category_splits: str
    leaf_model: str
    max_terms: int
    slopes: bool
    combine: str
    criterion: str
    quantile: float
    power: float
    positive: Label | None
    monotonic_cst: dict[str, int] | None
    splits: list[SplitRecord] | None
    round_to: dict[str, Any] | None
    date_parts: bool
    n_jobs: int | None
    random_state: int | None


class SpellingRecord(Struct):
    decimal: Literal[".", ","] | None
    date_order: Literal["dmy", "mdy", "ymd"] | None
    unit: str | None
    place: Place | None
    unit_first: bool = False
    headless: bool = False
    magnitudes: bool | None = True  # The releases that did not record it applied every magnitude.


class PartRecord(Struct):
    source: Place
    name: Literal["weekday", "month", "hour"]


class ColumnRecord(Struct):
    name: str
    kind: Literal["numeric", "categorical", "date", "ignore"]
    levels: tuple[Label, ...]
    ordered: bool
    zoned: bool
    has_gaps: bool
    spelling: SpellingRecord | None
    has_other: bool = False
    whole: bool = False
    zone: str | None = None
    duration: bool = False
    part: PartRecord | None = None


class PredictorRecord(Struct):
    """Each kind of model has a subclass, which the file holds under the kind's name."""

    @classmethod
    def of(cls, model: Model) -> Self:
        raise NotImplementedError

    def read(self, columns: tuple[Column, ...]) -> Predictor:
        """Checked in full. A fault raises ValueError."""
        raise NotImplementedError


class SizeRecord(Struct):
    size: Whole
    error: float
    score: float


class LaterRecord(Struct):
    column: str
    n_rows: Whole
    error: float
    score: float


class ExtremeRecord(Struct):
    row: Whole
    share: float


class TuningRecord(Struct):
    method: str
    metric: str
    score_name: str
    unit: Literal["leaf", "line"]
    sizes: tuple[SizeRecord, ...]
    chosen: SizeRecord
    shrinkage: float
    min_samples_leaf: Whole
    searched: bool
    later: LaterRecord | None = None
    extreme: ExtremeRecord | None = None
    why_constant: str | None = None


class WideningRecord(Struct):
    column: Place
    unseen: bool
    shifts: list[Number]


class CalibrationRecord(Struct):
    noise: list[Annotated[float, Meta(ge=0, le=_LARGEST)]]
    edges: list[Number]
    under: list[list[Number]]
    over: list[list[Number]]
    n_rows: Whole
    symmetric: bool
    floor: float | None
    ceiling: float | None = None
    whole: bool = False
    later: list[list[Number]] | None = None
    widenings: tuple[WideningRecord, ...] = ()
    credible_exposure: Annotated[float, Meta(gt=0)] | None = None


class HorizonRecord(Struct):
    column: Place
    after: float


class RolesRecord(Struct):
    sample_weight: ColumnRecord | None
    exposure: ColumnRecord | None
    groups: ColumnRecord | None
    time: ColumnRecord | None


Content = TypeVar("Content", bound=PredictorRecord)


class Document(Header, Generic[Content], kw_only=True):
    settings: SettingsRecord
    target: ColumnRecord
    named: bool
    columns: tuple[ColumnRecord, ...]
    tree: Content | None = None
    tuning: TuningRecord | None
    calibration: CalibrationRecord | None
    horizon: HorizonRecord | None
    roles: RolesRecord
    scorecard: Content | None = None
    kept: tuple[Whole, ...] = ()
    typical: tuple[Label | None, ...] = ()
