"""The files of SPSS, Stata and SAS. pyreadstat reads them, and makes a gap of each code that is declared missing."""

import pickle
import re
import subprocess
import sys
from dataclasses import replace
from datetime import datetime

import polars as pl

from plaintree.errors import PlaintreeError, import_extra
from plaintree.files.cells import Cells, typed_cells
from plaintree.files.limits import check_width
from plaintree.files.values.labels import clean
from plaintree.files.values.numbers import is_long

#: For each program, the first bytes of its files and pyreadstat's reader. Stata had no tag before version 13.
_PROGRAMS = {
    "SPSS": (rb"\$FL[23]@", "read_sav"),
    "Stata": (rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01\0", "read_dta"),
    "SAS": (rb"\0{12}\xc2\xea\x81\x60", "read_sas7bdat"),
}
#: It runs in a process of its own, since a damaged file can crash pyreadstat's C code.
_READER = """
import io, pickle, sys, pyreadstat
read, data = getattr(pyreadstat, sys.argv[1]), io.BytesIO(sys.stdin.buffer.read())
table = read(data, encoding=sys.argv[2] or None, output_format="polars", disable_datetime_conversion=True)
pickle.dump(table, sys.stdout.buffer)
"""
_ORIGINS = {"SPSS": datetime(1582, 10, 14), "Stata": datetime(1960, 1, 1), "SAS": datetime(1960, 1, 1)}
_SECOND, _DAY = 1_000_000, 86_400_000_000  # microseconds
_SAS_DATES = (
    r"DATE|DAY|DOWNAME|JULIAN|MONNAME|MONTH|MONYY|QTR|YEAR|YYMON|WEEKDAY|(?:WEEK|WORD)DAT[EX]|NLDATE[A-Z]*|EURDFD[DE]"
    r"|(?:DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|(?:B|E|IS)8601DA"
)
_SAS_MOMENTS = r"DATETIME|DATEAMPM|MDYAMPM|DT(?:DATE|MONYY|WKDATX|YEAR|YYQC)|NLDATM[A-Z]*|(?:B|E|IS)8601D[NTXZ]"
#: Only its display format tells a date from a number, and pyreadstat knows few of the formats.
#: Each entry has a program, its formats, what they show, and the microseconds that the stored number counts.
_CLOCKS: list[tuple[str, str, type[pl.DataType], int]] = [
    ("SPSS", r"[AEJS]?DATE|MOYR|QYR|WKYR", pl.Date, _SECOND),
    ("SPSS", r"DATETIME|YMDHMS", pl.Datetime, _SECOND),
    ("SPSS", r"[DM]?TIME", pl.Duration, _SECOND),
    ("Stata", r"%-?t?d.*", pl.Date, _DAY),
    ("Stata", r"%-?t[cC][Hh].*[MS]", pl.Duration, 1000),
    ("Stata", r"%-?t[cC].*", pl.Datetime, 1000),
    ("SAS", _SAS_DATES, pl.Date, _DAY),
    ("SAS", _SAS_MOMENTS, pl.Datetime, _SECOND),
    ("SAS", r"TIME|TIMEAMPM|TOD|HHMM|MMSS|HOUR|(?:B|E|IS)8601TM", pl.Duration, _SECOND),
]
#: Stata also counts weeks, months, quarters and half-years: how many make a year, and how long one is.
_PERIODS = {"w": (52, 7, "d"), "m": (12, 1, "mo"), "q": (4, 3, "mo"), "h": (2, 6, "mo")}


def program_of(head: bytes) -> str | None:
    return next((program for program, (signature, _) in _PROGRAMS.items() if re.match(signature, head)), None)


def statistical_cells(name: str, program: str, data: bytes, encoding: str | None) -> Cells:
    """A column is its labels where every value has one, and else its codes. `by_kind` has it both ways."""
    import_extra("pyreadstat", "stats")
    command = [sys.executable, "-P", "-c", _READER, _PROGRAMS[program][1], encoding or ""]
    run = subprocess.run(command, input=data, capture_output=True, check=False)
    # Stata's labels come last, and pyreadstat would not miss them.
    if run.returncode or (data.startswith(b"<stata_dta>") and b"</stata_dta>" not in data[-1000:]):
        reason = run.stderr.decode(errors="replace").strip().rpartition(": ")[2] or "it is cut short or garbled"
        raise PlaintreeError(f"{name} is a damaged {program} file ({reason}). Save it again, or give its --encoding.")
    frame, about = pickle.loads(run.stdout)
    check_width(name, frame.width)

    columns, partly = [], []
    by_kind: dict[tuple[str, str], pl.Series] = {}
    for title in frame.columns:
        column = _plain(frame[title], about.readstat_variable_types[title])
        column = _dated(column, program, about.original_variable_types[title] or "")
        labels = {code: text.strip() for code, text in about.variable_value_labels.get(title, {}).items()}
        found = column.drop_nulls().unique().sort().to_list() if labels else []
        if labelled := [code for code in found if labels.get(code)]:
            levels = {code: labels.get(code) or str(code) for code in found}
            worded = column.replace_strict(levels, default=None, return_dtype=pl.String)
            if about.variable_measure[title] == "ordinal":
                worded = worded.cast(pl.Enum(list(dict.fromkeys(levels.values()))))
            by_kind |= {(title, "numeric"): column, (title, "categorical"): worded}
            if len(labelled) == len(found) or column.dtype == pl.String:
                column = worded
            else:
                partly.append(f"{title!r} ({levels[labelled[-1]]!r:.40} for {labelled[-1]})")
        columns.append(column)
    cells = replace(typed_cells(name, pl.DataFrame(columns)), by_kind=by_kind)
    if partly:
        listed = ", ".join(partly[:5]) + f" and {len(partly) - 5} more" * (len(partly) > 5)
        cells.note(f"only some values have labels in {listed}. As numbers, they count unless declared missing.")
    return cells


def _plain(column: pl.Series, stored_as: str) -> pl.Series:
    """Empty text is a gap in these programs, and they keep whole numbers as floats."""
    if stored_as == "string":
        return clean(column.cast(pl.String))
    numbers = column.cast(pl.Float64).fill_nan(None)
    if numbers.count() and (numbers % 1 == 0).all() and not is_long(numbers):
        return numbers.cast(pl.Int64)
    return numbers.cast(pl.Float32).cast(pl.String).cast(pl.Float64) if stored_as == "float" else numbers


def _dated(column: pl.Series, program: str, display: str) -> pl.Series:
    """The dates or durations that the `display` format makes of numbers. A period is its first day."""
    if program == "Stata" and (period := re.match(r"%-?t([wmqh])", display)):
        in_a_year, length, unit = _PERIODS[period[1]]
        count = pl.lit(column.cast(pl.Int64, strict=False))
        into_year = (count % in_a_year * length).cast(pl.String) + unit
        return pl.select(pl.date(1960 + count // in_a_year, 1, 1).dt.offset_by(into_year))[:, 0].alias(column.name)
    for owner, formats, dtype, tick in _CLOCKS:
        if owner == program and column.dtype != pl.String and re.fullmatch(rf"(?:{formats})[\d.]*", display):
            elapsed = (column.cast(pl.Float64) * tick).round().cast(pl.Int64, strict=False).cast(pl.Duration("us"))
            return elapsed if dtype == pl.Duration else (elapsed + _ORIGINS[program]).cast(dtype)
    return column
