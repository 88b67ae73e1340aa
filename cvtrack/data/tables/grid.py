"""A file's cells under their column names, before any is given a meaning."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
import pyarrow as pa

from cvtrack.data.tables.limits import check_size
from cvtrack.data.tables.options import ReadOptions, option
from cvtrack.exceptions import InputError

HEAD_ROWS = 100
_BATCH_CELLS = 25_000
_TOTALS = {"total", "totals", "grand total", "sum"}


@dataclass(frozen=True)
class Grid:
    names: list[str]
    columns: list[pa.ChunkedArray]
    rows: np.ndarray
    """The number that a spreadsheet shows beside each row."""
    notes: tuple[str, ...] = ()
    decimal_point: bool = False
    """Whether the format makes 1.234 a fraction, unless other cells show a decimal comma."""
    one_notation: bool = True
    """Whether one column's decimal mark says something about another's."""


def tidy(name: object) -> str:
    return " ".join(unicodedata.normalize("NFC", str(name)).split())


def fold(name: object) -> str:
    """What is left of a name or label without its case and padding."""
    return tidy(unicodedata.normalize("NFKC", str(name))).casefold()


def names_target(row: Sequence[object], target: str) -> bool:
    return fold(target) in map(fold, row)


def find_header(head: Sequence[Sequence[str]], target: str, read: ReadOptions) -> int:
    """The position of the header: the row that names the target and is wider than the titles above it."""
    if read.header_row:
        return read.header_row - 1
    # The first cell does not count, because a saved index leaves it blank in the header.
    widths = [sum(bool(cell.strip()) for cell in row[1:]) for row in head]
    wide = [
        at
        for at, width in enumerate(widths)
        if width > max(widths[:at], default=0) and 2 * width >= max(widths)
    ]
    named = [at for at in wide if names_target(head[at], target)]
    if len(named) > 1:
        raise InputError(
            f"Rows {named[0] + 1} and {named[1] + 1} both name the target. Say which holds the column names, as in "
            f"{option('header_row', named[1] + 1)}."
        )
    return (named or wide or [0])[0]


def to_grid(rows: Iterable[list[str]], target: str, read: ReadOptions) -> Grid:
    """Gather rows of text into columns, leaving out titles and empty rows, and refusing rows that do not fit."""
    rows = iter(rows)
    head = list(islice(rows, HEAD_ROWS))
    if not any(cell.strip() for row in head for cell in row):
        raise InputError(
            f"The file is empty, or its first {HEAD_ROWS} rows are. Check how it was exported."
        )
    check_size(max(map(len, head)), "columns")
    at = find_header(head, target, read)
    rest = chain(head, rows)
    titles = sum(any(map(str.strip, row)) for row in islice(rest, at))
    names = next(rest, [])
    if not any(map(str.strip, names)):
        raise InputError(
            f"Row {at + 1} has no column names. Give their row, as in {option('header_row', 1)}."
        )
    notes = (
        [f"The column names are in row {at + 1}. The {titles} row(s) of text above were skipped."]
        if titles
        else []
    )
    # A separator at the end is padding only if all rows have it. In one row, it means that cells have shifted.
    body = [row for row in head[at + 1 :] if any(map(str.strip, row))]
    if len(lengths := set(map(len, body))) == 1:
        length = lengths.pop()
        if not any(
            cell.strip() for row in (names, *body) for cell in row[min(length, len(names)) :]
        ):
            names = (names + [""] * length)[:length]

    width = len(names)
    batches, batch, numbers = [], [], []
    last = names
    for number, row in enumerate(rest, at + 2):
        if not any(map(str.strip, row)):
            continue
        if len(row) != width:
            raise _ragged(len(row), width, number)
        if row == names:
            raise InputError(
                f"Row {number:,} repeats the column names, as when files are joined. Delete that row."
            )
        batch.append(last := row)
        numbers.append(number)
        if len(batch) >= max(_BATCH_CELLS // width, 100):
            batches.append(_transpose(batch, width))
            batch = []
    batches.append(_transpose(batch, width))
    columns = [pa.chunked_array(chunks) for chunks in zip(*batches, strict=True)]
    if (
        numbers
        and fold(last[0]).rstrip(":") in _TOTALS
        and columns[0].to_pylist().count(last[0]) == 1
    ):
        raise InputError(
            f"The last row, {numbers[-1]:,}, starts with {last[0]!r}: it sums up the others. Delete it."
        )
    return Grid(names, columns, np.array(numbers, dtype=np.int64), tuple(notes))


def _ragged(length: int, width: int, number: int) -> InputError:
    return InputError(
        f"Row {number:,} has {length:,} cell(s), but the header has {width:,}. Give every column a name and every "
        "row a cell for it, put quotes around cells that hold the separator, and delete any notes below the table. "
        f"If the separator was mistaken, give it, as in {option('separator', ';')}."
    )


def _transpose(batch: list[list[str]], width: int) -> list[pa.Array]:
    height = len(batch)
    cells = pa.array(batch, pa.large_list(pa.large_string())).flatten()
    cells = cells.take(np.arange(height * width).reshape(height, width).T.ravel())
    return [cells.slice(column * height, height) for column in range(width)]
