"""Name the columns, and take out the rows that are not data: empty rows, comments, totals and footnotes."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
import polars as pl

from plaintree.errors import PlaintreeError
from plaintree.files.cells import Cells
from plaintree.files.layout.header import Record, Start, filled, is_text, is_value, ragged
from plaintree.files.options import Needs
from plaintree.files.values.labels import PADDING, clean, is_gap, spread
from plaintree.files.values.numbers import may_be_thousands, parse_numbers
from plaintree.runtime.threads import each

_NOTE = re.compile(r"(sources?|notes?|quelle)\s*:|©|\(\d+ rows?\b|\*+ ?\w|```", re.IGNORECASE)
_LONGEST_FOOTER = 30  # rows
_TOTAL = r"(?i:\b(?:sub|grand)?tota(?:ls?|al|le|ux)\b|gesamt|summe\b)|[合小总總][计計]|[Ии]того|[Вв]сего"
_MEAN = r"(?i:\b(?:average|avg|mean)\b)"
_LABEL = rf"{_TOTAL}|{_MEAN}|^\s*(?i:all|overall|sum|somme|suma)\b"
#: Labels are looked for in the first column and in this many columns of text, and sums in this many of numbers.
_LABEL_COLUMNS, _SUMMED_COLUMNS = 3, 20
#: How far a printed sum or mean may be from that of the printed rows, since each was rounded.
_SUM_TOLERANCE, _MEAN_TOLERANCE = 0.005, 0.02
#: Subtotals, totals of those, and so on.
_DEEPEST_NESTING = 5
#: More rows than this that have a label and do not add up are a level of their column.
_MANY_ROWS = 20
_TRIAL_ROWS = 10_000
#: What adding floats may lose.
_EXACT = 1e-9
#: A sum of fewer rows than this could be chance, so it takes more to show a total.
_FEW_ROWS = 5


def tidy_cells(
    body: Cells, start: Start, needs: Needs, remarks: Sequence[int] = (), misfits: Sequence[Record] = ()
) -> Cells:
    """`body` runs from the first row of data down. The lines of `remarks`, and the last `misfits`, did not fit it."""
    places = table_places(body, start)
    whole = _named(body, start, places)
    if not places:
        return whole
    valued = [count for count, place in enumerate(places) if place in start.valued]

    empty = _empty_rows(whole)
    cells = whole.filter(~empty)
    comments = _comment_lines(cells, valued)
    cells = cells.without(comments)
    if misfits and not _is_footer(cells, cells.frame.height, misfits):
        raise ragged(body.name, misfits[0], start.width)
    footer = _footer_lines(cells)
    cells = cells.without(footer)
    totals = _total_lines(cells, valued)
    cells = cells.without(totals)

    if start.header is None:
        cells.note("found no header, so columns are numbered from 0. --header takes the first row for one.")
    cells.note_skipped(start.above, "above the table")
    if len(start.name_lines) > 1:
        cells.note(f"joined the names in {cells.listed(start.name_lines)}.")
    cells.note_skipped(start.units, "units or years under the header")
    cells.note_skipped([*remarks, *comments], "comment or repeated header")
    cells.note_skipped(totals, "totals")
    cells.note_skipped([*footer, *(line for line, _ in misfits)], "notes below the table")
    return _with_empty_rows(whole, cells, empty) if needs.every_row and empty.any() else cells


def table_places(body: Cells, start: Start) -> list[int]:
    """The body's columns that belong to the table. Without a header they are known by place, so empty ones stay."""
    titles = _titles(start)
    kept = [place for place, title in enumerate(titles) if title or not _blank(body.frame[:, place]).all()]
    if start.header is None and kept:
        return list(range(kept[0] if body.format == "xlsx" else 0, start.width))
    return kept


def _titles(start: Start) -> list[str]:
    titles = [unicodedata.normalize("NFC", cell.strip(PADDING)) for cell in start.header or []]
    return (titles + [""] * start.width)[: start.width]


def _named(body: Cells, start: Start, places: list[int]) -> Cells:
    table, titles = body.frame[:, places], _titles(start)
    if start.header is None:
        names = list(map(str, range(len(places))))
        used = len(names)
        while used and _blank(table[:, used - 1]).all():
            used -= 1
        unnamed = names[used:]
    else:
        names = [titles[place] or f"unnamed {place}" for place in places]
        unnamed = [name for name, place in zip(names, places, strict=True) if not titles[place]]
    for twice, times in Counter(names).most_common(1):
        if times > 1:
            raise PlaintreeError(
                f"{body.name} has {times} columns named {twice!r}. Rename or drop the duplicate, "
                "or give --no-header if that line is data."
            )
    table.columns = names
    return replace(body, frame=table, named=start.header is not None, unnamed=tuple(unnamed))


def _blank(column: pl.Series) -> pl.Series:
    return column.str.strip_chars(PADDING).fill_null("") == "" if column.dtype == pl.String else column.is_null()


def _texts(row: Sequence[object]) -> list[str]:
    return ["" if cell is None else str(cell).strip(PADDING) for cell in row]


def _empty_rows(cells: Cells) -> pl.Series:
    """In a table of one column, an empty line between rows is a missing value."""
    columns = sorted(cells.frame, key=lambda column: column.dtype == pl.String)  # Typed ones are quicker to test.
    empty = _blank(columns[0])
    if len(columns) == 1 and not empty.all():
        empty = empty.cum_min(reverse=True)
    for column in columns[1:]:
        if not empty.any():
            break
        empty &= _blank(column)
    return empty


def _with_empty_rows(whole: Cells, data: Cells, empty: pl.Series) -> Cells:
    """The rows of `data`, and the empty rows among them. One may end the file; more are a spreadsheet's padding."""
    below = whole.lines > (data.lines[-1] if len(data.lines) else 0)
    padding = empty & below if below.sum() > 1 or whole.frame.width == 1 else empty & False
    if whole.frame.width > 1:
        whole.note_skipped(whole.lines.filter(padding).to_list(), "empty, below the table")
    return whole.filter(whole.lines.is_in(data.lines.implode()) | (empty & ~padding))


def _comment_lines(cells: Cells, valued: list[int]) -> list[int]:
    """A line that starts with `#` is a row if it has values where the rows have them."""
    first = cells.frame[:, 0]
    if first.dtype != pl.String:
        return []
    suspect = (first.str.starts_with("#") | first.str.starts_with("```") | (first == first.name)).fill_null(False)
    others = [place for place in valued if place]
    comments = []
    for line, row in zip(cells.lines.filter(suspect), cells.frame.filter(suspect).iter_rows(), strict=True):
        if any(is_value(str(row[place]).strip()) for place in others) and list(row) != cells.frame.columns:
            continue
        texts = _texts(row)
        if texts[0] == first.name:
            comment = cells.named and len(texts) > 1 and texts == cells.frame.columns
        else:
            alone = not any(texts[1:]) and not re.fullmatch(r"#\S+", texts[0])
            spoken = texts[0].startswith("# ") and (0 in valued or any(is_text(texts[at]) for at in others))
            comment = alone or spoken
        if comment:
            comments.append(line)
    return comments


def _footer_lines(cells: Cells) -> list[int]:
    """The last rows, where they are notes: one cell each, or a few cells of text under such a row."""
    height, width = cells.frame.shape
    last = zip(cells.lines[-_LONGEST_FOOTER:], cells.frame[-_LONGEST_FOOTER:].rows(), strict=True)
    tail = [(line, _texts(row)) for line, row in last]
    footer: list[Record] = []
    for count in range(1, len(tail) if width > 1 else 0):
        texts = tail[-count][1]
        if filled(texts) > 1 and (2 * filled(texts) > width or any(map(is_value, texts))):
            break
        if filled(texts) == 1 and _is_footer(cells, height - count, tail[-count:]):
            footer = tail[-count:]
    return [line for line, _ in footer]


def _is_footer(cells: Cells, n_rows: int, records: Sequence[Record]) -> bool:
    """Whether the `records` after the first `n_rows` are prose: set apart by an empty line, or opening like a note."""
    if not n_rows:
        return False
    line, opening = records[0][0], next(filter(None, records[0][1]))
    end = cells.lines[n_rows - 1] + "".join(_texts(cells.frame.row(n_rows - 1))).count("\n")
    prose = len(records) <= 100 and not any(sum(map(is_value, row)) > 1 for _, row in records)
    return prose and bool(_NOTE.match(opening) or (line > end + 1 and " " in opening and is_text(opening)))


def _total_lines(cells: Cells, valued: list[int]) -> list[int]:
    """The lines whose label and whose sums both say total. `valued` has the places of the columns of numbers."""
    numeric = [cells.frame[:, place] for place in valued[:_SUMMED_COLUMNS]]
    rows, labels = _labelled_rows(cells, valued)
    if not numeric:
        return []
    if cells.frame.height > _TRIAL_ROWS:
        rows, labels = _without_levels(rows, labels, numeric)
    if not len(rows):
        return [cells.lines[-1]] if _ends_in_bare_total(cells.frame, numeric) else []
    is_total = _are_totals(rows, labels, numeric)
    kept = rows[~is_total & labels.str.contains(_TOTAL).to_numpy()]
    if 0 < len(kept) <= _MANY_ROWS:
        lines = cells.listed(cells.lines.gather(kept).to_list())
        cells.note(f"kept {lines} as data: the label says total, but the numbers do not add up other rows.")
    return cells.lines.gather(rows[is_total]).to_list()


def _without_levels(rows: np.ndarray, labels: pl.Series, numeric: list[pl.Series]) -> tuple[np.ndarray, pl.Series]:
    """Drop the labels that the first rows show to be levels, such as `All inclusive`, which spares most sums."""
    early = int(np.searchsorted(rows, _TRIAL_ROWS))
    if early <= _MANY_ROWS:
        return rows, labels
    is_total = _are_totals(rows[:early], labels[:early], [column.head(_TRIAL_ROWS) for column in numeric])
    counts = labels[:early].filter(~is_total).alias("label").value_counts()
    keep = ~labels.is_in(counts.filter(pl.col("count") > _MANY_ROWS)["label"].implode())
    return rows[keep.to_numpy()], labels.filter(keep)


def _are_totals(rows: np.ndarray, labels: pl.Series, numeric: list[pl.Series]) -> np.ndarray:
    """Marks those of the labelled `rows` that add up. Each round takes out one level of subtotals."""
    columns = [list(_readings(column)) for column in numeric]
    is_total = np.zeros(len(rows), bool)
    for _ in range(_DEEPEST_NESTING):
        pending = np.flatnonzero(~is_total)
        adds_up = _add_up(rows[pending], labels.gather(pending), columns)
        is_total[pending[adds_up]] = True
        if is_total.all() or not adds_up.any():
            break
        for numbers in chain.from_iterable(columns):
            numbers[rows[is_total]] = np.nan
    return is_total


def _add_up(rows: np.ndarray, labels: pl.Series, columns: list[list[np.ndarray]]) -> np.ndarray:
    """Marks the `rows` whose sums are beyond chance. Each of the `columns` has its readings."""
    means = (labels.str.contains(_MEAN) & labels.is_unique()).to_numpy()
    added = np.array([np.max([_rows_added(numbers, rows, means) for numbers in own], axis=0) for own in columns])
    filled = np.array([np.any([np.abs(numbers[rows]) > 0 for numbers in own], axis=0) for own in columns])
    n_added, in_most_columns = added.max(axis=0), 2 * (added > 0).sum(axis=0) > filled.sum(axis=0)
    says_total = labels.str.contains(_TOTAL).to_numpy()
    adds_up = (n_added >= _FEW_ROWS) | ((n_added > 1) & (in_most_columns | says_total))
    if adds_up.any():  # Beside other totals, a group may have a single row.
        adds_up |= in_most_columns & says_total
    # Of many rows whose labels share a word, such as film titles, a few add up by chance.
    votes = pl.DataFrame({"word": labels.str.extract(_LABEL, 0).str.to_lowercase(), "adds_up": adds_up})
    as_a_rule = votes.select(pl.col("adds_up").mean().over("word") >= 0.5).to_series().to_numpy()
    return adds_up & (as_a_rule | (n_added > _MANY_ROWS))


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
    if is_gap(column.filter(plain.is_null()).unique()).all() and not may_be_thousands(column):
        yield plain.to_numpy(writable=True)
        return
    distinct = column.unique().drop_nulls()
    parsed = parse_numbers(clean(distinct))
    for mark in ".,":
        yield spread(column, distinct, parsed[mark]).to_numpy(writable=True)


def _rows_added(numbers: np.ndarray, rows: np.ndarray, means: np.ndarray) -> np.ndarray:
    """For each of `rows`, how many numbers it is the sum of: those up to the next of them, or to an end; or 0.

    One at the end that is marked in `means` may be the mean of all the numbers instead.
    """
    known = np.isfinite(numbers)
    values = np.where(known, numbers, 0.0)
    sums, counts = np.append(0, np.cumsum(values)), np.append(0, np.cumsum(values != 0))
    first, last = np.zeros_like(rows), np.full_like(rows, len(numbers))
    previous, following = np.append(0, rows[:-1] + 1), np.append(rows[1:], len(numbers))
    own, n_added = values[rows], np.zeros_like(rows)
    for start, stop in ((previous, rows), (rows + 1, following), (first, rows), (rows + 1, last)):
        total, count = sums[stop] - sums[start], counts[stop] - counts[start]
        agrees = np.abs(own - total) <= np.where(count > 1, _SUM_TOLERANCE, _EXACT) * np.abs(own)
        n_added = np.maximum(n_added, np.where(agrees, count, 0))
    at_end = len(numbers) - rows == np.arange(len(rows), 0, -1)
    n_others = known.sum() - known[rows].sum()
    mean = (sums[-1] - own.sum()) / max(n_others, 1)
    n_added[means & at_end & (np.abs(own - mean) <= _MEAN_TOLERANCE * np.abs(own))] = n_others
    return np.where(own != 0, n_added, 0)


def _ends_in_bare_total(frame: pl.DataFrame, numeric: list[pl.Series]) -> bool:
    """Whether the last row has no label, and each of its numbers is exactly its column's sum."""
    if frame.height <= _FEW_ROWS:
        return False
    last = ["" if cell is None else str(cell).strip() for cell in frame.row(-1)]
    summed = [column for column in numeric if is_value(str(column[-1]).strip())]
    if last[0] or any(map(is_text, last)) or not summed:
        return False

    def is_sum(numbers: np.ndarray) -> bool:
        above = np.nan_to_num(numbers[:-1])
        return bool(np.count_nonzero(above) > 1 and np.isclose(numbers[-1], above.sum(), rtol=_EXACT, atol=0))

    return all(any(map(is_sum, _readings(column))) for column in summed)
