"""Learn each column's meaning from training data, and encode any later data by it."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from itertools import chain, repeat
from typing import Any

import numpy as np

from plaintree.errors import PlaintreeError, suggestion
from plaintree.model import dates
from plaintree.model.columns import (
    BOOLEANS,
    DATES,
    DURATIONS,
    MOST_LEVELS,
    NUMBERS,
    Column,
    Kind,
    Level,
    inputs_behind,
    is_missing,
    is_number_type,
    number_level,
    text_level,
)
from plaintree.runtime.threads import WORTH_A_THREAD, each
from plaintree.table.encoded import Encoded, Table
from plaintree.table.frames import Dates, Frame, Labels, Numbers, Values, labels_of, occurring
from plaintree.table.parts import with_parts
from plaintree.table.singles import as_printed

#: This many values are checked first, since they usually settle it.
_GLANCE = 256
#: This many numbers, and what is computed from them, stay in the cache.
_PIECE = 2**14


def learn_table(frame: Frame, kinds: Sequence[Kind | None], threads: int, rows: np.ndarray | None = None) -> Table:
    """Encode training data, or only its `rows`. A kind of None follows the column's dtype."""

    def learn(place: int) -> tuple[Column, Encoded | None]:
        name, kind = frame.names[place], kinds[place]
        if kind == "ignore":
            return Column(name, kind), None
        values = frame.values(place, kind == "categorical")
        if rows is not None and isinstance(values, Labels):
            values = _only(values, rows)
        column = learn_column(name, kind, values, rows)
        encoded = encode_values(column, values)
        if encoded.lookup is not None and encoded.data.itemsize > 1:  # A fit holds the codes to its end.
            encoded = Encoded(encoded.data.astype(np.min_scalar_type(-len(encoded.lookup)), copy=False), encoded.lookup)
        if rows is not None:
            encoded = Encoded(encoded.data[rows], encoded.lookup)
        if encoded.data.dtype == np.float32:
            encoded = Encoded(as_printed(encoded.data))
        return _with_facts(column, encoded, rows), encoded

    learnt = each(learn, range(len(kinds)), threads if frame.n_rows > WORTH_A_THREAD // 2 else 1)
    columns, encoded = zip(*learnt, strict=True)
    return Table(columns, encoded, frame.n_rows if rows is None else len(rows))


def _with_facts(column: Column, encoded: Encoded, rows: np.ndarray | None) -> Column:
    """With `has_gaps` and `whole`."""
    whole = False
    if column.kind == "numeric":
        numbers = encoded.data if encoded.lookup is None else encoded.floats()
        if numbers.dtype.kind == "f" and not numbers.flags.contiguous and are_whole(numbers[:_GLANCE]):
            numbers = numbers.copy()  # It will be read three times, and a column of a row-major matrix is slow to read.
        whole, encoded = are_whole(numbers), Encoded(numbers)
    return column.with_facts(has_gaps(column, encoded, rows), whole)


def encode_columns(
    frame: Frame, columns: Sequence[Column], needed: Sequence[int], named: bool, threads: int
) -> list[Encoded | None]:
    """Encode the `needed` columns; the rest may be None. Infinite numbers are left for the reader to refuse."""
    places = find_columns(frame, columns, needed, named)

    def encode(index: int) -> Encoded:
        column = columns[index]
        return encode_values(column, frame.values(places[index], column.kind == "categorical"))

    threads = threads if frame.n_rows > WORTH_A_THREAD // 2 else 1
    found = dict(zip(places, each(encode, list(places), threads), strict=True))
    return with_parts(columns, [found.get(index) for index in range(len(columns))], needed)


def find_columns(frame: Frame, columns: Sequence[Column], needed: Sequence[int], named: bool) -> dict[int, int]:
    """The place in `frame` of each needed column: by name, or by position where either side has no names.

    For a part of a date, it is the date that is found.
    """
    needed = inputs_behind(columns, needed)
    columns = [column for column in columns if column.part is None]
    places = {name: place for place, name in enumerate(frame.names)}
    absent = [columns[index].name for index in needed if columns[index].name not in places]
    if frame.named and not absent:
        return {index: places[columns[index].name] for index in needed}
    trained = [column.name for column in columns]
    if frame.named and (named or not places.keys().isdisjoint(trained)):
        others = [name for name in frame.names if name not in trained] or frame.names
        raise PlaintreeError(
            f"The model uses column {absent[0]!r}, which the data lacks. Add or rename it. "
            f"{suggestion(absent[0], others)}"
        )
    if len(frame.names) != len(columns):
        raise PlaintreeError(
            f"X has {len(frame.names)} features, but plaintree is expecting {len(columns)} features as input. "
            "Without names, give every training column, in order."
        )
    return {index: places[trained[index]] if places.keys() == set(trained) else index for index in needed}


def learn_column(name: str, kind: Kind | None, values: Values, rows: np.ndarray | None = None) -> Column:
    """The meaning of `values`, apart from `has_gaps` and `whole`."""
    if isinstance(values, Numbers) and kind != "categorical":
        return Column(name, kind or "numeric", duration=values.duration)
    if isinstance(values, Dates) and kind != "categorical":
        return Column(name, kind or "date", zoned=values.zoned, zone=values.zone)
    values = labels_of(values)
    labels = values.labels if values.ordered else occurring(values, rows)
    types = set(map(type, labels))
    if types != {str}:
        labels = [label for label in labels if not is_missing(label)]
        types = set(map(type, labels))
    kind = kind or ("categorical" if values.categorical else _kind_of(name, types, labels, values))
    if kind == "date":
        zoned, zone = _zone_of(labels)
        return Column(name, kind, zoned=zoned, zone=zone)
    if kind == "numeric":
        return Column(name, kind, duration=any(issubclass(each, DURATIONS) for each in types))
    return Column(name, kind, levels_of(name, labels, values.ordered), values.ordered)


def levels_of(name: str, labels: Sequence[Any], ordered: bool) -> tuple[Level, ...]:
    """Distinct labels as levels of one type."""
    if len(labels) > MOST_LEVELS:
        raise PlaintreeError(
            f"Column {name!r} has {len(labels):,} levels, and the limit is {MOST_LEVELS:,}. "
            "Group them, or leave the column out with `kinds`."
        )
    if (types := set(map(type, labels))) != {str}:
        labels = _of_one_type(name, labels, types)
    return tuple(dict.fromkeys(labels if ordered else sorted(labels)))


def _of_one_type(name: str, labels: Sequence[Any], types: set[type]) -> Sequence[Level]:
    if all(issubclass(each, BOOLEANS) for each in types):
        return list(map(bool, labels))
    if not all(issubclass(each, NUMBERS) and not issubclass(each, DURATIONS) for each in types):
        return list(map(text_level, labels))
    numbers = list(map(number_level, labels))
    for infinite in {np.inf, -np.inf}.intersection(numbers):
        raise Column(name, "categorical").refusal(infinite, "finite", "leave it missing")
    return numbers


def encode_values(column: Column, values: Values) -> Encoded:
    if isinstance(values, Numbers) and column.kind == "numeric" and (column.duration or not values.duration):
        return Encoded(values.values)
    if isinstance(values, Dates) and column.kind == "date":
        if not np.isnan(values.micros).all():
            column.check_zone(values.zoned)
        if (outside := (values.micros < dates.EARLIEST) | (values.micros > dates.LATEST)).any():
            stamp = str(np.datetime64(int(values.micros[outside][0]), "us"))
            raise _in_row(column.refusal(stamp, "within the years 1 to 9999", "leave it missing"), outside)
        return Encoded(values.micros)
    values = labels_of(values)
    # Most labels are levels as they stand. Only the rest, left as NaN here, need a closer look.
    lookup = np.fromiter(chain(map(column.codes.get, values.labels, repeat(np.nan)), [np.nan]), np.float64)
    for code in np.isnan(lookup[:-1]).nonzero()[0].tolist():
        try:
            lookup[code] = column.encode(values.labels[code])
        except PlaintreeError as error:
            if (rows := values.codes == code).any():
                raise _in_row(error, rows) from None
    return Encoded(values.codes, lookup)


def has_gaps(column: Column, encoded: Encoded, rows: np.ndarray | None = None) -> bool:
    """Whether any value is missing. An infinite one is an error, which names its place among `rows`."""
    data, lookup = encoded.data, encoded.lookup
    if lookup is not None:
        return bool(data.min(initial=0) < 0 or (np.isnan(lookup[:-1]).any() and np.isnan(lookup[data]).any()))
    if data.dtype.kind != "f" or np.isfinite(data).all():
        return False
    if (infinite := np.isinf(data)).any():
        raise _in_row(column.refusal(data[infinite][0], "finite", "leave it missing"), infinite, rows)
    return True


def refuse_infinite(table: Table) -> None:
    """Raise the error that names an infinite value, if there is one."""
    for column, encoded in zip(table.columns, table.encoded, strict=True):
        if encoded and encoded.lookup is None:
            has_gaps(column, encoded)


def are_whole(numbers: np.ndarray) -> bool:
    """Whether every number is whole, gaps aside."""
    if numbers.dtype.kind != "f":
        return True
    if len(numbers) and float(numbers[0]) % 1 > 0:  # This saves most columns of a small table any pass.
        return False
    for start in range(0, len(numbers), _PIECE):
        piece = numbers[start : start + _PIECE]
        if np.count_nonzero(np.floor(piece) < piece):
            return False
    return True


def _in_row(error: PlaintreeError, marked: np.ndarray, rows: np.ndarray | None = None) -> PlaintreeError:
    row = int(marked.argmax())
    return PlaintreeError(f"Row {row if rows is None else rows[row]} (counting from 0): {error}")


def _only(values: Labels, rows: np.ndarray) -> Labels:
    """With gaps in all other rows, whose labels then have no say and cannot be refused."""
    codes = np.full_like(values.codes, -1)
    codes[rows] = values.codes[rows]
    return replace(values, codes=codes)


def _kind_of(name: str, types: set[type], labels: list[Any], values: Labels) -> Kind:
    numbers = set(filter(is_number_type, types))
    if numbers == types or all(issubclass(each, DURATIONS) for each in types):
        return "numeric"
    if all(issubclass(each, DATES) for each in types):
        return "date"
    if numbers or any(issubclass(each, DATES) for each in types):
        texts = [label for label in labels if isinstance(label, str)]
        if 0 < len(texts) <= len(labels) / 2:
            expected = f"{'a number' if numbers else 'a date'} like the rest"
            error = Column(name, "numeric").refusal(texts[0], expected, "set the column's kind with `kinds`")
            raise _in_row(error, values.codes == values.labels.index(texts[0]))
    return "categorical"


def _zone_of(labels: list[Any]) -> tuple[bool, str | None]:
    """Whether dates, or ISO texts, have a time zone; and its name, where they all have the same one."""
    try:
        moments = (datetime.fromisoformat(label) if isinstance(label, str) else label for label in labels)
        first = next(moments, None)
        if first is None or not dates.from_value(first)[1]:
            return False, None
        zones = {dates.zone_name(moment.tzinfo) for moment in chain([first], moments)}
    except (AttributeError, ValueError):
        return False, None  # Encoding refuses it, with its row.
    return True, zones.pop() if len(zones) == 1 else None
