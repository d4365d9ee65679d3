"""Bring a document of format 1 up to format 2. Predictions and intervals stay as they were, to the last digit."""

from typing import Any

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


def upgraded(old: dict[str, Any]) -> dict[str, Any]:
    """A malformed document raises KeyError, TypeError or ValueError, here or when the result is checked."""
    criterion = old["settings"]["criterion"]
    return {
        **{key: old[key] for key in ("format", "target", "named", "columns")},
        "version": 2,
        "settings": old["settings"] | _ADDED_SETTINGS,
        "tree": old["nodes"] | {"formulas": old["formulas"] and _formulas(old["formulas"]), "given": []},
        "tuning": old["tuning"] and _tuning(old["tuning"], criterion),
        "calibration": old["calibration"] and _calibration(old["calibration"], criterion),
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


def _calibration(old: dict[str, Any], criterion: str) -> dict[str, Any]:
    floor = 0.0 if criterion == "poisson" else None
    return old | {"under": old["scores"], "over": old["scores"], "symmetric": True, "floor": floor}
