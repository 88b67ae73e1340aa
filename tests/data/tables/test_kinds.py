import numpy as np
import pandas as pd
import pytest

from cvtrack.exceptions import InputError

MANY = [str(number) for number in range(100, 130)]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "7"], [1234.5, 7]),
        (["1.234,5", "2.000"], [1234.5, 2000]),
        (["1\u202f234,5", "1'000"], [1234.5, 1000]),
        (["12,34,567", "1"], [1234567, 1]),
        (["\u22121.5", "(2.5)", "3.5-", "+4", "\uff15"], [-1.5, -2.5, -3.5, 4, 5]),
        (["$1,200.50", "-$3", "($4)"], [1200.5, -3, -4]),
        (["12,5 %", "3 %"], [12.5, 3]),
        (["1e-3", ".5", "2."], [0.001, 0.5, 2]),
        (["1", "#DIV/0!", "-", "?", "n/a"], [1, *[np.nan] * 4]),
        (["1700000000000000001", "1700000000000000002"], [1700000000000000001, 1700000000000000002]),
    ],
)
def test_numbers_as_people_write_them(column, cells, expected):
    np.testing.assert_array_equal(column(cells).X.x.to_numpy(), expected)


@pytest.mark.parametrize(("cells", "separator"), [(["1.234", "12"], ";"), (["1,234", "12"], ",")])
def test_a_mark_before_three_digits_is_not_guessed(column, cells, separator):
    with pytest.raises(InputError, match=r"row 2.*--read decimal=.*read: \{decimal"):
        column(cells, separator=separator)
    assert {column(cells, f"decimal={mark}", separator=separator).X.x[0] for mark in ".,"} == {1.234, 1234}


def test_other_columns_settle_the_mark(load):
    assert load("x;z;y\n1.234;0,5;a\n2.000;1;b\n").X.x.tolist() == [1234, 2000]
    assert load("x;z;y\n1.234;0.5;a\n2.000;1;b\n").X.x.tolist() == [1.234, 2]
    assert load("x,y\n1.234,a\n2.000,b\n").X.x.tolist() == [1.234, 2]


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "120"],
        ["008.45", "250.01"],
        ["12345678901234567890123", "12345678901234567890124"],
        ["0", "1", "2", "3+"],
        ["None", "Some", "-", "Na"],
        ["1.2.3", "1.10.0"],
        ["$5", "€5"],
        ["0x10", "0x1F"],
        ["now", "today"],
        ["10-19", "20-29"],
    ],
)
def test_codes_and_words_stay_as_written(column, cells):
    assert column(cells).X.x.tolist() == cells


def test_a_stray_word_is_refused_and_each_remedy_works(column):
    cells = [*MANY, "pending"]
    with pytest.raises(InputError, match=r"'x' holds 'pending' in row 32.*missing=pending.*types=x:category"):
        column(cells)
    assert column(cells, "missing=pending").X.x.sum() == sum(range(100, 130))
    assert column(cells, "types=x:category").X.x.tolist() == cells


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1.5", "2,5", "3.5"], "'2,5' in row 3"),
        ([*MANY, "5%"], "'5%' in row 32"),
        ([*MANY, "07"], "'07' in row 32"),
        (["1", "-Infinity"], "-inf in row 3"),
        (["1", "1e999"], "inf in row 3"),
        (["2024-01-31", "2024-02-30", "2024-03-01"], "'2024-02-30' in row 3"),
        (["13/01/2024", "01/14/2024", "15/01/2024"], "'01/14/2024' in row 3"),
    ],
)
def test_a_cell_that_does_not_fit_is_named(column, cells, message):
    with pytest.raises(InputError, match=message):
        column(cells)


def test_missing_spellings_can_be_added_and_taken_back(column):
    assert column(["-999.0", "-inf", "2"], "missing=-999", "missing=inf").X.x.isna().tolist() == [True, True, False]
    assert column(["NA", "EU"], "not_missing=NA").X.x.tolist() == ["NA", "EU"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["2024-01-02", "2024-01-03T04:05:06"], ["2024-01-02", "2024-01-03 04:05:06"]),
        (["2024-01-02 03:00+01:00", "2024-07-02 03:00+02:00"], ["2024-01-02 02:00", "2024-07-02 01:00"]),
        (["2024/01/02", "-"], ["2024-01-02", None]),
        (["02/01/2024", "31/01/2024 13:30"], ["2024-01-02", "2024-01-31 13:30"]),
        (["1/2/24 1:30 PM", "1/31/24 12:05 AM"], ["2024-01-02 13:30", "2024-01-31 00:05"]),
        (["2 May 2024", "3 Jan 2024"], ["2024-05-02", "2024-01-03"]),
        (["May 2, 2024", "January 3, 2024"], ["2024-05-02", "2024-01-03"]),
    ],
)
def test_dates_as_people_write_them(column, cells, expected):
    expected = pd.Series([pd.Timestamp(date) for date in expected], dtype="datetime64[us]", name="x")
    pd.testing.assert_series_equal(column(cells).X.x, expected)


def test_day_and_month_are_not_guessed(column):
    cells = ["01/01/2025", "03/04/2025"]
    with pytest.raises(InputError, match=r"'03/04/2025' in row 3.*--read date_format=%d/%m/%Y"):
        column(cells)
    assert column(cells, "date_format=%d/%m/%Y").X.x[1] == pd.Timestamp("2025-04-03")
    assert column(cells, "date_format=%m/%d/%Y").X.x[1] == pd.Timestamp("2025-03-04")


def test_digits_are_dates_on_request(column):
    table = column(["20250403", "20250404"], "types=X:date", "date_format=%Y%m%d")
    assert table.X.x[0] == pd.Timestamp("2025-04-03")
    with pytest.raises(InputError, match="'%Q' is not valid"):
        column(["a", "b"], "date_format=%Q")


def test_booleans_keep_their_gaps(column):
    assert column(["TRUE", "false", ""]).X.x.equals(pd.Series([True, False, None], dtype="boolean"))
