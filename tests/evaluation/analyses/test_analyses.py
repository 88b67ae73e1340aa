import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import make_scorer, mean_absolute_error, mean_squared_error
from sklearn.neighbors import KNeighborsClassifier

from benchmarks.scratch import scratch
from cvtrack.common.seeds import derive_seed
from cvtrack.config.options import Analyses
from cvtrack.evaluation.analyses.learning_curve import smaller_splits
from cvtrack.evaluation.analyses.permutation import permuted
from cvtrack.evaluation.analyses.run_analyses import run_analyses
from cvtrack.evaluation.nested_cv import compute
from cvtrack.evaluation.prepare import prepare
from cvtrack.evaluation.record_io import read_record, write_record
from cvtrack.exceptions import InputError, PausedError
from cvtrack.report.analysis_text import analysis_sentences
from tests.support.models import labelled, logistic, measured
from tests.support.running import untracked

X, Y = labelled()
TUNED = {"space": {"model__C": [0.01, 10.0]}, "sampler": "grid", "outer": 3, "inner": 2}
ALL = {"permutation_test": 3, "learning_curve": 2, "importance": 2}


def analysed(model, X, y, n_jobs=0, **arguments):
    evaluation = prepare(model, X, y, **arguments)
    with scratch(n_jobs) as (pool, journal):
        computed = compute(evaluation, pool, journal)
        return run_analyses(evaluation, computed.record, pool, journal)


@pytest.fixture(scope="module")
def record():
    return analysed(logistic(), X, Y, analyses=ALL, holdout=0.2, **TUNED)


def test_a_count_can_be_spelled_as_a_switch_or_as_text():
    assert Analyses(permutation_test=True, learning_curve="3", importance="false") == Analyses(
        permutation_test=99, learning_curve=3
    )


@pytest.mark.parametrize(
    ("X", "arguments", "words"),
    [
        (X, {"analyses": {"learning_curve": 1}}, "at least 2 sizes"),
        (X, {"analyses": {"permutation_test": 10**6}}, "less than or equal to 10000"),
        (X, {"analyses": {"permutation_scheme": "rows"}}, "needs `permutation_test`"),
        (X, {"analyses": {"importances": 1}}, "Did you mean 'importance'"),
        (sparse.csr_array(X), {"analyses": {"importance": 1}}, "DataFrame or a dense table"),
        (X, {"analyses": {"importance": 1}, "outer": "loo"}, "between test rows, and outer fold 1 has only one"),
        (X, {"analyses": {"importance": 1}, "groups": np.arange(120) % 5}, "between test groups"),
    ],
)
def test_an_analysis_that_cannot_work_is_refused_before_any_fit(X, arguments, words):
    with pytest.raises(InputError, match=words):
        prepare(LogisticRegression(), X, Y, **arguments)


def test_each_permutation_is_a_whole_evaluation_of_the_unsealed_rows(record):
    evaluation, table = prepare(logistic(), X, Y, holdout=0.2, **TUNED), record.analyses["permutation_test"]
    other = permuted(evaluation, "rows", 2).data
    np.testing.assert_array_equal(other.X, X[evaluation.plan.final.train.positions()])
    assert table["score"][2] == untracked(logistic(), other.X, other.y, **TUNED).score
    assert table["score"][0] == record.info.summary[0].estimate
    assert table["p_value"][0] == 1 / 4


def test_sealed_labels_stay_put_in_time_and_weights_follow_their_labels():
    evaluation = prepare(logistic(), X, Y, time=np.arange(120), sample_weight=Y + 1, holdout=0.2, outer=2)
    other = permuted(evaluation, "rows", 1).data
    assert (other.codes != Y)[:96].any()
    assert (other.codes == Y)[96:].all()
    assert (other.weight == other.codes + 1).all()


def test_a_smaller_loss_is_the_better_score():
    record = analysed(Ridge(), *measured(), outer=2, analyses={"permutation_test": 19})
    assert record.analyses["permutation_test"]["p_value"][0] == 0.05
    assert "0 of 19 evaluations did at least as well" in analysis_sentences(record)[0]


def test_subjects_with_rest_and_then_task_scans_can_reach_significance():
    y = np.arange(400) % 20 // 10
    scans = np.random.default_rng(0).normal(size=(400, 3)) + y[:, None]
    record = analysed(LogisticRegression(), scans, y, groups=np.arange(400) // 20, analyses={"permutation_test": 19})
    assert record.analyses["permutation_test"]["p_value"][0] == 0.05
    assert "shuffled within each group" in analysis_sentences(record)[0]


def test_a_permutation_fits_only_the_outer_searches(monkeypatch):
    sizes, fit = [], LogisticRegression.fit
    monkeypatch.setattr(LogisticRegression, "fit", lambda self, X, y: sizes.append(len(y)) or fit(self, X, y))
    analysed(LogisticRegression(), X, Y, outer=3, analyses={"permutation_test": 2})
    assert (sizes.count(120), sizes.count(80), len(sizes)) == (1, 9, 13)


def test_ties_count_against_the_model():
    record = analysed(DummyClassifier(), X, Y, outer=2, analyses={"permutation_test": 3})
    assert record.analyses["permutation_test"]["p_value"][0] == 1


class Picky(LogisticRegression):
    def fit(self, X, y):
        if super().fit(X, y).score(X, y) < 0.7:
            raise ArithmeticError("nothing to learn")
        return self


def test_a_permutation_that_cannot_be_fitted_counts_against_the_model():
    record = analysed(Picky(), X, Y, outer=2, analyses={"permutation_test": 2})
    assert record.analyses["permutation_test"]["p_value"][0] == 1
    assert "includes 2 that gave no score" in analysis_sentences(record)[0]


def test_a_point_of_the_learning_curve_is_an_evaluation_on_fewer_rows(record):
    splits = list(smaller_splits(prepare(logistic(), X, Y, holdout=0.2, **TUNED), 0.5))
    curve, alone = record.analyses["learning_curve"], untracked(logistic(), X, Y, **TUNED | {"outer": splits})
    assert curve["n_train"].tolist() == [32, 64]
    assert curve["score"].tolist() == [alone.score, record.info.summary[0].estimate]
    assert (curve["low"][0], curve["high"][0]) == alone.interval


@pytest.mark.parametrize("role", ["groups", "time"])
def test_fewer_rows_are_whole_groups_or_the_latest(role):
    values = np.random.default_rng(0).permutation(120) // 4
    evaluation = prepare(logistic(), X, Y, outer=2, **{role: values})
    for (kept, test), fold in zip(smaller_splits(evaluation, 0.4), evaluation.plan.folds, strict=True):
        left = np.setdiff1d(fold.train.positions(), kept)
        assert len(kept) + len(left) == fold.train.size
        assert abs(len(kept) - 0.4 * fold.train.size) <= 2
        assert not set(values[kept]) & set(values[left])
        assert role == "groups" or values[left].max() < values[kept].min()
        assert test.tolist() == fold.test.positions().tolist()


def test_a_size_that_is_too_small_says_why_and_leaves_the_others():
    record = analysed(KNeighborsClassifier(25), X, Y, outer=2, analyses={"learning_curve": 3})
    assert record.analyses["learning_curve"]["score"].isna().tolist() == [True, False, False]
    assert "1 of 3 sizes gave no score" in analysis_sentences(record)[0]
    assert "n_neighbors" in analysis_sentences(record)[0]


@pytest.mark.parametrize("loss", [mean_squared_error, mean_absolute_error])
def test_importance_is_the_chosen_models_loss_on_shuffled_test_rows(loss):
    X, y = measured()
    frame, weight = pd.DataFrame(X, columns=list("abcd"), index=np.arange(120)[::-1]), 1 + np.arange(120) % 3
    own = {"own": make_scorer(loss, greater_is_better=False)}
    models = {"stiff": Ridge(1e4), "free": lambda trial: Ridge(trial.suggest_float("alpha", 0.1, 10))}
    scoring = own if loss is mean_absolute_error else loss.__name__
    arguments = {"trials": 2, "outer": 3, "inner": 2, "sample_weight": weight, "analyses": {"importance": 1}}
    record = analysed(models, frame, y, scoring=scoring, **arguments)

    table = record.analyses["importance"].set_index("feature")
    assert table.index[:2].tolist() == ["a", "b"]
    for fold, params in zip(record.plan.folds, record.folds(record.main_model)["params"], strict=True):
        train, test = fold.train.positions(), fold.test.positions()
        model, shuffled = Ridge(**params).fit(X[train], y[train], weight[train]), X[test]
        shuffled[:, 1] = np.random.RandomState(derive_seed(0, "importance", 1)).permutation(shuffled[:, 1])
        before, after = (loss(y[test], model.predict(item), sample_weight=weight[test]) for item in (X[test], shuffled))
        assert table.loc["b", f"fold_{fold.number}"] == pytest.approx(after - before)
    assert table.loc["b", "sd"] == pytest.approx(table.loc["b", "fold_1":].std())


def assert_same(first, second):
    assert first.keys() == second.keys() == ALL.keys()
    for name in ALL:
        pd.testing.assert_frame_equal(first[name], second[name])


def test_workers_and_storage_change_nothing(record, tmp_path):
    write_record(analysed(logistic(), X, Y, 1, analyses=ALL, holdout=0.2, **TUNED), tmp_path)
    assert_same(read_record((tmp_path).joinpath).analyses, record.analyses)
    assert analysis_sentences(read_record((tmp_path).joinpath)) == analysis_sentences(record)


def test_interrupted_analyses_go_on_where_they_stopped(record, monkeypatch):
    evaluation, fits, fit = prepare(logistic(), X, Y, analyses=ALL, holdout=0.2, **TUNED), [], LogisticRegression.fit
    monkeypatch.setattr(LogisticRegression, "fit", lambda *given: fits.append(1) or fit(*given))
    with scratch() as (pool, journal):

        def pause():
            if journal.note("permutation-rows-2") is not None:
                raise PausedError

        computed = compute(evaluation, pool, journal)
        one_evaluation = len(fits)
        with pytest.raises(PausedError):
            run_analyses(evaluation, computed.record, pool, journal, pause)
        fits.clear()
        assert_same(run_analyses(evaluation, computed.record, pool, journal).analyses, record.analyses)
    assert 0 < len(fits) <= one_evaluation
