"""What people bring along from `study.optimize`."""

import mlflow
import optuna
import pytest
from mlflow import log_param
from optuna.distributions import FloatDistribution
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

import cvtrack
from cvtrack.evaluation.prepare import prepare
from cvtrack.exceptions import FitError, InputError
from tests.support.models import labelled, logistic
from tests.support.running import EXAMPLES, cli, python, untracked

X, Y = labelled()
SPACE = {"C": FloatDistribution(1e-4, 10, log=True)}
QUICK = {"scoring": "log_loss", "trials": 12, "outer": 3}

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::optuna.exceptions.ExperimentalWarning")


def constrained(trial):
    C = trial.suggest_float("C", 1e-4, 10, log=True)
    trial.set_constraint("small", C - 0.01)
    trial.set_user_attr("strength", 1 / C)
    return LogisticRegression(C=C)


def constrained_sampler(seed):
    return optuna.samplers.TPESampler(seed=seed, constraints_func=lambda trial: [trial.params["C"] - 0.01])


@pytest.mark.parametrize(
    "given", [{"model": constrained}, {"model": LogisticRegression(), "space": SPACE, "sampler": constrained_sampler}]
)
def test_constraints_bind_every_winner(given):
    result = untracked(X=X, y=Y, **given, **QUICK)
    assert max(result.model.C, *(params["C"] for params in result.folds["params"])) <= 0.01
    assert result.trials["feasible"].tolist() == [params["C"] <= 0.01 for params in result.trials["params"]]
    assert result.study().best_params == result.best_params


def test_there_is_no_estimate_if_no_trial_meets_them():
    with pytest.raises(FitError, match="met its constraints"):
        untracked(LogisticRegression(), X, Y, space={"C": [1, 2]}, sampler=constrained_sampler, trials=2)


def test_user_attributes_and_constraints_are_stored(store):
    result = cvtrack.load(cvtrack.run(constrained, X, Y, n_jobs=0, track="outer", **QUICK).run_id)
    trial = result.study().trials[0]
    assert trial.user_attrs["strength"] == 1 / trial.params["C"]
    assert trial.constraints == {"small": trial.params["C"] - 0.01}
    assert all(attributes["strength"] > 0 for attributes in result.trials["user_attrs"])


@pytest.mark.parametrize("sampler", ["tpe", "random", "grid", lambda seed: optuna.samplers.RandomSampler(seed)])
def test_enqueued_trials_come_first_in_every_search(sampler):
    space = {"model__C": [0.1, 1.0, 10.0], "model__class_weight": [None, {0: 1, 1: 2}]}
    enqueue = [{"model__C": 10, "model__class_weight": {0: 1, 1: 2}}, {"C": 0.1}]
    trials = untracked(logistic(), X, Y, space=space, enqueue=enqueue, sampler=sampler, trials=6, outer=2).trials
    assert trials.groupby("fold").size().tolist() == [6, 6, 6]
    assert trials.query("number == 0")["params"].tolist() == [enqueue[0]] * 3
    assert {params["model__C"] for params in trials.query("number == 1")["params"]} == {0.1}


def test_enqueued_trials_are_reproduced(store):
    models = {"function": constrained, "svm": (SVC(), SPACE)}
    enqueue = {"function": [{"C": 0.005}], "svm": [{"C": 0.25}]}
    result = cvtrack.run(models, X, Y, enqueue=enqueue, trials=1, n_jobs=0, track="outer")
    assert {params["C"] for params in result.trials["params"]} == {0.005, 0.25}
    assert cvtrack.reproduce(result.run_id, X, Y, trust=True, n_jobs=0).verdict == "identical"


def test_enqueue_on_the_command_line_reaches_under_a_choice(store):
    enqueue = "{svm: [{kernel: rbf, gamma: 0.05, C: 2}]}"
    done = cli(
        "run",
        EXAMPLES / "penguins.yaml",
        "--models=svm",
        "--trials=1",
        "--n-jobs=0",
        "--track=outer",
        "--enqueue",
        enqueue,
    )
    assert "Final model: svm C=2, kernel=rbf, gamma=0.05" in done.stdout


@pytest.mark.parametrize(
    ("enqueue", "cause"),
    [
        ({"C": 1}, "Give a list"),
        ([{"c": 1}], "Did you mean 'C'"),
        ([{"C": 99}], "not in its space"),
        ([{"C": 1}] * 3, "lists 3 trials"),
        ({"svm": [{"C": 1}]}, "is not a model"),
    ],
)
def test_what_cannot_be_enqueued_is_refused(enqueue, cause):
    with pytest.raises(InputError, match=cause):
        prepare(SVC(), X, Y, space=SPACE, enqueue=enqueue, trials=2)


def test_an_objective_is_told_so_after_one_call():
    calls = []

    def objective(trial):
        calls.append(trial.suggest_float("C", 1, 2))
        return 0.9

    with pytest.raises(InputError, match=r"returned 0\.9.*must return an unfitted estimator"):
        prepare(objective, X, Y)
    assert len(calls) == 1


def still_logging(trial):
    with mlflow.start_run(nested=True) as run:
        trial.set_user_attr("had a run", bool(run.info.run_id))
        mlflow.log_metric("x", 1)
    log_param("C", trial.suggest_float("C", 1, 2))
    return LogisticRegression(C=trial.params["C"])


def test_leftover_mlflow_calls_leave_no_stray_runs(store, capsys):
    start_run = mlflow.start_run
    result = cvtrack.run(still_logging, X, Y, trials=3, outer=2, n_jobs=0, track="outer")
    assert {run.data.tags.get("cvtrack.evaluation") for run in store.search_runs([store.experiment_id])} == {
        result.run_id
    }
    assert "calls MLflow (log_metric, log_param, start_run)" in capsys.readouterr().err
    assert (mlflow.start_run, mlflow.active_run(), log_param) == (start_run, None, mlflow.log_param)


@pytest.mark.parametrize(
    ("kind", "package"), [(optuna.samplers.CmaEsSampler, "cmaes"), (optuna.samplers.GPSampler, "torch")]
)
def test_a_sampler_without_its_package_fails_at_the_start(kind, package):
    code = f"""
import sys, optuna, sklearn.svm, scipy.stats
from cvtrack.evaluation.prepare import prepare
class Missing:
    def find_spec(self, name, *_):
        if name == "{package}":
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Missing())
sampler = lambda seed: optuna.samplers.{kind.__name__}(seed=seed)
prepare(sklearn.svm.SVR(), [[0]] * 30, range(30), space={{"C": [1, 2]}}, sampler=sampler)
"""
    assert "needs a package that is not installed" in python("-c", code).stderr
