"""One column's cells, with padding and the spellings of a missing value taken out."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cvtrack.data.tables.options import ReadOptions
from cvtrack.exceptions import InputError

_MISSING = {
    "",
    "?",
    "NA",
    "N/A",
    "n/a",
    "N/a",
    "n.a.",
    "N.A.",
    "NaN",
    "nan",
    "NAN",
    "-nan",
    "NaT",
    "<NA>",
    "\\N",
}
_MISSING |= {
    "NULL",
    "null",
    "Null",
    "#N/A",
    "#DIV/0!",
    "#VALUE!",
    "#REF!",
    "#NAME?",
    "#NUM!",
    "#NULL!",
}
# These can be real categories, so they are missing only among numbers and dates.
_PLACEHOLDERS = {
    "-",
    "--",
    "---",
    "\u2013",
    "\u2014",
    ".",
    "..",
    "na",
    "Na",
    "None",
    "none",
    "NONE",
}
_PLACEHOLDERS |= {"missing", "Missing", "MISSING", "unknown", "Unknown", "UNKNOWN"}


@dataclass(frozen=True)
class Cells:
    """The values of one column."""

    name: str
    values: pa.Array
    rows: np.ndarray
    """The row number of each value, for messages."""

    @property
    def is_text(self) -> bool:
        return pa.types.is_large_string(self.values.type)

    @property
    def filled(self) -> int:
        """The number of cells that are not missing."""
        return len(self.values) - self.values.null_count

    def matches(self, pattern: str) -> pa.Array:
        """Return a mask of the cells that a regular expression matches in full."""
        return pc.match_substring_regex(self.values, f"^(?:{pattern})$")

    def all_match(self, pattern: str) -> bool:
        # A column of another kind usually shows that at once, so the first cells are tried first.
        first_cells = replace(self, values=self.values[:100])
        return all_true(first_cells.matches(pattern)) and all_true(self.matches(pattern))

    def without(self, spellings: Iterable[Any]) -> "Cells":
        """Return the same cells, with those values missing."""
        mask = pc.is_in(self.values, pa.array(list(spellings), self.values.type))
        if not mask.true_count:
            return self
        return replace(self, values=pc.if_else(mask, None, self.values))

    def first_value(self, mask: Any) -> Any:
        """Return the first value under a mask, cut short if it is a long text."""
        value = self.values[_first_true(mask)].as_py()
        return f"{value[:60]}..." if isinstance(value, str) and len(value) > 60 else value

    def point_to(self, mask: Any) -> str:
        """Return the start of a message about the first cell under a mask."""
        row = self.rows[_first_true(mask)]
        return f"Column {self.name!r} holds {self.first_value(mask)!r} in row {row:,}"


def _first_true(mask: Any) -> int:
    return pc.index(pa.array(mask), True).as_py()


def all_true(mask: pa.Array) -> bool:
    """Return whether a mask holds for all cells that are not missing."""
    return not mask.false_count


def placeholders(read: ReadOptions) -> set[str]:
    """Return the spellings that mean a missing value among numbers and dates."""
    return _PLACEHOLDERS - set(read.not_missing)


def clean_column(name: str, column: pa.ChunkedArray, rows: np.ndarray, read: ReadOptions) -> Cells:
    """Bring a column to one of five types: text, int64, float64, boolean or timestamp."""
    kind = column.type
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return Cells(name, column.cast(pa.timestamp("us"), safe=False).combine_chunks(), rows)
    if pa.types.is_boolean(kind):
        return Cells(name, column.combine_chunks(), rows)
    if pa.types.is_duration(kind):
        column = pc.divide(
            column.cast(pa.int64()).cast(pa.float64(), safe=False), _TICKS[kind.unit]
        )
    if pa.types.is_floating(column.type):
        return Cells(name, pa.array(column.to_numpy().astype(float), from_pandas=True), rows)
    if pa.types.is_integer(kind) and (pc.max(column).as_py() or 0) < 2**63:
        return Cells(name, column.cast(pa.int64()).combine_chunks(), rows)
    try:
        text = column.cast(pa.large_string()).combine_chunks()
    except pa.ArrowException:
        raise InputError(
            f"Column {name!r} holds {kind}, not numbers, text or dates. List it under `drop`."
        ) from None
    if not all_true(pc.string_is_ascii(text)):
        text = pc.replace_substring_regex(
            pc.utf8_normalize(text, "NFC"), "[\u00a0\u202f\u2009]", " "
        )
    spellings = (_MISSING - set(read.not_missing)) | {spelling.strip() for spelling in read.missing}
    return Cells(name, pc.utf8_trim(text, " \t\r\n\0\u3000\u200b\ufeff"), rows).without(spellings)


_TICKS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
