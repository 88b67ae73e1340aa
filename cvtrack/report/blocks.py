"""The parts that a report is made of, as plain data."""

from collections.abc import Sequence
from dataclasses import dataclass

from cvtrack.report.plot import Plot, short

MOST_ROWS = 30
_MOST_LETTERS = 300


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: Sequence[int] = ()
    """The columns that are set flush right."""
    note: str = ""

    @property
    def filled(self) -> list[int]:
        """The columns that have something to show."""
        return [
            at for at, column in enumerate(zip(*self.rows, strict=True)) if set(column) - {"", "-"}
        ]


Block = Plot | Table | str


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


def cell(value: object) -> str:
    """Text from the user, on one line of bounded length."""
    return short(value, _MOST_LETTERS)


def first_of(shown: int, count: int, things: str) -> str:
    """Nothing is left out in silence."""
    return f"The first {shown:,} of {count:,} {things} are shown." if shown < count else ""


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}"
