"""A scorecard's segments are the lines of its tables, neutral ones too. Arrays have all the rows, then each line."""

import numpy as np

from plaintree.explain.drift import BEST_BY_CHANCE, Segmentation, levels_to_choose, unit_of
from plaintree.model.amounts import name_text
from plaintree.model.conditions import premise_text
from plaintree.model.fitted import Model
from plaintree.scorecard.counting import lines_taken
from plaintree.scorecard.model import Line, scorecard_of
from plaintree.scorecard.tables import WordedTable
from plaintree.table.predictions import Predictions
from plaintree.text import MOST_PRINTED


class LineSegmentation(Segmentation):
    overlap = True

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.card = scorecard_of(model)
        self.lines = [line for table in self.card.tables for line in table.lines]
        self.rows = np.array([self.card.n_rows, *(line.n_rows for line in self.lines)])
        self.weight = np.array([self.card.weight, *(line.weight for line in self.lines)])

    @property
    def n_listed(self) -> int:
        return len(self.lines)

    def labels(self) -> list[tuple[int, int | None, str]]:
        tables = [WordedTable(self.model, table) for table in self.card.tables]
        rules = [(self.card.number_of(line), _rule(table, line)) for table in tables for line in table.stored.lines]
        return [(index, number, rule) for index, (number, rule) in enumerate(rules, 1)]

    def members(self, predictions: Predictions, rows: slice) -> np.ndarray:
        taken, _ = lines_taken(self.card, predictions.table.take(np.arange(rows.start, rows.stop)))
        firsts = np.cumsum([1, *(len(table.lines) for table in self.card.tables)])[:-1, None]
        everyone = np.zeros((1, taken.shape[1]), np.intp)
        return np.vstack([everyone, np.where(taken < 0, len(self.rows), firsts + taken)])

    def training_misses(self) -> np.ndarray:
        return np.array([0.0, *(line.target_mean - line.predicted_mean for line in self.lines)])

    def luck(self, noise: np.ndarray) -> np.ndarray:
        """Of how far a line's rows stand from the mean of its table."""
        card, luck = self.card, np.zeros(len(self.rows))
        effects = [(part, parts.sum()) for parts in map(card.mean_effects, card.tables) for part in parts]
        for index, (line, (part, mean)) in enumerate(zip(self.lines, effects, strict=True), 1):
            if not 0 < line.n_rows < card.n_rows:
                continue
            distance = (part * card.weight / line.weight - mean) * card.link.slope_at(line.predicted_mean)
            rest = 1 - line.n_rows / card.n_rows
            strength = np.square(distance / unit_of(card)) * line.n_rows / rest / noise[index]
            by_chance = BEST_BY_CHANCE + sum(levels_to_choose(each.column) for each in line.conditions)
            luck[index] = distance * np.fmin(by_chance / strength, 1.0)
        return luck


def _rule(table: WordedTable, line: Line) -> str:
    if line.averaged:
        return f"{table.title} is {table.label(line, MOST_PRINTED)}"
    parts = [premise_text(line.conditions, MOST_PRINTED)] if line.conditions else []
    if line.ramp and not line.is_stretch:
        parts.append(f"slope on {name_text(line.ramp.column)}")
    elif unread := [name_text(column) for column in table.stored.columns if column not in line.columns]:
        parts.append(f"no slope on {unread[0]}")
    return ": ".join(parts)
