"""A scorecard's part of the workbook: its tables, and the lines that each row takes."""

from typing import Any

from plaintree.export.excel.cells import LONGEST_FORMULA, LONGEST_TEXT, amount_format
from plaintree.export.excel.formulas import RowFormulas
from plaintree.export.excel.sheets import Field, Result, Sheets
from plaintree.scorecard.counting import lines_taken
from plaintree.scorecard.lines import Lines
from plaintree.scorecard.model import Line, scorecard_of
from plaintree.scorecard.statement import arm_lines
from plaintree.table.predictions import Predictions


class ScorecardSheets(Sheets):
    titles = ("lines",)

    def prediction_format(self) -> str:
        card = scorecard_of(self.model)
        values = [card.target_mean] if card.link.multiplies else [card.base, *(line.number for line in card.lines)]
        return amount_format(self.model.amounts, values)

    def fields(self) -> list[Field]:
        """The entries of each table, between a row on how to start and one on how to end."""
        card, lines = scorecard_of(self.model), Lines(self.model)
        entries = [(table, entry) for table in lines.tables for entry in table.entries]
        counts = [card, *(entry.line for _, entry in entries), None]

        def field(title: str, first: Any, cells: list[Any], last: Any, number_format: str | None = None) -> Field:
            return Field(title, [first, *cells, last], number_format)

        titles = [f"{table.title} ({table.remark})" if table.remark else table.title for table, _ in entries]
        numbers = [entry.line and card.number_of(entry.line) for _, entry in entries]
        fields = [
            field("line", None, numbers, None, "0"),
            field("table", None, titles, None),
            field("rule", lines.opening, [entry.label[:LONGEST_TEXT] for _, entry in entries], lines.closing),
        ]
        title = "factor" if card.link.multiplies else "amount"
        fields.append(field(title, card.base, [entry.value for _, entry in entries], None, "General"))
        if any(entry.limits for _, entry in entries):
            for side, title in enumerate(("95% low", "95% high")):
                ends = [entry.limits and entry.limits[side] for _, entry in entries]
                fields.append(field(title, None, ends, None, "General"))
        fields += [
            Field("rows", [each and each.n_rows for each in counts], "#,##0"),
            Field("share", [each and each.n_rows / card.n_rows for each in counts], "0.0%"),
        ]
        return fields + self.exposure_fields([(each.target_mean, each.weight) if each else None for each in counts])

    def results(self, formulas: RowFormulas, predictions: Predictions | None) -> list[Result]:
        """The numbers of the lines that the row takes."""
        card = scorecard_of(self.model)

        def mention(line: Line | None) -> str:
            return f", {card.number_of(line)}" if line and line.is_counted else ""

        listed = [
            formulas.of_arm(place, "lines", list(map(mention, arm_lines(table))))
            for place, table in enumerate(card.tables)
        ]
        stored = []
        if predictions:
            mentions = [[*map(mention, table.lines), ""] for table in card.tables]
            taken = lines_taken(card, predictions.table)[0].T.tolist()
            stored = ["".join(own[place] for own, place in zip(mentions, row, strict=True))[2:] for row in taken]
        formula = f"MID({'&'.join(listed)},3,{LONGEST_FORMULA})" if listed else '""'
        return [Result("lines", formula, formulas.fault_text, stored, min(max(4 * len(listed), 30), 100))]
