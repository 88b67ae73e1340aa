"""The contestants. `python -m benchmarks.speed.recipes RECIPE JOB SEED [KEY=VALUE]` prints the outer score of one.

Each does five outer folds and a final search, with 50 trials on four inner folds, on two cores. Each logs to
MLflow and saves the final model. Scores are signed as in scikit-learn: greater is better.
"""

import sys
import tempfile
from ast import literal_eval
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
import optuna
from sklearn.base import clone, is_classifier
from sklearn.metrics import get_scorer
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_score
from sklearn.utils.parallel import Parallel, delayed

from benchmarks.speed.jobs import JOBS, Job

TRIALS, CORES = 50, 2


def splitter(job: Job, folds: int, seed: int) -> Any:
    return (StratifiedKFold if is_classifier(job.model) else KFold)(folds, shuffle=True, random_state=seed)


def _rows(job: Job, rows: np.ndarray) -> Job:
    return job._replace(X=job.X.iloc[rows], y=job.y.iloc[rows])


def _parts(job: Job, folds: int, seed: int) -> Iterator[tuple[Job, Job]]:
    for train, test in splitter(job, folds, seed).split(job.X, job.y):
        yield _rows(job, train), _rows(job, test)


def _fitted(part: Job, **params: Any) -> Any:
    return clone(part.model).set_params(**params).fit(part.X, part.y)


def _score(model: Any, part: Job) -> float:
    return float(get_scorer(part.scoring)(model, part.X, part.y))


def _study(seed: int) -> optuna.Study:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    return optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed), direction="maximize")


def _tutorial_search(
    part: Job, seed: int, fold: int, n_jobs: int, log: Callable[[dict, float], Any] = lambda *_: None
) -> dict[str, Any]:
    study = _study(seed + fold)
    for _ in range(TRIALS):
        trial = study.ask(part.space)
        model = clone(part.model).set_params(**trial.params)
        cv = splitter(part, 4, seed)
        score = cross_val_score(model, part.X, part.y, cv=cv, scoring=part.scoring, n_jobs=n_jobs).mean()
        study.tell(trial, score)
        log(trial.params, score)
    return study.best_params


def usual_score(job: Job, seed: int) -> float:
    """The score that `usual` gives, without the work that cannot change it: tracking and the final search."""
    scores = [
        _score(_fitted(train, **_tutorial_search(train, seed, fold, n_jobs=1)), test)
        for fold, (train, test) in enumerate(_parts(job, 5, seed))
    ]
    return float(np.mean(scores))


def usual(job: Job, seed: int) -> float:
    """What tutorials show: `cross_val_score` inside the objective, and an MLflow run for every trial."""
    import mlflow

    def log(params: dict[str, Any], score: float) -> None:
        with mlflow.start_run(nested=True):
            mlflow.log_params(params)
            mlflow.log_metric("inner", score)

    scores = []
    with mlflow.start_run():
        for fold, (train, test) in enumerate([*_parts(job, 5, seed), (job, None)]):
            with mlflow.start_run(nested=True):
                best = _tutorial_search(train, seed, fold, CORES, log)
                model = _fitted(train, **best)
                mlflow.log_params(best | {"split_seed": seed})
                if test is not None:
                    scores.append(_score(model, test))
                    mlflow.log_metric("outer", scores[-1])
        mlflow.sklearn.log_model(model, name="model", serialization_format="cloudpickle")
    return float(np.mean(scores))


def _pruning_search(job: Job, seed: int, fold: int, split: Any, memory: str | None, trials: int) -> tuple[Any, ...]:
    train = job if split is None else _rows(job, split[0])
    inner = list(_parts(train, 4, seed))
    study = _study(seed + fold)  # a study's default pruner is the median pruner
    for _ in range(trials):
        trial, scores = study.ask(job.space), []
        for fit_on, score_on in inner:
            scores.append(_score(_fitted(fit_on, memory=memory, **trial.params), score_on))
            trial.report(float(np.mean(scores)), len(scores) - 1)
            if len(scores) == len(inner):
                study.tell(trial, float(np.mean(scores)))
            elif trial.should_prune():
                study.tell(trial, state=optuna.trial.TrialState.PRUNED)
                break
    model = _fitted(train, **study.best_params)
    score = None if split is None else _score(model, _rows(job, split[1]))
    return model, score, study.best_params, [trial.value for trial in study.trials]


def expert(
    job: Job, seed: int, cache: Callable[[], AbstractContextManager[Any]] = nullcontext, trials: int = TRIALS
) -> float:
    """Whole searches in parallel, median pruning, one batched run for each search, and MLflow opened meanwhile."""
    splits = [*splitter(job, 5, seed).split(job.X, job.y), None]
    with cache() as memory:
        searches = Parallel(CORES, return_as="generator", pre_dispatch="all")(
            delayed(_pruning_search)(job, seed, fold, split, memory, trials) for fold, split in enumerate(splits)
        )
        import mlflow
        from mlflow.entities import Metric, Param

        client, scores = mlflow.MlflowClient(), []
        with mlflow.start_run() as top:
            for model, score, best, history in searches:  # noqa: B007 - the last model is the final one
                run = client.create_run("0", tags={"mlflow.parentRunId": top.info.run_id}).info.run_id
                points = [Metric("inner", value, 0, step) for step, value in enumerate(history)]
                if score is not None:
                    scores.append(score)
                    points.append(Metric("outer", score, 0, 0))
                client.log_batch(run, points, [Param(*map(str, p)) for p in (best | {"split_seed": seed}).items()])
                client.set_terminated(run)
            mlflow.sklearn.log_model(
                model, name="model", serialization_format="cloudpickle", pip_requirements=["scikit-learn"]
            )
    return float(np.mean(scores))


def cached(job: Job, seed: int) -> float:
    """`expert` with `Pipeline(memory=)`."""
    return expert(job, seed, tempfile.TemporaryDirectory)


def cvtrack(job: Job, seed: int, **options: Any) -> float:
    from cvtrack import run

    options = {"trials": TRIALS, "n_jobs": CORES, "outer": splitter(job, 5, seed), "inner": 4} | options
    result = run(job.model, job.X, job.y, space=job.space, scoring=job.scoring, seed=seed, **options)
    return float(result.folds["score"].mean()) * (-1 if job.scoring.startswith("neg_") else 1)


def cvtrack_score(job: Job, seed: int) -> float:
    return cvtrack(job, seed, n_jobs=0, track="outer")


RECIPES: dict[str, Callable[..., float]] = {
    recipe.__name__: recipe for recipe in (usual, usual_score, expert, cached, cvtrack, cvtrack_score)
}

if __name__ == "__main__":
    recipe, name, seed, *settings = sys.argv[1:]
    options = {key: literal_eval(value) for key, value in (setting.split("=") for setting in settings)}
    print(RECIPES[recipe](JOBS[name](), int(seed), **options))
