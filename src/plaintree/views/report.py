"""One self-contained page about a model. Its template, style and scripts are in the folders `page/`."""

import html
from collections.abc import Sequence
from dataclasses import asdict
from functools import cache
from typing import Any, NamedTuple

import jinja2
import msgspec

from plaintree.errors import PlaintreeError
from plaintree.explain.scores import Figure
from plaintree.fit.losses import loss_of
from plaintree.model.amounts import Unit, name_text, share_text
from plaintree.model.calibration import COVERAGE, Calibration
from plaintree.model.columns import show_level
from plaintree.model.fitted import Model
from plaintree.model.kinds import MODEL_KINDS
from plaintree.model.metrics import metric_named
from plaintree.model.tuning import Later, Size, Tuning
from plaintree.table.examples import Given
from plaintree.text import counted, plural, printable
from plaintree.views import findings
from plaintree.views.assessment import assess
from plaintree.views.view import Slots, View, view_of

#: The intervals that the form offers.
_COVERAGES = (0.5, 0.8, COVERAGE, 0.95, 0.99)


class Measure(NamedTuple):
    label: str
    text: str
    meaning: str


class Measures(NamedTuple):
    """Scores, and the rows that they are on."""

    title: str
    remark: str
    measures: Sequence[Measure | Figure]


def to_html(model: Model, X: Any = None, given: Given | None = None, rows: str | None = None) -> str:
    """The report. Given data, which `rows` names, it also has their scores and segments."""
    given = given or Given()
    if (X is None) != (given.y is None):
        raise PlaintreeError("The report compares predictions with targets. Give both X and y, or neither.")
    view = view_of(model)
    scores = _validated(model, model.tuning) if model.tuning else []
    assessment = None if X is None else assess(model, X, given)
    if assessment:
        rows = printable(rows or ("the training rows" if assessment.is_training else "the rows given"))
        remark = f"{counted(assessment.n_rows, 'row')}."
        if assessment.is_training:
            remark += " The model was fitted on these, so the scores flatter it."
        scores.append(Measures(f"On {rows}", remark, assessment.figures))
    summary = _script_data(model, view)
    summary |= {"agreement": assessment and assessment.agreement, "statistic": loss_of(model.settings).statistic}
    coverages = list(summary["intervals"]["reach"]) if model.calibration and model.positive is None else []
    return _template(model.settings.model).render(
        model=model,
        **view.template_data(),
        unit=model.predictor.unit,
        subject=findings.subject_text(model),
        drivers=findings.drivers(model),
        sentences=[findings.what_drives(model) + view.make_up(), findings.how_it_holds(model), view.extremes()],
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
        texts = {
            tuning.metric: findings.error_text(model, tuning.metric, result.error),
            tuning.score_name: f"{result.score:z.3f}",
        }
        return [Measure(label, text, metric_named(label).meaning) for label, text in texts.items()]

    remark = f"By {tuning.method}: some training rows were set aside, and predicted by a model fitted without them."
    found = [Measures("On unseen rows", remark, measures(tuning.chosen))]
    if later := tuning.later:
        remark = f"The last {counted(later.n_rows, 'training row')} by {printable(later.column)}, "
        found.append(Measures("On later rows", remark + "predicted from the earlier ones.", measures(later)))
    return found


@cache
def _template(kind: str) -> jinja2.Template:
    loader = jinja2.ChoiceLoader([jinja2.PackageLoader(f"plaintree.{package}", "page") for package in (kind, "views")])
    environment = jinja2.Environment(
        loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters.update(name=name_text, share=share_text, counted=counted, plural=plural)
    environment.globals.update(source=lambda name: loader.get_source(environment, name)[0])
    return environment.get_template("page.html")


def _script_data(model: Model, view: View) -> dict[str, Any]:
    """What the page's scripts are given: the model and its wording, but never a row. Infinite numbers become null."""
    horizon, places = model.horizon, sorted({*model.predictor.used, *model.used_inputs})
    slots = {model.columns[place].name: slot for slot, place in enumerate(places)}
    return {
        "columns": [_column(model, place, slots) for place in places],
        "by_importance": [slots[driver.column.name] for driver in findings.drivers(model)],
        "amounts": asdict(model.amounts),
        "exposure": model.exposure and name_text(model.exposure),
        "intervals": model.calibration and _intervals(model, model.calibration, slots),
        "horizon": horizon and {"slot": slots.get(model.columns[horizon.column].name), "after": float(horizon.after)},
        "sizes": _sizes(model),
        **dict.fromkeys(MODEL_KINDS),
        model.settings.model: view.script_data(slots),
    }


def _column(model: Model, place: int, slots: Slots) -> dict[str, Any]:
    column = model.columns[place]
    # Levels travel as text, since JavaScript would round a long whole number.
    levels = list(map(str, column.levels))
    shown = {code: text for code, level in enumerate(column.levels) if (text := show_level(level)) != levels[code]}
    return {
        "name": name_text(column),
        **{name: getattr(column, name) for name in ("kind", "ordered", "whole", "zoned", "zone", "level_type")},
        "unit": asdict(Unit.of(column)),
        "part": column.part and {"name": column.part.name, "source": slots[model.columns[column.part.source].name]},
        "levels": [level.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace") for level in levels],
        "shown": shown,
        "typical": None if column.part else column.encode(model.typical[column.name]),
    }


def _intervals(model: Model, calibration: Calibration, slots: Slots) -> dict[str, Any]:
    """By coverage: each band's reach, for the usual rows and for later ones; and each widening's."""
    coverages = list(filter(calibration.reaches, _COVERAGES))
    widenings = [
        {
            "slot": slots[model.columns[each.column].name],
            "unseen": each.unseen,
            "reach": {str(coverage): each.reach(coverage).tolist() for coverage in coverages},
        }
        for each in calibration.widenings
    ]
    return {
        "reach": {
            str(each): [calibration.reach(each, later).tolist() for later in (False, True)] for each in coverages
        },
        "widenings": widenings,
        "noise": calibration.noise.tolist(),
        "edges": calibration.edges.tolist(),
        "floor": float(calibration.floor),
        "ceiling": float(calibration.ceiling),
        "whole": bool(calibration.whole),
        "credible_exposure": float(calibration.credible_exposure),
    }


def _sizes(model: Model) -> dict[str, Any] | None:
    if (tuning := model.tuning) is None:
        return None
    points = [
        (size.size, float(size.error), findings.error_text(model, tuning.metric, size.error)) for size in tuning.sizes
    ]
    return {"points": points, "chosen": tuning.sizes.index(tuning.chosen), "metric": tuning.metric, "unit": tuning.unit}
