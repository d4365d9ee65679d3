"""Progress over several models, which may grow side by side."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

from plaintree.fit.grow.grower import Progress


class Stages:
    def __init__(self, progress: Progress | None) -> None:
        self._progress, self._numbers = progress, count()
        self._done: dict[int, float] = {}
        self._total = 1  # The final model.

    def expect(self, more: int) -> None:
        self._total += more

    @contextmanager
    def next(self) -> Iterator[Progress | None]:
        """Yield the function to which one model reports its share done."""
        number, progress = next(self._numbers), self._progress

        def report(share: float) -> None:
            self._done[number] = share
            if progress:
                progress(sum(self._done.copy().values()) / self._total)

        yield progress and report
        report(1.0)
