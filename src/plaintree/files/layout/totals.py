"""Rows of totals, wherever they stand: those whose label and whose sums both say so."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from plaintree.files.cells import Cells
from plaintree.files.layout.shape import is_text, is_value
from plaintree.files.values.labels import clean, spread
from plaintree.files.values.numbers import parse_numbers
from plaintree.runtime.threads import each

_TOTAL = r"(?i:\b(?:sub|grand)?tota(?:ls?|al|le|ux)\b|gesamt|summe\b)|[合小总總][计計]|[Ии]того|[Вв]сего"
_MEAN = r"(?i:\b(?:average|avg|mean)\b)"
_LABEL = rf"{_TOTAL}|{_MEAN}|^\s*(?i:all|overall|sum|somme|suma)\b"
#: Labels are looked for in the first column and in this many columns of text, and sums in this many of numbers.
_LABEL_COLUMNS, _SUMMED_COLUMNS = 3, 20
#: How far a printed sum or mean may be from that of the printed rows, since each was rounded.
_SUM_TOLERANCE, _MEAN_TOLERANCE = 0.005, 0.02
#: Subtotals, totals of those, and so on.
_DEEPEST_NESTING = 5
#: More rows than this that say "total" and are none are a level of their column, which needs no notice.
_MOST_NOTED = 20
#: Without a label, a sum of fewer rows than this could be chance.
_LEAST_UNLABELLED = 5


def total_lines(cells: Cells, valued: list[int]) -> list[int]:
    """The lines that add up other rows. `valued` has the places of the columns of numbers."""
    numeric = [cells.frame[:, place] for place in valued[:_SUMMED_COLUMNS]]
    rows, labels = _labelled_rows(cells, valued)
    if not numeric or not len(rows):
        return [cells.lines[-1]] if numeric and _ends_in_bare_total(cells.frame, numeric) else []
    columns = [reading for column in numeric for reading in _readings(column)]
    is_total = np.zeros(len(rows), bool)
    for _ in range(_DEEPEST_NESTING):
        pending = np.flatnonzero(~is_total)
        means = labels.gather(pending).str.contains(_MEAN).to_numpy()
        adds_up, repeats = np.zeros((2, len(pending)), bool)
        for numbers in columns:
            numbers[rows[is_total]] = np.nan
            adds_up |= _adds_up(numbers, rows[pending], means, least=2)
            repeats |= _adds_up(numbers, rows[pending], means, least=1)
        if adds_up.any():  # Beside other totals, a group may have a single row.
            adds_up |= repeats
        # Among many rows with one label, such as the level `All`, a few add up by chance.
        votes = pl.DataFrame({"label": labels.gather(pending), "adds_up": adds_up})
        adds_up &= votes.select(pl.col("adds_up").mean().over("label") > 0.5).to_series().to_numpy()
        is_total[pending[adds_up]] = True
        if is_total.all() or not adds_up.any():
            break
    kept = rows[~is_total & labels.str.contains(_TOTAL).to_numpy()]
    if 0 < len(kept) <= _MOST_NOTED:
        lines = cells.listed(cells.lines.gather(kept).to_list())
        cells.note(f"kept {lines} as data: the label says total, but the numbers do not add up other rows.")
    return cells.lines.gather(rows[is_total]).to_list()


def _labelled_rows(cells: Cells, valued: list[int]) -> tuple[np.ndarray, pl.Series]:
    """The rows with a label such as `North Total`, and those labels."""
    frame = cells.frame
    worded = [place for place in range(frame.width) if place not in valued][:_LABEL_COLUMNS]

    def labels_in(place: int) -> pl.Expr | None:
        column = frame[:, place]
        if place in valued:  # Too varied to be worth taking once each.
            marked = column.str.contains(_LABEL)
            return pl.when(marked).then(column) if marked.any() else None
        distinct = cells.distinct(column.name)
        labels = distinct.filter(distinct.str.contains(_LABEL))
        return pl.when(column.is_in(labels.implode())).then(column) if len(labels) else None

    places = [place for place in sorted({0, *worded}) if frame.dtypes[place] == pl.String]
    found = [labels for labels in each(labels_in, places, cells.threads) if labels is not None]
    labels = pl.select(pl.coalesce(found)).to_series() if found else pl.Series(dtype=pl.String)
    return labels.is_not_null().arg_true().to_numpy().astype(np.int64), labels.drop_nulls()


def _readings(column: pl.Series) -> Iterator[np.ndarray]:
    """A column's numbers under each decimal mark, which is not settled yet."""
    if column.dtype != pl.String:
        yield column.cast(pl.Float64).to_numpy(writable=True)
        return
    plain = column.cast(pl.Float64, strict=False)
    if plain.count() == column.count() and not column.str.contains(r"\.\d{3}$").any():
        yield plain.to_numpy(writable=True)
        return
    distinct = column.unique().drop_nulls()
    parsed = parse_numbers(clean(distinct))
    for mark in ".,":
        yield spread(column, distinct, parsed[mark]).to_numpy(writable=True)


def _adds_up(numbers: np.ndarray, rows: np.ndarray, means: np.ndarray, least: int) -> np.ndarray:
    """Marks those of `rows` that hold the sum of the `least` or more rows up to the next of them, or to the end.

    One that is marked in `means` may hold the mean of all the rows instead.
    """
    known = np.isfinite(numbers)
    values = np.where(known, numbers, 0.0)
    sums, counts, sizes = (np.concatenate([[0], np.cumsum(part)]) for part in (values, values != 0, known))
    first, last = np.zeros_like(rows), np.full_like(rows, len(numbers))
    previous, following = np.append(0, rows[:-1] + 1), np.append(rows[1:], len(numbers))
    own, found = values[rows], np.zeros(len(rows), bool)
    for start, stop in ((previous, rows), (rows + 1, following), (first, rows), (rows + 1, last)):
        total, n_rows = sums[stop] - sums[start], counts[stop] - counts[start]
        found |= (n_rows >= max(least, 2)) & (np.abs(own - total) <= _SUM_TOLERANCE * np.abs(own))
        found |= (n_rows >= least) & np.isclose(own, total, rtol=1e-9, atol=0)
    at_end = len(numbers) - rows == np.arange(len(rows), 0, -1)
    mean = (sums[-1] - own.sum()) / max(sizes[-1] - known[rows].sum(), 1)
    found |= means & at_end & (np.abs(own - mean) <= _MEAN_TOLERANCE * np.abs(own))
    return found & (own != 0)


def _ends_in_bare_total(frame: pl.DataFrame, numeric: list[pl.Series]) -> bool:
    """Whether the last row has no label, and each of its numbers is exactly its column's sum."""
    if frame.height <= _LEAST_UNLABELLED:
        return False
    last = ["" if cell is None else str(cell).strip() for cell in frame.row(-1)]
    summed = [column for column in numeric if is_value(str(column[-1]).strip())]
    if last[0] or any(map(is_text, last)) or not summed:
        return False

    def is_sum(numbers: np.ndarray) -> bool:
        above = np.nan_to_num(numbers[:-1])
        return bool(np.count_nonzero(above) > 1 and np.isclose(numbers[-1], above.sum(), rtol=1e-9, atol=0))

    return all(any(map(is_sum, _readings(column))) for column in summed)
