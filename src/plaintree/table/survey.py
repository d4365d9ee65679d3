"""What training rows hold, in a form that adds up over partitions; and the columns that follow from it."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from plaintree.errors import PlaintreeError
from plaintree.model.columns import UNSEEN, Column, Level
from plaintree.model.settings import Settings
from plaintree.table.encode import levels_of
from plaintree.table.encoded import Encoded, Table
from plaintree.table.parts import distinct_hours, part_columns
from plaintree.table.roles import check_two_labels, with_positive

#: A level with this many records keeps its name, however many rows a leaf needs.
_ENOUGH_RECORDS = 5


@dataclass(frozen=True, eq=False)
class Survey:
    columns: tuple[Column, ...]  # as given, with every level
    filled: list[bool]  # whether each has any value
    n_rows: int
    target: Column
    label_weights: dict[Level, float]  # empty for a numeric target
    level_counts: dict[int, np.ndarray]  # by place, for the columns whose rare levels may be pooled
    hours: dict[int, np.ndarray]  # by place, the `distinct_hours` of the dates that may have parts
    is_binary: bool  # whether a numeric target could be taken as yes or no, and holds only 0 and 1

    @staticmethod
    def of(
        table: Table, target: Column, y: np.ndarray, weights: np.ndarray | None, settings: Settings, has_exposure: bool
    ) -> "Survey":
        label_weights = {}
        is_binary = (
            settings.takes_binary_as_labels and not (target.levels or has_exposure) and bool(np.isin(y, (0, 1)).all())
        )
        if target.levels or is_binary:
            sums = np.bincount(y.astype(np.intp), weights).tolist()
            label_weights = {
                label: weight for label, weight in zip(target.levels or (0, 1), sums, strict=False) if weight
            }
        level_counts, hours = {}, {}
        for place, (column, encoded) in enumerate(zip(table.columns, table.encoded, strict=True)):
            if not (settings.tune and encoded):
                continue
            if column.splits_by_set:
                level_counts[place] = _level_counts(column, encoded)
            if column.kind == "date" and settings.date_parts:
                hours[place] = distinct_hours(column, encoded)
        filled = list(map(_is_filled, table.columns, table.encoded))
        return Survey(table.columns, filled, table.n_rows, target, label_weights, level_counts, hours, is_binary)

    def __or__(self, other: "Survey") -> "Survey":
        """The survey of two partitions together."""
        if [column.name for column in self.columns] != [column.name for column in other.columns]:
            raise PlaintreeError("The partitions have different columns. Give them all the same ones, in one order.")
        columns = tuple(map(_common_column, self.columns, other.columns, self.filled, other.filled))
        level_counts, hours = {}, {}
        for place, column in enumerate(columns):
            sides = [side for side in (self, other) if side.filled[place]]
            if sides and place in sides[0].level_counts:
                level_counts[place] = np.sum([side._counts_by(place, column) for side in sides], axis=0)
            if sides and place in sides[0].hours:
                hours[place] = np.unique(np.concatenate([side.hours[place] for side in sides]))
        label_weights = Counter(self.label_weights)
        label_weights.update(other.label_weights)
        check_two_labels(self.target.name, list(label_weights))
        return Survey(
            columns,
            [one or another for one, another in zip(self.filled, other.filled, strict=True)],
            self.n_rows + other.n_rows,
            _common_column(self.target, other.target, True, True),
            dict(label_weights),
            level_counts,
            hours,
            self.is_binary and other.is_binary,
        )

    def model_target(self, settings: Settings) -> Column:
        if self.is_binary and len(self.label_weights) == 2:
            return replace(self.target, kind="categorical", levels=(0, 1))
        if not self.target.levels:
            return self.target
        return with_positive(self.target, self.label_weights, settings.positive)

    def model_columns(self, settings: Settings, copies: int = 1) -> tuple[Column, ...]:
        """The given columns without their rare levels, and then the parts of dates. A record has `copies` rows."""
        columns = list(self.columns)
        for place, counts in self.level_counts.items():
            frequent = counts >= self._enough_rows(settings, copies)
            if not frequent.all():
                levels = tuple(columns[place].levels[code] for code in np.flatnonzero(frequent).tolist())
                columns[place] = replace(columns[place], levels=levels, has_other=True)
        # Dates of several zones have no one clock to read.
        hours = {place: each for place, each in self.hours.items() if columns[place].zone or not columns[place].zoned}
        return (*columns, *part_columns(columns, hours))

    def count_rare(self, settings: Settings, copies: int = 1) -> int:
        """How many levels `model_columns` would pool."""
        enough = self._enough_rows(settings, copies)
        return sum(int(np.count_nonzero(counts < enough)) for counts in self.level_counts.values())

    def _enough_rows(self, settings: Settings, copies: int) -> int:
        records = min(settings.fewest_rows(self.n_rows), _ENOUGH_RECORDS)
        return (records - 1) * copies + 1

    def _counts_by(self, place: int, column: Column) -> np.ndarray:
        """Its counts, in the order of the levels of a `column` that has them all."""
        codes = recoding(self.columns[place], column)[:-1].astype(np.intp)
        return np.bincount(codes, self.level_counts[place], len(column.levels))


def recoding(own: Column, final: Column) -> np.ndarray:
    """For each of a column's `own` levels, its training code in the `final` column; and then NaN, for a gap."""
    if own.levels == final.levels:
        return np.append(np.arange(float(len(own.levels))), np.nan)
    if own.level_type == final.level_type:
        codes = np.array([*(final.codes.get(level, UNSEEN) for level in own.levels), np.nan])
    else:
        codes = np.array([*map(final.encode, own.levels), np.nan])
    codes[codes == UNSEEN] = len(final.levels)  # It is pooled in *other*.
    return codes


def recoded(encoded: Encoded, own: Column, final: Column) -> Encoded:
    """The same data, with a lookup that leads to the codes of the `final` column."""
    if encoded.lookup is None or own.levels == final.levels:
        return encoded
    return Encoded(encoded.data, recoding(own, final)[_places(encoded.lookup)])


def _places(lookup: np.ndarray) -> np.ndarray:
    """A lookup's codes as integers, with -1 for a gap and for a label that no row has."""
    return np.where(lookup >= 0, lookup, -1).astype(np.intp)


def _level_counts(column: Column, encoded: Encoded) -> np.ndarray:
    assert encoded.lookup is not None
    present = encoded.data[encoded.data >= 0] if column.has_gaps else encoded.data
    by_label = np.bincount(present, minlength=len(encoded.lookup) - 1)
    return np.bincount(_places(encoded.lookup[:-1]) + 1, by_label, len(column.levels) + 1)[1:]


def _is_filled(column: Column, encoded: Encoded | None) -> bool:
    if encoded is None or not len(encoded.data):
        return False
    if not column.has_gaps:
        return True
    head = Encoded(encoded.data[:64], encoded.lookup)  # It usually settles it.
    return not (np.isnan(head.floats()).all() and np.isnan(encoded.floats()).all())


def _common_column(one: Column, other: Column, one_filled: bool, other_filled: bool) -> Column:
    """What a column means in two partitions together. One that holds only gaps has no say."""
    has_gaps = one.has_gaps or other.has_gaps
    if not (one_filled and other_filled):
        return replace(other if other_filled else one, has_gaps=has_gaps)
    one.check_zone(other.zoned)
    if (one.kind, one.ordered, one.duration) != (other.kind, other.ordered, other.duration):
        raise PlaintreeError(
            f"Column {one.name!r} is {_described(one)} in one partition and {_described(other)} in another. "
            "Give it one dtype throughout, or set its kind with `kinds`."
        )
    return replace(
        one,
        levels=_common_levels(one, other),
        has_gaps=has_gaps,
        whole=one.whole and other.whole,
        zone=one.zone if one.zone == other.zone else None,
    )


def _described(column: Column) -> str:
    return "a duration" if column.duration else "ordered" if column.ordered else column.kind


def _common_levels(one: Column, other: Column) -> tuple[Level, ...]:
    if one.levels == other.levels:
        return one.levels
    if not one.ordered:
        return levels_of(one.name, list(dict.fromkeys(one.levels + other.levels)), ordered=False)
    fewer, more = sorted((one, other), key=lambda column: len(column.levels))
    if fewer.levels != tuple(level for level in more.levels if level in fewer.codes):
        raise PlaintreeError(
            f"The ordered column {one.name!r} has different levels in different partitions. "
            "Cast it to one CategoricalDtype that lists them all."
        )
    return more.levels
