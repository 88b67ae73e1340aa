import json
import pickle
import sys
from dataclasses import replace
from types import ModuleType

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import cvtrack
from cvtrack.api.reproduce.diff import diff_records
from cvtrack.api.reproduce.find_data import stored_data
from cvtrack.api.reproduce.stored_run import StoredRun
from cvtrack.evaluation.prepare import prepare
from cvtrack.exceptions import ChangedDataError, InputError
from cvtrack.tracking.provenance.collect import collect_provenance
from cvtrack.tracking.provenance.experiment_file import resolved_settings
from tests.support.running import cli, untracked


def test_a_dataframe_run_is_reproduced_from_python_and_from_a_file(store, frame, quick, monkeypatch):
    encode = make_column_transformer(
        (StandardScaler(), make_column_selector(dtype_include=np.number)),
        (OneHotEncoder(sparse_output=False), ["ward"]),
    )
    X, y = frame[["ward", "dose", "age"]], frame["sick"]
    quick |= {"outer": KFold(3), "space": {"logisticregression__C": [0.1, 1, 10]}, "analyses": {"importance": 1}}
    with config_context(transform_output="pandas"):
        first = cvtrack.run(make_pipeline(encode, LogisticRegression()), X, y, groups=frame["patient"], **quick)

    monkeypatch.setattr(KFold, "split", None)  # whatever a later version would draw, the stored rows are used
    again = cvtrack.reproduce(first.run_id, X, y, n_jobs=0)
    assert isinstance(again, cvtrack.Result)
    assert (again.verdict, again.changes, again.score) == ("identical", [], first.score)
    assert again.run_id != again.original.run_id == first.run_id
    assert list(again.record.analyses) == ["importance"]
    assert (again.model[-1].coef_ == first.model[-1].coef_).all()

    frame.to_csv("visits.csv", index=False)
    done = cli("reproduce", again.run_id, "--data", "visits.csv", "--n-jobs", 0, "--json")
    assert (done.returncode, json.loads(done.stdout)["verdict"]) == (0, "identical")


NOTEBOOK = """
import numpy as np
from sklearn.linear_model import LogisticRegression

class Halves:
    def split(self, X, y, groups):
        rows = np.arange(len(X))
        return [(rows[at::2], rows[1 - at :: 2]) for at in (0, 1)]

def model(trial):
    return LogisticRegression(C=trial.suggest_float("C", 0.1, X.shape[1]))

def older(estimator, X, y):
    return float(np.average(estimator.predict(X) == y, weights=frame["age"][X.index]))
"""


def test_a_notebook_run_needs_trust_and_what_was_withheld(store, frame, quick, monkeypatch, capsys):
    main = ModuleType("__main__")
    monkeypatch.setitem(sys.modules, "__main__", main)
    X, y = frame[["dose"]], frame["sick"]
    vars(main).update(X=X, frame=frame)
    exec(NOTEBOOK, vars(main))
    first = cvtrack.run(main.model, X, y, scoring=["accuracy", main.older], **quick | {"inner": main.Halves()})
    said = capsys.readouterr().err
    assert "need --trust, for a pickle in `models.model`." in said
    assert "`scoring` is not stored, as it holds the DataFrame `frame`" in said

    with monkeypatch.context() as patch:
        for name in ("load", "loads", "Unpickler"):
            patch.setattr(pickle, name, None)
        assert cvtrack.load(first.run_id).score == first.score
        for command in (["show", first.run_id], ["list"], ["compare", first.run_id, first.run_id]):
            assert cli(*command).returncode == 0

    with pytest.raises(InputError, match=r"scoring=\.\.\."):
        cvtrack.reproduce(first.run_id, X, y, trust=True)
    scoring = ["accuracy", main.older]
    with pytest.raises(InputError, match=r"- a pickle in `models.model`\nThese can run any code"):
        cvtrack.reproduce(first.run_id, X, y, scoring=scoring)
    for how in ({"trust": True}, {"model": main.model}):
        again = cvtrack.reproduce(first.run_id, X.copy(), y, scoring=scoring, n_jobs=0, **how)
        assert (again.verdict, again.changes) == ("identical", [])


def stored(X, y, **roles):
    """A run as it would be fetched, without a store."""
    arguments = {"outer": 2, "scoring": "accuracy"} | roles
    evaluation, result = prepare(DummyClassifier(), X, y, **arguments), untracked(DummyClassifier(), X, y, **arguments)
    record = result.record.with_info(provenance=json.loads(json.dumps(collect_provenance(evaluation).facts)))
    return StoredRun(replace(result, record=record), resolved_settings(evaluation), "", "", False)


def rich(frame):
    return frame.assign(
        ward=frame["ward"].astype("category"),
        small=frame["dose"].astype("float32"),
        count=pd.array([None, *range(71)], dtype="Int64"),
        zip=[f"0{at % 7}100" for at in range(72)],
        day=pd.date_range("2024-01-01", periods=72, unit="ns"),
        zoned=pd.date_range("2024-03-01", periods=72, tz="Europe/Oslo"),
        flag=frame["age"] > 50,
        note=pd.Series([f"seen on {item}" for item in frame["ward"]], dtype=object),
    )


INPUTS = {
    "table": lambda given: (
        given.drop(columns="sick"),
        given["sick"],
        {"time": given["day"], "sample_weight": given["age"]},
    ),
    "array": lambda given: (
        given[["age", "dose"]].to_numpy(),
        given["sick"].to_numpy(),
        {"time": given["zoned"].array},
    ),
    "texts": lambda given: (
        given["note"].tolist(),
        given["flag"],
        {"groups": given["patient"].tolist(), "holdout": 0.2},
    ),
    "series": lambda given: (given["zip"], given["sick"], {"sample_weight": 1 / given["age"].to_numpy()}),
}


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("case", INPUTS)
def test_python_objects_are_rebuilt_exactly_from_a_file(case, suffix, frame, tmp_path):
    table, path = rich(frame), tmp_path / f"t.{suffix}"
    X, y, roles = INPUTS[case](table)
    getattr(table.iloc[:, ::-1], f"to_{suffix}")(path)
    found = stored_data(stored(X, y, **roles), data=path)
    assert type(found.X) is type(X)
    assert pd.DataFrame(found.X).equals(pd.DataFrame(X))
    assert found.y.tolist() == list(y)


def test_floats_come_back_as_pandas_read_them(frame, tmp_path):
    frame.to_csv(path := tmp_path / "t.csv")
    X = pd.read_csv(path)[["dose"]]
    assert stored_data(stored(X, frame["sick"]), data=path).X.equals(X)


def test_a_file_that_is_not_the_data_is_refused_by_column(frame, tmp_path):
    run, path = stored(frame[["dose", "age", "ward"]], frame["sick"]), tmp_path / "t.csv"
    frame.assign(age=frame["age"] + 0.25, sick=frame["sick"][::-1].to_numpy()).drop(columns="ward").to_csv(path)
    with pytest.raises(ChangedDataError) as refusal:
        stored_data(run, data=path)
    assert refusal.value.changes == [
        "Column 'age' has other values.",
        "Column 'ward' is in no column of the file.",
        "The target has other values.",
    ]
    with pytest.raises(ChangedDataError, match="Column 'dose' has other values"):
        stored_data(run, frame[["dose", "age", "ward"]].round(12), frame["sick"])
    with pytest.raises(InputError, match="Pass the same `X` and `y`"):
        stored_data(run)


def test_the_verdict_names_the_first_fit_that_differs(frame):
    old = untracked(LogisticRegression(), frame[["dose"]], frame["sick"], space={"C": [1, 2]}, sampler="grid").record
    assert diff_records(old, old).verdict == "identical"

    def moved(by):
        trials = old.trials.copy()
        trials.loc[(trials["fold"] >= 2) & (trials["number"] == 0), "inner_3"] += by
        return diff_records(old, replace(old, trials=trials))

    assert [moved(by).verdict for by in (1e-12, 1e-4, np.nan)] == ["within tolerance", "different", "different"]
    assert moved(1e-4).first_difference.startswith("LogisticRegression, fold 2, trial 0: the score on inner fold 3 was")
    assert diff_records(old, replace(old, trials=old.trials[:-1])).first_difference.endswith(
        "only one of the runs has it"
    )

    tested = old.predictions["LogisticRegression"]
    shifted = replace(tested, responses=tested.responses | {"proba": tested.responses["proba"] * 0.99})
    found = diff_records(old, replace(old, predictions=old.predictions | {"LogisticRegression": shifted}))
    assert (found.verdict, "fold 1, refit: the proba of row" in found.first_difference) == ("different", True)
