"""Find where a table starts and what its columns are called, among titles, comments and rows of units."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import pairwise, zip_longest

from plaintree.errors import PlaintreeError
from plaintree.files.layout.shape import Shape, filled, is_remark
from plaintree.files.limits import check_width
from plaintree.files.names import match_names
from plaintree.text import counted

#: A line's number, from 1, and its cells.
Record = tuple[int, list[str]]

_SAMPLE = 200
#: Where a header of two or three rows may start and stop, counted from the row that names most columns.
_HEADING_SPANS = ((-1, 1), (0, 2), (-1, 2), (-2, 1), (0, 3))


@dataclass(frozen=True)
class Start:
    header: list[str] | None
    line: int  # where the rows begin
    width: int
    valued: list[int]  # the columns of numbers or dates
    sample: list[list[str]]  # the first rows
    above: list[int]  # the lines of titles and comments
    name_lines: list[int]  # the lines of the header
    units: list[int]  # the lines between the header and the rows
    titled: bool  # whether anything but comments stands above

    def fits(self, cells: list[str]) -> bool:
        """Whether a row of another width differs only by empty cells at the end that the header lacks too."""
        header = self.header or []
        named = max((place + 1 for place, name in enumerate(header) if name), default=self.width)
        return named <= len(cells) <= max(len(header), self.width) and not any(cells[self.width :])


def ragged(name: str, record: Record, width: int) -> PlaintreeError:
    line, cells = record
    return PlaintreeError(
        f"{name}, line {line} has {counted(len(cells), 'cell')}, "
        f"but the table has {counted(width, 'column')}. "
        "Correct it, and quote any cell that holds the separator. --skip N passes over lines at the top."
    )


def head_of(records: Iterable[Record], head: list[Record] | None = None) -> list[Record]:
    """Enough of the first records to tell the table's shape, with their cells stripped, added to `head`."""
    head, rows, size = [] if head is None else head, 0, 0
    for line, cells in records:
        if any(stripped := [cell.strip() for cell in cells]):
            head.append((line, stripped))
            rows, size = rows + (not is_remark(cells)), size + len(cells)
        if rows >= _SAMPLE or size > 2_000_000:
            break
    return head


def find_start(
    name: str, head: list[Record], has_header: bool | None, known: Collection[str], row_names: bool = False
) -> Start:
    """The start of the table in `head`. A row that holds `known` names is taken for the header.

    With `row_names`, the header may lack a first name, as R writes it. Between commas that is far more
    often a number such as 1,234 without its quotes.
    """
    if not head:
        raise PlaintreeError(f"{name} is empty. Give a file with a table in it.")
    rows = [cells for _, cells in head]
    body = [cells for cells in rows if not is_remark(cells)] or rows
    widths = Counter(map(len, body))
    width = max(widths, key=lambda each: (each > 1, widths[each], each))
    check_width(name, width)
    shape = Shape([cells for cells in body if len(cells) == width], row_names)

    first = _first_data_place(head, shape)
    at = _header_place(head, first, shape, known)
    if has_header is False and at is not None and is_remark(rows[at]):
        at = None
    if at is None:
        at = next((place for place, cells in enumerate(rows) if shape.opens_table(cells)), 0)
        for record in head[:at]:
            if not is_remark(record[1]) and filled(record[1]) > max(1, shape.used / 2):
                raise ragged(name, record, width)
        has_header = bool(has_header)
    header = None if has_header is False else rows[at]
    span = range(at, at + bool(header))
    if header and first is not None:
        span, header = _heading(head[:first], at, shape, known) or (span, header)
    below = span.stop
    while header and first is not None and below < min(first, span.stop + 2) and shape.is_subheading(rows[below]):
        below += 1
    if header and len(header) < width and any(any(cells[len(header) :]) for cells in shape.rows):
        header = ["", *header]  # R leaves its row names without a heading.
    return Start(
        header,
        head[below - 1][0] + 1 + sum(cell.count("\n") for cell in rows[below - 1]) if header else head[at][0],
        width,
        shape.valued,
        [cells for cells in rows[below:] if len(cells) == width],
        [line for line, _ in head[: span.start]],
        [head[place][0] for place in span],
        [line for line, _ in head[span.stop : below]],
        not all(map(is_remark, rows[: span.start])),
    )


def _heading(above: list[Record], at: int, shape: Shape, known: Collection[str]) -> tuple[range, list[str]] | None:
    """The rows around the one `at` which, joined, name the columns better than it does alone; and those names."""
    if at >= len(above):
        return None
    best, fewest = None, shape.naming_faults(above[at][1])
    for start, stop in _HEADING_SPANS:
        span = range(at + start, at + stop)
        if not fewest or span.start < 0 or span.stop > len(above):
            continue
        records = above[span.start : span.stop]
        adjacent = all(lower[0] == line + 1 + "".join(cells).count("\n") for (line, cells), lower in pairwise(records))
        if adjacent and all(shape.could_share_names(cells) for _, cells in records):
            names = joined_names([cells for _, cells in records], known)
            if (faults := shape.naming_faults(names)) < fewest:
                best, fewest = (span, names), faults
    return best


def _first_data_place(head: list[Record], shape: Shape) -> int | None:
    """The place of the first row of data, passing over details such as `Year,2024` above a fuller header."""
    begin = fullest = 0
    for place, ((before, above), (line, cells)) in enumerate(pairwise(head[:50]), 1):
        fullest = max(fullest, filled(above))
        names = shape.counts(cells)[1] == len(shape.valued) and (len(shape.valued) > 2 or line > before + 1)
        if names and filled(cells) > fullest:
            begin = place
    return next((place for place in range(begin, len(head)) if shape.is_data(head[place][1])), None)


def _header_place(head: list[Record], first: int | None, shape: Shape, known: Collection[str]) -> int | None:
    """The place of the row that best names the columns, if any does. The first row of data is at `first`."""
    ranks: dict[int, tuple[int, ...]] = {}
    opening = True  # In a table of text alone, only the first full row can be the header.
    for place, (line, cells) in enumerate(head[: 30 if first is None else first + 1]):
        if not shape.could_name(cells) or (place == first and ranks):
            continue
        matches, remark = len(match_names(known, cells)), is_remark(cells)
        if first is None:
            full = 2 * filled(cells) > shape.used
            names = opening and full and 2 * shape.recurring(cells) < shape.used
            opening = opening and (remark or not full)
        elif place == first:
            names = shape.is_series(cells)
        else:
            values, texts = shape.counts(cells)
            names = (texts > 0 or (shape.valued == [0] and not cells[0])) and not (remark and values)
        if names or matches:
            unbroken = first is None or head[first][0] - line == first - place
            units = bool(ranks) and shape.has_units(cells)
            distinct = len(set(cells) - {""})
            ranks[place] = (matches, not units, distinct, not remark, unbroken, place if remark else -place)
    return max(ranks, key=ranks.__getitem__, default=None)


def joined_names(rows: list[list[str]], known: Collection[str]) -> list[str]:
    """One name a column, from the top row down.

    Where the last row names every column, only the names that it repeats take their group's. A `known` name,
    which the user or the model gave, is kept in whichever form it has.
    """
    columns = [list(cells) for cells in zip_longest(*rows, fillvalue="")]
    _carry_groups_across(columns)
    joined = [" ".join(dict.fromkeys(filter(None, cells))) for cells in columns]
    own = [cells[-1] for cells in columns]
    complete = all(name or not whole for name, whole in zip(own, joined, strict=True))
    times = Counter(own)
    asked = set(match_names(known, [*joined, *own]).values())

    def stands_alone(name: str, whole: str) -> bool:
        return bool(name) and times[name] == 1 and whole not in asked and (complete or name in asked)

    return [name if stands_alone(name, whole) else whole for name, whole in zip(own, joined, strict=True)]


def _carry_groups_across(columns: list[list[str]]) -> None:
    """A group's name is in the first of its columns, and holds until another starts at its level or above."""
    for place, cells in enumerate(columns[1:], 1):
        first_named = next((level for level, cell in enumerate(cells) if cell), 0)
        left = columns[place - 1]
        if any(left[first_named:]):
            cells[:first_named] = left[:first_named]
