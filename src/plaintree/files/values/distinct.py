"""A column's distinct texts, which are parsed once each, and what to do where some of them do not parse."""

from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from plaintree.errors import PlaintreeError
from plaintree.files.cells import Cells
from plaintree.files.values.labels import clean, is_gap
from plaintree.model.columns import Kind, Spelling

#: This many distinct numbers may be the levels of a category, as in 1, 2, 3+.
FEW_LEVELS = 12
#: A class that is open at one end, such as `3+` or `<1`.
_OPEN_CLASS = r"(?i)^(?:[<>≤≥]=? ?[\d.,]+|[\d.,]+ ?(?:\+|(?:or |and )?(?:more|over|less|plus)))"
_BARE = Spelling(magnitudes=False)


@dataclass(frozen=True, eq=False)
class Reading:
    """A column's values under each convention that fits it, or under None where no convention matters."""

    values: dict[str | None, pl.Series]  # of each of `distinct`, or else of each row
    distinct: "Distinct | None" = None
    topic: str | None = None  # the field of `Spelling` that names the convention
    spelling: Spelling = _BARE  # but for that convention
    unfit: dict[str, pl.Series] = field(default_factory=dict)  # under the conventions that fail on more cells


class Distinct:
    """Every mark and value that its methods take has one entry for each distinct text."""

    def __init__(self, cells: Cells, column: pl.Series, kind: Kind | None, on_stray: str) -> None:
        self.cells, self.column, self.kind, self.on_stray = cells, column, kind, on_stray
        self.written = cells.distinct(column.name)
        self.texts = clean(self.written)
        self.notices: list[str] = []  # Columns are read side by side, and their notices are given in order.

    @cached_property
    def present(self) -> pl.Series:
        """Marks the texts that are not words for a gap."""
        return ~is_gap(self.texts)

    def rows(self, marked: pl.Series) -> pl.Series:
        return self.column.is_in(self.written.filter(marked).implode())

    def n_rows(self, marked: pl.Series) -> int:
        return int(self.rows(marked).sum())

    def refusal(self, marked: pl.Series, fault: str) -> PlaintreeError:
        return self.cells.refusal(self.column.name, self.rows(marked), fault)

    def may_be(self, pattern: str) -> bool:
        """A quick test, which spares a column of words the full parse."""
        return self.kind is not None or 20 * self.texts.str.contains(pattern).sum() >= self.present.sum()

    def fitting(self, readings: dict[str, pl.Series], what: str) -> dict[str, pl.Series]:
        """The readings that leave the fewest cells unread; none where the column holds labels.

        An unread cell in a column of values is a stray: it is refused as not being `what`, or else it is a gap.
        """
        unread = {choice: self.present & values.is_null() for choice, values in readings.items()}
        strays = min(unread.values(), key=lambda marked: marked.sum())
        if strays.any():
            if self.kind is None and self._are_labels(strays):
                return {}
            if self.on_stray != "gap" or not (self.kind or (self.present & ~strays).any()):
                raise self.refusal(strays, f"which is not {what}. {self._remedies()}")
        return {choice: readings[choice] for choice in readings if unread[choice].sum() == strays.sum()}

    def note_labels(self, marked: pl.Series) -> None:
        """Say that a column which is mostly values is read as labels, for the sake of those `marked`."""
        name, example = self.column.name, self.column.filter(self.rows(marked))[0]
        self.notices.append(f"{name!r} is read as labels, since it has {example!r:.40}. --kinds overrides that.")

    def _remedies(self) -> str:
        if self.cells.format == "arguments":
            return "Correct it, or leave it empty."
        if self.kind is not None:
            return "Correct it, or give --on-stray gap to read such cells as gaps."
        as_labels = f"{self.column.name}=categorical"
        return f"Correct it, or give --on-stray gap to read such cells as gaps, or --kinds {as_labels!r} for labels."

    def _are_labels(self, strays: pl.Series) -> bool:
        """Whether the column is mostly not values, or else is a set of classes or codes, which gets a notice."""
        read = self.present & ~strays
        n_values, n_strays = int(read.sum()), int(strays.sum())
        if not n_values:
            return True
        value_rows, stray_rows = self.n_rows(read), self.n_rows(strays)
        few_phrases = n_values > FEW_LEVELS and n_strays <= max(5, n_values / 8)
        if value_rows <= stray_rows and not few_phrases:
            return True
        texts = self.texts.filter(strays)
        like_codes = texts.str.contains(r"\d") & texts.str.contains(r"\p{Lu}") & ~texts.str.contains(r"\p{Ll}{2}")
        codes = like_codes.sum() > max(5, n_values / 8)  # such as PC 17599 among ticket numbers
        varied = n_strays > max(5, n_values)  # such as names, with 0 for none
        if not (codes or varied or self._are_classes(read, strays, value_rows, stray_rows)):
            return False
        self.note_labels(strays)
        return True

    def _are_classes(self, read: pl.Series, strays: pl.Series, value_rows: int, stray_rows: int) -> bool:
        """Whether the strays are further levels beside a few whole numbers, as in 1, 2, 3+ or 1, 2, X."""
        texts = self.texts.filter(strays)
        if read.sum() > FEW_LEVELS or self.texts.filter(read).str.contains(r"^\D*\d+[.,]\d+\D*$").any():
            return False
        if texts.str.contains(_OPEN_CLASS).all():
            return True
        # A rare word more likely stands for a gap, and a rare sign or range is more likely a slip.
        least_share = 0.02 if texts.str.contains(r"\d|^..?$").all() else 0.2
        repeated = stray_rows >= 2 * len(texts) and value_rows >= 2 * read.sum()
        return repeated and stray_rows >= least_share * (value_rows + stray_rows)
