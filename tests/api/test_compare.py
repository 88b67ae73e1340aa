import json
from uuid import uuid4

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import f1_score, make_scorer, matthews_corrcoef
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import cvtrack
from benchmarks.scratch import scratch
from cvtrack.api.compare import compare
from cvtrack.api.result import Result
from cvtrack.evaluation.nested_cv import compute
from cvtrack.evaluation.prepare import prepare
from cvtrack.exceptions import InputError
from tests.support.running import cli

X = np.random.default_rng(0).normal(size=(200, 4))
Y = (X[:, 0] + 0.4 * np.random.default_rng(1).normal(size=200) > 0).astype(int)
MODELS = {"linear": LogisticRegression(), "stump": DecisionTreeClassifier(max_depth=1), "svm": LinearSVC()}


def evaluate(model=MODELS["linear"], X=X, y=Y, **options):
    with scratch() as (pool, journal):
        record = compute(prepare(model, X, y, **options), pool, journal).record
    return Result(record, uuid4().hex, "", "", lambda: None)


@pytest.fixture(scope="module")
def full():
    return evaluate(name="full")


def test_a_feature_that_helps_is_shown_to(full):
    without = evaluate(X=X[:, 1:], name="without")
    found = compare(without, full)
    [row] = found.table.itertuples()
    assert row.value == pytest.approx(without.score - full.score)
    assert row.better == f"full [{full.run_id[:8]}]"
    assert f"{row.better} beats without" in str(found)
    assert [(side.estimate, (side.low, side.high)) for side in found.estimates] == [
        (item.score, item.interval) for item in (without, full)
    ]


def test_a_feature_of_noise_is_not(full):
    found = compare(full, evaluate(X=X[:, :3]))
    assert found.differences[0].better is None
    assert "No difference shown between" in str(found)


def test_a_run_against_itself_gives_zero_and_no_winner(full):
    [found] = compare(full, full).differences
    assert (found.value, found.better) == (0, None)


@pytest.mark.parametrize("interval", ["jackknife", "corrected_t"])
def test_one_evaluation_gives_the_verdicts_that_it_printed(interval):
    result = evaluate(MODELS, interval=interval)
    found = compare(result)
    assert found.differences == result.record.info.differences
    assert [side.name for side in found.estimates] == ["selected", *MODELS, "baseline"]


def test_every_pair_of_runs_is_compared_and_counted(full):
    found = compare(full, evaluate(MODELS["stump"]), evaluate(MODELS["svm"]))
    assert len(found.table) == 3
    assert "corrected for 3 comparisons" in str(found)


def test_a_metric_that_was_not_scored_comes_from_the_predictions(full):
    stump = evaluate(MODELS["stump"])
    scores = [f1_score(item.predictions["y"], item.predictions["prediction"]) for item in (full, stump)]
    assert compare(full, stump, metric="f1").differences[0].value == pytest.approx(scores[0] - scores[1])
    assert compare(evaluate(scoring="accuracy"), metric="roc_auc").differences == compare(full).differences


def test_a_custom_scorer_is_compared_without_its_code(full):
    scoring = {"phi": make_scorer(matthews_corrcoef)}
    runs = [evaluate(X=features, scoring=scoring) for features in (X, X[:, 1:])]
    assert compare(*runs).differences[0].method == "paired jackknife over rows"
    with pytest.raises(InputError, match="run it again with phi in `scoring`"):
        compare(runs[0], full)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 1}, "outer splits differ .* seed 0 against .* seed 1"),
        ({"outer": 3}, "outer splits differ"),
        ({"holdout": 0.2}, "outer splits differ"),
        ({"X": X[:150], "y": Y[:150]}, "200 and 150 rows"),
        ({"X": X[::-1], "y": Y[::-1]}, "differs in `target`.* same order"),
        ({"groups": np.arange(200) // 4}, "only one of them has `groups`"),
        ({"sample_weight": 1.0 + Y}, "only one of them has `sample_weight`"),
        ({"positive": 0}, "positive classes are 1 and 0"),
    ],
)
def test_runs_that_do_not_pair_up_are_refused(full, change, message):
    with pytest.raises(InputError, match=message):
        compare(full, evaluate(**change))


def test_passing_the_splits_makes_another_seed_comparable(full):
    assert compare(full, evaluate(seed=1, outer=full.splits)).differences[0].value == 0


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("options", "metric", "message"),
    [
        ({}, "acuracy", "Did you mean 'accuracy'"),
        ({}, "r2", "is for regression"),
        ({"model": MODELS["svm"]}, "log_loss", "do not give it"),
        ({"model": Ridge(), "y": X[:, 0] - 5}, "mean_squared_log_error", "do not give it: "),
    ],
)
def test_a_metric_that_cannot_be_had_is_refused(options, metric, message):
    with pytest.raises(InputError, match=message):
        compare(evaluate(**options), metric=metric)


def test_nothing_to_compare_is_refused():
    with pytest.raises(InputError, match="Give from 1 to 30"):
        compare()


def test_stored_runs_compare_as_their_results_do(store):
    uri = store.tracking_uri
    options = {"groups": np.arange(200) // 2, "outer": 3, "n_jobs": 0, "track": "outer", "tracking_uri": uri}
    results = [cvtrack.run(MODELS["linear"], features, Y, **options) for features in (X, X[:, 1:])]
    ids = [result.run_id for result in results]
    printed = cli("compare", *ids, "--tracking-uri", uri, "--metric", "accuracy", "--json").stdout
    assert json.loads(printed) == compare(*results, metric="accuracy").to_dict()
    assert str(compare(ids[0], results[1], tracking_uri=uri)) == str(compare(*results))

    fold, *_ = store.search_runs([store.experiment_id], f"tags.`mlflow.parentRunId` = '{ids[0]}'")
    with pytest.raises(InputError, match=f"Give that evaluation's id: {ids[0]}"):
        compare(fold.info.run_id, tracking_uri=uri)
