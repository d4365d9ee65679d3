"""Write values into cells, so that text stays text and a number keeps every digit."""

import math
import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

from plaintree.errors import PlaintreeError
from plaintree.model.amounts import Amounts
from plaintree.text import exact_text

MOST_ROWS, MOST_COLUMNS, LONGEST_TEXT, LONGEST_FORMULA = 1_048_576, 16_384, 32_767, 8_192
#: Excel shows and edits a number to this many digits.
DIGITS = 15
_MOST_DECIMALS = 8
HEADER = {"bold": True, "font_color": "#FFFFFF", "bg_color": "#33475B", "valign": "vcenter"}


class Exact(float):
    """A number that XlsxWriter writes in full. It would format a plain one to 16 digits, and a double needs 17."""

    def __format__(self, spec: str) -> str:
        return exact_text(self)


def too_large(reason: str) -> PlaintreeError:
    return PlaintreeError(f"Excel cannot hold this model: {reason}. Fit a smaller one, or export it as SQL or Python.")


def write_cell(sheet: Any, row: int, column: int, value: str | float | None, look: Any = None) -> None:
    if isinstance(value, int) and abs(value) >= 10**DIGITS:
        value = str(value)
    if value is None:
        sheet.write_blank(row, column, None, look)
    elif isinstance(value, bool):
        sheet.write_boolean(row, column, value, look)
    elif not isinstance(value, str):
        sheet.write_number(row, column, Exact(value), look)
    elif not value:  # Only a formula keeps empty text apart from an empty cell.
        sheet.write_formula(row, column, '=""', look, "")
    elif len(value) > LONGEST_TEXT or re.search("[\ud800-\udfff]", value):
        raise PlaintreeError(
            f"Excel cannot hold the text {value[:40]!r}: a cell takes at most {LONGEST_TEXT:,} characters, "
            "all of them Unicode. Shorten or correct it."
        )
    else:
        sheet.write_string(row, column, value, look)


def write_row(sheet: Any, row: int, values: Sequence[str | float | None], looks: Sequence[Any]) -> None:
    for column, (value, look) in enumerate(zip(values, looks, strict=True)):
        write_cell(sheet, row, column, value, look)


def amount_format(amounts: Amounts, values: Iterable[float]) -> str:
    """A number format with the target's sign, and the decimals that the rules give these `values`."""
    exponents = [Decimal(exact_text(amounts.rounded(x))).as_tuple().exponent for x in values if math.isfinite(x)]
    decimals = -min((int(exponent) for exponent in exponents), default=0)
    if amounts.probability:
        return f"0.{'0' * min(max(decimals - 2, 1), _MOST_DECIMALS)}%"
    if decimals > _MOST_DECIMALS:
        return "General"
    before, after = (sign and '"' + sign.replace('"', "") + '"' for sign in (amounts.unit.before, amounts.unit.after))
    return f"{before}#,##0{'.' + '0' * decimals if decimals > 0 else ''}{after}"
