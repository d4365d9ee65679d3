"""Parquet: one file, or a folder or glob of them as one table with a column for each `key=value` folder."""

import base64
import glob
import io
import json
import math
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.util import find_spec
from itertools import accumulate, pairwise, takewhile
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl

from plaintree.errors import PlaintreeError, import_extra
from plaintree.files.cells import Cells, typed_cells
from plaintree.files.limits import check_width
from plaintree.files.values.numbers import plain_numbers
from plaintree.runtime.threads import each, thread_count

#: What pandas and Dask call an index that has no name, which is no column of the table.
_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")
#: A time zone such as +05:30 in Arrow's schema, after its length. Polars panics on a file that has one.
_OFFSET_ZONE = re.compile(rb"\x06\0\0\0[-+]\d\d:(?!00)\d\d\0")
_MOST_DECIMAL_DIGITS = 38
#: A larger file is read in parts of about this many cells.
PART_CELLS = 20_000_000
_SUFFIXES = (".parquet", ".parq", ".pq")
_NULL_KEY = "__HIVE_DEFAULT_PARTITION__"
#: Table formats whose files, without their log, include rows that were deleted or replaced.
_LOGS = {"Delta": "_delta_log", "Hudi": ".hoodie", "Iceberg": "metadata/*.metadata.json"}


def is_parquet(head: bytes) -> bool:
    return head.startswith(b"PAR1") and b"\0" in head[:200]


@dataclass(frozen=True, eq=False)
class ParquetFile:
    """Polars reads it, and PyArrow the columns that Polars cannot."""

    name: str
    source: str | bytes  # an absolute path, or the content

    @cached_property
    def n_rows(self) -> int:
        with self._reading():
            if self._schema is None:
                return self._arrow().metadata.num_rows
            return self._scan().select(pl.len()).collect().item()

    @property
    def notices(self) -> list[str]:
        unordered = [name for name, ordered in self._categoricals.items() if ordered and not find_spec("pyarrow")]
        return [f"the order of the levels in {name!r} is not used. Install pyarrow to keep it." for name in unordered]

    def dtypes(self) -> dict[str, pl.DataType]:
        """Those of `read`, for which only the ordered columns need be read in full."""
        ordered = [name for name, is_ordered in self._categoricals.items() if is_ordered]
        with self._reading():
            levels = self._by_arrow(ordered, None).schema if ordered and find_spec("pyarrow") else {}
        return {**self.read(range(0)).schema, **levels}

    def read(self, rows: range | None = None) -> pl.DataFrame:
        with self._reading():
            if self._schema is None:
                frame = self._by_arrow(None, rows)
            else:
                hard = [name for name, dtype in self._schema.items() if self._needs_arrow(name, dtype)]
                scan = self._scan().drop(pl.selectors.by_name(hard))
                frame = (scan if rows is None else scan.slice(rows.start, len(rows))).collect()
                if hard:
                    columns = {column.name: column for column in (*frame, *self._by_arrow(hard, rows))}
                    frame = pl.DataFrame({name: columns[name] for name in self._schema})
        return frame.drop([name for name in frame.columns if _INDEX.fullmatch(name)])

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except PlaintreeError:
            raise
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, ValueError) as error:
            reason = str(error).partition("\n")[0]
            raise PlaintreeError(
                f"{self.name} is a damaged Parquet file ({reason}). Copy or write it again."
            ) from error

    def _open(self) -> Any:
        return io.BytesIO(self.source) if isinstance(self.source, bytes) else open(self.source, "rb")

    @cached_property
    def _metadata(self) -> dict[str, str]:
        with self._reading(), self._open() as stream:
            return pl.read_parquet_metadata(stream)

    @cached_property
    def _categoricals(self) -> dict[str, bool]:
        """The categorical columns of a pandas frame, and whether each is ordered."""
        with self._reading():
            columns = json.loads(self._metadata.get("pandas", "{}")).get("columns", ())
        found = [column for column in columns if column.get("pandas_type") == "categorical"]
        return {column["field_name"]: bool((column.get("metadata") or {}).get("ordered")) for column in found}

    @cached_property
    def _schema(self) -> dict[str, pl.DataType] | None:
        """The dtypes for Polars to read; None where it cannot open the file."""
        arrow_schema = self._metadata.get("ARROW:schema")
        if arrow_schema and _OFFSET_ZONE.search(base64.b64decode(arrow_schema)):
            return None
        schema = dict(pl.scan_parquet(self.source, glob=False, hive_partitioning=False).collect_schema())
        check_width(self.name, len(schema))
        if any(isinstance(dtype, pl.Decimal) and dtype.precision > _MOST_DECIMAL_DIGITS for dtype in schema.values()):
            return None
        if arrow_schema is None:  # Spark's INT96 stamps would be read as nanoseconds, which end in 2262.
            stamps = [name for name, dtype in schema.items() if dtype == pl.Datetime("ns", None)]
            schema |= dict.fromkeys(stamps, pl.Datetime("us"))
        return schema

    def _scan(self) -> pl.LazyFrame:
        widening = pl.ScanCastOptions(datetime_cast="nanosecond-downcast")
        return pl.scan_parquet(
            self.source, glob=False, hive_partitioning=False, schema=self._schema, cast_options=widening
        )

    def _needs_arrow(self, name: str, dtype: pl.DataType) -> bool:
        """Polars drops the order of a dictionary, and fails where its chunks outgrow their codes together."""
        return (dtype == pl.Categorical or name in self._categoricals) and find_spec("pyarrow") is not None

    def _arrow(self, **options: Any) -> Any:
        parquet = import_extra("pyarrow.parquet", "dask")
        source = io.BytesIO(self.source) if isinstance(self.source, bytes) else self.source
        return parquet.ParquetFile(source, coerce_int96_timestamp_unit="us", **options)

    def _by_arrow(self, names: list[str] | None, rows: range | None) -> pl.DataFrame:
        fields = self._arrow().schema_arrow
        coded = [field for field in fields if hasattr(field.type, "ordered")]
        file = self._arrow(read_dictionary=[field.name for field in coded])  # With codes that are wide enough.
        rows = range(file.metadata.num_rows) if rows is None else rows
        starts = [0, *accumulate(file.metadata.row_group(group).num_rows for group in range(file.num_row_groups))]
        groups = [at for at, (first, end) in enumerate(pairwise(starts)) if first < rows.stop and end > rows.start]
        table = file.read_row_groups(groups, names).slice(rows.start - starts[groups[0]] if groups else 0, len(rows))
        categoricals = self._categoricals | {field.name: field.type.ordered for field in coded}
        return pl.DataFrame({name: _series(table[name], categoricals.get(name)) for name in table.column_names})


def _series(column: Any, ordered: bool | None) -> pl.Series:
    """An Arrow column in a dtype that Polars has. `ordered` is None unless the column is categorical."""
    import pyarrow as pa

    if pa.types.is_decimal256(column.type):
        column = column.cast(pa.string()).cast(pa.float64())  # Through text, the nearest float is exact.
    elif pa.types.is_timestamp(column.type) and re.fullmatch(r"[-+]\d\d:(?!00)\d\d", column.type.tz or ""):
        column = column.cast(pa.timestamp(column.type.unit, "UTC"))
    if ordered is None:
        return pl.Series(column)
    if pa.types.is_dictionary(column.type):
        column = column.combine_chunks()
        levels, texts = pl.Series(column.dictionary), pl.Series(column.dictionary_decode())
    else:  # Parquet keeps no order for levels that are not text, so they ascend.
        texts = pl.Series(column)
        levels = texts.drop_nulls().unique().sort()
    return texts.cast(pl.String).cast(pl.Enum(levels.cast(pl.String)) if ordered else pl.Categorical)


@dataclass(frozen=True, eq=False)
class FolderPart:
    """Some rows of one file. It is small, so that it can be sent to the worker that reads it."""

    file: ParquetFile
    rows: range
    keys: dict[str, Any]
    schema: dict[str, pl.DataType]

    def frame(self) -> pl.DataFrame:
        own = self.file.read(self.rows)
        columns = {column.name: column for column in own}
        columns |= {
            key: pl.repeat(value, own.height, dtype=self.schema[key], eager=True) for key, value in self.keys.items()
        }
        return pl.DataFrame({name: _widened(columns[name], dtype) for name, dtype in self.schema.items()})

    def cells(self) -> Cells:
        cells = typed_cells(self.file.name, self.frame())
        return replace(cells, lines=cells.lines + self.rows.start)


@dataclass(frozen=True, eq=False)
class Folder:
    name: str
    paths: list[Path]  # every file, also those without rows
    parts: list[FolderPart]

    @property
    def n_cells(self) -> int:
        return sum(len(part.rows) * len(part.schema) for part in self.parts)

    def cells(self, most: float = math.inf) -> Cells:
        """The whole table, or else evenly spaced parts of it with about `most` cells in all."""
        parts = self.parts[:: max(1, math.ceil(self.n_cells / most))]
        frame = pl.concat(each(FolderPart.frame, parts, thread_count(None)), rechunk=False)
        cells = typed_cells(self.name, frame, parts[0].file.notices)
        starts = [0, *accumulate(part.rows.stop for part in parts)]
        numbered = list(zip(starts, parts, strict=False))
        lines = pl.concat([pl.int_range(part.rows.start, part.rows.stop, eager=True) + at + 1 for at, part in numbered])
        return replace(cells, lines=lines, files=[(at, part.file.name) for at, part in numbered])


def is_folder(name: str) -> bool:
    """Whether `name` is a folder or a glob. A path that exists is never a glob."""
    path = os.path.expanduser(name)
    return os.path.isdir(path) or (not os.path.exists(path) and "://" not in name and glob.escape(name) != name)


def open_folder(name: str) -> Folder:
    """The Parquet files of a folder or a glob, or one file by itself."""
    root, paths = _find(name)
    files = [ParquetFile(str(path), str(path.absolute())) for path in paths]
    schema = _common_schema(files)
    keys = _keys(root, paths, schema)
    schema |= keys.schema
    step = max(1, PART_CELLS // max(len(schema), 1))
    parts = [
        FolderPart(file, range(first, min(first + step, file.n_rows)), own_keys, schema)
        for file, own_keys in zip(files, keys.to_dicts() if keys.width else [{}] * len(files), strict=True)
        for first in range(0, file.n_rows, step)
    ]
    if not parts:
        raise PlaintreeError(f"{name} has no rows of data. Add some.")
    return Folder(name, paths, parts)


def _find(name: str) -> tuple[Path, list[Path]]:
    """The folder below which names are keys, and the files."""
    path = Path(name).expanduser()
    if path.is_dir():
        root, found = path, [path]
    elif path.exists():
        root, found = path.parent, [path]
    else:
        literal = list(takewhile(lambda above: above.exists(), reversed(path.parents)))
        root = literal[-1] if literal else Path()
        found = [root / match for match in glob.glob(str(path.relative_to(root)), root_dir=root, recursive=True)]
    paths = set()
    for match in found:
        if match.is_dir():
            _refuse_logged(match)
            paths |= {file for file in match.rglob("*") if _is_data(file, file.relative_to(match))}
        elif match == path or not match.name.startswith("_"):
            paths.add(match)
    for above in (root, *root.absolute().parents) if not path.is_file() else ():
        _refuse_logged(above)
    if not paths:
        raise PlaintreeError(f"No Parquet file is in, or matches, {name!r}. Check the path.")
    for file in paths:
        if not _starts_as_parquet(file):
            raise PlaintreeError(f"{str(file)!r} is not Parquet. A folder, a glob or a cluster takes only that.")
    return root, sorted(paths, key=_natural_order)


def _natural_order(path: Path) -> list[Any]:
    """So that `part.2` comes before `part.10`, and rows stay in the order in which they were written."""
    return [int(piece) if at % 2 else piece for at, piece in enumerate(re.split(r"(\d+)", str(path)))]


def _refuse_logged(folder: Path) -> None:
    for format, log in _LOGS.items():
        if any(folder.glob(log)):
            raise PlaintreeError(
                f"{str(folder)!r} is a table in the {format} format, which plaintree does not read: its files may "
                "hold rows that were deleted. Write its current rows to Parquet, and give that."
            )


def _is_data(file: Path, relative: Path) -> bool:
    """Hive writes its files without a suffix, and every writer hides its own under a dot or an underscore."""
    if not file.is_file() or any(part[0] in "._" and "=" not in part for part in relative.parts):
        return False
    return file.suffix.lower() in _SUFFIXES or (not file.suffix and _starts_as_parquet(file))


def _starts_as_parquet(file: Path) -> bool:
    try:
        with file.open("rb") as stream:
            return stream.read(4) == b"PAR1"
    except OSError as error:
        raise PlaintreeError(f"Cannot read {str(file)!r}: {error.strerror}.") from error


def _common_schema(files: Sequence[ParquetFile]) -> dict[str, pl.DataType]:
    """For each column, a dtype that holds the values of every file."""
    schema, *others = each(ParquetFile.dtypes, files, thread_count(None))
    for place, (file, own) in enumerate(zip(files[1:], others, strict=True), 1):
        if differing := own.keys() ^ schema.keys():
            raise PlaintreeError(
                f"{file.name!r} and {files[0].name!r} differ in column {min(differing)!r}. Give all the same columns."
            )
        for name, dtype in own.items():
            wider = _wider(schema[name], dtype)
            if wider is None and _only_gaps([file], name):  # pandas writes such a column as floats.
                wider = schema[name]
            elif wider is None and _only_gaps(files[:place], name):
                wider = dtype
            elif wider is None:
                raise PlaintreeError(
                    f"Column {name!r} is {dtype} in {file.name!r}, but {schema[name]} in the files before it. "
                    "Give it one type in all of them."
                )
            schema[name] = wider
    return schema


def _only_gaps(files: Sequence[ParquetFile], name: str) -> bool:
    return not any(file.read()[name].count() for file in files)


def _wider(one: pl.DataType, other: pl.DataType) -> Any:
    """A dtype that holds the values of both; None if they are of different kinds."""
    if one == other or pl.Null in (one, other):
        return other if one == pl.Null else one
    if isinstance(one, pl.Enum) and isinstance(other, pl.Enum):
        fewer, more = sorted((one.categories, other.categories), key=len)
        if more.filter(more.is_in(fewer.implode())).to_list() == fewer.to_list():
            return pl.Enum(more)
        levels = pl.concat([fewer, more]).unique()
        numbers = plain_numbers(levels)
        return None if numbers is None else pl.Enum(levels.gather(numbers.arg_sort()))
    if all(dtype in (pl.String, pl.Categorical, pl.Enum) for dtype in (one, other)):
        return pl.String()
    if one.is_numeric() and other.is_numeric() and not (one.is_integer() and other.is_integer()):
        return pl.Float64()
    if all(dtype in (pl.Date, pl.Datetime) for dtype in (one, other)):
        zones = {getattr(dtype, "time_zone", None) for dtype in (one, other)}
        return (
            pl.Datetime("us", zones.pop()) if len(zones) == 1 else None if None in zones else pl.Datetime("us", "UTC")
        )
    if one.base_type() == other.base_type() == pl.Duration or (one.is_integer() and other.is_integer()):
        return pl.concat([pl.DataFrame(schema={"": dtype}) for dtype in (one, other)], how="vertical_relaxed").dtypes[0]
    return None


def _widened(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    """Levels go by their text, and a float32 becomes the float64 that it prints as."""
    if column.dtype == dtype:
        return column
    if not column.count():
        return pl.repeat(None, len(column), dtype=dtype, eager=True)
    return (column.cast(pl.String) if column.dtype in (pl.Float32, pl.Enum, pl.Categorical) else column).cast(dtype)


def _keys(root: Path, paths: list[Path], in_files: dict[str, pl.DataType]) -> pl.DataFrame:
    """A row a file, and a column for each key that the files do not hold themselves."""
    found = [
        {unquote(key): unquote(value) for key, _, value in (name.partition("=") for name in folders if "=" in name[1:])}
        for folders in (path.relative_to(root).parts[:-1] for path in paths)
    ]
    columns = []
    for key in dict.fromkeys(key for keys in found for key in keys if key not in in_files):
        texts = pl.Series(key, [keys.get(key) for keys in found], pl.String)
        columns.append(_typed_key(texts.replace([_NULL_KEY, ""], [None, None])))
    return pl.DataFrame(columns)


def _typed_key(texts: pl.Series) -> pl.Series:
    """Keys are written by programs, so they are plain numbers, ISO dates, booleans or else labels."""
    if (numbers := plain_numbers(texts)) is not None:
        return numbers
    if (lower := texts.str.to_lowercase()).is_in(["true", "false"]).all():
        return lower == "true"
    dates = texts.str.to_date("%Y-%m-%d", strict=False)
    stamps = texts.str.replace("T", " ").str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False)
    is_iso = texts.str.contains(r"^\d{4}-\d\d-\d\d").all()
    return next((read for read in (dates, stamps) if is_iso and read.count() == texts.count()), texts)
