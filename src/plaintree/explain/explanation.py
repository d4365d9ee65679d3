"""Explain one prediction of either kind of model."""

from typing import Any

from plaintree.explain.bill import Bill
from plaintree.explain.story import Story
from plaintree.model.fitted import Model
from plaintree.model.tree import Tree


def explain_row(model: Model, row: Any, coverage: float = 0.9) -> Story | Bill:
    """Explain a row given as a dict, a sequence or a one-row frame."""
    return (Story if isinstance(model.predictor, Tree) else Bill)(model, row, coverage)
