"""However a table was saved, it comes back as it was, or is refused with the cause."""

import csv
import gzip
import io
import unicodedata
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cvtrack.data.tables.load import load_table
from cvtrack.exceptions import InputError

FRAME = pd.DataFrame(
    {
        "age": [34, 51, 29, 62, 45, 38],
        "income": [1234.5, -20.25, np.nan, 98765.125, 0.5, 1.234],
        "city": ["Zürich", "São Paulo", "Köln, Altstadt; Süd", 'The "Bay"', None, "Genève"],
        "zip": ["01067", "80331", "04109", "10115", "01067", "50667"],
        "seen": pd.to_datetime([f"2024-03-{day:02}" for day in (1, 5, 13, 20, 28, 31)]).as_unit("us"),
        "smoker": [True, False, False, True, True, False],
        "y": ["yes", "no", "no", "yes", "no", "yes"],
    }
)


def saved(**options):
    return FRAME.to_csv(**{"index": False, "lineterminator": "\n", **options})


def zipped(**parts):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, text in parts.items():
            archive.writestr(name, text)
    return buffer.getvalue()


def assert_original(table):
    pd.testing.assert_frame_equal(table.X.assign(y=table.y), FRAME, check_exact=True)


VARIANTS = {
    "clean": saved(),
    "tabs": saved(sep="\t"),
    "pipes": saved(sep="|"),
    "german": saved(sep=";", decimal=",", date_format="%d.%m.%Y", lineterminator="\r\n").encode("cp1252"),
    "quoted decimal commas": saved(decimal=","),
    "thousands": saved(float_format="{:,.3f}".format),
    "byte-order mark": saved(quoting=csv.QUOTE_ALL).encode("utf-8-sig"),
    "utf-16": saved(sep="\t").encode("utf-16"),
    "decomposed accents": unicodedata.normalize("NFD", saved()),
    "old mac": saved(lineterminator="\r"),
    "title": "Visits, by city\n\n" + saved(),
    "padded title": "Visits,,,,,,\n,,,,,,\n" + saved(),
    "separator line": "sep=;\n" + saved(sep=";"),
    "empty rows": saved(lineterminator="\n\n  \n,,,,,,\n"),
    "padded names": saved(header=[f" {name}\u00a0" for name in FRAME]),
    "trailing separators": saved(lineterminator=",\n"),
    "trailing separators below the header": saved(lineterminator=",\n").replace(",\n", "\n", 1),
    "saved index": saved(index=True),
    "index saved twice": saved(index=True, index_label="Unnamed: 0"),
    "missing as NULL": saved(na_rep="NULL"),
    "month first": saved(date_format="%m/%d/%Y"),
    "month names": saved(date_format="%d-%b-%y"),
    "gzip": gzip.compress(saved().encode()),
    "zip": zipped(table=saved()),
    "parquet": FRAME.to_parquet(),
    "parquet with other types": FRAME.astype({"age": "float32", "city": "category"}).set_axis([*"uvwxyz"]).to_parquet(),
    "parquet with delta encoding": FRAME.to_parquet(use_dictionary=False, column_encoding={"city": "DELTA_BYTE_ARRAY"}),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_variants_give_the_original(load, name):
    assert_original(load(VARIANTS[name]))


@pytest.mark.parametrize("word", ["é", "€5", "£1", "Seë Mâmö"])
def test_utf8_is_recognised_from_one_late_word(load, word):
    assert load("x,y\n" + "abcdefghijklmnopqrstuvwxyz,0\n" * 10_000 + f"{word},1\n").X.x.iloc[-1] == word


def test_workbook_gives_the_original_from_the_sheet_that_names_the_target(workbook):
    rows = [["Visits"], [], list(FRAME), *FRAME.astype(object).to_numpy().tolist()]
    table = load_table(workbook({"About": [["Read me"]], "Data": rows}), target="y")
    assert_original(table)
    assert "'Data'" in table.notes[0]


def test_two_possible_sheets_need_a_choice(load, workbook):
    book = workbook({str(year): [["x", "y"], [year, 0], [1.234, 1]] for year in (2024, 2025)}).read_bytes()
    with pytest.raises(InputError, match="--read sheet=2024"):
        load(book)
    with pytest.raises(InputError, match="Did you mean '202"):
        load(book, "sheet=2026")
    assert load(book, "sheet=2025").X.x.tolist() == load(book, "sheet=2").X.x.tolist() == [2025, 1.234]
    assert load(book, "sheet=2", "decimal=,").X.x.tolist() == [2025, 1.234]


def test_a_cell_merged_downwards_belongs_to_each_row(workbook):
    rows = [["site", "y"], ["north", 0], [None, 1], [None, 1]]
    assert load_table(workbook({"Data": rows}, merged=["A2:A3"]), target="y").X.site.count() == 2


def test_number_cells_do_not_settle_the_notation_of_text_cells(load, workbook):
    with pytest.raises(InputError, match="--read decimal"):
        load(workbook({"Data": [["x", "z", "y"], ["1.234", 0.5, 0], ["2.500", 1.5, 1]]}).read_bytes())


def test_no_row_is_taken_for_a_comment_or_a_quotation(load):
    assert load("x,y\n#1,a\n't Hart,b\n5\" disk,a\nJames',b\n").X.x.tolist() == ["#1", "'t Hart", '5" disk', "James'"]


def test_a_label_spelled_like_the_target_is_not_the_header(load):
    assert load(",x,churn\n0,5,churn\n1,6,stay\n", target="churn").y.tolist() == ["churn", "stay"]
    with pytest.raises(InputError, match="not a column"):
        load("x,y\n5,churn\n6,stay\n7,go\n", target="churn")


@pytest.mark.parametrize(
    ("content", "setting", "expected"),
    [
        ('x\ty\n"Big" deal\ta\nno\tb\n', "quotes=false", ['"Big" deal', "no"]),
        (",Inputs,,Y\nx,v,w,y\n1,2,3,a\n4,5,6,b\n", "header_row=2", [1, 4]),
    ],
)
def test_the_option_that_a_refusal_names_settles_it(load, content, setting, expected):
    with pytest.raises(InputError, match=f"--read {setting}"):
        load(content)
    assert load(content, setting).X.x.tolist() == expected


def test_separator_and_encoding_can_be_given(load):
    content = "x   y\n Жил  a\n Ёж   b\n".encode("koi8-r")
    assert load(content, "separator=space", "encoding=koi8-r").X.x.tolist() == ["Жил", "Ёж"]
    with pytest.raises(InputError, match="not in utf-8"):
        load(content, "encoding=utf8")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("\n \n", "empty"),
        ("x,y\n", "no rows"),
        ("x,y, x\n1,a,2\n", "Columns 1 and 3 are both named 'x'"),
        ("x,z,y\n1,2,a\n\n3,b\n", "Row 4 has 2 cell"),
        ("x,y,z\n1,a,2\n3,b,4\n1,5,a,\n", "Row 4 has 4 cell"),
        ('x,y\n1,a\n2,"b\n3,a\n', "quote in line 3"),
        ("x,y\n1,a\nx,y\n2,b\n", "Row 3 repeats the column names"),
        ("k,x,y\na,1,2\nb,3,4\nTotal,4,6\n", "last row, 4"),
        (gzip.compress(saved().encode())[:-20], "cannot be read"),
        (FRAME.to_parquet()[:-20], "cannot be read"),
        (zipped(a="x", b="y"), "archive"),
        (zipped(**{"xl/workbook.xml": "<"}), "workbook cannot be read"),
        (b"\xd0\xcf\x11\xe0" + bytes(100), "Save it as plain xlsx"),
        (np.random.default_rng(0).bytes(2_000), "not CSV"),
        (pd.DataFrame({"x": [["a"], ["b"]], "y": [0, 1]}).to_parquet(), "'x' holds list"),
    ],
    ids=range(16),
)
def test_broken_files_are_refused_with_the_cause(load, content, message):
    with pytest.raises(InputError, match=message):
        load(content)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"gone\.csv' does not exist"):
        load_table(tmp_path / "gone.csv", target="y")


PROPERTY = settings(derandomize=True, max_examples=60, deadline=None, suppress_health_check=list(HealthCheck))


@PROPERTY
@given(
    rows=st.lists(st.tuples(st.floats(-1e14, 1e14), st.text("é,;|\t\n\"'# y", max_size=6)), min_size=2, max_size=8),
    separator=st.sampled_from(",;\t|"),
    decimal=st.sampled_from(".,"),
)
def test_any_numbers_and_texts_survive_a_round_trip(load, rows, separator, decimal):
    frame = pd.DataFrame([(x, f"<{text}>", 0.5, at % 2) for at, (x, text) in enumerate(rows)], columns=[*"xthy"])
    table = load(frame.to_csv(index=False, sep=separator, decimal=decimal))
    assert table.X.to_dict("list") == frame.drop(columns="y").to_dict("list")


@PROPERTY
@given(cells=st.lists(st.text("0129.,-+eE/: %$()T٣", max_size=10), min_size=2, max_size=4))
def test_any_cells_are_read_or_refused_on_purpose(column, cells):
    try:
        table = column(cells)
    except InputError as error:
        assert "'x'" in str(error)  # noqa: PT017
    else:
        assert len(table.X) == len(cells)
