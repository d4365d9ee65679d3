"""The kinds of model, and where each implements what shared code asks of it.

Shared code declares an abstract class for a job, and the package of each kind has one subclass of it. A subclass is
imported only when a model of that kind needs that job, so that a command loads no more than it runs.
"""

from importlib import import_module
from typing import NamedTuple, TypeVar

Job = TypeVar("Job")


class ModelKind(NamedTuple):
    parameters: tuple[str, ...]  # the `Settings` that no other kind takes
    least_depth: int  # of `max_depth`, as is the next
    default_depth: int
    classes: dict[str, str]  # by the name of the abstract class: `module.Subclass`, within the kind's package


#: By `Settings.model`, which is also the name of the kind's package and its key in the model file.
MODEL_KINDS = {
    "tree": ModelKind(
        parameters=("max_leaf_nodes", "tune", "category_splits", "leaf_model", "max_terms", "quantile", "splits"),
        least_depth=0,
        default_depth=50,
        classes={
            "Fitter": "fitting.TreeFitter",
            "PredictorRecord": "file.TreeRecord",
            "Explanation": "story.Story",
            "Segmentation": "segments.LeafSegmentation",
            "View": "view.TreeView",
            "Statement": "statement.TreeStatement",
            "Sheets": "sheets.TreeSheets",
        },
    ),
    "scorecard": ModelKind(
        parameters=("max_lines", "slopes", "combine"),
        least_depth=1,
        default_depth=2,
        classes={
            "Fitter": "fitting.ScorecardFitter",
            "PredictorRecord": "file.ScorecardRecord",
            "Explanation": "bill.Bill",
            "Segmentation": "segments.LineSegmentation",
            "View": "view.ScorecardView",
            "Statement": "statement.ScorecardStatement",
            "Sheets": "sheets.ScorecardSheets",
        },
    ),
}


def implementation(job: type[Job], kind: str) -> type[Job]:
    """The subclass of `job` for a model of this kind."""
    module, name = MODEL_KINDS[kind].classes[job.__name__].split(".")
    return getattr(import_module(f"plaintree.{kind}.{module}"), name)


def foreign_parameters(kind: str) -> dict[str, str]:
    """The parameters that this kind does not take, each with the kind that does."""
    return {name: owner for owner in MODEL_KINDS.keys() - {kind} for name in MODEL_KINDS[owner].parameters}
