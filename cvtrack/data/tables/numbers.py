"""Numbers as people write them: with either decimal mark, grouped thousands, a currency or an accountant's minus."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cvtrack.data.tables.cells import Cells
from cvtrack.data.tables.options import ReadOptions, option
from cvtrack.exceptions import InputError


def _pattern(decimal: str, thousands: str) -> str:
    # The last form is the Indian one, 12,34,567.
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{thousands} '\x{{2019}}]\d{{3}})+|[1-9]\d?(?:[{thousands}]\d\d)+[{thousands}]\d{{3}}"
    return rf"[+-]?(?:(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?|(?i:inf|infinity))"


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_UNIT = r"(?P<unit>(?:US|R|C|A)?\p{Sc}|%|\b(?:USD|EUR|GBP|CHF)\b)"
_PLAIN = r"[+-]?[\d.,]+(?:[eE][+-]?\d+)?"
_SAMPLE = 1_000


def shown_decimal(columns: Iterable[Cells]) -> str | None:
    """The decimal mark that some columns show beyond doubt, and none contradicts. It settles the other columns."""
    marks: set[str] = set()
    for cells in columns:
        if cells.is_text:
            sample = strip_notation(cells)[0]
            fits = {mark for mark, pattern in _PATTERNS.items() if sample.all_match(pattern)}
            marks |= fits if len(fits) == 1 else set()
    return marks.pop() if len(marks) == 1 else None


def strip_notation(cells: Cells) -> tuple[Cells, str]:
    """The cells with plain digits and signs, and without the currency or percent sign that they share."""
    if cells.all_match(_PLAIN):
        return cells, ""
    text = pc.replace_substring_regex(
        pc.utf8_normalize(cells.values, "NFKC"), "[\u2212\u2013]", "-"
    )
    units = pc.extract_regex(text, _UNIT).flatten()[0]
    unit = pc.unique(units).drop_null().to_pylist()
    # Two currencies, or 5% beside 0.05, are not on one scale. They stay, and are reported as stray values.
    if len(unit) == 1 and (unit != ["%"] or units.null_count == text.null_count):
        text = pc.replace_substring_regex(text, rf"^([-+(]?){_UNIT} ?| ?{_UNIT}(\)?)$", r"\1\4")
    text = pc.replace_substring_regex(text, r"^\(([\d.,' ]+)\)$|^([\d.,' ]+)-$", r"-\1\2")
    return replace(cells, values=text), unit[0] if len(unit) == 1 else ""


def which_numbers(cells: Cells, read: ReadOptions) -> dict[str, pa.Array]:
    """For the decimal marks under which the most cells are numbers, which cells those are."""
    masks = {mark: cells.matches(_PATTERNS[mark]) for mark in read.decimal or _PATTERNS}
    most = max(mask.true_count for mask in masks.values())
    return {mark: mask for mark, mask in masks.items() if mask.true_count == most}


def to_numbers(cells: Cells, marks: Iterable[str], usual: str | None) -> pa.Array:
    """Convert cells that are numbers under each of `marks`. `usual` is the mark of the rest of the file."""
    mark, *others = marks
    if others and (marked := cells.matches(".*[.,].*")).true_count:
        value, where = cells.first(marked)
        if usual is None:
            raise InputError(
                f"{where}, where the mark could start the decimals or group the thousands. "
                f"Give the decimal mark: {option('decimal', '.' if '.' in value else ',')}, or the other one."
            )
        mark = usual
    text = cells.values
    if mark == ",":
        text = pc.replace_substring(pc.replace_substring(text, ".", ""), ",", ".")
    for pattern in (None, "[, '\u2019+]"):
        text = pc.replace_substring_regex(text, pattern, "") if pattern else text
        for kind in (pa.int64(), pa.float64()):
            with suppress(pa.ArrowInvalid):
                text[:_SAMPLE].cast(kind)  # A cast that fails is slow, as it goes on to the end.
                return text.cast(kind)
    raise AssertionError(f"column {cells.name!r} matched the pattern of a number, and is none")


def finite(cells: Cells, read: ReadOptions) -> Cells:
    """Numbers without the user's codes for a missing value, such as -999. Infinities are refused."""
    for spelling in read.missing:
        with suppress(ValueError, OverflowError):
            code = float(spelling.replace(",", ".") if read.decimal == "," else spelling)
            if pa.types.is_floating(cells.values.type):
                cells = cells.without([code, -code] if np.isinf(code) else [code])
            elif code.is_integer():
                cells = cells.without([int(code)])
    if (infinite := pc.is_inf(cells.values)).true_count:
        raise InputError(
            f"{cells.first(infinite)[1]}, and models cannot use infinities ({infinite.true_count:,} in this column). "
            f"Correct them, or read them as missing with {option('missing', 'inf')}."
        )
    return cells
