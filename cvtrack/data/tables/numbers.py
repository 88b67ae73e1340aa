"""Reading numbers as people write them: with any decimal mark, grouping, currency or minus sign."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cvtrack.data.tables.cells import Cells
from cvtrack.data.tables.options import ReadOptions, show_read_option
from cvtrack.exceptions import InputError


def _pattern(decimal: str, thousands: str) -> str:
    """Return a regular expression for a number with these two marks."""
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands} '\x{{2019}}]\d{{3}})+"
    indian = rf"[1-9]\d?(?:[{thousands}]\d\d)+[{thousands}]\d{{3}}"  # 12,34,567
    digits = rf"(?:\d+|{grouped}|{indian})(?:[{decimal}]\d*)?|[{decimal}]\d+"
    return rf"[+-]?(?:(?:{digits})(?:[eE][+-]?\d+)?|(?i:inf|infinity))"


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_UNIT = r"(?P<unit>(?:US|R|C|A)?\p{Sc}|%|\b(?:USD|EUR|GBP|CHF)\b)"
_PLAIN = r"[+-]?[\d.,]+(?:[eE][+-]?\d+)?"
_SAMPLE = 1_000


def shown_decimal(columns: Iterable[Cells]) -> str | None:
    """Return the decimal mark that some columns show beyond doubt, and that none contradicts."""
    shown: set[str] = set()
    for cells in columns:
        if cells.is_text:
            plain, _ = strip_notation(cells)
            marks = [mark for mark, pattern in _PATTERNS.items() if plain.all_match(pattern)]
            if len(marks) == 1:
                shown.update(marks)
    return shown.pop() if len(shown) == 1 else None


def strip_notation(cells: Cells) -> tuple[Cells, str]:
    """Return the cells with plain digits and signs, and their shared currency or % sign."""
    if cells.all_match(_PLAIN):
        return cells, ""
    text = pc.utf8_normalize(cells.values, "NFKC")
    text = pc.replace_substring_regex(text, "[\u2212\u2013]", "-")
    unit_of_cell = pc.extract_regex(text, _UNIT).flatten()[0]
    units = pc.unique(unit_of_cell).drop_null().to_pylist()
    unit = units[0] if len(units) == 1 else ""
    # Two currencies, or 5% beside 0.05, are not on one scale. They stay, and are reported later.
    if unit and (unit != "%" or unit_of_cell.null_count == text.null_count):
        text = pc.replace_substring_regex(text, rf"^([-+(]?){_UNIT} ?| ?{_UNIT}(\)?)$", r"\1\4")
    # Accountants write a negative number as (12) or 12-.
    text = pc.replace_substring_regex(text, r"^\(([\d.,' ]+)\)$|^([\d.,' ]+)-$", r"-\1\2")
    return replace(cells, values=text), unit


def which_numbers(cells: Cells, read: ReadOptions) -> dict[str, pa.Array]:
    """Return a mask of the cells that are numbers, for each decimal mark that fits the most."""
    masks = {mark: cells.matches(_PATTERNS[mark]) for mark in read.decimal or _PATTERNS}
    most = max(mask.true_count for mask in masks.values())
    return {mark: mask for mark, mask in masks.items() if mask.true_count == most}


def to_numbers(cells: Cells, marks: Iterable[str], file_mark: str | None) -> pa.Array:
    """Convert cells that are numbers under each of `marks`. The whole file uses `file_mark`."""
    mark, *other_marks = marks
    if other_marks and (has_mark := cells.matches(".*[.,].*")).true_count:
        if file_mark is None:
            example = "." if "." in cells.first_value(has_mark) else ","
            raise InputError(
                f"{cells.point_to(has_mark)}, where the mark could start the decimals or group the "
                f"thousands. Give the decimal mark: {show_read_option('decimal', example)}, or the "
                "other one."
            )
        mark = file_mark
    text = cells.values
    if mark == ",":
        text = pc.replace_substring(pc.replace_substring(text, ".", ""), ",", ".")
    with suppress(pa.ArrowInvalid):
        return _cast(text)
    return _cast(pc.replace_substring_regex(text, "[, '\u2019+]", ""))


def _cast(text: pa.Array) -> pa.Array:
    # A cast that fails is slow, as it goes on to the end. So the first cells are tried first.
    with suppress(pa.ArrowInvalid):
        text[:_SAMPLE].cast(pa.int64())
        return text.cast(pa.int64())
    text[:_SAMPLE].cast(pa.float64())
    return text.cast(pa.float64())


def finite_numbers(cells: Cells, read: ReadOptions) -> Cells:
    """Return numbers without the user's codes for a missing value. Infinities are refused."""
    for spelling in read.missing:
        with suppress(ValueError, OverflowError):
            code = float(spelling.replace(",", ".") if read.decimal == "," else spelling)
            if pa.types.is_floating(cells.values.type):
                cells = cells.without([code, -code] if np.isinf(code) else [code])
            elif code.is_integer():
                cells = cells.without([int(code)])
    is_infinite = pc.is_inf(cells.values)
    if is_infinite.true_count:
        raise InputError(
            f"{cells.point_to(is_infinite)}, and models cannot use infinities "
            f"({is_infinite.true_count:,} in this column). Correct them, or read them as missing "
            f"with {show_read_option('missing', 'inf')}."
        )
    return cells
