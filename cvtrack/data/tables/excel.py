"""Reading Excel workbooks. One column can mix types, so cells become text, as in a CSV file."""

import io
from dataclasses import dataclass, replace
from functools import lru_cache
from string import ascii_uppercase, digits
from typing import Any, Literal
from xml.parsers import expat
from zipfile import ZipFile

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from cvtrack.common.errors import did_you_mean
from cvtrack.data.tables.grid import HEAD_ROWS, Grid, names_target, normalize_name, to_grid
from cvtrack.data.tables.options import ReadOptions, check_size, show_read_option
from cvtrack.exceptions import InputError


def read_excel(content: bytes, target: str, read: ReadOptions) -> Grid:
    try:
        _check_extent(ZipFile(io.BytesIO(content)))
        with CalamineWorkbook.from_filelike(io.BytesIO(content)) as book:
            name = _choose_sheet(book, target, read.sheet)
            rows = _rows(book, name)
            notes = (f"Read the sheet {name!r}.",) if len(book.sheet_names) > 1 else ()
    except (CalamineError, expat.ExpatError) as error:
        raise InputError(
            f"The workbook cannot be read ({error}). Save it again as xlsx or CSV."
        ) from None
    grid = to_grid(
        ([_text(cell, read.decimal or ".") for cell in row] for row in rows), target, read
    )
    return replace(grid, notes=notes + grid.notes, one_notation=False)


def _choose_sheet(book: CalamineWorkbook, target: str, asked: str | None) -> str:
    """Return the sheet that was asked for, or else the one visible sheet that names the target."""
    names = book.sheet_names
    if asked is not None:
        known = {str(number): name for number, name in enumerate(names, 1)}
        known |= {normalize_name(name): name for name in names}
        if normalize_name(asked) not in known:
            raise InputError(f"The workbook has no sheet {asked!r}. {did_you_mean(asked, names)}")
        return known[normalize_name(asked)]

    visible = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    ]
    candidates = visible or names
    if len(candidates) > 1:
        sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in candidates)
        heads = {sheet.name: sheet.to_python(nrows=HEAD_ROWS) for sheet in sheets}
        filled = [name for name in candidates if heads[name]] or candidates[:1]
        with_target = [
            name for name in filled if any(names_target(row, target) for row in heads[name])
        ]
        candidates = with_target or filled
    if len(candidates) > 1:
        raise InputError(
            f"The table could be on any of the sheets {', '.join(map(repr, candidates[:20]))}. "
            f"Choose one, as in {show_read_option('sheet', candidates[0])}."
        )
    return candidates[0]


def _rows(book: CalamineWorkbook, name: str) -> list[list[Any]]:
    sheet = book.get_sheet_by_name(name, load_merged_cells=True)
    rows = sheet.to_python(skip_empty_area=False)
    # A cell merged downwards shows its value beside each row, but stores it in the first alone.
    for (top, left), (bottom, right) in sheet.merged_cell_ranges:
        for row in rows[top + 1 : bottom + 1] if left == right else ():
            if left < len(row) and any(cell != "" for cell in row):
                row[left] = rows[top][left]
    return rows


def _text(cell: Any, decimal: str) -> str:
    if not isinstance(cell, float):
        return str(cell)
    text = repr(cell).removesuffix(".0")
    # A fourth decimal keeps 1.234 from being taken for a thousand and more.
    return (text + "0" if text[-4:-3] == "." and "e" not in text else text).replace(".", decimal)


def _check_extent(archive: ZipFile) -> None:
    """Refuse a workbook that would not fit into memory, which would abort the process.

    Calamine allocates a sheet's whole rectangle, and a copy of a shared text for each use.
    """
    shared_lengths: list[int] = []
    shared_texts_first = sorted(
        archive.namelist(), key=lambda part: "sharedstrings" not in part.lower()
    )
    for part in shared_texts_first:
        if part.lower().endswith(".xml"):
            extent = _Extent(shared_lengths)
            parser = expat.ParserCreate(namespace_separator=" ")
            parser.buffer_text = True
            parser.StartElementHandler = extent.on_element
            parser.CharacterDataHandler = extent.on_text
            with archive.open(part) as stream:
                parser.ParseFile(stream)


@dataclass
class _Extent:
    """Follows the XML of one part of a workbook, and raises when its cells pass a limit."""

    shared_lengths: list[int]
    inside: Literal["", "shared text", "reference"] = ""
    row: int = 0
    column: int = 0
    height: int = 0
    width: int = 0
    text_bytes: int = 0

    def on_element(self, tag: str, attributes: dict[str, str]) -> None:
        tag = tag.rpartition(" ")[2]
        if tag == "c":  # a cell, with an address such as AB12 unless it follows the last one
            self.inside = "reference" if attributes.get("t") == "s" else ""
            address = attributes.get("r", "")
            letters = address.rstrip(digits)
            self.column = _column_number(letters[:8]) or self.column + 1
            self.row = int(address[len(letters) :][:12] or self.row)
        elif tag in ("v", "is") and (self.row > self.height or self.column > self.width):  # a value
            self.height, self.width = max(self.height, self.row), max(self.width, self.column)
            # A workbook's cell takes about four times the memory of a CSV file's.
            remedy = _FAR_CELL.format(self.height, self.width)
            check_size(4 * self.height * self.width, "cells", remedy)
        elif tag == "row":
            number = attributes.get("r", "")
            self.row = int(number[:12]) if number.isdecimal() else self.row + 1
            self.column = 0
        elif tag == "si":
            self.inside = "shared text"
            self.shared_lengths.append(0)

    def on_text(self, text: str) -> None:
        if self.inside == "shared text":
            self.shared_lengths[-1] += len(text)
        elif self.inside == "reference" and text.isdecimal():
            position = int(text[:12])
            if position < len(self.shared_lengths):
                self.text_bytes += self.shared_lengths[position]
                check_size(self.text_bytes, "bytes")


@lru_cache(2**14)
def _column_number(letters: str) -> int:
    """Return 1 for A, and 27 for AA."""
    places = enumerate(reversed(letters.upper()))
    return sum((ascii_uppercase.find(letter) + 1) * 26**power for power, letter in places)


_FAR_CELL = (
    "A workbook may have a quarter of that, and a sheet reaches row {:,} and column {:,}. "
    "Delete any stray cells far from the table, or save it as CSV."
)
