"""Numbers, tables and paragraphs for a terminal."""

import textwrap
from collections.abc import Sequence
from math import floor, isfinite, log10

from cvtrack.common.messages import printable

WIDTH = 110


def number(value: float, scale: float | None = None) -> str:
    """To about four significant digits of `scale`, so that figures which belong together line up."""
    if not isfinite(value):
        return "-"
    size = abs(value if scale is None or not isfinite(scale) else scale) or 1
    return (
        f"{value:.3e}"
        if size < 1e-5 or size >= 1e12
        else f"{value:z,.{max(0, 3 - floor(log10(size)))}f}"
    )


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    cells = [[printable(cell.replace("\n", " ")) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def wrapped(text: str) -> str:
    return textwrap.fill(
        text, WIDTH, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
    )


def span(low: float, high: float, scale: float) -> str:
    return f"{number(low, scale)} to {number(high, scale)}" if isfinite(low) else "-"
