import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

from cvtrack.cli.flags import parse_pairs
from cvtrack.data.tables.load import ColumnSummary, load_table
from cvtrack.data.tables.options import ReadOptions
from cvtrack.exceptions import InputError

VISITS = ",Visit ID,Patient ,Day,w,note,blank,age,Y\n0,1,7,2024-01-01,1,a,,30,no\n1,2,7,2024-01-02,2.5,b,,,yes\n"


def targets(values):
    return "x,y\n" + "".join(f"{at % 3},{value}\n" for at, value in enumerate(values))


def test_every_column_gets_a_role_and_only_features_are_in_x(load):
    table = load(VISITS, groups="patient", time="DAY", sample_weight="w", drop=["Note"])
    assert table.summary == (
        ColumnSummary("Unnamed: 0", "ignored", "number", 0, 2),
        ColumnSummary("Visit ID", "ignored", "number", 0, 2),
        ColumnSummary("Patient", "groups", "number", 0, 1),
        ColumnSummary("Day", "time", "date", 0, 2),
        ColumnSummary("w", "sample_weight", "number", 0, 2),
        ColumnSummary("note", "dropped", None, None, None),
        ColumnSummary("blank", "ignored", "empty", 2, 0),
        ColumnSummary("age", "feature", "number", 1, 1),
        ColumnSummary("Y", "target", "category", 0, 2),
    )
    assert list(table.X) == ["age"]
    assert (table.groups.tolist(), table.sample_weight.tolist()) == ([7, 7], [1, 2.5])
    assert all(repr(name) in " ".join(table.notes) for name in ("Unnamed: 0", "Visit ID", "blank"))
    assert "Visit ID" in load(VISITS, "types=visit id:number").X


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        ({"groups": "patiant"}, "Did you mean 'Patient'"),
        ({"drop": ["agee"]}, "Did you mean 'age'"),
        ({"groups": "y"}, "is the target"),
        ({"drop": ["y"]}, "is the target"),
        ({"time": "note"}, "'a' in row 2, which is not a date"),
        ({"sample_weight": "note"}, "'a' in row 2, which is not a number"),
        ({"family": "regression"}, "'no' in row 2, which is not a number"),
        ({"target": "day"}, "holds dates"),
        ({"target": "patient"}, "is 7 in every row"),
        ({"target": "blank"}, "leaves no row"),
        ({"drop": ["patient", "day", "w", "note", "age", "y"], "target": "visit id"}, "No column is left"),
    ],
)
def test_roles_that_cannot_work_are_refused(load, roles, message):
    with pytest.raises(InputError, match=message):
        load(VISITS, **roles)


@pytest.mark.parametrize(
    ("values", "task", "remedy"),
    [
        ([0, 1, "1.0"], "classification", "--task regression"),
        ([1, 2, 3] * 5, "classification", "--task regression"),
        (list(range(11)) * 3, "regression", "--task classification"),
        ([0.5, 1.5, 0.5], "regression", "fractions"),
        (["a", "b", "c"], "classification", "3 labels"),
    ],
)
def test_an_inferred_task_is_announced(load, values, task, remedy):
    table = load(targets(values))
    assert table.family == task
    assert remedy in table.notes[-1]


def test_a_given_task_stands(load):
    table = load(targets([1, 2, 3] * 5), family="regression")
    assert (table.family, table.notes) == ("regression", ())


def test_labels_take_their_most_frequent_spelling(load):
    content = targets(["YES", "yes ", "yes", "no"])
    table = load(content)
    assert table.y.tolist() == ["yes", "yes", "yes", "no"]
    assert "'YES' as 'yes'" in table.notes[0]
    assert load(content, "types=y:text").y.nunique() == 3


def test_categories_of_a_feature_keep_their_case_aloud(column):
    table = column(["AA", "Aa"])
    assert table.X.x.is_unique
    assert "'AA' and 'Aa'" in table.notes[-1]


@pytest.mark.parametrize("role", ["target", "groups", "time", "sample_weight"])
def test_incomplete_rows_are_refused_or_dropped_aloud(load, role):
    content = "x,r,y\n1,1,0\n\nNA,NA,1\n3,2,1\n"
    with pytest.raises(InputError, match=r"'r' is missing in 1 of 3 rows, first in row 4.*drop_incomplete=true"):
        load(content, **{role: "r"})
    table = load(content, "drop_incomplete=true", **{role: "r"})
    assert table.X.x.equals(pd.Series([1, 3]))
    assert table.y.index.equals(table.X.index)
    assert "dropped" in table.notes[0]


@pytest.mark.parametrize(
    "ids", [["007", "7", "07"], ["1.1", "1.10"], ["1e3", "1000"], ["9007199254740992", "9007199254740993"]]
)
def test_group_ids_are_not_merged_as_numbers(column, ids):
    assert column(ids, groups="x").groups.is_unique


def test_a_whole_group_id_saved_as_a_float_is_not_split_off(column):
    assert column(["12", "12.0", " 12"], groups="x").groups.tolist() == [12, 12, 12]


@pytest.mark.parametrize(("ids", "message"), [(["p1", "P1"], "one group"), (["1.23457E+15", "5"], "rounded")])
def test_doubtful_group_ids_are_refused(column, ids, message):
    with pytest.raises(InputError, match=f"{message}.*types=x:text"):
        column(ids, groups="x")
    assert column(ids, "types=x:text", groups="x").groups.tolist() == ids


def test_a_dataframe_keeps_its_types_and_gets_the_checks():
    frame = pd.DataFrame(
        {"code": ["1", "2", "NA"], "size": np.float32([1, 2, 3]), "y": pd.Categorical(["a", None, "b"])},
        index=[9, 9, 4],
    )
    with pytest.raises(InputError, match="first in row 2"):
        load_table(frame, target="y")
    table = load_table(frame, target="Y", read=ReadOptions(drop_incomplete=True))
    pd.testing.assert_frame_equal(table.X, frame.iloc[[0, 2], :2].reset_index(drop=True))
    with pytest.raises(InputError, match=r"'size' is infinite.*row 3"):
        load_table(frame.assign(size=[1, 2, np.inf]), target="y")


def test_repeated_settings_add_up():
    read = ReadOptions(**parse_pairs(["missing=x", "types=a:date", "missing=-999", "types=b:text", "sheet=B"]))
    assert read == ReadOptions(missing=["x", "-999"], types={"a": "date", "b": "text"}, sheet="B")


@pytest.mark.parametrize("setting", ["shet=1", "separator=;;", "encoding=zip", "types=a", "decimal=;", "header_row=0"])
def test_bad_settings_are_refused(setting):
    with pytest.raises(ValidationError, match=setting.partition("=")[0]):
        ReadOptions(**parse_pairs([setting]))
