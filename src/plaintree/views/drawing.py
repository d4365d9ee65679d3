"""The figure, the fonts and the inks of every picture. Lengths are in points."""

import io
from functools import cache, lru_cache
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, fontManager
from matplotlib.textpath import text_to_path

from plaintree.errors import PlaintreeError
from plaintree.model.fitted import Model
from plaintree.views.view import view_of

INK, MUTED, EDGE = "#1c2430", "#5f6b7a", "#ccd3dc"
SIZE, TITLE_SIZE, LINE, MARGIN = 9.0, 14.0, 11.0, 22.0
#: Fitting letters to pixels can widen a line by this much.
_HINTING = 1.05
#: For the scripts that DejaVu Sans lacks, where they are installed.
_FALLBACKS = (
    *("Noto Sans CJK JP", "Noto Sans CJK SC", "Microsoft YaHei", "Malgun Gothic", "Hiragino Sans"),
    *("Arial Unicode MS", "Nirmala UI", "Leelawadee UI", "Noto Sans Devanagari", "Noto Sans Thai"),
)


class Picture(Figure):
    """Shows itself in a notebook, which a figure does not until pyplot has been used."""

    def _repr_png_(self) -> bytes:
        return saved(self, "png", 100)


def sheet(width: float, height: float) -> tuple[Picture, Any]:
    """A figure, and axes that cover it in points from its top left."""
    figure = Picture((width / 72, height / 72), facecolor="white")
    figure.set_layout_engine("none")
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height, 0))
    axes.set_axis_off()
    return figure, axes


def write(
    axes: Any, x: float, y: float, text: str, ink: str = INK, weight: str = "normal", size: float = SIZE, **align: str
) -> None:
    """Users' text is never read as mathematics or TeX."""
    align = {"va": "center_baseline", **align}
    axes.text(x, y, text, color=ink, fontproperties=_font(weight, size), parse_math=False, usetex=False, **align)


@lru_cache(maxsize=1024)
def width_of(text: str, weight: str = "normal", size: float = SIZE) -> float:
    measure = text_to_path.get_text_width_height_descent
    return max(measure(line, _font(weight, size), ismath=False)[0] for line in text.split("\n"))


def broken(text: str, width: float, size: float = SIZE, most_lines: int | None = None) -> list[str]:
    """`text` as lines that are no wider than `width`, ending in an ellipsis where some are left out."""
    lines: list[str] = []
    while text and len(lines) != most_lines:
        end = min(len(text), int(width / size * 2))  # Letters average half their height, or more, in width.
        while end > 1 and (taken := width_of(text[:end], size=size) * _HINTING) > width:
            end = max(1, min(end - 1, int(end * width / taken)))
        if end < len(text) and len(lines) + 1 == most_lines:
            return [*lines, text[: max(end - 2, 0)] + "…"]
        if end < len(text) and (space := text.rfind(" ", 0, end + 1)) > 0:
            end = space
        lines.append(text[:end])
        text = text[end:].removeprefix(" ")
    return lines


def saved(figure: Figure, format: str, dpi: int) -> bytes:
    file = io.BytesIO()
    # Text stays text in an SVG, and the same model gives the same bytes.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "plaintree"}):
        figure.savefig(file, format=format, dpi=dpi, metadata={"Date": None} if format == "svg" else None)
    return file.getvalue()


@cache
def _font(weight: str, size: float) -> FontProperties:
    installed = {font.name for font in fontManager.ttflist}
    family = ["DejaVu Sans", *(name for name in _FALLBACKS if name in installed), "sans-serif"]
    return FontProperties(family=family, weight=weight, size=size)


def picture(model: Model, format: str) -> bytes:
    """The plot as an "svg" or a "png" file."""
    if format not in ("svg", "png"):
        raise PlaintreeError(f"A picture is 'svg' or 'png', not {format!r}.")
    return saved(view_of(model).plot(), format, 160)
