"""Several targets and survival: against scikit-learn and scikit-survival, and from a table."""

import json

import mlflow
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import f1_score, r2_score
from sklearn.model_selection import GridSearchCV, cross_val_score, cross_validate
from sklearn.multiclass import OneVsRestClassifier
from sksurv import metrics as oracle
from sksurv.linear_model import CoxnetSurvivalAnalysis, CoxPHSurvivalAnalysis, IPCRidge
from sksurv.util import Surv

import cvtrack
from cvtrack.adapters.scikit_survival import predicts_risk
from cvtrack.config.builtin_models import BUILTIN_MODELS, builtin_model
from cvtrack.data.dataset import make_dataset
from cvtrack.data.tasks.survival import Survival
from cvtrack.evaluation.checks.run_checks import check_data
from cvtrack.evaluation.prepare import prepare
from cvtrack.exceptions import InputError
from cvtrack.metrics.builtin import BUILTIN_METRICS
from cvtrack.metrics.survival import concordance_index, integrated_brier_score
from tests.support.running import cli, untracked
from tests.support.tasks import LABELS, QUANTITIES, SURVIVAL, X


def suitable(y, family):
    task = make_dataset(X, y, family).task
    return [name for name, metric in BUILTIN_METRICS.items() if metric.suits(task)]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
@pytest.mark.parametrize(
    ("model", "y", "family"),
    [
        (Ridge(), QUANTITIES + 50, "regression"),
        (OneVsRestClassifier(LogisticRegression()), LABELS, "classification"),
        (RandomForestClassifier(5, random_state=0), LABELS, "classification"),
    ],
)
def test_every_metric_equals_scikit_learns(model, y, family):
    names = [name for name in suitable(y, family) if name != "pinball_loss"]  # it has no scorer there
    result = untracked(model, X, y, scoring=names, outer=2)
    scorers = {name: f"neg_{name}" if BUILTIN_METRICS[name].loss else name for name in names}
    expected = cross_validate(model, X, y, cv=result.splits, scoring=scorers, error_score="raise")
    for name in names:
        np.testing.assert_allclose(result.folds[f"test_{name}"], BUILTIN_METRICS[name].sign * expected[f"test_{name}"])
    main = result.summary[result.summary["model"] != "baseline"]
    assert (main["low"] < main["estimate"]).all()


@pytest.mark.parametrize(
    ("model", "y", "score"), [(Ridge(), QUANTITIES, r2_score), (RandomForestClassifier(5), LABELS, f1_score)]
)
def test_each_target_has_its_own_score(model, y, score):
    result = untracked(model, X, y, outer=3, scoring="r2" if score is r2_score else "f1_macro")
    rows, tested = result.targets.query("model != 'baseline'"), result.predictions
    assert rows["target"].tolist() == list(y)
    np.testing.assert_allclose(
        rows["estimate"], [score(tested[f"y_{name}"], tested[f"prediction_{name}"]) for name in y]
    )
    assert rows["estimate"].mean() == pytest.approx(result.score)
    assert "targets" in result.plots


def test_labels_are_ranked_by_default_unless_a_fold_lacks_one():
    with_rare = LABELS.assign(twice=(np.arange(len(X)) < 2).astype(int))
    names = [prepare(RandomForestClassifier(), X, y).metrics[0].name for y in (LABELS, with_rare)]
    assert names == ["roc_auc", "f1_macro"]


def test_the_baseline_of_several_labels_is_not_beaten_by_noise():
    noise = np.random.default_rng(5).normal(size=X.shape)
    model = OneVsRestClassifier(LogisticRegression(class_weight="balanced"))
    for scoring in ("f1_macro", "f1_micro", "accuracy", "roc_auc"):
        assert untracked(model, noise, LABELS, scoring=scoring).record.info.differences[0].better in (None, "baseline")


@pytest.mark.parametrize(
    ("model", "y", "leak"), [(Ridge(), QUANTITIES, "weight"), (CoxPHSurvivalAnalysis(), SURVIVAL, "days")]
)
def test_a_leak_of_one_target_is_found(model, y, leak):
    findings = check_data(prepare(model, pd.DataFrame(X).add_prefix("x").assign(copy=y[leak]), y))
    assert [finding.message[:4] for finding in findings if finding.code == "target_leak"] == ["For "]


@given(seed=st.integers(0, 1_000), n=st.integers(20, 90), n_times=st.sampled_from([6, 1_000]), digits=st.integers(0, 3))
def test_survival_metrics_equal_scikit_survivals(seed, n, n_times, digits):
    rng = np.random.default_rng(seed)
    event, duration = rng.random(n) < 0.6, rng.integers(2, n_times + 2, n).astype(float)
    event[:2], duration[:2] = (True, False), (1, n_times + 9)
    y, risk = Surv.from_arrays(event, duration), rng.normal(size=n).round(digits)
    task = Survival("y", horizons=(2.0, 3.5, n_times - 1.0))
    survival = np.sort(rng.random((n, 3)))[:, ::-1]
    assert concordance_index(task, task.encode(y), risk, None) == pytest.approx(
        oracle.concordance_index_censored(event, duration, risk)[0]
    )
    assert integrated_brier_score(task, task.encode(y), survival, None) == pytest.approx(
        oracle.integrated_brier_score(y, y, survival, task.horizons)
    )

    copies = rng.integers(1, 4, n)
    for function, response in [(concordance_index, risk), (integrated_brier_score, survival)]:
        repeated = function(task, task.encode(y).repeat(copies, axis=0), response.repeat(copies, axis=0), None)
        assert function(task, task.encode(y), response, copies.astype(float)) == pytest.approx(repeated)


@pytest.mark.parametrize(
    "model",
    [CoxPHSurvivalAnalysis(), CoxnetSurvivalAnalysis(), IPCRidge(), GridSearchCV(IPCRidge(), {"alpha": [1]}, cv=2)],
    ids=type,
)
def test_concordance_equals_the_models_own_score(model):
    """The second has no survival curves, and the last two predict a time."""
    assert predicts_risk(model) != isinstance(model, IPCRidge)
    result = untracked(model, X, SURVIVAL)
    np.testing.assert_allclose(result.folds["score"], cross_val_score(model, X, SURVIVAL, cv=result.splits))
    assert np.ptp([SURVIVAL["died"][split.test].sum() for split in result.splits]) <= 1
    assert "kaplan_meier" in result.plots


@pytest.mark.parametrize(
    ("model", "y", "options", "cause"),
    [
        (RandomForestClassifier(), LABELS.assign(many=np.arange(len(X)) % 3), {}, "'many' has 3 values"),
        (RandomForestClassifier(), LABELS, {"scoring": "balanced_accuracy"}, "holds 3 labels"),
        (Ridge(), QUANTITIES, {"scoring": "max_error"}, "holds 2 quantities"),
        (Ridge(), SURVIVAL, {}, "Ridge is not for survival"),
        (CoxPHSurvivalAnalysis(), SURVIVAL["days"], {}, "sksurv.util.Surv"),
        (CoxPHSurvivalAnalysis(), SURVIVAL, {"scoring": "r2"}, "concordance_index"),
        (IPCRidge(), SURVIVAL, {"scoring": "integrated_brier_score"}, "needs survival curves"),
        (Ridge(), None, {}, "`y` is None"),
        (RandomForestClassifier(), [[1], [1, 2]] * 75, {}, "MultiLabelBinarizer"),
    ],
)
def test_what_does_not_suit_is_refused(model, y, options, cause):
    with pytest.raises(InputError, match=cause):
        prepare(model, X, y, **options)


@pytest.mark.parametrize(
    ("targets", "y", "metrics", "method"),
    [
        (["height", "weight"], QUANTITIES, "r2", "predict"),
        (["sport", "news", "rare"], LABELS.replace({0: "no", 1: "yes"}), "f1_macro,roc_auc", "predict_proba"),
        (
            ["event=died", "duration=days"],
            pd.DataFrame(SURVIVAL).astype({"died": int}),
            "concordance_index,integrated_brier_score",
            "predict_survival_function",
        ),
    ],
    ids=["multioutput", "multilabel", "survival"],
)
def test_from_a_table_to_a_served_model(targets, y, metrics, method, store):
    features = pd.DataFrame(X).add_prefix("x").assign(shop=["a", "b", "c"] * 50)
    pd.concat([features, y], axis=1).assign(site=np.arange(150) // 5).to_csv("t.csv", index=False)
    flags = [*(f"--target={target}" for target in targets), "--groups=site", f"--scoring={metrics}", "--holdout=0.2"]
    assert cli("plan", "t.csv", *flags).returncode == 0
    quick = "--trials=1 --outer=2 --inner=2 --n-jobs=0 --track=outer --json"
    quick += " --analysis=importance=1 --analysis=permutation_test=1"
    done = cli("run", "t.csv", *flags, *quick.split())
    result = cvtrack.load(json.loads(done.stdout)["run_id"])
    assert len(result.record.info.models) == len(result.analyses) == 2
    assert result.interval[0] < result.score < result.interval[1]
    assert "could not be drawn" not in done.stderr
    assert np.isfinite(cvtrack.holdout(result.run_id).score)
    assert cvtrack.compare(result, metric=metrics.split(",")[-1]).differences
    served = mlflow.pyfunc.load_model(result.model_uri).predict(features[:4], params={"method": method})
    assert list(served) == (
        list(y) if method != "predict_survival_function" else result.record.info.task.columns("survival")
    )
    assert cvtrack.reproduce(result.run_id, n_jobs=0).verdict == "identical"


@pytest.mark.parametrize("name", BUILTIN_MODELS)
@pytest.mark.parametrize(
    ("y", "family"), [(QUANTITIES, "regression"), (LABELS.replace({0: "no", 1: "yes"}), "classification")]
)
def test_every_built_in_model_takes_several_targets(name, y, family):
    features = pd.DataFrame(X).add_prefix("x")
    model = builtin_model(name, make_dataset(features, y, family))
    result = untracked({name: model}, features, y, trials=1, outer=2, inner=2)
    assert result.targets.query("model == @name")["target"].tolist() == list(y)
    assert result.score > 0


def test_an_array_of_targets_pairs_with_a_shuffled_index_by_position():
    table = pd.DataFrame(X, index=np.arange(len(X))[::-1])
    assert untracked(Ridge(), table, np.asarray(QUANTITIES)).score == pytest.approx(
        untracked(Ridge(), X, QUANTITIES).score
    )
