"""The parts that a report is made of, as plain data."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real

import pandas as pd
from pandas.api.types import is_numeric_dtype

from cvtrack.report.plot import Plot, short
from cvtrack.report.terminal import number

MOST_ROWS = 30
_MOST_COLUMNS = 12
_MOST_LETTERS = 300


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: Sequence[int] = ()
    """The columns that are set flush right."""
    note: str = ""


Block = Plot | Table | str


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


def frame_table(title: str, frame: pd.DataFrame, note: str = "") -> Table:
    shown = frame.iloc[:MOST_ROWS, :_MOST_COLUMNS]
    rows = [[cell(value) for value in row] for row in shown.itertuples(index=False)]
    numeric = [at for at, kind in enumerate(shown.dtypes) if is_numeric_dtype(kind)]
    header = [cell(name).replace("_", " ") for name in shown.columns]
    return Table(title, header, rows, numeric, f"{note} {first_of(len(shown), len(frame), 'rows')}".strip())


def cell(value: object) -> str:
    if isinstance(value, Real) and not isinstance(value, Integral):
        return number(float(value))
    return "-" if value is None else short(value, _MOST_LETTERS)


def first_of(shown: int, count: int, things: str) -> str:
    """Nothing is left out in silence."""
    return f"The first {shown:,} of {count:,} {things} are shown." if shown < count else ""


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}"
