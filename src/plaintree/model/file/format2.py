"""Bring a document of format 2 up to format 3. Predictions and intervals stay as they were, to the last digit."""

from typing import Any


def upgraded(old: dict[str, Any]) -> dict[str, Any]:
    """A malformed document raises KeyError, TypeError or ValueError, here or when the result is checked."""
    calibration = old["calibration"]
    future = calibration and calibration.get("future")
    return old | {
        "version": 3,
        "roles": _roles(old),
        "horizon": future and {"column": future["column"], "after": future["after"]},
        "calibration": calibration and _calibration(calibration, future and future["scores"]),
    }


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


def _calibration(old: dict[str, Any], later: list[float] | None) -> dict[str, Any]:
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
