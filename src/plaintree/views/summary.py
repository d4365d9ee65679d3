"""What the report's scripts are given: the model and its wording. Never a row."""

from dataclasses import asdict
from typing import Any

from plaintree.model.amounts import Unit, name_text
from plaintree.model.calibration import Calibration
from plaintree.model.columns import Column, inputs_behind, show_level
from plaintree.model.fitted import Model
from plaintree.model.kinds import MODEL_KINDS
from plaintree.views.findings import drivers, error_text
from plaintree.views.view import Slots, View

COVERAGES = (0.5, 0.8, 0.9, 0.95, 0.99)


def model_summary(model: Model, view: View) -> dict[str, Any]:
    """Infinite numbers become null."""
    used, horizon = model.predictor.used, model.horizon
    places = sorted({*used, *inputs_behind(model.columns, used)})
    slots = {model.columns[place].name: slot for slot, place in enumerate(places)}
    return {
        "columns": [_column(model, model.columns[place], slots) for place in places],
        "by_importance": [slots[driver.column.name] for driver in drivers(model)],
        "amounts": asdict(model.amounts),
        "exposure": model.exposure and name_text(model.exposure),
        "intervals": model.calibration and _intervals(model, model.calibration, slots),
        "horizon": horizon and {"slot": slots.get(model.columns[horizon.column].name), "after": float(horizon.after)},
        "sizes": _sizes(model),
        **dict.fromkeys(MODEL_KINDS),
        model.settings.model: view.script_data(slots),
    }


def _column(model: Model, column: Column, slots: Slots) -> dict[str, Any]:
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
    }


def _intervals(model: Model, calibration: Calibration, slots: Slots) -> dict[str, Any]:
    """By coverage: each band's reach, for the usual rows and for later ones; and each widening's."""
    coverages = list(filter(calibration.reaches, COVERAGES))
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
    points = [(size.size, float(size.error), error_text(model, tuning.metric, size.error)) for size in tuning.sizes]
    return {"points": points, "chosen": tuning.sizes.index(tuning.chosen), "metric": tuning.metric, "unit": tuning.unit}
