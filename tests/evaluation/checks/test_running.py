import copy
import re
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Ridge

import cvtrack
from cvtrack.evaluation.checks.run_checks import check_data
from cvtrack.evaluation.prepare import prepare
from tests.support.running import ROOT

N = 120
ROWS = np.arange(N)
NOISE = np.random.default_rng(1).normal(size=(N, 4))
ODD = {
    "no columns": pd.DataFrame(index=ROWS),
    "all missing": pd.DataFrame({"a": [np.nan] * N, "b": [None] * N, "c": [pd.NaT] * N}),
    "constant": np.zeros((N, 3)),
    "extremes": np.where(NOISE > 1, np.inf, np.where(NOISE < -1, -np.inf, NOISE * 1e307)),
    "one dimension": NOISE[:, 0],
    "images": NOISE.reshape(N, 2, 2),
    "list of images": list(NOISE.reshape(N, 2, 2)),
    "complex": NOISE * 1j,
    "strings": NOISE.astype(str),
    "bytes": [bytes([255, row]) for row in ROWS],
    "records": [{"a": row, str(row % 3): "x"} for row in ROWS],
    "ragged": [list(NOISE[row, : 1 + row % 4]) for row in ROWS],
    "objects": [object() for _ in ROWS],
    "series": pd.Series(NOISE[:, 0]),
    "structured": np.rec.fromarrays(NOISE.T),
    "empty sparse": sparse.csr_array((N, 1_000_000)),
    "same names": pd.DataFrame(NOISE, columns=["id", "id", 3, ("a", 1)]),
    "two header rows": pd.DataFrame(NOISE, columns=pd.MultiIndex.from_product([["a", "b"], [1, 2]])),
    "pandas types": pd.DataFrame(
        {
            "lists": [[row] for row in ROWS],
            "pairs": [(row % 2, row % 3) for row in ROWS],
            "mixed": [1, "a", None, 2.5] * 30,
            "nullable": pd.array([1, None] * 60, dtype="Int64"),
            "boolean": pd.array([True, None, False] * 40),
            "arrow": pd.array([1.5, None] * 60, dtype="double[pyarrow]"),
            "arrow time": pd.array([pd.Timestamp(0), None] * 60, dtype="timestamp[s][pyarrow]"),
            "category": pd.cut(NOISE[:, 0], 3),
            "period": pd.PeriodIndex(["2020-01", None] * 60, freq="M"),
            "duration": pd.to_timedelta(NOISE[:, 1], unit="D"),
            "decimal": [Decimal(int(row % 7)) for row in ROWS],
            "sparse": pd.arrays.SparseArray(ROWS % 3),
        }
    ),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ODD)
def test_odd_data_is_checked_quietly(found, name):
    y = np.random.default_rng(2).normal(size=N)
    assert found(ODD[name], y) == found(ODD[name], y > 0) == {}


def test_a_check_that_cannot_run_says_so_without_quoting_the_error(found):
    class Touchy:
        def __hash__(self):
            raise RuntimeError("secret")

    findings = found([Touchy() for _ in range(50)], np.arange(50.0))
    assert "RuntimeError" in findings["check_skipped"]
    assert "secret" not in str(findings)
    assert "few_rows" in findings


@settings(max_examples=60)
@given(st.integers(6, 400), st.integers(1, 30), st.sampled_from([2, 5, 40, 10**6]), st.booleans(), st.integers(0, 999))
def test_independent_noise_shows_nothing_but_its_size(found, n_rows, n_columns, levels, classes, seed):
    rng = np.random.default_rng(seed)
    y = rng.permutation(n_rows) % 2 if classes else rng.normal(size=n_rows)
    assert set(found(rng.integers(levels, size=(n_rows, n_columns)), y, outer=2)) <= {"few_rows", "few_positives"}


def faulty(rng):
    patient = rng.integers(100, size=500)
    X = pd.DataFrame({"patient": [f"SECRET{item}" for item in patient], "dose": 7_654_321 + rng.random(500)})
    X = X.assign(day=pd.date_range("1987-01-01", periods=500), leak=X["dose"] * 2).iloc[np.sort(np.r_[:500, :50])]
    return X, X["dose"].to_numpy()


def test_findings_repeat_quote_no_cell_and_leave_the_data_alone(found, rng):
    X, y = faulty(rng)
    before, findings = copy.deepcopy(X), found(X, y)
    assert set(findings) == {"target_leak", "duplicate_rows", "identifier_column", "time_order"}
    assert findings == found(X, y)
    assert not re.search("SECRET|654|1987", str(findings))
    pd.testing.assert_frame_equal(X, before)


def test_missing_cells_of_an_array_stay_missing(found):
    X = np.where(NOISE > 1, np.nan, NOISE)
    found(X, NOISE[:, 0])
    assert np.isnan(X).sum() == (NOISE > 1).sum()


def test_sealed_rows_change_no_finding(rng):
    X, y = faulty(rng)
    evaluation = prepare(DummyRegressor(), X, y, holdout=0.3)
    sealed, other_X, other_y = evaluation.plan.holdout.positions(), X.copy(), y.copy()
    other_X.iloc[sealed], other_y[sealed] = X.iloc[[0] * len(sealed)], rng.permutation(y[sealed])
    other = replace(evaluation, data=replace(evaluation.data, X=other_X, y=pd.Series(other_y)))
    assert check_data(other) == check_data(evaluation) != []


def test_findings_reach_the_result_and_come_back_from_mlflow(store, plain):
    X, y = plain
    result = cvtrack.run(Ridge(), X.assign(leak=y), y, n_jobs=0, track="outer")
    assert [finding.code for finding in result.findings] == ["target_leak"]
    assert cvtrack.load(result.run_id).findings == result.findings


def test_every_code_has_a_section_in_the_docs():
    source = "".join(path.read_text() for path in (ROOT / "cvtrack" / "evaluation").rglob("*.py"))
    sections = re.findall(r"^### `(\w+)`", (ROOT / "docs" / "checks.md").read_text(), re.MULTILINE)
    assert set(re.findall(r'Finding\(\s*"(\w+)"', source)) == set(sections)
