"""Running and loading evaluations from Python."""

from typing import TYPE_CHECKING, Any

from cvtrack.common.host import warning_filters_restored
from cvtrack.engine.workers.spawning import head_start
from cvtrack.exceptions import InputError

if TYPE_CHECKING:
    from cvtrack.api.result import Result

_OTHER_WORDS = {
    "cv": "outer",
    "random_state": "seed",
    "param_grid": "space",
    "n_iter": "trials",
    "n_trials": "trials",
}


@warning_filters_restored()
def run(
    model: Any,
    X: Any,
    y: Any,
    *,
    space: Any = None,
    scoring: Any = None,
    outer: Any = 5,
    inner: Any = 4,
    groups: Any = None,
    time: Any = None,
    sample_weight: Any = None,
    holdout: float | None = None,
    trials: int = 50,
    sampler: Any = "tpe",
    prune: bool = True,
    seed: int = 0,
    n_jobs: int | None = None,
    cluster: Any = None,
    experiment: str | None = None,
    tracking_uri: str | None = None,
    name: str | None = None,
    tags: dict[str, Any] | None = None,
    track: str = "folds",
    resume: str | None = None,
    **options: Any,
) -> "Result":
    """Estimate how well a tuning procedure predicts, by nested cross-validation, and track it in MLflow.

    Args:
        model: An estimator, a function from an Optuna trial to one, or `{name: either, or
            (estimator, space)}`.
        X: A DataFrame, array, sparse matrix or list of texts.
        y: One label or value for each row.
        space: Parameter paths to Optuna distributions, lists of choices, or SciPy's `uniform`,
            `loguniform` or `randint`. Without one, this is plain cross-validation.
        scoring: A scikit-learn scorer or its name, or a list or dict of them. The first drives the
            search.
        outer: A fold count, `"loo"`, a dict such as `{"folds": 5, "repeats": 2}`, a scikit-learn
            splitter, or a list of (train, test) positions.
        inner: As `outer`, except for the list.
        groups: One value for each row. No group is ever on both sides of a split.
        time: One date or number for each row. Training always comes before testing.
        sample_weight: One weight for each row, used in every fit and score.
        holdout: A fraction of the rows to seal away before anything else.
        trials: Trials in each search.
        sampler: `"tpe"`, `"random"`, `"grid"`, or a function from a seed to an Optuna sampler.
        prune: Stop trials that are behind. False scores each in full, exactly as scikit-learn
            would.
        seed: Every split, sampler and unseeded estimator derives from it.
        n_jobs: Worker processes, by default one for each core. It changes no number.
        cluster: A Dask client or scheduler address, to use in place of local workers.
        experiment: The MLflow experiment.
        tracking_uri: The MLflow store.
        name: The name of the evaluation's run.
        tags: Tags for that run.
        track: How deep the run tree goes: `"outer"`, `"folds"` or `"trials"`.
        resume: The run id of an unfinished evaluation that was started with the same arguments.
        **options: The rarer options of `cvtrack.spec.options.Options`, such as `positive` and
            `fit_timeout`.

    Raises:
        CvtrackError: With the cause and the remedy, whenever there is no estimate.
    """
    given = locals() | options
    for word in options.keys() & _OTHER_WORDS.keys():
        raise InputError(f"`cvtrack.run` takes no `{word}`. Use `{_OTHER_WORDS[word]}`.")
    arguments = {
        key: it for key, it in given.items() if it is not None and key not in ("options", "resume")
    }
    with head_start(n_jobs, cluster):
        from cvtrack.api.resume import find_resumed
        from cvtrack.api.session import run_tracked
        from cvtrack.evaluation.prepare import prepare

        evaluation = prepare(**{"model": model, "X": X, "y": y} | arguments)
        return run_tracked(evaluation, find_resumed(resume, tracking_uri) if resume else None)


@warning_filters_restored()
def load(run_id: str, *, tracking_uri: str | None = None, trust: bool = False) -> "Result":
    """Read an evaluation back from MLflow.

    `Result.model` is fetched on first use. Unless `trust` is set, it loads only if all its types
    are known.
    """
    from cvtrack.api.load import fetch

    return fetch(run_id, tracking_uri, trust)
