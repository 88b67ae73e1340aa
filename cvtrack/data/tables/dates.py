"""Dates, in one format for each column. Where day and month could be swapped, the user says which is which."""

import re
import warnings

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from cvtrack.data.tables.cells import Cells
from cvtrack.data.tables.options import ReadOptions, option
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
    """The cells as timestamps in the format that fits the most of them. The others come back missing."""
    encoded = pc.dictionary_encode(cells.values)
    distinct = pd.Series(encoded.dictionary.to_pylist(), dtype="str")
    sample = distinct.iloc[:: max(len(distinct) // 10, 1)].tolist()
    readings = {form: _parse(distinct, form) for form in read.date_format}
    if not any(dates.notna().mean() > 0.5 for dates in readings.values()):
        forms = dict.fromkeys(form for value in sample for form in _formats(value))
        readings |= {
            form: _parse(distinct, form)
            for form in forms
            if _parse(pd.Series(sample), form).count()
        }
    if not readings:
        return pa.nulls(len(cells.values), pa.timestamp("us"))

    best = max(readings, key=lambda form: readings[form].count())
    dates = readings[best]
    rivals = [
        form
        for form in readings
        if readings[form].count() == dates.count() and not readings[form].equals(dates)
    ]
    if rivals and dates.count() == len(dates) and best not in read.date_format:
        where = cells.first(pa.array(readings[rivals[0]] != dates).take(encoded.indices))[1]
        raise InputError(
            f"{where}, and all its dates fit both {best} and {rivals[0]}. Say which is meant, as in "
            f"{option('date_format', best)}."
        )
    return pa.array(dates).take(encoded.indices)


def _formats(value: str) -> list[str]:
    if len(value) > 60 or not re.search(r"\d\d", value):
        return []
    if re.match(r"\d{4}([-/.])\d\d?\1\d|\d{4}-\d\d$", value):
        return [_ISO, *_guess(value, dayfirst=False)]
    for pattern, forms in _SHORT_YEARS.items():
        if re.match(rf"{pattern}( |$)", value):
            return list(forms)
    day = re.split(r" \d\d?:", value)[0]
    return [
        form
        for text in (value, day)
        for first in (True, False)
        for form in _guess(text, dayfirst=first)
    ]


def _guess(value: str, *, dayfirst: bool) -> list[str]:
    with warnings.catch_warnings(action="ignore"):
        form = guess_datetime_format(value, dayfirst=dayfirst) or ""
    # Without a day or a month's name, it is as likely a code or a fraction.
    is_date = "%Y" in form and re.search("%[bB]|%d.+%m|%m.+%d", form)
    return [form] if is_date else []


def _parse(text: pd.Series, form: str) -> pd.Series:
    """The day must be written as in `form`. The time may vary, as spreadsheets leave it out at midnight."""
    dates = _parse_exactly(text, form)
    for time in _TIMES if form != _ISO else ():
        if dates.hasnans and not re.search("%[HIMSp]", day := re.split(" %[HI]", form)[0]):
            dates = dates.fillna(_parse_exactly(text[dates.isna()], day + time))
    return dates


def _parse_exactly(text: pd.Series, form: str) -> pd.Series:
    if form == _ISO:
        # On its own, ISO 8601 also takes 2024 for a date, and pandas takes "today".
        text = text.where(text.str.match(r"\d{4}[-/.]\d"))
    try:
        dates = pd.to_datetime(
            text.mask(text.isin(["now", "today"])), format=form, errors="coerce", utc=True
        )
    except (ValueError, re.error) as error:
        raise InputError(
            f"The date format {form!r} is not valid ({error}). Write it like %d/%m/%Y."
        ) from None
    return dates.dt.tz_localize(None).dt.as_unit("us")
