"""The parts that a report is made of, as plain data."""

from collections.abc import Sequence
from dataclasses import dataclass

from cvtrack.common.text import shorten
from cvtrack.report.plot import Plot

MAX_TABLE_ROWS = 30
_MAX_CELL_LENGTH = 300


@dataclass(frozen=True)
class ReportTable:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric_columns: Sequence[int] = ()
    """Those that are aligned to the right."""
    title: str = ""
    note: str = ""

    @property
    def filled_columns(self) -> list[int]:
        """Those that have something to show."""
        columns = zip(*self.rows, strict=True)
        return [position for position, column in enumerate(columns) if set(column) - {"", "-"}]


Block = Plot | ReportTable | str


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


def one_line(value: object) -> str:
    """Return text from the user, cut to a length that suits a sentence or a table."""
    return shorten(value, _MAX_CELL_LENGTH)


def note_if_cut(n_shown: int, count: int, things: str) -> str:
    """Return a sentence that says what was left out, or an empty string if nothing was."""
    return f"The first {n_shown:,} of {count:,} {things} are shown." if n_shown < count else ""
