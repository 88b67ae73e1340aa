"""Turning values into text that is safe to show."""

import re
import textwrap
from collections.abc import Sequence
from math import floor, isfinite, log10
from typing import Any

WIDTH = 110
"""The width of terminal output."""

HIDDEN = "<hidden>"
"""What stands for a secret or a cell value in all that is uploaded."""

URL_LOGIN = re.compile(r"(?<=\w://)(?:[^\s/:@]*:(?!\d+/)\S*|[^\s/]+)@")
"""The user and password of a URL. A password can hold any character. An @ in a path is no login."""

_MAX_LISTED_LINES = 10


def is_plain(value: object) -> bool:
    """Return whether a value is None, a boolean, a number or a string."""
    return value is None or isinstance(value, bool | int | float | str)


def describe_value(value: object) -> str:
    """Return one line for any value, such as a parameter's. It is the same in every process."""
    if is_plain(value):
        return str(value)
    text = getattr(value, "__qualname__", None) or " ".join(repr(value).split())
    return type(value).__name__ if " at 0x" in text else text


def to_json_value(value: object) -> Any:
    """Return a value as strict JSON can hold it: NaN becomes None, and objects become text."""
    if isinstance(value, dict):
        return {str(key): to_json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json_value(item) for item in value]
    if isinstance(value, float) and not isfinite(value):
        return None
    return value if is_plain(value) else describe_value(value)


def printable(text: str) -> str:
    """Escape control characters, so that a name from a file or server cannot steer a terminal."""
    return "".join(
        char if char.isprintable() or char == "\n" else repr(char)[1:-1] for char in text
    )


def redact(text: str) -> str:
    """Remove the credentials and query string from every URL in `text` that has a host."""
    text = URL_LOGIN.sub("", text)
    return re.sub(r"(\w://[^\s?#/][^\s?#]*)\?[^\s'\"]*", r"\1", text)


def join_words(words: Sequence[str]) -> str:
    """Return "a, b and c"."""
    if len(words) == 1:
        return words[0]
    return f"{', '.join(words[:-1])} and {words[-1]}"


def count_of(count: int, noun: str) -> str:
    """Return "1 fold" or "1,200 folds"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def first_lines(lines: list[str]) -> list[str]:
    """Return a list of sentences, cut short with a last one that counts the rest."""
    if len(lines) <= _MAX_LISTED_LINES + 1:
        return lines
    rest = len(lines) - _MAX_LISTED_LINES
    return [*lines[:_MAX_LISTED_LINES], f"There are {rest:,} more like these."]


def format_number(value: float, scale: float | None = None) -> str:
    """Format a number to about four significant digits of `scale`.

    Figures that belong together are given the same scale, so that they line up.
    """
    if not isfinite(value):
        return "-"
    size = abs(value if scale is None or not isfinite(scale) else scale) or 1
    if size < 1e-5 or size >= 1e12:
        return f"{value:.3e}"
    decimals = max(0, 3 - floor(log10(size)))
    return f"{value:z,.{decimals}f}"


def percent(share: float) -> str:
    """Return "95%" or "97.5%"."""
    return f"{100 * share:g}%"


def format_interval(low: float, high: float, scale: float) -> str:
    """Return "0.71 to 0.84", or a dash where there is no interval."""
    if not isfinite(low):
        return "-"
    return f"{format_number(low, scale)} to {format_number(high, scale)}"


def format_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Return rows of text in aligned columns."""
    lines = [[printable(cell.replace("\n", " ")) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def wrap(text: str) -> str:
    """Wrap a paragraph for a terminal, with a hanging indent."""
    return textwrap.fill(
        text, WIDTH, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
    )


def join_sentences(*sentences: str | None) -> str:
    """Return a paragraph of those sentences that are not empty."""
    return " ".join(filter(None, sentences))


def shorten(value: object, max_length: int) -> str:
    """Return one printable line. Long names tend to differ at their ends, so the middle is cut."""
    line = printable(" ".join(str(value).split()))
    if len(line) <= max_length:
        return line
    return f"{line[: max_length // 2]}…{line[len(line) - (max_length - 1) // 2 :]}"
