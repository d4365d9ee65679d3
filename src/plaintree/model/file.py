"""The model file: versioned JSON, checked in full before any kernel sees it. See docs/model-format.md."""

import os
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np

from plaintree.errors import PlaintreeError
from plaintree.model.calibration import Calibration
from plaintree.model.columns import MOST_COLUMNS, MOST_LEVELS, Column
from plaintree.model.dates import EARLIEST, LATEST
from plaintree.model.fitted import Model
from plaintree.model.settings import DEEPEST, MOST_TERMS, Settings
from plaintree.model.tree import BARS, Formulas, Tree
from plaintree.model.tuning import Tuning
from plaintree.runtime.atomic import replacing

FORMAT, VERSION = "plaintree", 1
MOST_BYTES = 2**31

Whole = Annotated[int, msgspec.Meta(ge=-1, le=2**62)]


@dataclass
class _Header:
    format: str
    version: int


@dataclass
class _Nodes:
    number: list[Whole]
    column: list[Whole]
    threshold: list[float | None]
    missing_right: list[bool]
    set_size: list[Whole]
    set_codes: list[Whole]
    value: list[float]
    plain: list[float]
    spread: list[float]
    n_rows: list[Whole]
    weight: list[float]
    gain: list[float]
    histogram: list[Whole]
    target_range: tuple[float, float]


@dataclass
class _Formulas:
    column: list[Whole]
    slope: list[float]
    low: list[float]
    high: list[float]
    fill: list[float]
    intercept: list[float]
    floor: list[float]
    ceiling: list[float]


@dataclass
class _Calibration:
    noise: list[float]
    scores: list[float]
    n_rows: Whole


@dataclass
class _File(_Header):
    settings: Settings
    target: Column
    named: bool
    columns: tuple[Column, ...]
    nodes: _Nodes
    formulas: _Formulas | None
    tuning: Tuning | None
    calibration: _Calibration | None


def save_model(model: Model, path: str | os.PathLike[str]) -> None:
    tree, names = model.tree, [column.name for column in model.tree.columns]
    settings, used = model.settings, set(tree.used)
    # The levels of an unused column, which may be people's names, serve no prediction.
    columns = tuple(each if place in used else replace(each, levels=()) for place, each in enumerate(tree.columns))
    kinds = {name: kind for name, kind in zip(names, settings.column_kinds(names), strict=True) if kind}
    directions = {name: sign for name, sign in zip(names, settings.directions(names), strict=True) if sign}
    document = _File(
        *(FORMAT, VERSION, replace(settings, kinds=kinds or None, monotonic_cst=directions or None)),
        *(model.target, model.named, columns),
        nodes=_flatten(_Nodes, tree, set_size=np.diff(tree.set_start)),
        formulas=_flatten(_Formulas, tree.formulas),
        tuning=model.tuning,
        calibration=_flatten(_Calibration, model.calibration),
    )
    try:
        content = msgspec.json.encode(document, enc_hook=_plain)  # An infinite threshold becomes null.
    except UnicodeError as error:
        raise PlaintreeError(f"Cannot save {str(path)!r}: a name or level is not valid Unicode ({error}).") from None
    if len(content) > MOST_BYTES:
        raise PlaintreeError(f"Cannot save {str(path)!r}: the model is over 2 GiB. Fit it with max_leaf_nodes.")
    with replacing(path) as draft:
        draft.write_bytes(content + b"\n")


def load_model(path: str | os.PathLike[str]) -> Model:
    try:
        if Path(path).stat().st_size > MOST_BYTES + 1:
            raise PlaintreeError(f"{str(path)!r} is larger than any model file (2 GiB). Check the path.")
        content = Path(path).read_bytes()
    except OSError as error:
        raise PlaintreeError(f"Cannot read the model {str(path)!r}: {error.strerror}. Check the path.") from None
    try:
        header = msgspec.json.decode(content, type=_Header)
        _require(header.format == FORMAT and header.version >= 1, "its header is not plaintree's")
        if header.version == VERSION:
            return _model(msgspec.json.decode(content, type=_File))
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise PlaintreeError(
            f"{str(path)!r} is damaged or is not a plaintree model: {str(error).rstrip('.')}. Restore it, or fit again."
        ) from None
    raise PlaintreeError(
        f"{str(path)!r} has format version {header.version}, newer than this plaintree's {VERSION}. Upgrade plaintree."
    )


def _plain(value: Any) -> Any:
    return str(value) if isinstance(value, str) else value.tolist()


def _flatten(kind: Any, source: Any, **given: Any) -> Any:
    if source is None:
        return None
    values = (given[field.name] if field.name in given else getattr(source, field.name) for field in fields(kind))
    return kind(*(value.ravel().tolist() if isinstance(value, np.ndarray) else value for value in values))


def _require(holds: Any, fault: str) -> None:
    if not np.all(holds):
        raise ValueError(fault)


def _arrays(record: Any, count: int, **shapes: tuple[int, ...]) -> dict[str, Any]:
    """The lists of `record` as arrays, of `count` entries unless `shapes` says otherwise."""
    dtypes: dict[Any, type] = {list[Whole]: np.int64, list[bool]: np.bool_}
    arrays = {}
    for field in fields(record):
        value = getattr(record, field.name)
        if isinstance(value, list):
            shape = shapes.get(field.name, (count,))
            _require(len(value) == np.prod(shape), f"`{field.name}` has the wrong length")
            value = np.array(value, dtypes.get(field.type, np.float64)).reshape(shape)
        arrays[field.name] = value
    return arrays


def _model(file: _File) -> Model:
    count, columns = len(file.nodes.number), file.columns
    _check_columns(columns, file.settings)
    arrays = _arrays(file.nodes, count, set_codes=(len(file.nodes.set_codes),), histogram=(count, BARS))
    sizes, codes = arrays.pop("set_size"), arrays.pop("set_codes")
    _require((sizes >= 0) & (sizes <= MOST_LEVELS) & (sizes.sum() == len(codes)), "`set_size` does not add up")
    _require(codes < MOST_LEVELS, "a level is out of range")
    arrays["threshold"][np.isnan(arrays["threshold"])] = np.inf
    tree = Tree(
        columns,
        set_start=np.concatenate([[0], sizes.cumsum()]),
        set_codes=codes.astype(np.int32),
        formulas=_formulas(file.formulas, count, columns) if file.formulas else None,
        **arrays,
    )
    _check_tree(tree)
    calibration = None
    if saved := file.calibration:
        calibration = Calibration(**_arrays(saved, count, scores=(len(saved.scores),)))
        _require(0 < len(saved.scores) <= saved.n_rows, "the calibration has no scores")
        _require(np.append(calibration.noise, np.diff(calibration.scores, prepend=0)) >= 0, "an interval is negative")
    _require(not file.tuning or file.tuning.chosen in file.tuning.sizes, "the chosen size is not in the table")
    return Model(tree, file.settings, file.target, file.named, file.tuning, calibration)


def _check_columns(columns: tuple[Column, ...], settings: Settings) -> None:
    names = [column.name for column in columns]
    _require(0 < len(set(names)) == len(names) <= MOST_COLUMNS, "its columns are absent or share a name")
    settings.column_kinds(names)
    settings.directions(names)
    for column in columns:
        types = set(map(type, column.levels))
        distinct = len(column.codes) == len(column.levels) <= MOST_LEVELS
        _require(distinct and (len(types) < 2 or types == {int, float}), f"{column.name!r} has inconsistent levels")
        _require(column.kind == "categorical" or not (column.levels or column.ordered), f"{column.name!r} has levels")


def _formulas(saved: _Formulas, count: int, columns: tuple[Column, ...]) -> Formulas:
    terms = len(saved.column) // max(count, 1)
    _require(0 < terms <= MOST_TERMS, "its formulas have no terms, or too many")
    shapes = dict.fromkeys(("column", "slope", "low", "high", "fill"), (count, terms))
    formulas = Formulas(**_arrays(saved, count, **shapes))
    numeric = [place for place, column in enumerate(columns) if column.kind == "numeric"]
    unused = formulas.column < 0
    _require(np.isin(formulas.column, [-1, *numeric]), "a formula's column is out of range or not numeric")
    _require(unused[:, 1:] >= unused[:, :-1], "a formula has an unused term before a used one")
    _require(np.append(formulas.low <= formulas.high, formulas.floor <= formulas.ceiling), "a range is reversed")
    return formulas


def _check_tree(tree: Tree) -> None:
    _require(tree.column < len(tree.columns), "a node's column is out of range")
    inner = ~tree.is_leaf
    _require(np.append(np.diff(tree.number) > 0, tree.number[inner] < 2**DEEPEST - 1), "its nodes do not form a tree")
    children = (2 * tree.number[inner, None] + [1, 2]).ravel()
    _require(np.array_equal(tree.number, np.append(0, children)), "its nodes do not form a tree")
    _require(
        (tree.n_rows > 0) & (tree.weight > 0) & (tree.spread >= 0) & (tree.gain >= 0), "a node's size is not positive"
    )
    _require((tree.histogram >= 0).all() and tree.target_range[0] < tree.target_range[1], "a histogram is invalid")
    _require(tree.n_rows[inner] == tree.n_rows[1::2] + tree.n_rows[2::2], "a node's rows are not those of its children")

    def of_column(values: list[Any], in_leaf: Any) -> np.ndarray:
        return np.array([*values, in_leaf])[tree.column]

    kind = of_column([column.kind for column in tree.columns], "")
    by_set = of_column([column.splits_by_set for column in tree.columns], False)
    levels = of_column([len(column.levels) for column in tree.columns], 0)
    cut, sizes, threshold = np.isfinite(tree.threshold), np.diff(tree.set_start), tree.threshold
    _require(kind != "ignore", "a node splits on an ignored column")
    _require(
        (by_set | (sizes == 0)) & ~(cut & (by_set | ~inner)) & (inner | ~tree.missing_right),
        "a split does not suit its column",
    )
    _require(~cut | (kind != "date") | ((threshold >= EARLIEST) & (threshold < LATEST)), "a date is out of range")
    whole = np.floor(threshold) == threshold
    _require(
        ~cut | (kind != "categorical") | (whole & (threshold > 0) & (threshold < levels)), "a level is out of range"
    )
    _require((tree.set_codes >= 0) & (tree.set_codes < np.repeat(levels, sizes)), "a level is out of range")
    _require(
        np.diff(np.repeat(np.arange(len(tree)), sizes) * MOST_LEVELS + tree.set_codes) > 0, "a set is not ascending"
    )
