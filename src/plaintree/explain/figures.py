"""What each score is called, and what it means."""

import math
from dataclasses import dataclass

from plaintree.text import rounded_text

#: By key, in the order in which they are shown: the label, and the meaning.
_WORDING = {
    "accuracy": ("accuracy within {within}", "The share of rows predicted to within {within} of the actual value."),
    "rmse": ("RMSE", "The typical miss, with large misses counting for more."),
    "mae": ("MAE", "The average miss."),
    "r2": ("R²", "The share of the variation that the model explains: 1 is perfect, and 0 no better than the mean."),
    "deviance": ("deviance", "The average misfit, on the scale that suits counts and costs. Lower is better."),
    "deviance_explained": (
        "deviance explained",
        "The share of the misfit of one overall average that the model removes: 1 is perfect, and 0 no better.",
    ),
    "pinball_loss": ("pinball loss", "The average miss, with each side weighed to suit the quantile. Lower is better."),
    "share_below": ("at or below", "The share of actual values at or below the prediction. The aim is {quantile}."),
    "auc": ("AUC", "How often a yes gets a higher probability than a no: 1 is perfect, and 0.5 is chance."),
    "brier": ("Brier score", "The average squared miss of the probability. Lower is better."),
    "actual_to_expected": (
        "actual / expected",
        "The actual total divided by the predicted total. Above 1, the model predicts too little.",
    ),
    "coverage": (
        "{coverage} interval coverage",
        "The share of actual values inside their interval. On new rows it should be about {coverage} or more.",
    ),
}
ORDER = tuple(_WORDING)
#: These may be of any size. The rest are shares or ratios.
_AMOUNTS = ("rmse", "mae", "deviance", "pinball_loss")


@dataclass(frozen=True)
class Figure:
    """One score, ready to show."""

    key: str  # in `Scores.as_dict`
    label: str
    value: float
    text: str
    meaning: str  # for a reader who does not know the term

    @staticmethod
    def of(key: str, value: float, within: float, coverage: float | None, quantile: float | None) -> "Figure":
        aims = {"within": f"{100 * within:g}%", "coverage": f"{100 * (coverage or 0):g}%", "quantile": quantile}
        label, meaning = (words.format(**aims) for words in _WORDING[key])
        text = rounded_text(value) if key in _AMOUNTS else f"{value:.4f}"
        return Figure(key, label, value, "n/a" if math.isnan(value) else text, meaning)
