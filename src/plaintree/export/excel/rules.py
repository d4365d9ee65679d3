"""The sheet `Rules`: the model, for a person to read."""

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


class _Field(NamedTuple):
    title: str
    cells: Sequence[Any]
    number_format: str | None = None  # None for text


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
    sheet, looks, titles = book.workbook.add_worksheet("Rules"), [], []
    for place, field in enumerate(fields):
        if field.number_format:
            looks.append(book.look(num_format=field.number_format, valign="top", align="right", indent=1))
            width = max(len(field.title), 9) + 6
        else:
            looks.append(book.look(text_wrap=True, valign="top"))
            width = max(len(field.title) + 4, *(len(cell or "") + 2 for cell in field.cells))
        titles.append(
            book.look(**HEADER, align="right" if field.number_format else "left", indent=2 * bool(field.number_format))
        )
        sheet.set_column(place, place, min(width, _WIDEST))
    write_row(sheet, 0, [field.title for field in fields], titles)
    for row, cells in enumerate(zip(*(field.cells for field in fields), strict=True), 1):
        write_row(sheet, row, cells, looks)
    sheet.autofilter(0, 0, len(fields[0].cells), len(fields) - 1)
    sheet.freeze_panes(1, 0)
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)
    sheet.repeat_rows(0)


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
