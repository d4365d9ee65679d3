"""The weekday, month and hour of a date, as columns that follow the given ones."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from plaintree.model import dates
from plaintree.model.columns import Column, Kind, Part
from plaintree.table.encoded import Encoded

#: After how many hours each part comes round again.
_CYCLES: dict[dates.PartName, int] = {"weekday": 7 * 24, "month": 365 * 24, "hour": 24}
_LEVELS = {"weekday": dates.WEEKDAYS, "month": dates.MONTHS}
#: A part's values stand for themselves, and -1 for a gap.
_LOOKUPS = {
    name: np.append(np.arange(float(size)), np.nan) for name, size in (("weekday", 7), ("month", 12), ("hour", 24))
}


def distinct_hours(column: Column, encoded: Encoded) -> np.ndarray:
    """The hours in which a date column's values fall, ascending, on its own clock. They decide which parts it has."""
    micros = encoded.floats()
    return dates.distinct(dates.local_hours(micros[~np.isnan(micros)] if column.has_gaps else micros, column.zone))


def part_columns(columns: Sequence[Column], hours: Mapping[int, np.ndarray]) -> list[Column]:
    """The parts worth testing, from the `distinct_hours` of the date columns by their places."""
    taken = {column.name.casefold() for column in columns}  # SQL and Excel ignore case.
    parts = []
    for place, its_hours in sorted(hours.items()):
        source = columns[place]
        for part in _CYCLES:
            if not _recurs(its_hours, part) or (part == "weekday" and _is_monthly(its_hours)):
                continue
            name, attempt = f"{part} of {source.name}", 1
            while name.casefold() in taken:
                attempt += 1
                name = f"{part} of {source.name} ({attempt})"
            taken.add(name.casefold())
            levels = _LEVELS.get(part, ())
            kind: Kind = "categorical" if levels else "numeric"
            parts.append(Column(name, kind, levels, has_gaps=source.has_gaps, whole=not levels, part=Part(place, part)))
    return parts


def _recurs(hours: np.ndarray, part: dates.PartName) -> bool:
    """Whether the part varies, and at least half of its values come round again. Else it is a disguised date."""
    values = dates.part_of_hours(hours, part)
    firsts, lasts = (np.unique(each, return_index=True)[1] for each in (values, values[::-1]))
    spans = hours[::-1][lasts] - hours[firsts]
    return len(spans) > 1 and np.mean(spans > _CYCLES[part] / 2) >= 0.5


def _is_monthly(hours: np.ndarray) -> bool:
    """Whether no month has two days. Such dates name months, quarters or years, whose weekday is an accident."""
    months = dates.distinct(hours // 24).astype("datetime64[D]").astype("datetime64[M]")
    return bool((months[1:] != months[:-1]).all())


def with_parts(
    columns: Sequence[Column], encoded: Sequence[Encoded | None], needed: Iterable[int]
) -> list[Encoded | None]:
    """`encoded`, with the parts among the `needed` columns derived from its dates."""
    filled = list(encoded)
    clocks: dict[int, tuple[np.ndarray, np.ndarray]] = {}
    for place in needed:
        part = columns[place].part
        if part is None or (source := encoded[part.source]) is None:
            continue
        if part.source not in clocks:
            micros = source.floats()
            clocks[part.source] = dates.local_hours(micros, columns[part.source].zone), np.isnan(micros)
        hours, gaps = clocks[part.source]
        values = dates.part_of_hours(hours, part.name)
        values[gaps] = -1
        filled[place] = Encoded(values, _LOOKUPS[part.name])
    return filled
