"""Choose splits by refitting a formula on both sides, for many nodes in each pass over the rows."""

from collections.abc import Callable
from typing import Any

import numpy as np

from plaintree.fit.grow.plan import Plan
from plaintree.fit.grow.rounds import Unbatched
from plaintree.fit.grow.rows import Question, Rows, Totals
from plaintree.fit.linear.moments import Measurer
from plaintree.fit.linear.search import NodeSearch

#: Each zoom narrows a threshold down some fifteenfold.
_MOST_ZOOMS = 6
#: Bounds the memory that the answers take.
_NODES_AT_ONCE = 64


class LinearFinder(Unbatched):
    """In judging a split, each term costs `plan.term_price` times the node's residual variance."""

    def __init__(self, rows: Rows) -> None:
        self.rows = rows
        self.moments = Measurer(rows).moments

    def are_small(self, plan: Plan, nodes: np.ndarray) -> np.ndarray:
        return np.zeros(len(nodes), bool)

    def find(self, plan: Plan, nodes: np.ndarray, searched: np.ndarray, inherited: None) -> tuple[np.ndarray, None]:
        places, sets = np.flatnonzero(searched), []
        for start in range(0, len(places), _NODES_AT_ONCE):
            sets += self._split(plan, nodes, places[start : start + _NODES_AT_ONCE])
        sizes = np.array([len(codes) for codes in sets])
        nodes["split"]["set_start"][places] = sizes.cumsum() - sizes
        nodes["split"]["set_size"][places] = sizes
        return np.concatenate(sets).astype(np.int32), None

    def _split(self, plan: Plan, nodes: np.ndarray, places: np.ndarray) -> list[np.ndarray]:
        """Give the nodes at these places their splits, and return the codes of each one's set."""
        batch = nodes.take(places)
        searches = [NodeSearch(plan, nodes[place], own) for place, own in zip(places, self.moments(batch), strict=True)]

        def step(ask: Callable[[NodeSearch], Question | None], take: Callable[[NodeSearch, Any, Totals], None]) -> None:
            questions = {place: question for place, search in enumerate(searches) if (question := ask(search))}
            answers = self.rows.totals(batch.take(list(questions)), list(questions.values())) if questions else []
            for (place, question), answer in zip(questions.items(), answers, strict=True):
                take(searches[place], question, answer)

        step(NodeSearch.level_question, NodeSearch.take_levels)
        step(NodeSearch.bucket_question, NodeSearch.take_buckets)
        for _ in range(_MOST_ZOOMS):
            step(NodeSearch.zoom_question, NodeSearch.take_zoom)
        return [search.write_split() for search in searches]
