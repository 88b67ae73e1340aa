"""CSV and its relatives.

The parser is the standard library's, in strict mode. Readers that guess a dialect take a row that
starts with # for a comment, or all rows above a ragged one for a title, and lose them without a
word.
"""

import codecs
import csv
import io
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import chardet

from cvtrack.common.host import shared_change
from cvtrack.data.tables.grid import HEAD_ROWS, Grid, find_header, names_target, to_grid
from cvtrack.data.tables.options import LIMITS, ReadOptions, check_size, show_read_option
from cvtrack.exceptions import InputError

_SEPARATORS = ",;\t|"
# What spreadsheets and databases write. With DOS and mainframe encodings on offer too, short files
# are misread more.
_UNICODE = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
_WINDOWS = [f"cp{page}" for page in (874, 932, 949, *range(1250, 1258))] + ["gb18030", "big5"]


def read_delimited(content: bytes, target: str, read: ReadOptions) -> Grid:
    encoding = read.encoding or _detect_encoding(content)
    separators = read.separator or _SEPARATORS
    n_lines = max(content.count(b"\n"), content.count(b"\r"))
    check_size(n_lines + max(content.count(mark.encode()) for mark in separators), "cells")
    try:
        with _long_cells_allowed():
            separator = read.separator or max(
                separators, key=lambda mark: _rank_separator(content, encoding, mark, target, read)
            )
            grid = to_grid(_rows(content, encoding, separator, read, strict=True), target, read)
    except UnicodeError:
        raise InputError(
            f"The file is not in {encoding}. Give its encoding: "
            f"{show_read_option('encoding', 'cp1252')}."
        ) from None
    notes = grid.notes
    if not read.encoding and encoding not in _UNICODE:
        option = show_read_option("encoding", encoding)
        notes += (f"The file was read as {encoding}. If letters look wrong, change {option}.",)
    return replace(grid, notes=notes, decimal_point=separator == ",")


@shared_change
def _long_cells_allowed() -> Iterator[None]:
    limit = csv.field_size_limit(LIMITS["bytes"] - 1)
    try:
        yield
    finally:
        csv.field_size_limit(limit)


def _detect_encoding(content: bytes) -> str:
    found = chardet.detect(
        content, max_bytes=len(content) + 1, include_encodings=_UNICODE + _WINDOWS
    )
    if found["encoding"] is None:
        raise InputError(
            "The file is not CSV, TSV, Parquet or xlsx. Save it as one of these or, if it is text, "
            f"give its encoding, as in {show_read_option('encoding', 'cp1252')}."
        )
    return codecs.lookup(found["encoding"]).name


def _rank_separator(
    content: bytes, encoding: str, separator: str, target: str, read: ReadOptions
) -> tuple[bool, int, int]:
    """Return a key that is greatest if the header names the target, and the rows are as wide."""
    head = list(islice(_rows(content, encoding, separator, read, strict=False), HEAD_ROWS))
    check_size(max(map(len, head), default=0), "columns")
    header, *rows = head[find_header(head, target, read) :] or [[]]
    if len(header) < 2:
        return False, 0, 0
    return names_target(header, target), sum(len(row) == len(header) for row in rows), len(header)


def _rows(
    content: bytes, encoding: str, separator: str, read: ReadOptions, *, strict: bool
) -> Iterator[list[str]]:
    lines = io.TextIOWrapper(io.BytesIO(content), encoding=encoding, newline=None)
    if lines.read(1) != "\ufeff":
        lines.seek(0)
    reader = csv.reader(
        lines,
        delimiter=separator,
        quoting=csv.QUOTE_MINIMAL if read.quotes else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=strict,
    )
    line = 0
    try:
        for row in reader:
            yield row
            line = reader.line_num
    except csv.Error:
        raise InputError(
            f"A quote in line {line + 1:,} is not closed at the end of its cell. "
            'Write " inside a quoted cell as "". '
            f"If the file does not quote its cells, use {show_read_option('quotes', False)}."
        ) from None
