"""A scorecard's segments are the rows of its lines. Arrays are indexed as the lines are numbered."""

import numpy as np

from plaintree.explain.drift import BEST_BY_CHANCE, Figures, Segmentation, levels_to_choose, unit_of
from plaintree.model.amounts import name_text
from plaintree.model.fitted import Model
from plaintree.scorecard.counting import line_counts
from plaintree.scorecard.lines import Lines
from plaintree.scorecard.model import scorecard_of
from plaintree.table.predictions import Predictions
from plaintree.text import MOST_PRINTED


class LineSegmentation(Segmentation):
    overlap = True

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.card = scorecard_of(model)
        self.rows = np.array([self.card.n_rows, *(line.n_rows for line in self.card.lines)])
        self.weight = np.array([self.card.weight, *(line.weight for line in self.card.lines)])

    def labels(self) -> list[tuple[int, int, str]]:
        labels = []
        for line in Lines(self.model):
            parts = [line.premise(MOST_PRINTED)] if line.conditions or not line.ramp else []
            parts += [f"slope on {name_text(line.ramp.column)}"] if line.ramp else []
            labels.append((line.place, line.place, ": ".join(parts)))
        return labels

    def sums(self, figures: Figures, predictions: Predictions, rows: slice) -> np.ndarray:
        applies = line_counts(self.card, predictions.table.take(np.arange(rows.start, rows.stop)))[0]
        return np.array(figures) @ np.vstack([np.ones(applies.shape[1]), applies]).T

    def training_misses(self) -> np.ndarray:
        return np.array([0.0, *(line.target_mean - line.predicted_mean for line in self.card.lines)])

    def luck(self, noise: np.ndarray) -> np.ndarray:
        """Of what a step does to its rows."""
        card, luck = self.card, np.zeros(len(self.rows))
        for number, line in enumerate(card.lines, 1):
            if line.ramp or not 0 < line.n_rows < card.n_rows:
                continue
            rest = 1 - line.n_rows / card.n_rows
            step = card.link.additive(line.number) * card.link.slope_at(line.predicted_mean)
            strength = np.square(step / unit_of(card)) * line.n_rows * rest / noise[number]
            by_chance = BEST_BY_CHANCE + sum(levels_to_choose(each.column) for each in line.conditions)
            luck[number] = step * rest * np.fmin(by_chance / strength, 1.0)
        return luck
