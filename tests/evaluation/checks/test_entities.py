import re

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import make_blobs
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import GroupKFold

from tests.support.running import EXAMPLES, ROOT, untracked

DOCS = ROOT / "docs" / "checks.md"


@pytest.fixture(scope="module")
def liver():
    X = pd.read_csv(EXAMPLES / "data" / "liver_visits.csv")
    return X, X.pop("died")


def test_liver_visits_warn_until_the_patients_are_the_groups(found, liver):
    X, y = liver
    assert list(found(X, y)) == ["identifier_column"]
    assert "Pass 'patient' as `groups`" in found(X, y)["identifier_column"]
    assert "'age'" in found(X.drop(columns="patient"), y)["repeated_entities"]
    assert "'x7'" in found(X.rename(columns={"patient": "x7"}), y)["identifier_column"]
    assert found(X.drop(columns="patient"), y, groups=X["patient"]) == {}


def test_a_random_split_flatters_the_liver_score_as_the_docs_say(liver):
    X, y = liver[0].drop(columns="patient").astype({"sex": "category"}), liver[1]
    model = HistGradientBoostingClassifier()
    random, grouped = untracked(model, X, y), untracked(model, X, y, groups=liver[0]["patient"])
    assert random.interval[0] > grouped.interval[1]
    figures = re.findall(r"^\| (?:Rows at random|Whole patients) \| ([\d.]+)", DOCS.read_text(), re.MULTILINE)
    assert [random.score, grouped.score] == pytest.approx([float(item) for item in figures], abs=0.01)


def test_splits_that_already_keep_entities_together_raise_nothing(found, liver):
    X, y = liver
    assert found(X, y, outer=list(GroupKFold(5).split(X, y, X["patient"]))) == {}


def test_groups_that_are_too_fine_still_warn(found, liver):
    X, y = liver
    assert "'patient'" in found(X, y, groups=X.index // 2)["identifier_column"]


def test_a_forecast_may_know_its_entities(found, liver):
    X, y = liver
    assert found(X, y, time=X["day"]) == {}


@pytest.mark.parametrize(("patients", "visits", "noise"), [(30, 5, 0.1), (100, 2, 0.05), (20, 20, 0.2), (600, 5, 0.2)])
def test_near_copies_are_found_without_any_identifier(found, rng, patients, visits, noise):
    patient = rng.permutation(np.repeat(np.arange(patients), visits))
    X = rng.normal(size=(patients, 10))[patient] + rng.normal(0, noise, (len(patient), 10))
    assert "near copy" in found(X, patient % 2)["repeated_entities"]
    assert found(X, patient % 2, groups=patient) == {}


@pytest.mark.parametrize("name", ["customer_id", "Subject", "userId", "patient no"])
def test_a_repeated_column_named_like_an_identifier(found, plain, rng, name):
    X, y = plain
    assert repr(name) in found(X.assign(**{name: rng.integers(200, size=600)}), y)["identifier_column"]
    assert found(X.assign(**{name: rng.permutation(600)}), y) == {}


@pytest.mark.parametrize("name", ["customer_age", "paid", "humid", "users"])
def test_other_names_are_not(found, plain, rng, name):
    X, y = plain
    assert found(X.assign(**{name: rng.integers(200, size=600)}), y) == {}


def test_rounded_measurements_and_telling_categories_are_no_entities(found, plain):
    X, y = plain
    assert found(X.round(1).assign(district=pd.qcut(X["a"], 40, labels=False).astype(str)), y) == {}


@pytest.mark.parametrize("centers", [2, 5, 10])
def test_classes_that_form_clusters_are_no_entities(found, centers):
    assert "repeated_entities" not in found(*make_blobs(200, 6, centers=centers, random_state=0))


FORMS = {
    "frame": lambda X: X,
    "sparse": sparse.csr_array,
    "texts": lambda X: [str(item) for item in X.to_numpy().tolist()],
}


@pytest.mark.parametrize("form", FORMS)
def test_copies_are_counted_where_a_split_separates_them(found, plain, form):
    X, y = plain
    rows = np.r_[:600, :60]
    X, y = FORMS[form](X.iloc[rows]), y.to_numpy()[rows]
    first_twenty_apart = np.r_[:20, 100:200]
    outer = [(np.delete(np.arange(660), first_twenty_apart), first_twenty_apart)]
    assert found(X, y, outer=outer)["duplicate_rows"].startswith("40 of 660 rows")
    assert list(found(X, y)) == ["duplicate_rows"]
    assert found(X, y, groups=rows) == {}


def test_a_table_that_was_appended_to_itself_has_one_finding(found, plain):
    X, y = plain
    assert list(found(pd.concat([X, X]), np.tile(y > 0, 2))) == ["duplicate_rows"]


def test_rows_that_match_by_coincidence_are_no_copies(found, rng):
    assert found(rng.integers(4, size=(2_000, 6)), rng.integers(2, size=2_000)) == {}
