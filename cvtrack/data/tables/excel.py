"""Excel workbooks. Cells become text, because one column can mix types, and then go the way of a CSV file's."""

import io
from dataclasses import dataclass, field, replace
from itertools import islice
from string import ascii_uppercase, digits
from typing import Any
from xml.parsers import expat
from zipfile import ZipFile

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from cvtrack.data.tables.grid import HEAD_ROWS, Grid, fold, names_target, to_grid
from cvtrack.data.tables.limits import check_size
from cvtrack.data.tables.options import ReadOptions, option
from cvtrack.exceptions import InputError, suggestion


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
    names = book.sheet_names
    if asked is not None:
        known = {str(at): name for at, name in enumerate(names, 1)} | {
            fold(name): name for name in names
        }
        if fold(asked) not in known:
            raise InputError(f"The workbook has no sheet {asked!r}. {suggestion(asked, names)}")
        return known[fold(asked)]
    shown = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    ] or names
    if len(shown) > 1:
        sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in shown)
        heads = {sheet.name: sheet.to_python(nrows=HEAD_ROWS) for sheet in sheets}
        filled = [name for name in shown if heads[name]] or shown[:1]
        shown = [
            name for name in filled if any(names_target(row, target) for row in heads[name])
        ] or filled
    if len(shown) > 1:
        raise InputError(
            f"The table could be on any of the sheets {', '.join(map(repr, islice(shown, 20)))}. "
            f"Choose one, as in {option('sheet', shown[0])}."
        )
    return shown[0]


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
    """Calamine allocates a sheet's whole rectangle and a copy of a shared text for each use, or aborts the process."""
    lengths: list[int] = []
    for part in sorted(archive.namelist(), key=lambda part: "sharedstrings" not in part.lower()):
        if part.lower().endswith(".xml"):
            extent = _Extent(lengths)
            parser = expat.ParserCreate(namespace_separator=" ")
            parser.buffer_text = True
            parser.StartElementHandler, parser.CharacterDataHandler = extent.open, extent.text
            with archive.open(part) as stream:
                parser.ParseFile(stream)


@dataclass
class _Extent:
    """Follows one part of a workbook, and stops it when its cells pass a limit."""

    lengths: list[int]
    """Of the shared texts."""
    inside: str = ""
    row: int = 0
    column: int = 0
    height: int = 0
    width: int = 0
    size: int = 0
    columns: dict[str, int] = field(default_factory=dict)

    def open(self, tag: str, attributes: dict[str, str]) -> None:
        tag = tag.rpartition(" ")[2]
        if tag == "c":
            self.inside = "reference" if attributes.get("t") == "s" else ""
            letters = (address := attributes.get("r", "")).rstrip(digits)
            if letters not in self.columns:
                places = enumerate(reversed(letters.upper()[:8]))
                self.columns[letters] = sum(
                    (ascii_uppercase.find(letter) + 1) * 26**at for at, letter in places
                )
            self.column = self.columns[letters] or self.column + 1
            self.row = int(address[len(letters) :][:12] or self.row)
        elif tag in ("v", "is") and (self.row > self.height or self.column > self.width):
            self.height, self.width = max(self.height, self.row), max(self.width, self.column)
            # A workbook's cell takes about four times the memory of a CSV file's.
            check_size(
                4 * self.height * self.width, "cells", _FAR_CELL.format(self.height, self.width)
            )
        elif tag == "row":
            number = attributes.get("r", "")
            self.row, self.column = int(number[:12]) if number.isdecimal() else self.row + 1, 0
        elif tag == "si":
            self.inside = "shared"
            self.lengths.append(0)

    def text(self, text: str) -> None:
        if self.inside == "shared":
            self.lengths[-1] += len(text)
        elif self.inside == "reference" and text.isdecimal() and int(text[:12]) < len(self.lengths):
            self.size += self.lengths[int(text[:12])]
            check_size(self.size, "bytes")


_FAR_CELL = (
    "A workbook may have a quarter of that, and a sheet reaches row {:,} and column {:,}. "
    "Delete any stray cells far from the table, or save it as CSV."
)
