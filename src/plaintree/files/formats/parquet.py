"""Parquet, whose columns have their types already. Polars reads it, and PyArrow the columns that Polars cannot."""

import base64
import io
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from itertools import accumulate, pairwise
from typing import Any

import polars as pl

from plaintree.errors import PlaintreeError, import_extra
from plaintree.files.cells import Cells
from plaintree.files.limits import check_width

#: What pandas and Dask call an index that has no name, which is no column of the table.
_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")
#: A time zone such as +05:30 in Arrow's schema, after its length. Polars panics on a file that has one.
_OFFSET_ZONE = re.compile(rb"\x06\0\0\0[-+]\d\d:(?!00)\d\d\0")
_MOST_DECIMAL_DIGITS = 38


def is_parquet(head: bytes) -> bool:
    return head.startswith(b"PAR1") and b"\0" in head[:200]


def parquet_cells(name: str, frame: pl.DataFrame, notices: Sequence[str] = ()) -> Cells:
    blank = {"": f"unnamed {frame.get_column_index('')}"} if "" in frame.columns else {}
    rows = pl.int_range(1, frame.height + 1, eager=True)
    cells = Cells(name, "parquet", frame.rename(blank), rows, unnamed=tuple(blank.values()))
    for notice in notices:
        cells.note(notice)
    return cells


@dataclass(frozen=True, eq=False)
class ParquetFile:
    name: str
    source: str | bytes  # an absolute path, or the content

    @cached_property
    def n_rows(self) -> int:
        with self._reading():
            return (
                self._arrow().metadata.num_rows
                if self._schema is None
                else self._scan().select(pl.len()).collect().item()
            )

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
