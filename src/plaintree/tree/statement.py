"""A tree as an expression, for the exports."""

from functools import cached_property, partial
from typing import cast

import numpy as np

from plaintree.export.build import Statement
from plaintree.export.expression import (
    Arithmetic,
    Chain,
    Clip,
    Expression,
    InputOfLeaf,
    Nodes,
    NumberOfLeaf,
    Operand,
    Staircase,
    Variable,
    Walk,
)
from plaintree.model.fitted import Model
from plaintree.tree.model import Formulas, tree_of
from plaintree.tree.rules import formula_of


class TreeStatement(Statement):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.tree = tree_of(model)

    @cached_property
    def prediction(self) -> Variable:
        tree = self.tree
        if not self.inputs:
            return Variable("prediction", tree.value.item(0), note=f"always {self._leaf_text(0)}")
        outcome = partial(self._formula, tree.formulas) if tree.formulas else partial(_of_leaf, tree.value)
        walk = Walk(
            cast(Nodes, tree), self.inputs, outcome, lambda leaf: f"node {tree.number[leaf]}: {self._leaf_text(leaf)}"
        )
        return Variable("prediction", walk)

    @cached_property
    def node(self) -> Variable:
        walk = Walk(cast(Nodes, self.tree), self.inputs, partial(_of_leaf, self.tree.number), lambda leaf: "")
        return Variable("node", walk if self.inputs else 0)

    def _noise(self) -> Expression:
        tree, noise = self.tree, self.model.calibrated.noise
        if len(noise) == 1:
            return super()._noise()
        return Staircase(self.node, tree.number[tree.leaves][1:].tolist(), noise[tree.leaves].tolist())

    def _leaf_text(self, leaf: int) -> str:
        tree, amounts = self.tree, self.model.amounts
        evidence = amounts.evidence(tree.n_rows.item(leaf), tree.weight.item(leaf), tree.plain.item(leaf))
        return f"{formula_of(tree, leaf, amounts) or amounts.value(tree.value.item(leaf))} ({evidence})"

    def _formula(self, formulas: Formulas, leaf: int | None) -> Expression:
        terms = []
        for term, places in enumerate(formulas.column.T):
            arrays = [array[:, term] for array in (formulas.slope, formulas.low, formulas.high, formulas.fill)]
            x: Expression
            if leaf is None:  # Where a leaf lacks this term, it adds 0 times any input.
                x = InputOfLeaf(np.where(np.isin(places, list(self.inputs)), places, min(self.inputs)))
                arrays = [np.where(places >= 0, array, 0.0) for array in arrays]
            elif places.item(leaf) >= 0:
                x = self.inputs[places.item(leaf)]
            else:
                break
            slope, low, high, fill = (_of_leaf(array, leaf) for array in arrays)
            terms.append(Operand(Arithmetic(slope, "*", Clip(x, low, high, fill))))
        if leaf is not None and not terms:
            return self.tree.value.item(leaf)
        total = Chain(_of_leaf(formulas.intercept, leaf), "+", tuple(terms))
        return Clip(total, _of_leaf(formulas.floor, leaf), _of_leaf(formulas.ceiling, leaf))


def _of_leaf(numbers: np.ndarray, leaf: int | None) -> Expression:
    return NumberOfLeaf(numbers) if leaf is None else numbers.item(leaf)
