"""The sheet `Rules`: the model, for a person to read."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from plaintree.export.excel.cells import HEADER, LONGEST_TEXT, MOST_ROWS, Book, amount_format, too_large, write_row
from plaintree.model.amounts import Amounts, name_text, target_text
from plaintree.model.fitted import Model
from plaintree.model.lines import lines_of
from plaintree.model.rules import Rule, rules_of
from plaintree.model.tree import Tree
from plaintree.text import MOST_PRINTED

#: Characters across a column of text, before it wraps.
_WIDEST = 80
#: Characters on either side of a cell's content, which leave room for a filter's button.
_MARGIN = 2
#: In points. Excel allows no taller row.
_LINE_HEIGHT, _TALLEST = 15, 409


class _Field(NamedTuple):
    title: str
    cells: Sequence[Any]
    number_format: str | None = None  # None for text

    @property
    def width(self) -> int:
        if self.number_format:
            return max(len(self.title), len(self.number_format) + 5)
        lines = (line for cell in (self.title, *self.cells) if cell for line in cell.split("\n"))
        return min(max(map(len, lines)), _WIDEST)

    @property
    def style(self) -> dict[str, Any]:
        if self.number_format:
            return {"num_format": self.number_format, "align": "right"}
        return {"text_wrap": True, "align": "left", "indent": 2}


def rule_text(rule: Rule) -> str:
    text = rule.premise(MOST_PRINTED)
    return text if len(text) <= LONGEST_TEXT else f"{text[: LONGEST_TEXT - 4]} ..."


def prediction_format(model: Model) -> str:
    """One format for every prediction: by the leaves' values, or by the scorecard's amounts."""
    predictor, amounts = model.predictor, Amounts.of(model)
    if isinstance(predictor, Tree):
        values = predictor.value[predictor.leaves]
        # The smallest values would give all the others too many decimals.
        return amount_format(amounts, values[abs(values) >= abs(values).max() / 100].tolist())
    if predictor.link == "identity":
        return amount_format(amounts, [predictor.base, *(line.number for line in predictor.lines)])
    return amount_format(amounts, [predictor.target_mean])


def write_rules(book: Book, model: Model) -> None:
    fields = _leaf_fields(model) if isinstance(model.predictor, Tree) else _line_fields(model)
    if len(fields[0].cells) >= MOST_ROWS:
        raise too_large(f"it has {len(fields[0].cells):,} rules")
    sheet, widths = book.workbook.add_worksheet("Rules"), [field.width for field in fields]
    looks = [book.look(**field.style, valign="vcenter") for field in fields]
    for place, width in enumerate(widths):
        sheet.set_column(place, place, width + 2 * _MARGIN)
    write_row(sheet, 0, [field.title for field in fields], [book.look(**HEADER, **field.style) for field in fields])
    for row, cells in enumerate(zip(*(field.cells for field in fields), strict=True), 1):
        write_row(sheet, row, cells, looks)
        # Not every program fits a row to its wrapped text.
        if (n_lines := max(map(_lines_taken, cells, widths))) > 1:
            sheet.set_row(row, min(n_lines * _LINE_HEIGHT, _TALLEST))
    sheet.autofilter(0, 0, len(fields[0].cells), len(fields) - 1)
    sheet.freeze_panes(1, 0)
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)
    sheet.repeat_rows(0)


def _lines_taken(cell: Any, width: int) -> int:
    return sum(math.ceil(len(line) / width) for line in cell.split("\n")) if isinstance(cell, str) else 1


def _leaf_fields(model: Model) -> list[_Field]:
    rules, all_rows = rules_of(model), model.tree.n_rows.item(0)
    values = [rule.formula.typical if rule.formula else rule.value for rule in rules]
    fields = [
        _Field("node", [rule.node for rule in rules], "0"),
        _Field("rule", list(map(rule_text, rules))),
        _Field(target_text(model), values, prediction_format(model)),
    ]
    if any(rule.formula for rule in rules):
        fields.append(_Field("and then", [rule.formula and "\n".join(rule.formula.lines()) for rule in rules]))
    fields += [
        _Field("rows", [rule.n_rows for rule in rules], "#,##0"),
        _Field("share", [rule.n_rows / all_rows for rule in rules], "0.0%"),
    ]
    return fields + _exposure_fields(model, [(rule.plain, rule.weight) for rule in rules])


def _line_fields(model: Model) -> list[_Field]:
    """The lines, between a row on how to start and one on how to end."""
    scorecard, lines = model.scorecard, lines_of(model)
    effects = [f"{name_text(line.ramp.column)} {line.effect()}" if line.ramp else line.effect() for line in lines]
    rows = [scorecard.n_rows, *(line.n_rows for line in lines)]
    fields = [
        _Field("line", [None, *(line.place for line in lines), None], "0"),
        _Field("rule", ["always", *(line.premise(MOST_PRINTED)[:LONGEST_TEXT] for line in lines), "always"]),
        _Field("effect", [lines.opening, *effects, lines.closing]),
        _Field("rows", [*rows, None], "#,##0"),
        _Field("share", [*(count / scorecard.n_rows for count in rows), None], "0.0%"),
    ]
    totals = [(each.target_mean, each.weight) for each in (scorecard, *lines)]
    return fields + [field._replace(cells=[*field.cells, None]) for field in _exposure_fields(model, totals)]


def _exposure_fields(model: Model, rates: list[tuple[float, float]]) -> list[_Field]:
    """From the mean rate and the exposure of each rule's rows."""
    if not model.exposure:
        return []
    title = "events" if Amounts.of(model).counts_events else "total"
    return [
        _Field(title, [rate * exposure for rate, exposure in rates], "#,##0"),
        _Field("exposure", [exposure for _, exposure in rates], "#,##0.0"),
    ]
