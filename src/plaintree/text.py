"""Numbers and users' text, as they are printed."""

import re
from collections.abc import Sequence

#: Levels listed on screen before a set folds.
MOST_LISTED = 30
#: Levels listed in a printed rule or line before a set folds.
MOST_PRINTED = 100
#: Characters in a line of prose on screen.
SCREEN_WIDTH = 100

# Controls, line separators, direction overrides and lone surrogates: what a terminal would act on.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
# Up to the next comma or AND between two parts of a rule, outside quotes.
_PIECE = re.compile(r'(?:"(?:\\.|[^"\\])*"|.)+?(?:, | (?=AND |THEN )|$)')


def printable(text: str) -> str:
    """`text` on one line, with control characters spelt out as escapes."""
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def exact_text(number: float) -> str:
    """The shortest text that reads back as exactly `number`."""
    return repr(float(number) + 0.0).removesuffix(".0")


def rounded_text(number: float) -> str:
    """`number` to five digits."""
    return exact_text(float(f"{number:.5g}"))


def plural(noun: str) -> str:
    return "leaves" if noun == "leaf" else f"{noun}s"


def counted(count: int, noun: str) -> str:
    """For example `1 row`, `1,200 rows`, `3 leaves`."""
    return f"{count:,} {noun if count == 1 else plural(noun)}"


def aligned(rows: Sequence[Sequence[str]], alignments: str) -> list[str]:
    """Cells as lines of a table. `alignments` has `<` or `>` for each column."""
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    formats = "  ".join(f"{{:{side}{width or ''}}}" for side, width in zip(alignments, widths, strict=True))
    return [formats.format(*row).rstrip() for row in rows]


def listed(words: Sequence[str]) -> str:
    """For example `a`, `a and b`, `a, b and c`."""
    return f"{', '.join(words[:-1])} and {words[-1]}" if len(words) > 1 else "".join(words)


def wrapped(text: str, width: int, first: str = "", rest: str = "") -> list[str]:
    """A rule or a list as lines that start with `first`, then `rest`. No level or comparison is broken."""
    lines = [first]
    for place, piece in enumerate(_PIECE.findall(text)):
        if place and len(lines[-1]) + len(piece.rstrip()) > width:
            lines[-1] = lines[-1].rstrip(" ")
            lines.append(rest)
        lines[-1] += piece
    return lines
