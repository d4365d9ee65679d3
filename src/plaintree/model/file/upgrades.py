"""Bring a document of an earlier format up to the next. Predictions and intervals stay as they were, to the last digit.

A malformed document raises KeyError, TypeError or ValueError, here or when the result is checked.
"""

from typing import Any

from plaintree.model.links import LINKS

#: The parameters that format 2 added, at the values that describe a fit of format 1.
_ADDED_SETTINGS = {
    "model": "tree",
    "max_lines": None,
    "slopes": True,
    "power": 1.5,
    "positive": None,
    "splits": None,
    "round_to": None,
    "date_parts": False,
}


def from_format_1(old: dict[str, Any]) -> dict[str, Any]:
    criterion = old["settings"]["criterion"]
    return {
        **{key: old[key] for key in ("format", "target", "named", "columns")},
        "version": 2,
        "settings": old["settings"] | _ADDED_SETTINGS,
        "tree": old["nodes"] | {"formulas": old["formulas"] and _formulas(old["formulas"]), "given": []},
        "tuning": old["tuning"] and _tuning(old["tuning"], criterion),
        "calibration": old["calibration"] and _calibration_2(old["calibration"], criterion),
    }


def _formulas(old: dict[str, Any]) -> dict[str, Any]:
    # The rows are gone, so a quarter of a term's range stands for its deviation.
    return old | {"deviation": [high / 4 - low / 4 for low, high in zip(old["low"], old["high"], strict=True)]}


def _tuning(old: dict[str, Any], criterion: str) -> dict[str, Any]:
    def size(entry: dict[str, Any]) -> dict[str, Any]:
        return entry | {"size": entry["leaves"]}

    return old | {
        "sizes": list(map(size, old["sizes"])),
        "chosen": size(old["chosen"]),
        "score_name": "R²" if criterion == "squared_error" else "D²",
        "unit": "leaf",
    }


def _calibration_2(old: dict[str, Any], criterion: str) -> dict[str, Any]:
    floor = 0.0 if criterion == "poisson" else None
    return old | {"under": old["scores"], "over": old["scores"], "symmetric": True, "floor": floor}


def from_format_2(old: dict[str, Any]) -> dict[str, Any]:
    calibration, card = old["calibration"], old.get("scorecard")
    future = calibration and calibration.get("future")
    return old | {
        "version": 3,
        "settings": old["settings"] | {"combine": "add" if card and not LINKS[card["link"]].multiplies else "auto"},
        "scorecard": card and _tables(card, len(old["columns"])),
        "roles": _roles(old),
        "horizon": future and {"column": future["column"], "after": future["after"]},
        "calibration": calibration and _calibration_3(calibration, future and future["scores"]),
    }


def _tables(old: dict[str, Any], n_columns: int) -> dict[str, Any]:
    """Lines could overlap, so each becomes a table of its own. There was no typical row, and no limits."""
    added = {"start": LINKS[old["link"]].neutral, "averaged": False, "limits": None, "start_limits": None}
    return old | {"tables": [[line | added] for line in old["lines"]], "typical": [None] * n_columns}


def _roles(old: dict[str, Any]) -> dict[str, Any]:
    """The names of the groups and the time were not kept, but the method of validation tells that they were given."""
    method = old["tuning"]["method"] if old["tuning"] else ""
    plain = {"kind": "numeric", "levels": [], "ordered": False, "zoned": False, "has_gaps": False, "spelling": None}
    return {
        "sample_weight": old.get("weights"),
        "exposure": old.get("exposure"),
        "groups": plain | {"name": "given groups"} if "groups kept whole" in method else None,
        "time": plain | {"name": "given time"} if "later rows" in method else None,
    }


def _calibration_3(old: dict[str, Any], later: list[float] | None) -> dict[str, Any]:
    """One list of scores served all rows. A scorecard had a noise for each band, which now goes into its scores."""
    has_bands = old.get("edges") is not None
    scales = old["noise"] if has_bands else [1.0]

    def by_band(scores: list[float]) -> list[list[float]]:
        return [[score * scale for score in scores] for scale in scales]

    return old | {
        "noise": [1.0] if has_bands else old["noise"],
        "edges": old["edges"] if has_bands else [],
        "under": by_band(old["under"]),
        "over": by_band(old["over"]),
        "later": later and by_band(later),
    }
