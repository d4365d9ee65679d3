"""Delimited text as records, with their line numbers."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain, islice

from plaintree.errors import PlaintreeError
from plaintree.files.layout.header import Record
from plaintree.files.limits import LONGEST_CELL, LONGEST_LINE

#: A separator that never occurs, for a table of one column.
UNSPLIT = "\x1f"
_END = "\x1e"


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
