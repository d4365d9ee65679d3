"""A tree in the model file: its record, and what must hold of it before any kernel sees it."""

from typing import Any, Self

import numpy as np
from msgspec import Struct

from plaintree.model.columns import MOST_LEVELS, Column
from plaintree.model.file.document import are_dates, array_of, finite, record_of, require
from plaintree.model.file.records import Amount, Number, PredictorRecord, Whole
from plaintree.model.fitted import Model
from plaintree.model.settings import DEEPEST, MOST_TERMS
from plaintree.tree.model import BARS, Formulas, Tree, tree_of


class FormulasRecord(Struct):
    column: list[Whole]
    slope: list[float]
    low: list[float]
    high: list[float]
    fill: list[float]
    deviation: list[Amount]
    intercept: list[Number]
    floor: list[float]
    ceiling: list[float]


class TreeRecord(PredictorRecord):
    number: list[Whole]
    column: list[Whole]
    threshold: list[float | None]
    missing_right: list[bool]
    set_size: list[Whole]
    set_codes: list[Whole]
    value: list[Number]
    plain: list[Number]
    spread: list[Amount]
    n_rows: list[Whole]
    weight: list[float]
    gain: list[Amount]
    histogram: list[Whole]
    target_range: tuple[float, float]
    formulas: FormulasRecord | None
    given: list[Whole]

    @classmethod
    def of(cls, model: Model) -> Self:
        tree = tree_of(model)
        return record_of(
            cls,
            tree,
            threshold=list(map(finite, tree.threshold.tolist())),
            set_size=np.diff(tree.set_start),
            target_range=tuple(map(float, tree.target_range)),
            formulas=tree.formulas and record_of(FormulasRecord, tree.formulas),
            given=sorted(map(int, tree.given)),
        )

    def read(self, columns: tuple[Column, ...]) -> Tree:
        nodes = (len(self.number),)
        sizes, codes = array_of(self, "set_size", nodes, np.int64), np.array(self.set_codes, np.int64)
        require((sizes >= 0) & (sizes <= MOST_LEVELS) & (sizes.sum() == len(codes)), "`set_size` does not add up")
        require(codes < MOST_LEVELS, "a level is out of range")
        threshold = array_of(self, "threshold", nodes)
        tree = Tree(
            columns=columns,
            **{name: array_of(self, name, nodes, np.int64) for name in ("number", "column", "n_rows")},
            **{name: array_of(self, name, nodes) for name in ("value", "plain", "spread", "weight", "gain")},
            threshold=np.where(np.isnan(threshold), np.inf, threshold),
            missing_right=array_of(self, "missing_right", nodes, np.bool_),
            set_start=np.concatenate([[0], sizes.cumsum()]),
            set_codes=codes.astype(np.int32),
            histogram=array_of(self, "histogram", (*nodes, BARS), np.int64),
            target_range=self.target_range,
            formulas=_formulas(self.formulas, len(self.number)) if self.formulas else None,
            given=frozenset(self.given),
        )
        _check_shape(tree)
        _check_splits(tree)
        if tree.formulas:
            _check_formulas(tree.formulas, columns)
        return tree


def _formulas(record: FormulasRecord, n_nodes: int) -> Formulas:
    n_terms = len(record.column) // max(n_nodes, 1)
    require(0 < n_terms <= MOST_TERMS, "its formulas have no terms, or too many")
    return Formulas(
        column=array_of(record, "column", (n_nodes, n_terms), np.int64),
        **{name: array_of(record, name, (n_nodes, n_terms)) for name in ("slope", "low", "high", "fill", "deviation")},
        **{name: array_of(record, name, (n_nodes,)) for name in ("intercept", "floor", "ceiling")},
    )


def _check_shape(tree: Tree) -> None:
    require(tree.column < len(tree.columns), "a node's column is out of range")
    parents = tree.number[~tree.is_leaf]
    require(np.append(np.diff(tree.number) > 0, parents < 2**DEEPEST - 1), "its nodes do not form a tree")
    children = (2 * parents[:, None] + [1, 2]).ravel()
    require(np.array_equal(tree.number, np.append(0, children)), "its nodes do not form a tree")
    # After a refit, a node may have had no rows.
    require((tree.n_rows >= 0) & (tree.weight >= 0), "a node's size is negative")
    require(tree.n_rows[0] > 0 and tree.weight[0] > 0, "the tree has no rows")
    below = tree.n_rows[1::2] + tree.n_rows[2::2]
    require(tree.n_rows[~tree.is_leaf] == below, "a node's rows are not those of its children")
    require((tree.histogram >= 0).all() and tree.target_range[0] < tree.target_range[1], "a histogram is invalid")


def _check_splits(tree: Tree) -> None:
    def of_column(values: list[Any], in_leaf: Any) -> np.ndarray:
        return np.array([*values, in_leaf])[tree.column]

    kind = of_column([column.kind for column in tree.columns], "")
    by_set = of_column([column.splits_by_set for column in tree.columns], False)
    n_levels = of_column([len(column.levels) for column in tree.columns], 0)
    threshold, sizes = tree.threshold, np.diff(tree.set_start)
    has_threshold = np.isfinite(threshold)
    require(kind != "ignore", "a node splits on an ignored column")
    require(by_set | (sizes == 0), "a split does not suit its column")
    require(~(has_threshold & by_set), "a split does not suit its column")
    require(~(tree.is_leaf & (has_threshold | tree.missing_right)), "a leaf has a split")
    require(are_dates(threshold[has_threshold & (kind == "date")]), "a date is out of range")
    is_code = (np.floor(threshold) == threshold) & (threshold > 0) & (threshold < n_levels)
    require(is_code[has_threshold & (kind == "categorical")], "a level is out of range")
    require((tree.set_codes >= 0) & (tree.set_codes < np.repeat(n_levels, sizes)), "a level is out of range")
    owners = np.repeat(np.arange(len(tree)), sizes)
    require(np.diff(owners * MOST_LEVELS + tree.set_codes) > 0, "a set is not ascending")


def _check_formulas(formulas: Formulas, columns: tuple[Column, ...]) -> None:
    numeric = [place for place, column in enumerate(columns) if column.kind == "numeric"]
    unused = formulas.column < 0
    require(np.isin(formulas.column, [-1, *numeric]), "a formula's column is out of range or not numeric")
    require(unused[:, 1:] >= unused[:, :-1], "a formula has an unused term before a used one")
    require(np.append(formulas.low <= formulas.high, formulas.floor <= formulas.ceiling), "a range is reversed")
    with np.errstate(over="ignore"):
        terms = np.abs(formulas.slope) * np.abs([formulas.low, formulas.high, formulas.fill]).max(axis=0)
        require(np.isfinite(terms.sum(axis=1) + np.abs(formulas.intercept)), "a formula overflows")
