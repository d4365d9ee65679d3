"""Score a model on a file or a folder."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from plaintree.cli.sources import TableSource
from plaintree.cli.terminal import notify, progress_bar
from plaintree.errors import PlaintreeError
from plaintree.explain.scores import Scores, score_rows, scores_table
from plaintree.explain.segments import Segments, segments
from plaintree.files.cells import Cells
from plaintree.files.matching import ModelReader, known_names
from plaintree.files.options import Needs
from plaintree.files.rows import FileRows
from plaintree.fit.losses import loss_of
from plaintree.model.fitted import Model
from plaintree.model.settings import Settings
from plaintree.runtime.threads import thread_count
from plaintree.text import aligned, counted


@dataclass(frozen=True, eq=False)
class Labelled:
    """The rows of a source that have a target."""

    source: TableSource
    read: Callable[[Cells], FileRows]
    rows: FileRows  # all of them; or, of a source in parts, a sample

    def __post_init__(self) -> None:
        if not (self.rows.X.height or self.source.is_sampled):
            cells, name = self.rows.cells, self.rows.given.y.name
            raise PlaintreeError(f"{cells.name} has no row with a value of {name!r}. Choose another target.")

    @staticmethod
    def of(source: TableSource, reader: ModelReader) -> "Labelled":
        source.needs = Needs(known_names(reader.model), as_written=True)
        read = checking(reader.scored_rows, reader.model.settings)
        return Labelled(source, read, source.read(read))

    def scores(self, model: Model, within: float) -> Scores:
        if not self.source.parted:
            return score_rows(model, self.rows.X, self.rows.given, within, threads=thread_count(model.settings.n_jobs))
        from plaintree.distributed.predict import score_partitions

        with progress_bar("Scoring"):
            scores = score_partitions(model, self.source.partitions(self.read), within)
        if missing := self.source.n_rows - scores.n_rows:
            notify(f"{self.source.name}: left out {counted(missing, 'row')} in all, without a target or of no weight.")
        return scores

    def segments(self, model: Model) -> Segments:
        if not self.source.parted:
            return segments(model, self.rows.X, self.rows.given, thread_count(model.settings.n_jobs))
        from plaintree.distributed.refit import segment_partitions

        return segment_partitions(model, self.source.partitions(self.read))

    def report(self, model: Model, title: str) -> str:
        """`title` says which rows the page compares the model with."""
        from plaintree.views.report import to_html  # Jinja would slow every fit that writes no report.

        if self.source.name != "-":
            title += f" {Path(self.source.name).name}"  # A page is shared, so no folders.
        return to_html(model, self.rows.X, self.rows.given, f"a sample of {title}" if self.source.is_sampled else title)

    def place(self, position: int) -> str:
        """The file and line of the row at this position among them all."""
        cells, read = self.rows.cells, self.read
        if self.source.parted:
            counts = list(self.source.each("Counting", lambda cells: _quietly(read, cells).X.height))
            for part, count in zip(self.source.parted.parts, counts, strict=True):
                if position < count:
                    cells = read(part.cells()).cells
                    break
                position -= count
        return cells.where(cells.lines[position])


def _quietly(read: Callable[[Cells], FileRows], cells: Cells) -> FileRows:
    rows = read(cells)
    cells.notices.clear()
    return rows


def checking(read: Callable[[Cells], FileRows], settings: Settings) -> Callable[[Cells], FileRows]:
    return lambda cells: checked(read(cells), settings)


def checked(rows: FileRows, settings: Settings) -> FileRows:
    """`rows`, unless one has a target that the loss does not accept, which is refused by its line."""
    y, loss = rows.given.y, loss_of(settings)
    if y is not None and y.dtype.is_numeric():
        refused = pl.Series(loss.refuses(y.cast(pl.Float64).to_numpy())) & rows.counted()
        rows.refuse(y, refused, f"but --criterion {settings.criterion} needs {loss.domain}.")
    return rows


def scores_text(scores: dict[str, Scores]) -> str:
    table = scores_table(scores)
    return "\n".join(aligned(table, "<" + ">" * (len(table[0]) - 1)))
