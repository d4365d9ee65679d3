"""What each score is called, and what it means."""

from typing import Literal, NamedTuple

#: A prediction is accurate within this fraction of its target, unless the user gives another.
WITHIN = 0.10
_EXPLAINED = "The share of the misfit of one overall average that the model removes: 1 is perfect, and 0 no better."


class Metric(NamedTuple):
    label: str
    scale: Literal["share", "ratio", "target", "loss"]  # "target" is an amount in the target's own unit
    meaning: str  # for a reader who does not know the term


#: By key, in the order in which they are shown.
METRICS = {
    "accuracy": Metric(
        "accuracy within {within}", "share", "The share of rows predicted to within {within} of the actual value."
    ),
    "rmse": Metric("RMSE", "target", "The typical miss, with large misses counting for more."),
    "mae": Metric("MAE", "target", "The average miss."),
    "r2": Metric(
        "R²",
        "ratio",
        "The share of the variation that the model explains: 1 is perfect, and 0 no better than the mean.",
    ),
    "deviance": Metric(
        "deviance", "loss", "The average misfit, on the scale that suits counts and costs. Lower is better."
    ),
    "deviance_explained": Metric("deviance explained", "ratio", _EXPLAINED),
    "pinball_loss": Metric(
        "pinball loss", "target", "The average miss, with each side weighed to suit the quantile. Lower is better."
    ),
    "share_below": Metric(
        "at or below", "share", "The share of actual values at or below the prediction. The aim is {quantile}."
    ),
    "auc": Metric(
        "AUC", "ratio", "How often a yes gets a higher probability than a no: 1 is perfect, and 0.5 is chance."
    ),
    "brier": Metric("Brier score", "ratio", "The average squared miss of the probability. Lower is better."),
    "actual_to_expected": Metric(
        "actual / expected",
        "ratio",
        "The actual total divided by the predicted total. Above 1, the model predicts too little.",
    ),
    "coverage": Metric(
        "{coverage} interval coverage",
        "share",
        "The share of actual values inside their interval. On new rows it should be about {coverage} or more.",
    ),
    "d2": Metric("D²", "ratio", _EXPLAINED),
    "log_loss": Metric(
        "log loss", "loss", "The average surprise at the outcome, given its predicted probability. Lower is better."
    ),
}


def metric_named(label: str) -> Metric:
    """A model's `Tuning` knows its metrics by their labels."""
    return next((metric for metric in METRICS.values() if metric.label == label), Metric(label, "loss", ""))
