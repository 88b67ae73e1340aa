"""`cvtrack.run`. It imports little, so that a worker can start before the slow imports."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import cvtrack
from cvtrack.api.public import public_function
from cvtrack.common.types import (
    Estimator,
    Features,
    Models,
    RowValues,
    Sampler,
    Scoring,
    SearchSpace,
    Splits,
)
from cvtrack.engine.workers.spawning import head_start


@public_function
def run(
    model: Models,
    X: Features,
    y: RowValues,
    *,
    space: SearchSpace | None = None,
    scoring: Scoring | None = None,
    outer: Splits | None = None,
    inner: Splits | None = None,
    groups: RowValues | None = None,
    time: RowValues | None = None,
    sample_weight: RowValues | None = None,
    metadata: Mapping[str, Any] | None = None,
    stratify: RowValues | None = None,
    segments: Mapping[str, RowValues] | None = None,
    baseline: Estimator | RowValues | None = None,
    holdout: float | None = None,
    trials: int = 50,
    sampler: Sampler = "tpe",
    enqueue: Sequence[Mapping[str, Any]] | Mapping[str, Any] | None = None,
    prune: bool = True,
    seed: int = 0,
    task: Literal["classification", "regression", "survival"] | None = None,
    positive: bool | int | float | str | None = None,
    select: Literal["best", "one_se"] | Mapping[str, Mapping[str, str]] = "best",
    score_by: Literal["row", "group"] = "row",
    interval: Literal["jackknife", "corrected_t"] = "jackknife",
    level: float = 0.95,
    open_trials: int = 2,
    threads: int = 1,
    fit_timeout: float | None = None,
    analyses: Mapping[str, int | bool | str] | None = None,
    n_jobs: int = -1,
    cluster: object = None,
    time_budget: float | None = None,
    experiment: str | None = None,
    tracking_uri: str | Path | None = None,
    name: str | None = None,
    tags: dict[str, Any] | None = None,
    track: Literal["outer", "folds", "trials"] = "folds",
    log_model: bool | None = None,
    keep_models: bool = False,
    on_fold: Callable[..., Mapping[str, Any] | None] | None = None,
    register_as: str | None = None,
    resume: str | None = None,
    verbose: bool = True,
) -> "cvtrack.Result":
    """Estimate how well a tuning procedure predicts, by nested cross-validation.

    Each outer fold tunes the model on its own training rows, and is scored on its test rows. A
    last search on all rows gives the final model. Everything is logged to MLflow.

    Args:
        model: An estimator, or a function from an Optuna trial to one. For several models, a dict
            from each name to one of those, or to `(estimator, space)`.
        X: A DataFrame, array, sparse matrix or list of texts, or a precomputed kernel.
        y: One label or value for each row, or a column for each of several targets, or
            scikit-survival's structured array. `X` and `y` reach your code as they are.
        space: Parameter paths to Optuna distributions, lists of choices, or SciPy's `uniform`,
            `loguniform` or `randint`. Without one, this is plain cross-validation.
        scoring: A scikit-learn scorer or its name, or a list or dict of them. The first drives
            the search. By default ROC AUC, accuracy or RMSE, to suit the target.
        outer: A fold count, a fraction for one split, `"loo"`, a dict such as
            `{"folds": 8, "horizon": "14 days"}`, a scikit-learn splitter, or a list of (train,
            test) positions. By default 5 folds or, with fewer groups than that, one for each.
        inner: As `outer`, except for the list. By default 4 folds, or one for each group.
        groups: One value for each row. No group is ever on both sides of a split.
        time: One date or number for each row. Training always comes before testing.
        sample_weight: One weight for each row, used in every fit and score.
        metadata: Values by name, for each `fit` and scorer that requests that name or has a
            parameter of it. `step__name` addresses one step. A value for each row is split too.
        stratify: One value for each row, to balance across the folds beside the classes.
        segments: Names, each with one value for each row, to score, log and report by.
        baseline: What the model must beat, in place of a constant: an estimator, or one
            prediction for each row. It is never selected.
        holdout: A fraction of the rows to set aside, for `cvtrack.holdout` to score later.
        trials: The number of trials in each search.
        sampler: `"tpe"`, `"random"`, `"grid"`, or a function from a seed to an Optuna sampler.
        enqueue: Params to try first in every search: a list of dicts or, with several models,
            such a list under each one's name.
        prune: Stop trials that are behind. False scores each in full, as scikit-learn would.
        seed: Every split, sampler and unseeded estimator derives from it.
        task: Needed only for a model that does not say whether it is a classifier.
        positive: The positive class of two. By default 1 or True, else a rare label, else the
            later one in sort order.
        select: How to choose between models: by the best inner score, or the first that is
            within one standard error of it. `{"one_se": {"alpha": "high"}}` also takes the
            simplest such trial in each search.
        score_by: `"group"` averages each group's predictions, and then scores the groups.
        interval: The method behind the confidence intervals.
        level: Their confidence level.
        open_trials: The number of trials that each search has open at once.
        threads: The number of threads for each fit.
        fit_timeout: Seconds after which a fit fails its trial.
        analyses: A count, or True, for any of `"permutation_test"`, `"learning_curve"` and
            `"importance"`. `"permutation_scheme"` says between which rows labels move.
        n_jobs: The number of worker processes. -1 is one for each core, and 0 fits in this
            process. It changes no result.
        cluster: A Dask client or scheduler address, to use in place of local workers.
        time_budget: Seconds after which the evaluation pauses, to be resumed later.
        experiment: The MLflow experiment. It is created if it is new.
        tracking_uri: The MLflow store. By default, the one that MLflow itself would use.
        name: The name of the evaluation's run.
        tags: Tags for that run.
        track: How deep the run tree goes.
        log_model: Whether to log the final model. By default it is logged, unless it seems to
            hold a secret.
        keep_models: Whether to log each outer fold's fitted model, for `Result.fold_model`.
        on_fold: A function of `(model, X_train, y_train, X_test, y_test)`. It returns a dict of
            numbers, DataFrames and figures, which are logged on the fold's run.
        register_as: A name under which to register the final model in MLflow.
        resume: The run id of an unfinished evaluation that was started with the same arguments.
        verbose: Whether to log progress and notes to the logger named `cvtrack`.

    Returns:
        The estimate with its interval, every fold and trial, and the final model.

    Raises:
        InputError: If an argument cannot be used. This is raised before the first fit.
        FitError: If every trial of a search fails, or a refit does.
        TrackingError: If MLflow cannot be written to.
        PausedError: If `time_budget` runs out.

    Examples:
        >>> import cvtrack
        >>> from sklearn.datasets import load_iris
        >>> from sklearn.svm import SVC
        >>> X, y = load_iris(return_X_y=True)
        >>> result = cvtrack.run(SVC(), X, y, space={"C": [0.1, 1, 10]}, sampler="grid")
        >>> result.metric, round(result.score, 1)
        ('accuracy', 1.0)
    """
    arguments: dict[str, Any] = {
        "space": space,
        "scoring": scoring,
        "outer": outer,
        "inner": inner,
        "groups": groups,
        "time": time,
        "sample_weight": sample_weight,
        "metadata": metadata,
        "stratify": stratify,
        "segments": segments,
        "baseline": baseline,
        "holdout": holdout,
        "trials": trials,
        "sampler": sampler,
        "enqueue": enqueue,
        "prune": prune,
        "seed": seed,
        "task": task,
        "positive": positive,
        "select": select,
        "score_by": score_by,
        "interval": interval,
        "level": level,
        "open_trials": open_trials,
        "threads": threads,
        "fit_timeout": fit_timeout,
        "analyses": analyses,
        "n_jobs": n_jobs,
        "cluster": cluster,
        "time_budget": time_budget,
        "experiment": experiment,
        "tracking_uri": tracking_uri,
        "name": name,
        "tags": tags,
        "track": track,
        "log_model": log_model,
        "keep_models": keep_models,
        "on_fold": on_fold,
        "register_as": register_as,
        "verbose": verbose,
    }
    given = {key: value for key, value in arguments.items() if value is not None}
    with head_start(n_jobs, cluster):
        from cvtrack.api.session import run_tracked
        from cvtrack.evaluation.prepare import prepare

        return run_tracked(prepare(model, X, y, **given), resume)
