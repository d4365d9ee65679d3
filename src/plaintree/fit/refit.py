"""Refresh a model on new rows: the same splits or lines, with new values, counts, scores and intervals.

The tuner does the work, on a family of models that has only the one shape. So its folds give errors on rows that
the new values were not fitted on, with groups, time and equal rows treated as in any fit.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any, TypeVar, cast

import numpy as np

from plaintree.errors import PlaintreeError
from plaintree.fit.cases import counted_cases
from plaintree.fit.grow.grower import Progress
from plaintree.fit.grow.plan import Plan
from plaintree.fit.grow.rows import Rows
from plaintree.fit.losses import Loss
from plaintree.fit.pipeline import constrained_plan, local_source, may_count_cases
from plaintree.fit.refit_tree import RefittedTree, without_lone_targets
from plaintree.fit.source import Selection, Source
from plaintree.fit.tune.family import Family, Path
from plaintree.fit.tune.held import HeldRows
from plaintree.fit.tune.targets import Targets
from plaintree.fit.tune.trees import Trees
from plaintree.fit.tune.tuner import tuned
from plaintree.model.columns import Column
from plaintree.model.fitted import Fitted, Model
from plaintree.model.predictor import Predictor
from plaintree.model.settings import FEWEST_ROWS
from plaintree.model.tuning import Later, Size
from plaintree.runtime.threads import thread_count
from plaintree.scorecard.model import Scorecard
from plaintree.table.encoded import Encoded, Table
from plaintree.table.examples import Examples, Given, examples_for
from plaintree.table.frames import as_frame
from plaintree.text import counted, plural
from plaintree.tree.model import Tree

Figures = TypeVar("Figures", Size, Later)

_MOST_NAMED = 10
#: Amounts that add, fitted to this many rows, err on others within a thousandth of how they would with any more.
#: So a fold needs no more. Factors may rest on rare events, and take every row.
_ENOUGH_FOR_LINES = 100_000


def refit(model: Model, X: Any, given: Given, progress: Progress | None = None) -> Model:
    frame, threads = as_frame(X), thread_count(model.settings.n_jobs)
    if given.y is None:
        raise PlaintreeError("A refit needs the new rows' target. Give y.")
    if not frame.n_rows:
        raise PlaintreeError("X has no rows. A refit needs at least one.")
    examples = as_training(examples_for(model, frame, with_roles_of(model, frame.names, given), threads))
    return refit_source(model, *local_source(examples, model.settings, threads), progress)


def with_roles_of(model: Model, names: Sequence[str], given: Given) -> Given:
    """With the weights, groups and time that the fit had, from the columns of the same `names`."""
    found: dict[str, Any] = {}
    for role, name in model.roles.names.items():
        if role == "exposure" or role in given.roles:  # All later data is searched for its exposure.
            continue
        if name not in names:
            raise PlaintreeError(
                f"The model was fitted with {role}, and the new rows have no column {name!r}. Give {role} again"
                f"{', or sample_weight=1 for rows that count alike' * (role == 'sample_weight')}."
            )
        found[role] = name
    return replace(given, **found)


def refit_source(model: Model, source: Source, plain: Plan, progress: Progress | None = None) -> Model:
    """For rows anywhere, coded `as_training`, with their plan of plain growth."""
    old, targets = model.predictor, source.summed(partial(Targets.of, plain.units))
    if may_count_cases(targets.roles, targets.n_rows, model.settings) and (cases := counted_cases(source)):
        source, plain = local_source(cases, model.settings, source.threads)
        targets = source.summed(partial(Targets.of, plain.units))
    plan = constrained_plan(plain, model.columns, model.settings).but(min_rows=fewest_rows(model))
    if isinstance(old, Tree) and not model.settings.tune:
        fitted = Fitted(RefittedTree.of(old, source.rows(Selection()), plan, tuned=False).cut(0, 0.0))
    else:
        fitted = _no_better_than(model, _validated(model, source, targets, plan, progress), plan.loss)
    new = fitted.predictor
    if isinstance(old, Tree) and isinstance(new, Tree):
        new = without_lone_targets(new, old, plan)
        kept = new.number[new.is_leaf & (new.n_rows < plan.min_rows)].tolist()
    else:
        from plaintree.fit.scorecard.refit import kept_lines

        assert isinstance(new, Scorecard)
        kept = [place + 1 for place in kept_lines(new, plan.min_rows)]
    return replace(model, roles=targets.roles, **fitted._replace(predictor=new, kept=tuple(kept))._asdict())


def _no_better_than(model: Model, fitted: Fitted, loss: Loss) -> Fitted:
    """The new rows may be those that chose the splits or lines, so a refit claims no more than its fit did.

    Where both its error and its score are the better, errors and intervals widen until one of them is not.
    """
    if not (model.tuning and (tuning := fitted.tuning)):
        return fitted

    def bounded(new: Figures, old: Size | Later) -> tuple[Figures, float]:
        """The figures, and the factor on their intervals."""
        factor = 1.0
        if new.error and new.score < 1:
            by_score = loss.error(np.array((1 - old.score) / (1 - new.score))) / loss.error(np.array(1.0))
            factor = max(min(old.error / new.error, float(by_score)), 1.0)
        figures = replace(new, error=new.error * factor, score=min(new.score, old.score))
        return figures, factor if loss.in_target_units else math.sqrt(factor)

    (chosen, wider), later, calibration = bounded(tuning.chosen, model.tuning.chosen), tuning.later, fitted.calibration
    later_wider = wider
    if later and model.tuning.later:
        later, later_wider = bounded(later, model.tuning.later)
    if calibration:
        later_scores = None if calibration.later is None else calibration.later * (later_wider / wider)
        calibration = replace(calibration, noise=calibration.noise * wider, later=later_scores)
    tuning = replace(tuning, searched=model.tuning.searched, why_constant=model.tuning.why_constant)
    return fitted._replace(tuning=replace(tuning, sizes=(chosen,), chosen=chosen, later=later), calibration=calibration)


def as_training(examples: Examples) -> Examples:
    """The rows with unseen levels coded as *other* is in training. Either way they are in no split's set."""

    def recoded(column: Column, encoded: Encoded | None) -> Encoded | None:
        if encoded is None or encoded.lookup is None or not column.splits_by_set:
            return encoded
        return Encoded(encoded.data, np.where(encoded.lookup < 0, len(column.levels), encoded.lookup))

    table = examples.table
    return replace(examples, table=Table(table.columns, list(map(recoded, table.columns, table.encoded)), table.n_rows))


def fewest_rows(model: Model) -> int:
    """The new rows that a leaf or a line needs for a value of its own.

    A fraction limits how small a segment is grown. One that has since shrunk below it can still be valued.
    """
    asked = model.settings.min_samples_leaf
    if asked is None:
        return model.tuning.min_samples_leaf if model.tuning else 1
    if isinstance(asked, Integral):
        return int(asked)
    return min(FEWEST_ROWS, model.settings.fewest_rows(model.predictor.training_rows))


def kept_text(model: Model) -> str | None:
    """A sentence on the leaves or lines that a refit had too few rows for; None if there were none."""
    if not model.kept:
        return None
    is_tree, count = isinstance(model.predictor, Tree), len(model.kept)
    listed = ", ".join(map(str, model.kept[:_MOST_NAMED]))
    if count > _MOST_NAMED:
        listed += f" and {count - _MOST_NAMED:,} more"
    name = "node" if is_tree else "line"
    fewest = model.tuning.min_samples_leaf if model.tuning else fewest_rows(model)
    rows = "no rows" if fewest == 1 else f"fewer than {fewest:,} rows"
    return (
        f"{counted(count, 'leaf' if is_tree else 'line')} had {rows}{'' if is_tree else ' on one side'} and kept "
        f"{'its old value' if count == 1 else 'their old values'}"
        f"{', as far as the constraints allow' if is_tree and model.settings.monotonic_cst is not None else ''}: "
        f"{name if count == 1 else plural(name)} {listed}."
    )


def _validated(model: Model, source: Source, targets: Targets, plan: Plan, progress: Progress | None) -> Fitted:
    settings = model.settings
    grown: Family
    if isinstance(model.predictor, Tree):
        grown = Trees.of(plan, targets, replace(settings, min_samples_leaf=plan.min_rows), in_memory=False)
    else:
        from plaintree.fit.tune.scorecards import Scorecards  # A tree's refit need not load the scorecard's kernels.

        grown = Scorecards.of(plan, settings)
    family: Any = _OneShape(grown, model.predictor)
    return tuned(source, targets, family, settings.random_state, progress)


@dataclass(frozen=True)
class _OneShape:
    """A `Family` like `grown`, but whose every model has the splits or lines of `old`."""

    grown: Family
    old: Predictor
    finishing_matters = False  # There is no size to choose.
    is_serial = True

    def __getattr__(self, name: str) -> Any:
        return getattr(self.grown, name)

    def grow(self, rows: Rows, share: float, size: int | None, progress: Progress | None) -> Path:
        is_fold = share < 1
        if is_fold and isinstance(self.old, Scorecard) and not self.old.link.multiplies:
            rows = rows.sample(_ENOUGH_FOR_LINES)
        # A fold is to keep the old values that the final model keeps, though it has fewer rows.
        plan = self.grown.plan.but(min_rows=max(math.floor(self.grown.plan.min_rows * share), 1))
        if isinstance(self.old, Tree):
            return RefittedTree.of(self.old, rows, plan, tuned=True)
        return _RefittedLines.of(cast(Scorecard, self.old), rows, plan)

    def rival(self, best_size: int) -> None:
        return None


@dataclass(frozen=True)
class _RefittedLines:
    """A `Path` of one scorecard."""

    old: Scorecard
    scorecard: Scorecard
    plan: Plan

    @staticmethod
    def of(old: Scorecard, rows: Rows, plan: Plan) -> "_RefittedLines":
        from plaintree.fit.scorecard.refit import refit_lines

        return _RefittedLines(old, refit_lines(old, rows, plan), plan)

    @property
    def largest(self) -> int:
        return len(self.old.lines)

    smallest = largest

    @property
    def constant(self) -> float:
        return self.scorecard.target_mean

    def losses(self, held: HeldRows, sizes: np.ndarray, shrinkages: np.ndarray) -> np.ndarray:
        return np.array([[held.loss(held.predictions(self.scorecard))]])

    def cut(self, size: int, shrinkage: float) -> Scorecard:
        return self.scorecard

    def restated(self, rows: Rows) -> "_RefittedLines":
        return _RefittedLines.of(self.old, rows, self.plan)
