"""What the report's scripts are given: the model and its wording. Never a row."""

from dataclasses import asdict
from typing import Any

import numpy as np

from plaintree.model.amounts import Amounts, Unit, name_text
from plaintree.model.calibration import Calibration
from plaintree.model.columns import Column, inputs_behind, show_level
from plaintree.model.conditions import Condition, Levels, Phrase, Range, phrase
from plaintree.model.fitted import Model
from plaintree.model.lines import lines_of
from plaintree.model.rules import Rule, rule_at, walk
from plaintree.model.slopes import limits_text, step_text
from plaintree.model.tree import BARS, Tree
from plaintree.text import MOST_PRINTED
from plaintree.views.effects import COLOURS, LEADING, effects_of, span_of
from plaintree.views.findings import drivers, error_text
from plaintree.views.outline import RAMP, colour_range, scale_ends, shades, shortened

COVERAGES = (0.5, 0.8, 0.9, 0.95, 0.99)
#: A folded condition lists this many levels. A card lists as many as fit in so many characters, and at least two.
_FEW_LEVELS, _CARD_LEVELS, _CARD_LENGTH = 3, (8, 4, 2), 90

#: The place of each column among those of the page, by name.
Slots = dict[str, int]


def model_summary(model: Model) -> dict[str, Any]:
    """Infinite numbers become null."""
    used, horizon = model.predictor.used, model.horizon
    places = sorted({*used, *inputs_behind(model.columns, used)})
    slots = {model.columns[place].name: slot for slot, place in enumerate(places)}
    is_tree = isinstance(model.predictor, Tree)
    return {
        "columns": [_column(model, model.columns[place], slots) for place in places],
        "by_importance": [slots[driver.column.name] for driver in drivers(model)],
        "amounts": asdict(Amounts.of(model)),
        "exposure": model.exposure and name_text(model.exposure),
        "intervals": model.calibration and _intervals(model, model.calibration, slots),
        "horizon": horizon and {"slot": slots.get(model.columns[horizon.column].name), "after": float(horizon.after)},
        "sizes": _sizes(model),
        "tree": _tree(model, slots) if is_tree else None,
        "scorecard": None if is_tree else _scorecard(model, slots),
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


def _wording(condition: Condition) -> dict[str, Any]:
    """A condition's phrase, and where they differ: its folded comparison, and its phrase for an unusual row."""
    usual = phrase(condition, MOST_PRINTED)
    wording: dict[str, Any] = usual._asdict()
    if isinstance(condition, Levels) and (folded := phrase(condition, _FEW_LEVELS).comparison) != usual.comparison:
        wording["folded"] = folded
    name = condition.column.name
    for_gap = phrase(condition, MOST_PRINTED, {name: "missing"}) if condition.missing else usual
    for_unseen = phrase(condition, MOST_PRINTED, {name: "other"}) if condition.unseen else usual
    return wording | {
        key: _unlike(usual, each) for key, each in (("missing", for_gap), ("other", for_unseen)) if each != usual
    }


def _unlike(usual: Phrase, unusual: Phrase) -> dict[str, Any]:
    return {name: value for name, value in unusual._asdict().items() if value != getattr(usual, name)}


def _tree(model: Model, slots: Slots) -> dict[str, Any]:
    """Lists have one entry a node, by index.

    A node has the merged condition on its branch's column. A rule is the last such condition for each column on
    its path, so the page grows with the nodes alone.
    """
    tree, amounts = model.tree, Amounts.of(model)
    labels, values, evidence = ["all rows"] * len(tree), [""] * len(tree), {}
    wordings: list[Any] = [None] * len(tree)
    formulas = {}
    for visit in walk(tree):
        rule = rule_at(tree, visit, amounts)
        values[visit.index] = rule.value_text
        if amounts.exposed:
            evidence[visit.index] = rule.evidence
        if rule.formula:
            formulas[visit.index] = _formula(rule, slots)
        if branch := visit.branch:
            for most_levels in _CARD_LEVELS:
                if len(label := shortened(branch.text(most_levels), branch.test.column)) <= _CARD_LENGTH:
                    break
            labels[visit.index], wordings[visit.index] = label, _wording(branch.met)
    heights = np.ceil(9 * tree.histogram / np.maximum(tree.histogram.max(axis=1, keepdims=True), 1))
    return {
        **{name: getattr(tree, name).tolist() for name in ("number", "left", "threshold", "value", "n_rows")},
        "slot": [slots[tree.columns[place].name] if place >= 0 else -1 for place in tree.column.tolist()],
        "missing_right": tree.missing_right.astype(int).tolist(),
        "set_start": tree.set_start.tolist(),
        "set_codes": tree.set_codes.tolist(),
        "given": sorted(map(int, tree.given)),
        "label": labels,
        "wording": wordings,
        "value_text": values,
        "evidence": evidence,
        "formulas": formulas,
        "plain": None if np.array_equal(tree.plain, tree.value) else tree.plain.tolist(),
        "bars": (heights + ord("0")).astype(np.uint8).tobytes().decode(),
        "n_bars": BARS,
        "target_ends": [amounts.value(end) for end in tree.target_range],
        "ramp": RAMP,
        "shade": (100 * shades(tree.value, *colour_range(tree, tree.leaves))).round().astype(int).tolist(),
        "scale_ends": scale_ends(tree, tree.leaves, amounts),
    }


def _formula(rule: Rule, slots: Slots) -> dict[str, Any]:
    formula, amounts = rule.formula, rule.amounts
    assert formula is not None
    terms = [
        {
            "slot": slots[term.column.name],
            **{name: getattr(term, name) for name in ("slope", "low", "high", "fill", "per")},
            "step": f"{amounts.change(term.number)} {step_text(term.column, term.per, term.fill)}",
            "text": f"{name_text(term.column)} {term.effect(amounts)}",
        }
        for term in formula.terms
    ]
    numbers = {name: getattr(formula, name) for name in ("intercept", "typical", "floor", "ceiling")}
    return {"terms": terms, "limits": limits_text(formula.floor, formula.ceiling, amounts), **numbers}


def _scorecard(model: Model, slots: Slots) -> dict[str, Any]:
    card, lines, effects = model.scorecard, lines_of(model), effects_of(model)

    def test(condition: Condition) -> dict[str, Any]:
        common = {
            "slot": slots[condition.column.name],
            "missing": bool(condition.missing),
            "wording": _wording(condition),
        }
        if isinstance(condition, Range):
            ends = {"low": float(condition.low), "high": float(condition.high)}
            return common | ends | {"only_missing": bool(condition.only_missing)}
        return common | {"codes": sorted(map(int, condition.codes)), "negated": bool(condition.negated)}

    described = []
    for line in lines:
        entry = {"conditions": list(map(test, line.conditions)), "number": float(line.number), "ramp": None}
        if ramp := line.ramp:
            step = f"{line.number_text} {step_text(ramp.column, ramp.per, ramp.pivot)}"
            numbers = {name: float(getattr(ramp, name)) for name in ("low", "high", "pivot", "per")}
            entry["ramp"] = {"slot": slots[ramp.column.name], "step": step, **numbers}
        described.append(entry)
    curves = [
        {
            "slot": slots[effect.column.name],
            "x": effect.x,
            "series": [series.values for series in effect.series],
            "span": span_of([*effects[:LEADING], effect], bool(effect.bars)),
        }
        for effect in effects
    ]
    return {
        **{name: float(getattr(card, name)) for name in ("base", "floor", "ceiling")},
        "link": card.link,
        "base_text": lines.base_text,
        "limits": limits_text(card.floor, card.ceiling, Amounts.of(model)),
        "lines": described,
        "effects": curves,
        "colours": COLOURS,
    }
