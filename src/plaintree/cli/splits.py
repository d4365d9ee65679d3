"""`--split 2=age<30` as an entry of `splits`. Names, numbers, dates and labels are read as the file's were."""

import csv
import re
from typing import Any

import polars as pl

from plaintree.errors import PlaintreeError
from plaintree.files.cells import Cells
from plaintree.files.names import find_name, match_names
from plaintree.files.training import TrainingReader
from plaintree.files.values.conventions import typed_table
from plaintree.files.values.labels import nearest_levels

_FORMS = "Write NODE=COLUMN, NODE=COLUMN<VALUE, NODE=COLUMN=LEVEL,LEVEL or NODE=leaf, in quotes."
_OPERATOR = re.compile(r"[<>!]=?|=| in ")
_PARTS = ("weekday", "month", "hour")


def read_splits(arguments: tuple[str, ...], training: TrainingReader, X: pl.DataFrame) -> dict[int, Any]:
    splits: dict[int, Any] = {}
    for argument in arguments:
        if not (found := re.fullmatch(r"\s*([0-9]{1,18})\s*=\s*(\S.*?)\s*", argument, re.DOTALL)):
            raise PlaintreeError(f"--split has {argument!r}. {_FORMS}")
        if (node := int(found[1])) in splits:
            raise PlaintreeError(f"--split names node {node} twice. Give it once.")
        splits[node] = None if found[2].lower() == "leaf" else _split(found[2], training, X)
    return splits


def _split(text: str, training: TrainingReader, X: pl.DataFrame) -> Any:
    dates = [column.name for column in X if column.dtype in (pl.Date, pl.Datetime)]
    names = [*X.columns, *(f"{part} of {name}" for name in dates for part in _PARTS)]
    operators = list(_OPERATOR.finditer(text))
    if not operators or match_names([text], names):
        return find_name(text, names, "The data")
    # A name may itself hold an operator.
    operator = next((each for each in operators if match_names([text[: each.start()]], names)), operators[0])
    name, value = find_name(text[: operator.start()].strip(), names, "The data"), text[operator.end() :].strip()
    if operator[0] in ("=", " in "):
        return name, _levels(value, X.get_column(name, default=None))
    if operator[0] not in ("<", ">="):
        raise PlaintreeError(f"--split has {operator[0]!r}, but a split tests < against >=. {_FORMS}")
    return name, _threshold(name, value, X.get_column(name, default=None), training)


def _levels(text: str, column: pl.Series | None) -> list[Any]:
    known = [] if column is None else column.drop_nulls().unique().cast(pl.String).to_list()
    listed = text.removeprefix("{").removesuffix("}")
    labels = [text] if text in known else next(csv.reader([listed], skipinitialspace=True), [])
    return [level or label for level, label in zip(nearest_levels(labels, known), labels, strict=True)]


def _threshold(name: str, text: str, column: pl.Series | None, training: TrainingReader) -> Any:
    if column is not None and column.dtype in (pl.String, pl.Enum, pl.Boolean):
        return nearest_levels([text], column.drop_nulls().unique().cast(pl.String).to_list())[0]
    kind = "date" if column is not None and column.dtype in (pl.Date, pl.Datetime) else "numeric"
    cells = Cells("--split", "arguments", pl.DataFrame({name: [text]}), pl.Series([1]))
    value = typed_table(cells, {name: kind}, training.options, training.spellings)[0].item()  # type: ignore[dict-item]
    if value is None:
        raise PlaintreeError(f"--split has no threshold for {name!r}. {_FORMS}")
    return value
