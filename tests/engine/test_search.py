import numpy as np
import optuna
import pandas as pd
import pytest
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from scipy import stats
from sklearn import config_context
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import fbeta_score, make_scorer, mean_pinball_loss
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from xgboost import XGBClassifier

from benchmarks.scratch import scratch
from cvtrack.config.space import Choices
from cvtrack.evaluation.nested_cv import compute
from cvtrack.evaluation.prepare import prepare
from cvtrack.exceptions import FitError, InputError
from tests.support.models import Moody, labelled, logistic, measured
from tests.support.running import untracked

SMALL = {"outer": 2, "inner": 2}


def test_without_a_space_it_is_plain_cross_validation():
    X, y = labelled()
    result = untracked(logistic(), X, y)
    assert list(result.folds["score"]) == pytest.approx(
        cross_val_score(logistic(), X, y, cv=result.splits, scoring="roc_auc")
    )
    assert result.trials.empty
    assert result.best_params == {}
    assert sorted(result.predictions["row"]) == list(range(len(y)))
    assert result.summary.loc[0, "fold_sd"] == pytest.approx(result.folds["score"].std())


@pytest.mark.parametrize("sampler", ["tpe", "random", lambda seed: optuna.samplers.QMCSampler(seed=seed)])
@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
def test_every_form_of_space(sampler):
    space = {
        "alpha": stats.loguniform(0.1, 10),
        "tol": stats.uniform(0.001, 0.002),
        "max_iter": stats.randint(500, 503),
        "random_state": IntDistribution(0, 10, step=5),
        "fit_intercept": CategoricalDistribution([True, False]),
        "solver": np.array(["svd", "cholesky"]),
    }
    result = untracked(Ridge(), *measured(), space=space, sampler=sampler, trials=12, **SMALL)
    assert len(result.trials) == 3 * 12
    for params in result.trials["params"]:
        assert 0.1 <= params["alpha"] <= 10
        assert 0.001 <= params["tol"] <= 0.003
        assert params["max_iter"] in (500, 501, 502)
        assert params["random_state"] in (0, 5, 10)


def either(trial):
    if trial.suggest_categorical("kind", ["svm", "knn"]) == "svm":
        return SVC(C=trial.suggest_float("C", 0.5, 1.5, step=0.5))
    return KNeighborsClassifier(trial.suggest_int("k", 3, 4))


def test_a_grid_tries_every_point_of_a_function_once():
    result = untracked(either, *labelled(), sampler="grid", **SMALL)
    tried = [tuple(params.values()) for params in result.trials.query("fold == 1")["params"]]
    assert tried == [("svm", 0.5), ("svm", 1.0), ("svm", 1.5), ("knn", 3), ("knn", 4)]


@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
def test_an_exhaustive_sampler_ends_its_search():
    result = untracked(
        either, *labelled(), sampler=lambda seed: optuna.samplers.BruteForceSampler(seed), open_trials=1, **SMALL
    )
    assert len(result.trials) == 3 * 5


def test_whole_steps_can_be_choices_and_the_users_objects_stay_unfitted():
    choices = [DummyClassifier(), LogisticRegression()]
    result = untracked(
        logistic(), *labelled(), space={"model": choices, "scale": ["passthrough"]}, sampler="grid", **SMALL
    )
    assert result.best_params["model"] is choices[1]
    assert not hasattr(choices[1], "coef_")
    assert choices[1].random_state is None


def test_a_pruned_trial_is_marked_and_never_wins():
    space = {"model__C": FloatDistribution(1e-5, 1e2, log=True)}
    result = untracked(logistic(), *labelled(500), space=space, scoring="log_loss", trials=15)
    trials, inner = result.trials, [f"inner_{at}" for at in range(1, 5)]
    pruned, complete = trials[trials["state"] == "PRUNED"], trials[trials["state"] == "COMPLETE"]
    assert len(pruned) > len(trials) / 3
    assert pruned["score"].isna().all()
    assert result.timing.fits_pruned == pruned[inner].isna().sum().sum() >= len(pruned)
    assert list(complete["score"]) == pytest.approx(list(complete[inner].mean(axis=1, skipna=False)))
    assert list(result.folds["inner_score"]) == list(complete.query("fold > 0").groupby("fold")["score"].min())


def test_no_trial_is_pruned_on_a_handful_of_rows():
    result = untracked(Ridge(), *measured(30), space={"alpha": [0.1, 1, 1e6]}, sampler="grid", outer=2, inner="loo")
    assert set(result.trials["state"]) == {"COMPLETE"}


def test_a_failing_trial_is_recorded_and_the_search_goes_on():
    result = untracked(Moody(), *labelled(), space={"mood": ["raise", "calm", "warn"]}, sampler="grid", **SMALL)
    assert list(result.trials.query("fold == 1")["state"]) == ["FAIL", "COMPLETE", "COMPLETE"]
    assert result.trials["error"][0] == "ArithmeticError: the real cause"
    assert result.warnings == {"UserWarning: a grumble": 6}
    assert "3 of 9 trials failed: ArithmeticError: the real cause" in str(result)
    assert str(result).count("a grumble") == 1


def test_when_every_trial_fails_there_is_no_estimate():
    with pytest.raises(FitError, match=r"(?s)All 3 trials of Moody failed.*3 x ArithmeticError: the real cause"):
        untracked(Moody("raise"), *labelled(), space={"shift": [0, 1, 2]}, sampler="grid")


@pytest.mark.parametrize(("rows", "where"), [(80, "outer fold 1"), (121, "final fit")])
def test_when_a_refit_fails_there_is_no_estimate(rows, where):
    with pytest.raises(FitError, match=f"{where}.*the real cause"):
        untracked(Moody("raise", rows), *labelled(121), space={"shift": [0]}, sampler="grid", outer=3, inner=3)


def test_a_score_that_is_not_a_number_never_drops_out_of_the_mean():
    with pytest.raises(FitError, match="odd was nan"):
        untracked(
            Moody(),
            *labelled(121),
            scoring={"odd": lambda model, X, y: np.nan if len(y) == 41 else model.shift + 1.0},
            outer=3,
        )


def test_a_crash_or_a_hang_fails_only_its_trial():
    space = {"mood": ["crash", "hang", "calm"], "rows": [39]}
    X, y = labelled(79)
    outer = [(np.arange(20), np.arange(20, 79))]
    result = untracked(Moody(), X, y, space=space, sampler="grid", outer=outer, inner=2, fit_timeout=2, n_jobs=2)
    errors = list(result.trials.query("fold == 0")["error"])
    assert "ended its worker" in errors[0]
    assert "passed its limit of 2 s" in errors[1]
    assert result.best_params["mood"] == "calm"


def test_the_choice_between_models_is_made_in_each_fold():
    X, y = labelled(150, 1)
    models = {"knn": (KNeighborsClassifier(), {"n_neighbors": [9, 25]}), "linear": logistic(), "svm": SVC()}
    result = untracked(models, X, y, sampler="grid")
    folds = result.folds
    chosen = folds.loc[folds.groupby("fold")["inner_score"].idxmax()]
    assert list(chosen.index) == list(folds[folds["chosen"]].sort_values("fold").index)
    assert result.score == pytest.approx(chosen["score"].mean())
    assert list(result.summary["model"]) == ["selected", "knn", "linear", "svm", "baseline"]
    assert result.best_model == result.trials.loc[result.trials.query("fold == 0")["score"].idxmax(), "model"]


def test_the_one_standard_error_rule_prefers_the_earlier_model():
    X, y = measured(200)
    models = {"constant": Ridge(1e9), "simple": Ridge(12), "best": Ridge(0.1)}
    assert untracked(models, X, y).best_model == "best"
    assert untracked(models, X, y, select="one_se").best_model == "simple"


def test_the_baseline_is_not_beaten_by_its_own_folds():
    X, _ = labelled(20)
    result = untracked(Moody(), X, np.arange(20) % 2, outer="loo")
    assert result.summary.set_index("model").loc["baseline", "estimate"] == 0.5


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"space": {"C": [1]}}, "no parameter 'C'. Did you mean 'model__C'"),
        ({"space": {"model__C": stats.norm()}}, "norm for 'model__C'"),
        ({"space": {"model__C": []}}, "at least one"),
        ({"space": {"model__C": stats.uniform()}, "sampler": "grid"}, "finite set of values for 'model__C'"),
        ({"sampler": "TPF"}, "Did you mean 'tpe'"),
        ({"sampler": optuna.samplers.RandomSampler()}, "each search needs its own"),
        ({"scoring": "roc-auc"}, "Did you mean 'roc_auc'"),
        ({"scoring": "r2"}, "r2 is for regression"),
        ({"scoring": ["log_loss", "neg_log_loss"]}, "each once"),
        ({"scoring": lambda y_true, y_pred: 0}, "make_scorer"),
        ({"trails": 3}, "Did you mean 'trials'"),
        ({"trials": 0}, "`trials` is 0"),
        ({"trials": 10**6, "space": {"model__C": [1]}}, "24,000,011 fits"),
        ({"positive": 2}, "not a class"),
        ({"groups": "patient"}, "one value for each row"),
        ({"sample_weight": [1] * 5}, "5 values, but `X` has 120 rows"),
        ({"time": ["03/04/2025"] * 120}, "not a number or an ISO date"),
        ({"model": LogisticRegression}, "Give an instance"),
        ({"model": SVC(), "scoring": "log_loss"}, "SVC does not give"),
        ({"model": KNeighborsClassifier(), "sample_weight": [1] * 120}, "cannot be fitted with weights"),
        ({"model": {"a": SVC(), "b": Ridge()}}, "Ridge is not for classification"),
        ({"model": SVC(kernel="precomputed")}, "precomputed kernel"),
        ({"scoring": make_scorer(mean_pinball_loss)}, "would pick the worst"),
        ({"scoring": "AUC"}, "Did you mean 'roc_auc'"),
        ({"model": {"baseline": SVC()}}, "cannot be named"),
        ({"model": lambda trial: 1 / 0}, "ZeroDivisionError"),
        ({"y": [1] * 120}, "in every row"),
        ({"y": [np.nan] + [0, 1] * 59 + [1]}, "1 of 120 rows, first at position 0"),
        ({"y": np.linspace(0, 1, 120)}, "holds fractions"),
    ],
    ids=lambda given: given if isinstance(given, str) else "",
)
def test_bad_arguments_are_refused_with_their_cause(arguments, message):
    X, y = labelled()
    with pytest.raises(InputError, match=message):
        untracked(**{"model": logistic(), "X": X, "y": y} | arguments)


def test_the_final_model_keeps_the_callers_output_setting():
    X, y = measured()
    by_name = make_column_transformer(("passthrough", ["x0"]))
    with config_context(transform_output="pandas"):
        result = untracked(make_pipeline(StandardScaler(), by_name, Ridge()), X, y, outer=2)
        expected = result.model.predict(X)
    assert np.array_equal(result.model.predict(X), expected)


class Aligning(Moody):
    def fit(self, X, y):
        assert y.index.equals(X.index) if hasattr(X, "index") else isinstance(y, np.ndarray)
        return super().fit(X, y)


def test_own_code_gets_the_labels_in_the_form_they_were_given():
    X, y = labelled()
    index = np.arange(120)[::-1] * 3
    framed = untracked(Aligning(), pd.DataFrame(X, index), pd.Series(y, index), outer=2)
    assert framed.score == untracked(Aligning(), X, y, outer=2).score


def test_for_f1_the_baseline_always_raises_the_alarm():
    X, y = labelled()[0], np.where(np.arange(120) % 4, "calm", "alarm")
    baseline = untracked(logistic(), X, y, scoring=["f1", "log_loss"]).summary.query("model == 'baseline'")
    assert list(baseline["estimate"]) == pytest.approx([0.4, stats.entropy([1, 3])])


def mean_absolute_error(y_true, y_pred):
    return 100 * np.abs(y_true - y_pred).mean()


def test_an_own_metric_with_a_known_name_stays_the_users():
    result = untracked(
        Ridge(), *measured(), scoring=["mean_absolute_error", make_scorer(mean_absolute_error, greater_is_better=False)]
    )
    assert list(result.folds["test_custom_mean_absolute_error"]) == pytest.approx(list(100 * result.folds["score"]))


def test_what_a_choice_sets_beats_the_range_around_it():
    branch = Choices((True,), {0: {"tol": Choices((0.5,))}})
    result = untracked(Ridge(), *measured(), space={"copy_X": branch, "tol": [0.1]}, trials=1, **SMALL)
    assert result.best_params["tol"] == 0.5


def test_a_boolean_target_that_is_answered_with_numbers():
    X, y = labelled()
    model = XGBClassifier(n_estimators=2)
    assert (
        untracked(model, X, y == 1, scoring="f1", outer=2).score == untracked(model, X, y, scoring="f1", outer=2).score
    )


def test_a_function_may_choose_between_any_objects():
    def model(trial):
        kind = trial.suggest_categorical("kind", [KNeighborsClassifier])
        return kind(trial.suggest_categorical("k", list(np.arange(3, 5))))

    result = untracked(model, *labelled(), trials=3, **SMALL)
    assert result.best_params["k"] in (3, 4)
    assert result.study().best_params["kind"] == "KNeighborsClassifier"


def test_an_own_splitter_gets_the_users_groups():
    class Latest:
        def split(self, X, y, groups):
            yield np.flatnonzero(groups < 2022), np.flatnonzero(groups >= 2022)

    assert len(untracked(Ridge(), *measured(), groups=np.arange(120) % 3 + 2020, outer=Latest()).splits[0].test) == 40


def test_once_the_cause_is_gone_failed_trials_are_tried_again(monkeypatch):
    evaluation = prepare(Moody(), *labelled(), space={"shift": [0]}, trials=1, **SMALL)
    with scratch() as (pool, journal):
        with monkeypatch.context() as patch:
            patch.setattr(Moody, "predict", None)
            with pytest.raises(FitError, match="All 1 trials"):
                compute(evaluation, pool, journal)
        assert compute(evaluation, pool, journal).record.info.summary[0].estimate > 0.5


@pytest.mark.parametrize(
    ("model", "scoring"),
    [
        (DummyClassifier(strategy="constant", constant=1), make_scorer(fbeta_score, beta=2)),
        (DummyRegressor(strategy="quantile", quantile=0.2), "mean_absolute_percentage_error"),
        (
            DummyRegressor(strategy="quantile", quantile=0.9),
            make_scorer(mean_pinball_loss, alpha=0.9, greater_is_better=False),
        ),
    ],
)
def test_no_constant_beats_the_baseline(model, scoring):
    X, y = measured(300)
    result = untracked(
        model, X, (y > 1).astype(int) if isinstance(model, DummyClassifier) else np.exp(y / 2), scoring=scoring
    )
    assert result.record.info.differences[0].better in (None, "baseline")


@pytest.mark.parametrize(
    ("scoring", "outer"),
    [("f1_macro", 5), ("f1_macro", "loo"), ("f1_weighted", 5), (make_scorer(fbeta_score, beta=1, average="macro"), 5)],
)
def test_noise_does_not_beat_the_baseline_where_guessing_pays(scoring, outer):
    X, y = np.random.default_rng(0).normal(size=(240, 3)), np.repeat(["a", "b", "c"], 80)
    result = untracked(KNeighborsClassifier(1), X, y, scoring=scoring, outer=outer)
    assert result.summary.set_index("model").loc["baseline", "estimate"] == pytest.approx(1 / 3, abs=0.08)
    assert result.record.info.differences[0].better is None


@pytest.mark.parametrize("scoring", ["accuracy", "balanced_accuracy", "matthews_corrcoef", "f1", "recall_macro"])
def test_the_baseline_stays_constant_where_guessing_gains_nothing(scoring):
    X, y = labelled(120)[0], np.arange(120) % 2
    result = untracked(logistic(), X, y, scoring=scoring)
    assert len(np.unique(result.record.predictions["baseline"].responses["prediction"])) == 1
