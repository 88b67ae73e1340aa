"""CSV and its relatives.

The parser is the standard library's, in strict mode. Readers that guess a dialect take a row that starts with # for a
comment, or all rows above a ragged one for a title, and lose them without a word.
"""

import csv
import io
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from charset_normalizer import from_bytes

from cvtrack.data.grid import HEAD_ROWS, Grid, find_header, names_target, to_grid
from cvtrack.data.limits import LIMITS, check_size
from cvtrack.data.reading import ReadOptions, option
from cvtrack.errors import InputError

_SEPARATORS = ",;\t|"
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "cp1250", "cp1251", "cp1253", "cp1254"]
_ENCODINGS += ["cp1255", "cp1256", "cp932", "gb18030", "cp949", "cp950"]


def read_delimited(content: bytes, target: str, read: ReadOptions) -> Grid:
    encoding = read.encoding or _encoding(content)
    marks = read.separator or _SEPARATORS
    check_size(content.count(b"\n") + max(content.count(mark.encode()) for mark in marks), "cells")
    field_limit = csv.field_size_limit(LIMITS["bytes"] - 1)
    try:
        separator = read.separator or max(_SEPARATORS, key=lambda mark: _merit(content, encoding, mark, target, read))
        grid = to_grid(_rows(content, encoding, separator, read, strict=True), target, read)
    except UnicodeError:
        raise InputError(f"The file is not in {encoding}. Give its encoding: {option('encoding', 'cp1252')}.") from None
    finally:
        csv.field_size_limit(field_limit)
    notes = grid.notes
    if not read.encoding and not encoding.startswith("utf"):
        notes += (f"The file was read as {encoding}. If letters look wrong, change {option('encoding', encoding)}.",)
    return replace(grid, notes=notes, decimal="." if separator == "," else None)


def _encoding(content: bytes) -> str:
    match = from_bytes(content, cp_isolation=_ENCODINGS, preemptive_behaviour=False).best()
    if match is None:
        raise InputError(
            "The file is not CSV, TSV, Parquet or xlsx. Save it as one of these or, if it is text, give its encoding, "
            f"as in {option('encoding', 'cp1252')}."
        )
    return match.encoding


def _merit(content: bytes, encoding: str, separator: str, target: str, read: ReadOptions) -> tuple[bool, int, int]:
    """The right separator gives a header that names the target, and rows as wide as that header."""
    head = list(islice(_rows(content, encoding, separator, read, strict=False), HEAD_ROWS))
    check_size(max(map(len, head), default=0), "columns")
    header, *rows = head[find_header(head, target, read) :] or [[]]
    if len(header) < 2:
        return False, 0, 0
    return names_target(header, target), sum(len(row) == len(header) for row in rows), len(header)


def _rows(content: bytes, encoding: str, separator: str, read: ReadOptions, *, strict: bool) -> Iterator[list[str]]:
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
            f'A quote in line {line + 1:,} is not closed at the end of its cell. Write " inside a quoted cell as "". '
            f"If the file does not quote its cells, use {option('quotes', False)}."
        ) from None
