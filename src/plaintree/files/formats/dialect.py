"""Split text into records, at the separator under which its first lines look most like a table."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import chain, islice

from plaintree.errors import PlaintreeError
from plaintree.files.formats.content import refuse_controls
from plaintree.files.layout.header import Record, Start, find_start, head_of, is_value
from plaintree.files.limits import LONGEST_CELL, LONGEST_LINE
from plaintree.files.names import match_names
from plaintree.files.options import Options

#: A separator that never occurs, for a table of one column.
UNSPLIT = "\x1f"
_END = "\x1e"
#: In order of precedence, where several fit as well.
SEPARATORS = "\t;|, "


def records(name: str, text: bytes, separator: str, skip: int) -> Iterator[Record]:
    """Each record after the first `skip` lines. A space for `separator` stands for any run of white space."""
    stream = io.TextIOWrapper(io.BytesIO(text), "utf-8-sig")
    recent: list[str] = []

    def lines() -> Iterator[str]:
        for line in islice(iter(lambda: stream.readline(LONGEST_LINE), ""), skip, None):
            if len(line) >= LONGEST_LINE:
                raise PlaintreeError(f"{name} has a line past the limit of {LONGEST_LINE:,} characters. Is it a table?")
            if separator == " ":
                line = "#" if line.startswith("# ") else line.replace("\t", " ").strip()
            recent.append(line)
            yield line

    number = skip + 1
    try:
        # An open quotation mark swallows the lines after it; at the end of the file that is `_END`.
        for record in csv.reader(chain(lines(), [_END]), delimiter=separator, skipinitialspace=True):
            if not recent:
                return
            if record and record[-1].endswith(_END):
                raise csv.Error
            if len(recent) > 1:  # Only strict quoting may join lines, or two stray marks would hide rows.
                snug = (re.sub('" +', '"', line) for line in recent)
                list(csv.reader(snug, delimiter=separator, skipinitialspace=True, strict=True))
            yield number, record
            number += len(recent)
            recent.clear()
    except csv.Error as error:
        fault = 'a quotation mark is never closed. Close it, and write one inside a cell as "".'
        if "limit" in str(error):
            fault = f"a cell is longer than the limit of {LONGEST_CELL:,} characters. Shorten it."
        raise PlaintreeError(f"{name}, line {number}: {fault}") from None


@dataclass
class _Trial:
    separator: str
    head: list[Record]
    share: float = 0  # of the lines, those with the commonest number of cells above one
    start: Start | None = None
    fault: PlaintreeError | None = None

    @property
    def rank(self) -> tuple[float, ...]:
        """How much the result looks like a table. An earlier entry outweighs all later ones."""
        start, spaces = self.start, self.separator == " "
        header, titled = start and start.header, start is None or start.titled
        has_values = bool(start and start.valued)
        return (
            not (spaces and header and not header[0]),  # Spaces inside cells would leave the header short.
            has_values and bool(header),
            not (spaces and titled),  # Or they would make the real header pass for a title.
            start is not None and len(start.sample) == sum(line >= start.line for line, _ in self.head),  # None ragged.
            not titled,
            has_values,
            self.share,
            -SEPARATORS.index(self.separator),
        )


def find_layout(name: str, text: bytes, options: Options, known: Collection[str]) -> tuple[str, Start]:
    """The separator of UTF-8 `text`, and where its table starts."""
    refuse_controls(name, text)
    declared = re.match(rb'(?:\xef\xbb\xbf)?"?sep=([ -~\t])"?\W*?[\r\n]', text)
    skip = max(options.skip, bool(declared))

    def attempt(separator: str) -> _Trial:
        trial = _Trial(separator, [])
        try:
            head_of(records(name, text, separator, skip), trial.head)
        except PlaintreeError as fault:
            trial.fault = fault
        widths = Counter(len(cells) for _, cells in trial.head if not cells[0].startswith("# "))
        most = max((count for width, count in widths.items() if width > 1), default=0)
        trial.share = most / widths.total() if most > widths[1] / 2 else 0
        return trial

    def place(trial: _Trial) -> _Trial:
        try:
            trial.start = find_start(name, trial.head, options.header, known, trial.separator != ",")
        except PlaintreeError as fault:
            trial.fault = trial.fault or fault
        return trial

    if given := options.separator or (declared and declared[1].decode()):
        best = place(attempt(given))
    else:
        trials = [attempt(each) for each in SEPARATORS if text.find(each.encode(), 0, 2**20) >= 0]
        least = 0.8 * max((trial.share for trial in trials if trial.separator != " "), default=0)
        placed = [place(trial) for trial in trials if trial.share > least]
        if fitting := [trial for trial in placed if _splits(trial, known)]:
            best = max(fitting, key=lambda trial: trial.rank)
        else:
            best = place(attempt(UNSPLIT))
    if best.fault or best.start is None:
        raise best.fault or AssertionError
    return best.separator, best.start


def _splits(trial: _Trial, known: Collection[str]) -> bool:
    """Whether the separator parts columns, and is not inside the cells of one, as in `1,5` or `New York`."""
    first, *rest = [cells for _, cells in trial.head]
    if len(first) > 1 and match_names(known, first):
        return True
    if match_names(known, [trial.separator.join(first)]):
        return False
    if len(first) == 1 and rest and all(is_value(trial.separator.join(cells)) for cells in rest):
        return False
    if trial.separator != " ":
        return True
    if trial.start is None:
        return all(sum(map(is_value, cells)) > 1 for cells in rest[-2:])
    return bool(trial.start.valued) and (len(trial.start.valued) > 1 or not trial.start.titled)
