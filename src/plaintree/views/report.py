"""One self-contained page about a model. Its template, style and scripts are in `page/`."""

import html
from functools import cache
from typing import Any, NamedTuple

import jinja2
import msgspec

from plaintree.errors import PlaintreeError
from plaintree.explain.figures import Figure
from plaintree.fit.losses import loss_of
from plaintree.model.amounts import name_text, share_text
from plaintree.model.calibration import COVERAGE
from plaintree.model.fitted import Model
from plaintree.model.tuning import Later, Size, Tuning
from plaintree.table.examples import Given
from plaintree.text import counted, plural, printable
from plaintree.views import findings
from plaintree.views.assessment import assess
from plaintree.views.summary import model_summary
from plaintree.views.view import view_of

#: The key among the scores of each name that validation uses.
_SCORE_KEYS = {
    "RMSE": "rmse",
    "MAE": "mae",
    "R²": "r2",
    "deviance": "deviance",
    "pinball loss": "pinball_loss",
    "Brier score": "brier",
    "D²": "deviance_explained",
}
_LOG_LOSS = "The average surprise at the outcome, given its predicted probability. Lower is better."


class Measure(NamedTuple):
    label: str
    text: str
    meaning: str


class Measures(NamedTuple):
    """Scores, and the rows that they are on."""

    title: str
    remark: str
    measures: list[Measure]


def to_html(
    model: Model, X: Any = None, y: Any = None, sample_weight: Any = None, exposure: Any = None, rows: str | None = None
) -> str:
    """The report. Given data, which `rows` names, it also has their scores and segments."""
    if (X is None) != (y is None):
        raise PlaintreeError("The report compares predictions with targets. Give both X and y, or neither.")
    view = view_of(model)
    summary, scores = model_summary(model, view), _validated(model, model.tuning) if model.tuning else []
    assessment = None if X is None else assess(model, X, Given(y, sample_weight, exposure))
    if assessment:
        rows = printable(rows or ("the training rows" if assessment.is_training else "the rows given"))
        remark = f"{counted(assessment.n_rows, 'row')}."
        if assessment.is_training:
            remark += " The model was fitted on these, so the scores flatter it."
        measures = [Measure(figure.label, text, figure.meaning) for figure, text in assessment.figures]
        scores.append(Measures(f"On {rows}", remark, measures))
    summary["agreement"] = assessment and assessment.agreement
    summary["statistic"] = loss_of(model.settings).statistic
    coverages = list(summary["intervals"]["reach"]) if model.calibration and model.positive is None else []
    return _template(model.settings.model).render(
        model=model,
        **view.template_data(),
        unit=model.predictor.unit,
        subject=findings.subject_text(model),
        size=model.predictor.size_text,
        n_rows=model.predictor.training_rows,
        drivers=findings.drivers(model),
        sentences=[findings.what_drives(model), findings.how_it_holds(model), view.extremes()],
        scores=scores,
        assessment=assessment,
        rows=rows,
        coverages=coverages,
        default_coverage=str(COVERAGE),
        # With no "<" in it, the JSON cannot end its script element.
        summary=msgspec.json.encode(summary).decode().replace("<", "\\u003c"),
    )


def notebook_html(model: Model) -> str:
    """The report in a sandboxed frame, so that it and the notebook's page cannot touch each other."""
    return view_of(model).notebook_stand_in() or (
        f'<iframe title="Report on a {model.settings.model}" sandbox="allow-scripts allow-forms" '
        f'style="width:100%;height:820px;border:0" srcdoc="{html.escape(to_html(model))}"></iframe>'
    )


def _validated(model: Model, tuning: Tuning) -> list[Measures]:
    def measures(result: Size | Later) -> list[Measure]:
        return [
            Measure(tuning.metric, findings.error_text(model, tuning.metric, result.error), _meaning(tuning.metric)),
            Measure(tuning.score_name, f"{result.score:z.3f}", _meaning(tuning.score_name)),
        ]

    remark = f"By {tuning.method}: some training rows were set aside, and predicted by a model fitted without them."
    found = [Measures("On unseen rows", remark, measures(tuning.chosen))]
    if later := tuning.later:
        remark = f"The last {counted(later.n_rows, 'training row')} by {printable(later.column)}, "
        found.append(Measures("On later rows", remark + "predicted from the earlier ones.", measures(later)))
    return found


def _meaning(name: str) -> str:
    return Figure.of(_SCORE_KEYS[name], 0.0, 0.0, None, None).meaning if name in _SCORE_KEYS else _LOG_LOSS


@cache
def _template(kind: str) -> jinja2.Template:
    loader = jinja2.ChoiceLoader([jinja2.PackageLoader(f"plaintree.{package}", "page") for package in (kind, "views")])
    environment = jinja2.Environment(
        loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters.update(name=name_text, share=share_text, counted=counted, plural=plural)
    environment.globals.update(source=lambda name: loader.get_source(environment, name)[0])
    return environment.get_template("page.html")
