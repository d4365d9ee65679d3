"""How much of the fit each input column accounts for."""

import numpy as np

from plaintree.model.fitted import Model
from plaintree.model.predictor import Predictor

#: Few real targets are explained this well, and by one column to this share, unless it is the target in other terms.
_LEAK_SCORE, _LEAK_SHARE = 0.95, 0.995
#: One split on such a column already explains this much.
_LEAK_FIRST_SCORE = 0.2


def leak_text(model: Model) -> str | None:
    """A sentence, where one column among several gives the target by itself."""
    if not model.tuning or model.tuning.chosen.score < _LEAK_SCORE:
        return None
    shares, offered = importances(model.predictor), sum(column.kind != "ignore" for column in model.inputs)
    # A column that matters only together with another, which then gets no credit, explains nothing at first.
    first = model.tuning.sizes[min(1, len(model.tuning.sizes) - 1)]
    if offered < 2 or shares.max() < _LEAK_SHARE or first.score < _LEAK_FIRST_SCORE:
        return None
    return (
        f"{model.inputs[shares.argmax()].name!r} alone all but gives the target, so it may be a leak. "
        "If it is worked out from the target, or is not known in advance, leave it out."
    )


def importances(predictor: Predictor) -> np.ndarray:
    """Each input's share of the loss that the model removes, with its date parts'. All zero for a constant."""
    columns = predictor.columns
    sources = [column.part.source if column.part else place for place, column in enumerate(columns)]
    by_input = np.bincount(sources, predictor.credit())
    return by_input / (by_input.sum() or 1.0)
