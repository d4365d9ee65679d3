"""The scikit-learn estimators: wiring only."""

import os

from plaintree.estimators.scorecard import ScorecardRegressor
from plaintree.estimators.tree import TreeRegressor
from plaintree.model.file import load_model

__all__ = ["ScorecardRegressor", "TreeRegressor", "load"]

_ESTIMATORS: dict[str, type[TreeRegressor | ScorecardRegressor]] = {
    "tree": TreeRegressor,
    "scorecard": ScorecardRegressor,
}


def load(path: str | os.PathLike[str]) -> TreeRegressor | ScorecardRegressor:
    """Open a model that `save` or `plaintree fit --out` wrote. No code in the file is run."""
    model = load_model(path)
    return _ESTIMATORS[model.settings.model]._of(model)
