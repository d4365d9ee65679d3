"""Read a column as dates, with or without times."""

from plaintree.files.values.dates import ORDERS, PIVOT, parse_dates, spelt_out
from plaintree.files.values.distinct import Distinct, Reading
from plaintree.model.spelling import Spelling

_LIKE_A_DATE = r"\d[-/. ,年]+\w|[\pL\W]\d{4}"


def read_moments(distinct: Distinct, expected: Spelling) -> Reading | None:
    """None where the column holds labels."""
    if not distinct.may_be(_LIKE_A_DATE):
        return None
    texts, guessing = distinct.texts, distinct.kind is None
    parsed = parse_dates(texts if guessing else spelt_out(texts))
    readings = {order: parsed[order] for order in ORDERS}
    if not (fitting := distinct.fitting(readings, "a date like the rest" if guessing else "a date such as 2024-01-31")):
        return None
    if len(fitting) > 1 and "ymd" in fitting and expected.date_order != "ymd":
        # 24-01-31 also reads as a day in 2031. That is in doubt only if the "years" vary like days.
        years = [each.dt.year().n_unique() for each in fitting.values()]
        if years[0] <= 2 * years[-1]:
            del fitting["ymd"]
    zoned, read = parsed["zoned"], next(iter(fitting.values())).is_not_null()
    if (zoned & read).any():
        if (naive := read & ~zoned).any():
            raise distinct.refusal(naive, "which has no time zone, unlike other cells. Give all or none a zone.")
        fitting = {order: each.dt.replace_time_zone("UTC") for order, each in fitting.items()}
    elif all((each.dt.truncate("1d") == each).all() for each in fitting.values()):
        fitting = {order: each.dt.date() for order, each in fitting.items()}
    if guessing and not texts.filter(read).str.contains(r"\d{4}").all():
        name = distinct.column.name
        distinct.notices.append(f"two-digit years in {name!r} are read as {1900 + PIVOT} to {1999 + PIVOT}.")
    unfit = {order: values for order, values in readings.items() if order not in fitting}
    return Reading({**fitting}, distinct, "date_order", unfit=unfit)  # type: ignore[dict-item]
