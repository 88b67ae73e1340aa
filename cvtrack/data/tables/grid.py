"""A file's cells under their column names, before any is given a meaning."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
import pyarrow as pa

from cvtrack.data.tables.options import ReadOptions, check_size, show_read_option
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


def tidy_name(name: object) -> str:
    """Return a name without padding, and in one Unicode form."""
    return " ".join(unicodedata.normalize("NFC", str(name)).split())


def normalize_name(name: object) -> str:
    """Return a name or label without its case and padding, for comparing it."""
    return tidy_name(unicodedata.normalize("NFKC", str(name))).casefold()


def names_target(row: Sequence[object], target: str) -> bool:
    return normalize_name(target) in map(normalize_name, row)


def find_header(head: Sequence[Sequence[str]], target: str, read: ReadOptions) -> int:
    """Return the index of the row that names the target, and is wider than the titles above it."""
    if read.header_row:
        return read.header_row - 1
    # The first cell does not count, because a saved index leaves it blank in the header.
    widths = [sum(bool(cell.strip()) for cell in row[1:]) for row in head]
    candidates = [
        position
        for position, width in enumerate(widths)
        if width > max(widths[:position], default=0) and 2 * width >= max(widths)
    ]
    with_target = [position for position in candidates if names_target(head[position], target)]
    if len(with_target) > 1:
        first, second = (position + 1 for position in with_target[:2])
        raise InputError(
            f"Rows {first} and {second} both name the target. Say which holds the column names, "
            f"as in {show_read_option('header_row', second)}."
        )
    return (with_target or candidates or [0])[0]


def to_grid(rows: Iterable[list[str]], target: str, read: ReadOptions) -> Grid:
    """Gather rows of text into columns. Titles and empty rows are left out, odd rows refused."""
    rows = iter(rows)
    head = list(islice(rows, HEAD_ROWS))
    if not any(map(_has_text, head)):
        raise InputError(
            f"The file is empty, or its first {HEAD_ROWS} rows are. Check how it was exported."
        )
    check_size(max(map(len, head)), "columns")

    header = find_header(head, target, read)
    rows = chain(head, rows)
    n_titles = sum(map(_has_text, islice(rows, header)))
    names = next(rows, [])
    if not _has_text(names):
        raise InputError(
            f"Row {header + 1} has no column names. Give their row, as in "
            f"{show_read_option('header_row', 1)}."
        )
    names = _match_padding(names, list(filter(_has_text, head[header + 1 :])))
    columns, row_numbers = _to_columns(enumerate(rows, header + 2), names)

    notes = []
    if n_titles:
        notes.append(
            f"The column names are in row {header + 1}. The {n_titles} row(s) of text above were "
            "skipped."
        )
    return Grid(names, columns, np.array(row_numbers, dtype=np.int64), tuple(notes))


def _has_text(row: Sequence[str]) -> bool:
    return any(map(str.strip, row))


def _match_padding(names: list[str], body: list[list[str]]) -> list[str]:
    """Return the header as wide as the rows, if they differ only by empty cells at the end.

    A separator at the end is padding only if all rows have it. In one row, it means that cells
    have shifted.
    """
    widths = set(map(len, body))
    if len(widths) != 1:
        return names
    [width] = widths
    shared = min(width, len(names))
    if any(_has_text(row[shared:]) for row in (names, *body)):
        return names
    return (names + [""] * width)[:width]


def _to_columns(
    numbered_rows: Iterable[tuple[int, list[str]]], names: list[str]
) -> tuple[list[pa.ChunkedArray], list[int]]:
    """Return the columns, and the number of each row that is not empty."""
    width = len(names)
    batch_size = max(_BATCH_CELLS // width, 100)
    batches, batch, row_numbers = [], [], []
    for number, row in numbered_rows:
        if not any(map(str.strip, row)):
            continue
        if len(row) != width:
            raise _ragged_row_error(len(row), width, number)
        if row == names:
            raise InputError(
                f"Row {number:,} repeats the column names, as when files are joined. Delete that "
                "row."
            )
        batch.append(row)
        row_numbers.append(number)
        if len(batch) == batch_size:
            batches.append(_transpose(batch, width))
            batch = []
    batches.append(_transpose(batch, width))
    columns = [pa.chunked_array(chunks) for chunks in zip(*batches, strict=True)]

    last = columns[0][-1].as_py() if row_numbers else ""
    if normalize_name(last).rstrip(":") in _TOTALS and columns[0].to_pylist().count(last) == 1:
        raise InputError(
            f"The last row, {row_numbers[-1]:,}, starts with {last!r}: it sums up the others. "
            "Delete it."
        )
    return columns, row_numbers


def _ragged_row_error(length: int, width: int, number: int) -> InputError:
    return InputError(
        f"Row {number:,} has {length:,} cell(s), but the header has {width:,}. Give every column "
        "a name and every row a cell for it, put quotes around cells that hold the separator, "
        "and delete any notes below the table. If the separator was mistaken, give it, as in "
        f"{show_read_option('separator', ';')}."
    )


def _transpose(batch: list[list[str]], width: int) -> list[pa.Array]:
    height = len(batch)
    cells = pa.array(batch, pa.large_list(pa.large_string())).flatten()
    cells = cells.take(np.arange(height * width).reshape(height, width).T.ravel())
    return [cells.slice(column * height, height) for column in range(width)]
