"""Converting cells to numbers, dates or booleans. A column that is nearly such is refused."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cvtrack.data.tables.cells import Cells, all_true, placeholders
from cvtrack.data.tables.dates import to_dates
from cvtrack.data.tables.numbers import finite_numbers, strip_notation, to_numbers, which_numbers
from cvtrack.data.tables.options import ColumnType, ReadOptions, show_read_option
from cvtrack.exceptions import InputError

_MAX_SCALE_POINTS = 10
"""Up to this many distinct numbers beside words are a scale, such as 0, 1, 2, "3 or more"."""
_MAX_EXACT_INTEGER = 2**53
_ORDINARY = r"-?(0|[1-9]\d{0,14})(\.\d+)?([eE][+-]?\d+)?"


@dataclass(frozen=True)
class FileContext:
    """What the columns of one file share."""

    read: ReadOptions
    decimal: str | None
    """The mark that the file's cells show."""
    decimal_point: bool
    notes: list[str] = field(default_factory=list)


def convert_column(cells: Cells, asked: ColumnType | None, context: FileContext) -> Cells:
    """Return the cells in the type that was asked for, or else in the one that they have."""
    if not cells.filled:
        return cells
    if not cells.is_text:
        is_date = pa.types.is_timestamp(cells.values.type)
        if not is_date and not pa.types.is_boolean(cells.values.type):
            cells = finite_numbers(cells, context.read)
        if asked is None or asked == ("date" if is_date else "number"):
            return cells
        cells = replace(cells, values=_integers_if_whole(cells.values).cast(pa.large_string()))
    if asked in ("category", "text"):
        return cells
    if asked is None and cells.all_match("(?i:true|false)"):
        return replace(cells, values=pc.equal(pc.utf8_lower(cells.values), "true"))

    candidates = cells.without(placeholders(context.read))
    converted = None
    if candidates.filled and asked != "date":
        converted = _as_numbers(candidates, asked is not None, context)
    if candidates.filled and asked != "number" and converted is None:
        converted = _as_dates(candidates, asked is not None, context)
    if converted is None:
        return candidates if asked else cells

    n_placeholders = cells.filled - candidates.filled
    if n_placeholders and not converted.is_text:
        where = cells.point_to(pc.and_(cells.values.is_valid(), candidates.values.is_null()))
        context.notes.append(f"{where}. It was read as missing ({n_placeholders:,} such cells).")
    return converted


def _as_numbers(cells: Cells, asked: bool, context: FileContext) -> Cells | None:
    """Return the cells as numbers, or unchanged if they are codes, or None if neither."""
    file_mark = context.read.decimal or context.decimal
    is_ordinary = cells.all_match(_ORDINARY)
    if file_mark is None and context.decimal_point:
        has_comma = not is_ordinary and pc.match_substring(cells.values, ",").true_count
        file_mark = None if has_comma else "."
    if file_mark == "." and is_ordinary:
        values = to_numbers(cells, ".", file_mark)
        return finite_numbers(replace(cells, values=values), context.read)

    plain, unit = strip_notation(cells)
    if not asked and _are_codes(plain):
        context.notes.append(
            f"Column {cells.name!r} has leading zeros or very long numbers, so it was read as "
            f"codes. If they are amounts, use {show_read_option('types', {cells.name: 'number'})}."
        )
        return cells
    masks = which_numbers(plain, context.read)
    is_number = next(iter(masks.values()))
    if not all_true(is_number):
        if asked or _are_numbers_with_mistakes(cells, plain, is_number):
            raise _stray_value_error(cells, is_number, "number")
        if 2 * is_number.true_count >= cells.filled:
            where = cells.point_to(pc.invert(is_number))
            context.notes.append(f"{where} among numbers, so it was read as categories.")
        return None

    values = to_numbers(plain, masks, file_mark)
    if list(masks) == [","] and file_mark != ",":
        context.notes.append(f"Column {cells.name!r} was read with a decimal comma.")
    if unit:
        context.notes.append(f"Column {cells.name!r} was read as numbers, without the {unit}.")
    return finite_numbers(replace(cells, values=values), context.read)


def _are_numbers_with_mistakes(cells: Cells, plain: Cells, is_number: pa.Array) -> bool:
    """Return whether a column mixes decimal marks, or has many numbers and a few words."""
    by_mark = [which_numbers(plain, ReadOptions(decimal=mark))[mark] for mark in (".", ",")]
    if all_true(pc.or_(*by_mark)):
        return True
    n_numbers = pc.count_distinct(cells.values.filter(is_number)).as_py()
    n_words = pc.count_distinct(cells.values).as_py() - n_numbers
    return n_numbers > _MAX_SCALE_POINTS and (
        is_number.true_count / cells.filled >= 0.8 or n_words <= 3
    )


def _are_codes(cells: Cells) -> bool:
    """Return whether these digits would lose leading zeros, or their last places, as numbers."""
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
    as_codes = show_read_option("types", {cells.name: "category"})
    raise InputError(
        f"{cells.point_to(padded)}, with a leading zero, though most of it looks like numbers. "
        f"Say which it holds: {as_codes} for codes, or `number` for amounts."
    )


def _as_dates(cells: Cells, asked: bool, context: FileContext) -> Cells | None:
    dates = to_dates(cells, context.read)
    is_date = pc.if_else(cells.values.is_valid(), dates.is_valid(), None)
    if all_true(is_date):
        return replace(cells, values=dates)
    if asked or 2 * is_date.true_count >= cells.filled:
        raise _stray_value_error(cells, is_date, "date")
    return None


def _stray_value_error(cells: Cells, is_valid: pa.Array, kind: str) -> InputError:
    is_stray = pc.invert(is_valid)
    where = cells.point_to(is_stray)
    if is_valid.true_count:
        as_missing = show_read_option("missing", cells.first_value(is_stray))
        as_categories = show_read_option("types", {cells.name: "category"})
        return InputError(
            f"{where}, which is not a {kind} like the others ({is_valid.false_count:,} of "
            f"{cells.filled:,} cells are not). Correct it, read it as missing with {as_missing}, "
            f"or read the column as categories with {as_categories}."
        )
    if kind == "number":
        remedy = show_read_option("decimal", ",")
    else:
        remedy = show_read_option("date_format", "%d/%m/%Y")
        if cells.all_match(r"\d+"):
            remedy += (
                f", or read it as numbers with {show_read_option('types', {cells.name: 'number'})}"
            )
    return InputError(
        f"{where}, which is not a {kind}. Check the column, or give its notation, as in {remedy}."
    )


def _integers_if_whole(values: pa.Array) -> pa.Array:
    """Return floats as integers if they all are. 12 and 12.0 depend only on what saved the file."""
    if pa.types.is_floating(values.type):
        numbers = values.drop_null().to_numpy()
        if (np.abs(numbers) <= _MAX_EXACT_INTEGER).all() and (numbers == np.rint(numbers)).all():
            return values.cast(pa.int64())
    return values


def to_series(cells: Cells) -> pd.Series:
    values = _integers_if_whole(cells.values)
    if cells.is_text:
        return pd.Series(values, dtype="str", name=cells.name)
    if pa.types.is_boolean(values.type) and values.null_count:
        return pd.Series(values.to_pylist(), dtype="boolean", name=cells.name)
    return pd.Series(values.to_numpy(zero_copy_only=False), name=cells.name)
