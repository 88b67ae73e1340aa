import zipfile
from datetime import datetime
from xml.sax.saxutils import escape

import pytest

from cvtrack.cli.flags import parse_pairs
from cvtrack.data.tables.load import load_table
from cvtrack.data.tables.options import ReadOptions

MAIN = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


@pytest.fixture
def load(tmp_path):
    """Load text or bytes as a file, with `y` as the target and read options as on the command line."""

    def load(content, *settings, target="y", **roles):
        path = tmp_path / "table [1].csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_table(path, target=target, read=ReadOptions(**parse_pairs(settings)), **roles)

    return load


@pytest.fixture
def column(load):
    """Load cells as the column `x`, beside a target and another feature."""

    def column(cells, *settings, separator=";", **roles):
        rows = [["x", "z", "y"], *([f'"{cell}"', "k", "ab"[at % 2]] for at, cell in enumerate(cells))]
        return load("\n".join(map(separator.join, rows)), *settings, **roles)

    return column


def _cell(address, value):
    if value is None or value != value:
        return ""
    if isinstance(value, bool):
        return f'<c r="{address}" t="b"><v>{value:d}</v></c>'
    if isinstance(value, datetime):
        return f'<c r="{address}" s="1"><v>{(value - datetime(1899, 12, 30)).total_seconds() / 86400}</v></c>'
    if isinstance(value, str):
        return f'<c r="{address}" t="inlineStr"><is><t>{escape(value)}</t></is></c>'
    return f'<c r="{address}"><v>{value}</v></c>'


def _sheet(rows):
    return "".join(
        f'<row r="{number}">{"".join(_cell(f"{chr(65 + at)}{number}", value) for at, value in enumerate(row))}</row>'
        for number, row in enumerate(rows, 1)
    )


@pytest.fixture
def workbook(tmp_path):
    """Write an xlsx file from {sheet name: rows, or their XML}, and return its path."""

    def workbook(sheets, shared="", merged=()):
        path = tmp_path / "book.xlsx"
        listed, links = "", ""
        merges = "<mergeCells>" + "".join(f'<mergeCell ref="{cells}"/>' for cells in merged) + "</mergeCells>"
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as book:
            for at, (name, rows) in enumerate(sheets.items(), 1):
                listed += f'<sheet name="{name}" sheetId="{at}" r:id="r{at}"/>'
                links += f'<Relationship Id="r{at}" Type="{RELATIONS}/worksheet" Target="worksheets/{at}.xml"/>'
                cells = rows if isinstance(rows, str) else _sheet(rows)
                sheet = f'<worksheet xmlns="{MAIN}"><sheetData>{cells}</sheetData>{merges}</worksheet>'
                book.writestr(f"xl/worksheets/{at}.xml", sheet)
            parts = {
                "xl/workbook.xml": f'<workbook xmlns:r="{RELATIONS}"><sheets>{listed}</sheets></workbook>',
                "xl/_rels/workbook.xml.rels": f"<Relationships>{links}</Relationships>",
                "xl/styles.xml": '<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="22"/></cellXfs></styleSheet>',
                "xl/sharedStrings.xml": f"<sst><si><t>{shared}</t></si></sst>",
                "_rels/.rels": f'<Relationships><Relationship Id="r" Type="{RELATIONS}/officeDocument" '
                'Target="xl/workbook.xml"/></Relationships>',
            }
            for name, text in parts.items():
                book.writestr(name, text)
        return path

    return workbook
