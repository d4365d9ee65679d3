"""A scorecard's part of the workbook: its lines, and those that apply to each row."""

from plaintree.export.excel.cells import (
    LONGEST_FORMULA,
    LONGEST_TEXT,
    amount_format,
)
from plaintree.export.excel.formulas import RowFormulas
from plaintree.export.excel.sheets import Field, Result, Sheets
from plaintree.model.amounts import name_text
from plaintree.scorecard.counting import line_counts
from plaintree.scorecard.lines import Lines
from plaintree.scorecard.model import scorecard_of
from plaintree.table.predictions import Predictions
from plaintree.text import MOST_PRINTED


class ScorecardSheets(Sheets):
    titles = ("lines",)

    def prediction_format(self) -> str:
        card = scorecard_of(self.model)
        values = [card.target_mean] if card.link.multiplies else [card.base, *(line.number for line in card.lines)]
        return amount_format(self.model.amounts, values)

    def fields(self) -> list[Field]:
        """The lines, between a row on how to start and one on how to end."""
        scorecard, lines = scorecard_of(self.model), Lines(self.model)
        effects = [f"{name_text(line.ramp.column)} {line.effect()}" if line.ramp else line.effect() for line in lines]
        rows = [scorecard.n_rows, *(line.n_rows for line in lines)]
        fields = [
            Field("line", [None, *(line.place for line in lines), None], "0"),
            Field("rule", ["always", *(line.premise(MOST_PRINTED)[:LONGEST_TEXT] for line in lines), "always"]),
            Field("effect", [lines.opening, *effects, lines.closing]),
            Field("rows", [*rows, None], "#,##0"),
            Field("share", [*(count / scorecard.n_rows for count in rows), None], "0.0%"),
        ]
        totals = [(each.target_mean, each.weight) for each in (scorecard, *lines)]
        return fields + [field._replace(cells=[*field.cells, None]) for field in self.exposure_fields(totals)]

    def results(self, formulas: RowFormulas, predictions: Predictions | None) -> list[Result]:
        """The numbers of the lines whose conditions the row meets."""
        listed = [f'IF({met},", {place}","")' for place, met in enumerate(formulas.applies, 1)]
        stored = []
        if predictions:
            applies, _ = line_counts(scorecard_of(self.model), predictions.table)
            stored = [", ".join(map(str, row.nonzero()[0] + 1)) for row in applies.T]
        formula = f"MID({'&'.join(listed)},3,{LONGEST_FORMULA})" if listed else '""'
        return [Result("lines", formula, formulas.fault_text, stored, min(max(3 * len(listed), 30), 100))]
