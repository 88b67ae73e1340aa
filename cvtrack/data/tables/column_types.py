"""What a column holds: numbers, dates, booleans, categories or text. A column that is nearly one of them is refused."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cvtrack.data.tables.cells import Cells, every, placeholders
from cvtrack.data.tables.dates import to_dates
from cvtrack.data.tables.numbers import finite, strip_notation, to_numbers, which_numbers
from cvtrack.data.tables.options import ColumnType, ReadOptions, option
from cvtrack.exceptions import InputError

Kind = Literal["number", "category", "text", "date", "boolean", "empty"]
_FEW = 10
"""Up to this many distinct numbers beside words are a scale, such as 0, 1, 2, "3 or more"."""
_EXACT = 2**53
_ORDINARY = r"-?(0|[1-9]\d{0,14})(\.\d+)?([eE][+-]?\d+)?"


@dataclass(frozen=True)
class Context:
    """What the columns of one file share."""

    read: ReadOptions
    decimal: str | None
    """The mark that the file's cells show."""
    decimal_point: bool
    notes: list[str] = field(default_factory=list)


def convert(cells: Cells, asked: ColumnType | None, context: Context) -> Cells:
    """The cells in the type that was asked for, or else in the one that they have."""
    if not cells.filled:
        return cells
    if not cells.is_text:
        is_date = pa.types.is_timestamp(cells.values.type)
        if not is_date and not pa.types.is_boolean(cells.values.type):
            cells = finite(cells, context.read)
        if asked is None or asked == ("date" if is_date else "number"):
            return cells
        cells = replace(cells, values=_whole(cells.values).cast(pa.large_string()))
    if asked in ("category", "text"):
        return cells
    if asked is None and cells.all_match("(?i:true|false)"):
        return replace(cells, values=pc.equal(pc.utf8_lower(cells.values), "true"))

    bare = cells.without(placeholders(context.read))
    typed = None
    if asked != "date" and bare.filled:
        typed = _numbers(bare, asked is not None, context)
    if asked != "number" and bare.filled and typed is None:
        typed = _dates(bare, asked is not None, context)
    if typed is None:
        return bare if asked else cells
    if not typed.is_text and bare.filled < cells.filled:
        where = cells.first(pc.and_(cells.values.is_valid(), bare.values.is_null()))[1]
        context.notes.append(
            f"{where}. It was read as missing ({cells.filled - bare.filled:,} such cells)."
        )
    return typed


def _numbers(cells: Cells, asked: bool, context: Context) -> Cells | None:
    usual = context.read.decimal or context.decimal
    ordinary = cells.all_match(_ORDINARY)
    if (
        usual is None
        and context.decimal_point
        and (ordinary or not pc.match_substring(cells.values, ",").true_count)
    ):
        usual = "."
    if usual == "." and ordinary:
        return finite(replace(cells, values=to_numbers(cells, ".", usual)), context.read)

    plain, unit = strip_notation(cells)
    masks = which_numbers(plain, context.read)
    fits = next(iter(masks.values()))
    if not asked and _are_codes(plain):
        context.notes.append(
            f"Column {cells.name!r} has leading zeros or very long numbers, so it was read as codes. "
            f"If they are amounts, use {option('types', {cells.name: 'number'})}."
        )
        return cells
    if not every(fits):
        numbers = pc.count_distinct(cells.values.filter(fits)).as_py()
        words = pc.count_distinct(cells.values).as_py() - numbers
        share = fits.true_count / cells.filled
        either = pc.or_(
            *(which_numbers(plain, ReadOptions(decimal=mark))[mark] for mark in (".", ","))
        )
        if asked or every(either) or (numbers > _FEW and (share >= 0.8 or words <= 3)):
            raise _stray(cells, fits, "number")
        if share >= 0.5:
            context.notes.append(
                f"{cells.first(pc.invert(fits))[1]} among numbers, so it was read as categories."
            )
        return None
    values = to_numbers(plain, masks, usual)
    if list(masks) == [","] and usual != ",":
        context.notes.append(f"Column {cells.name!r} was read with a decimal comma.")
    if unit:
        context.notes.append(f"Column {cells.name!r} was read as numbers, without the {unit}.")
    return finite(replace(cells, values=values), context.read)


def _are_codes(cells: Cells) -> bool:
    """Whether these are digits that would lose something as numbers: leading zeros, or the last places."""
    too_long = r"\d{16,}" if cells.values.null_count else r"\d{20,}|9\d{18}"
    if cells.matches(too_long).true_count and cells.all_match(r"\w+"):
        return True
    padded = cells.matches(r"0\d+(\.\d+)?")
    if not padded.true_count:
        return False
    widths = pc.utf8_length(pc.replace_substring_regex(cells.values, r"\..*", ""))
    if pc.count_distinct(widths).as_py() == 1 or 20 * padded.true_count >= cells.filled:
        return True
    if not cells.all_match(r"\d+"):
        return False
    raise InputError(
        f"{cells.first(padded)[1]}, with a leading zero, though most of it looks like numbers. Say which it holds: "
        f"{option('types', {cells.name: 'category'})} for codes, or `number` for amounts."
    )


def _dates(cells: Cells, asked: bool, context: Context) -> Cells | None:
    dates = to_dates(cells, context.read)
    fits = pc.if_else(cells.values.is_valid(), dates.is_valid(), None)
    if every(fits):
        return replace(cells, values=dates)
    if asked or 2 * fits.true_count >= cells.filled:
        raise _stray(cells, fits, "date")
    return None


def _stray(cells: Cells, fits: pa.Array, kind: str) -> InputError:
    value, where = cells.first(pc.invert(fits))
    notation = option("decimal", ",") if kind == "number" else option("date_format", "%d/%m/%Y")
    if not fits.true_count:
        if kind == "date" and cells.all_match(r"\d+"):
            notation += f", or read it as numbers with {option('types', {cells.name: 'number'})}"
        return InputError(
            f"{where}, which is not a {kind}. Check the column, or give its notation, as in {notation}."
        )
    return InputError(
        f"{where}, which is not a {kind} like the others ({fits.false_count:,} of {cells.filled:,} cells are not). "
        f"Correct it, read it as missing with {option('missing', value)}, or read the column as categories with "
        f"{option('types', {cells.name: 'category'})}."
    )


def _whole(values: pa.Array) -> pa.Array:
    """Floats as integers if they all are, since 12 and 12.0 depend only on what saved the file."""
    if pa.types.is_floating(values.type):
        numbers = values.drop_null().to_numpy()
        if (np.abs(numbers) <= _EXACT).all() and (numbers == np.rint(numbers)).all():
            return values.cast(pa.int64())
    return values


def to_series(cells: Cells) -> pd.Series:
    values = _whole(cells.values)
    if cells.is_text:
        return pd.Series(values, dtype="str", name=cells.name)
    if pa.types.is_boolean(values.type) and values.null_count:
        return pd.Series(values.to_pylist(), dtype="boolean", name=cells.name)
    return pd.Series(values.to_numpy(zero_copy_only=False), name=cells.name)


def kind_of(values: pd.Series) -> Kind:
    if not values.count():
        return "empty"
    if values.dtype.kind in "bM":
        return "boolean" if values.dtype.kind == "b" else "date"
    if values.dtype.kind in "iufm":
        return "number"
    sample = values.dropna().iloc[:1_000].astype("str")
    return (
        "text"
        if sample.str.count(" ").mean() >= 3 and 2 * sample.nunique() > len(sample)
        else "category"
    )
