"""Reading dates, in one format a column. Where day and month could swap, the user decides."""

import re
import warnings
from itertools import chain

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from cvtrack.data.tables.cells import Cells
from cvtrack.data.tables.options import ReadOptions, show_read_option
from cvtrack.exceptions import InputError

_ISO = "ISO8601"
_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
# pandas guesses no format with a two-digit year, which is how spreadsheets write dates by default.
_SHORT_YEARS = {
    r"\d\d?/\d\d?/\d\d": ("%d/%m/%y", "%m/%d/%y", "%y/%m/%d"),
    r"\d\d-\d\d-\d\d": ("%d-%m-%y", "%m-%d-%y", "%y-%m-%d"),
    r"\d\d\.\d\d\.\d\d": ("%d.%m.%y",),
    r"\d\d?-[A-Za-z]{3}-\d\d": ("%d-%b-%y",),
    r"\d\d? [A-Za-z]{3} \d\d": ("%d %b %y",),
}


def to_dates(cells: Cells, read: ReadOptions) -> pa.Array:
    """Return the cells as timestamps, in the format that fits the most. The rest become missing."""
    encoded = pc.dictionary_encode(cells.values)
    distinct = pd.Series(encoded.dictionary.to_pylist(), dtype="str")
    readings = {date_format: _parse(distinct, date_format) for date_format in read.date_format}
    if not any(dates.notna().mean() > 0.5 for dates in readings.values()):
        sample = distinct.iloc[:: max(len(distinct) // 10, 1)].tolist()
        for date_format in dict.fromkeys(chain.from_iterable(map(_possible_formats, sample))):
            if _parse(pd.Series(sample), date_format).count():
                readings[date_format] = _parse(distinct, date_format)
    if not readings:
        return pa.nulls(len(cells.values), pa.timestamp("us"))

    best = max(readings, key=lambda date_format: readings[date_format].count())
    dates = readings[best]
    if not dates.hasnans and best not in read.date_format:
        for rival, other_dates in readings.items():
            if not other_dates.hasnans and not other_dates.equals(dates):
                where = cells.point_to(pa.array(other_dates != dates).take(encoded.indices))
                raise InputError(
                    f"{where}, and all its dates fit both {best} and {rival}. Say which is meant, "
                    f"as in {show_read_option('date_format', best)}."
                )
    return pa.array(dates).take(encoded.indices)


def _possible_formats(value: str) -> list[str]:
    if len(value) > 60 or not re.search(r"\d\d", value):
        return []
    if re.match(r"\d{4}([-/.])\d\d?\1\d|\d{4}-\d\d$", value):
        return [_ISO, *_guess_format(value, dayfirst=False)]
    for pattern, formats in _SHORT_YEARS.items():
        if re.match(rf"{pattern}( |$)", value):
            return list(formats)
    without_time = re.split(r" \d\d?:", value)[0]
    return [
        date_format
        for text in (value, without_time)
        for dayfirst in (True, False)
        for date_format in _guess_format(text, dayfirst=dayfirst)
    ]


def _guess_format(value: str, *, dayfirst: bool) -> list[str]:
    with warnings.catch_warnings(action="ignore"):
        date_format = guess_datetime_format(value, dayfirst=dayfirst) or ""
    # Without a day or a month's name, it is as likely a code or a fraction.
    is_date = "%Y" in date_format and re.search("%[bB]|%d.+%m|%m.+%d", date_format)
    return [date_format] if is_date else []


def _parse(texts: pd.Series, date_format: str) -> pd.Series:
    """Parse dates whose time of day may vary in form, as spreadsheets leave it out at midnight."""
    dates = _parse_exactly(texts, date_format)
    day_format = re.split(" %[HI]", date_format)[0]
    if date_format == _ISO or re.search("%[HIMSp]", day_format):
        return dates
    for time_format in _TIMES:
        if dates.hasnans:
            dates = dates.fillna(_parse_exactly(texts[dates.isna()], day_format + time_format))
    return dates


def _parse_exactly(texts: pd.Series, date_format: str) -> pd.Series:
    # ISO 8601 would take 2024 alone for a date, and pandas would take "today".
    if date_format == _ISO:
        texts = texts.where(texts.str.match(r"\d{4}[-/.]\d"))
    texts = texts.mask(texts.isin(["now", "today"]))
    try:
        dates = pd.to_datetime(texts, format=date_format, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise InputError(
            f"The date format {date_format!r} is not valid ({error}). Write it like %d/%m/%Y."
        ) from None
    return dates.dt.tz_localize(None).dt.as_unit("us")
