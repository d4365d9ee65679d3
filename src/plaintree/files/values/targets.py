"""A target column, which holds numbers or else two labels."""

import polars as pl

from plaintree.files.cells import Cells
from plaintree.files.values.labels import clean, spread
from plaintree.files.values.numbers import is_gap, parse_numbers
from plaintree.model.columns import Kind

_SAMPLE = 1000


def target_kind(column: pl.Series) -> Kind:
    """Text is labels only where none of it is a number, so that a word among numbers is refused as a stray."""
    if column.dtype != pl.String:
        return "categorical" if column.dtype in (pl.Boolean, pl.Categorical, pl.Enum) else "numeric"
    if column.head(_SAMPLE).cast(pl.Float64, strict=False).is_finite().any():
        return "numeric"
    texts = clean(column.unique(maintain_order=True).head(_SAMPLE))
    parsed = parse_numbers(texts)
    return "numeric" if parsed["."].count() or parsed[","].count() or is_gap(texts).all() else "categorical"


def two_labels(cells: Cells, column: pl.Series) -> pl.Series:
    """A typed column of labels as a yes/no target. Typed text may differ in case, and say `n/a` for a gap."""
    if column.dtype == pl.Boolean:
        return column
    column = column.cast(pl.String)
    if cells.format != "parquet":
        column = _commonest_spellings(column)
        distinct = column.unique().drop_nulls()
        if len(distinct) > 2:  # Of two labels, one may well be `None`.
            column = spread(column, distinct, distinct.set(is_gap(distinct), None))
    labels = _by_frequency(column)
    if len(labels) > 2:
        raise cells.refusal(
            column.name,
            ~column.is_in(labels[:2].implode()),
            f"a third label after {labels[0]!r:.40} and {labels[1]!r:.40}. A target is numbers or two labels: "
            "choosing among more is classification, which plaintree does not do.",
        )
    return column


def _by_frequency(column: pl.Series) -> pl.Series:
    counts = column.drop_nulls().alias("label").value_counts()
    return counts.sort("count", "label", descending=[True, False])["label"]


def _commonest_spellings(column: pl.Series) -> pl.Series:
    labels = _by_frequency(column)
    spellings = labels.to_frame().select(pl.col("label").first().over(pl.col("label").str.to_lowercase()))
    return spread(column, labels, spellings.to_series())
