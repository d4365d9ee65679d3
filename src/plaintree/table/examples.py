"""The rows that a fit learns from: encoded inputs, targets, and what else the user said of each row."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from plaintree.model.columns import Column
from plaintree.model.settings import Settings
from plaintree.model.spelling import Spelling
from plaintree.table.encoded import Table
from plaintree.table.frames import Frame
from plaintree.table.target import learn_rows, target_name


@dataclass(frozen=True)
class Given:
    """What a caller gives besides `X`. The last three of the four roles are each a column's name or an array."""

    y: Any
    sample_weight: Any = None
    exposure: Any = None
    groups: Any = None
    time: Any = None
    spellings: Mapping[str, Spelling] = field(default_factory=dict)  # by column name, for data from a file


@dataclass(frozen=True, eq=False)
class Examples:
    """Rows of zero weight or exposure are left out."""

    table: Table
    y: np.ndarray  # under exposure, the rate; for two labels, 1 where positive
    weights: np.ndarray | None  # the sample weight times the exposure
    target: Column
    exposure: np.ndarray | None = None
    groups: np.ndarray | None = None  # uint64: a hash of the label, the same in every partition
    time: np.ndarray | None = None  # float64
    positions: np.ndarray | None = None  # in the data given; None where no row was left out
    exposure_column: Column | None = None
    weights_column: Column | None = None


def learn_examples(frame: Frame, given: Given, settings: Settings, threads: int) -> Examples:
    table, y, weights = learn_rows(frame, given.y, given.sample_weight, settings.column_kinds(frame.names), threads)
    columns = [replace(column, spelling=given.spellings.get(column.name)) for column in table.columns]
    name = target_name(given.y)
    target = Column(name, "numeric", spelling=given.spellings.get(name))
    return Examples(Table(columns, table.encoded, table.n_rows), y, weights, target)
