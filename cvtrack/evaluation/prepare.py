"""An evaluation that is ready for `computing.compute`: its arguments checked, its splits drawn and audited."""

from collections.abc import Sequence
from dataclasses import dataclass
from inspect import Parameter, signature
from typing import Any

from sklearn.base import clone, is_classifier, is_regressor
from sklearn.utils import get_tags

from cvtrack.adapters.pipelines import last_step
from cvtrack.adapters.weights import weight_argument
from cvtrack.common.validation import validated
from cvtrack.config.model import Model, make_models
from cvtrack.config.names import BASELINE
from cvtrack.config.options import Options
from cvtrack.config.samplers import Sampling, make_sampling
from cvtrack.config.space import unboxed
from cvtrack.data.dataset import Dataset, make_dataset
from cvtrack.data.splits.draw import draw_plan
from cvtrack.data.splits.plan import Plan
from cvtrack.data.splits.splitters import make_scheme
from cvtrack.data.tasks.task import Target, Task
from cvtrack.engine.fit.internal_cv.adapt import settle
from cvtrack.engine.search.baseline import best_baseline
from cvtrack.evaluation.analysis_limits import check_analyses
from cvtrack.evaluation.split_audit import audit
from cvtrack.exceptions import InputError
from cvtrack.metrics.metric import Metric, check_suits, resolve_metrics

MAX_FITS = 20_000_000
MAX_RUNS = 250_000


@dataclass(frozen=True, eq=False)
class Origin:
    """The experiment file, or the command line, that an evaluation came from."""

    settings: dict[str, Any]
    """As plain JSON, with the command line's overrides applied, and without the addresses of MLflow and Dask."""
    folder: str
    """What its paths are relative to."""
    notes: tuple[str, ...] = ()
    """How the table was read, for the user to see."""


@dataclass(frozen=True, eq=False)
class Evaluation:
    data: Dataset
    samplings: tuple[Sampling, ...]
    metrics: tuple[Metric, ...]
    plan: Plan
    options: Options
    outer: Any
    """`Folds`, a splitter or a list of splits."""
    inner: Any
    sampler: Any
    holdout: float | None
    origin: Origin | None = None

    @property
    def models(self) -> tuple[Model, ...]:
        return tuple(sampling.model for sampling in self.samplings)

    @property
    def name(self) -> str:
        return (
            self.options.name
            or f"{self.data.target.name}: {', '.join(model.name for model in self.models)}"[:250]
        )

    @property
    def sampler_name(self) -> str:
        return self.sampler if isinstance(self.sampler, str) else type(self.sampler(0)).__name__

    @property
    def baseline(self) -> Model:
        return Model(
            BASELINE, best_baseline(self.metrics[0], self.data, self.plan.final.train.positions())
        )

    @property
    def n_trials(self) -> int:
        return sum(sampling.trials for sampling in self.samplings) * sum(
            bool(fold.inner) for fold in self.plan
        )

    @property
    def n_fits(self) -> int:
        """With nothing pruned or reused, and without the baseline."""
        inner = sum(len(fold.inner) for fold in self.plan) * sum(
            sampling.trials for sampling in self.samplings
        )
        analyses = self.options.analyses
        passes = analyses.permutation_test + max(1, analyses.learning_curve)
        return passes * (inner + len(self.samplings) * len(self.plan.folds) + 1)

    @property
    def n_runs(self) -> int:
        count, track = len(self.samplings), self.options.track
        below = sum(1 + len(fold.inner) * (track != "outer") for fold in self.plan)
        return 1 + count * (count > 1) + count * below + self.n_trials * (track == "trials")


def prepare(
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
    sampler: Any = "tpe",
    plan: Plan | None = None,
    **plain: Any,
) -> Evaluation:
    """The arguments are those of `cvtrack.run`. A stored `plan` takes the place of drawing one."""
    options = validated(Options, plain)
    models = make_models(model, space)
    roles = {"groups": groups, "time": time, "sample_weight": sample_weight}
    data = make_dataset(X, y, options.task or _task(models), positive=options.positive, **roles)
    outer = make_scheme("outer", outer, data)
    inner = make_scheme("inner", inner, data, outer)
    holdout = unboxed(holdout)
    choosing = len(models) > 1 or models[0].tuned
    plan = plan or draw_plan(data, outer, inner if choosing else None, options.seed, holdout)
    metrics = resolve_metrics(
        _default_metric(data.target, models, plan) if scoring is None else scoring
    )
    for metric in metrics:
        check_suits(metric, data.target)
    for each in models:
        _check_able(each, metrics, data)
        settle(clone(each.example), data)
    audit(plan, data, metrics)
    check_analyses(options.analyses, data, plan)
    samplings = tuple(make_sampling(each, sampler, options.trials, options.seed) for each in models)
    evaluation = Evaluation(data, samplings, metrics, plan, options, outer, inner, sampler, holdout)
    if evaluation.n_fits > MAX_FITS or evaluation.n_runs > MAX_RUNS:
        raise InputError(
            f"This would take {evaluation.n_fits:,} fits and {evaluation.n_runs:,} MLflow runs, "
            f"and the limits are {MAX_FITS:,} and {MAX_RUNS:,}. Use fewer folds or trials, or "
            "track: outer."
        )
    return evaluation


def task_of(estimator: Any) -> Task | None:
    if not hasattr(estimator, "__sklearn_tags__"):
        return None
    return (
        "classification"
        if is_classifier(estimator)
        else "regression"
        if is_regressor(estimator)
        else None
    )


def _task(models: Sequence[Model]) -> Task:
    task = next(filter(None, (task_of(model.example) for model in models)), None)
    if task is None:
        raise InputError(
            f"{models[0].name} does not say whether it is a classifier or a regressor. Derive it "
            "from scikit-learn's ClassifierMixin or RegressorMixin (listed before BaseEstimator), "
            "or pass `task`."
        )
    return task


def _default_metric(target: Target, models: Sequence[Model], plan: Plan) -> str:
    if not target.classes:
        return "root_mean_squared_error"
    ranked = all(_can(model.example, "decision") for model in models)
    one_row = any(
        rows.size == 1 for fold in plan for rows in (fold.test, *(pair.test for pair in fold.inner))
    )
    return "roc_auc" if len(target.classes) == 2 and ranked and not one_row else "accuracy"


def _can(estimator: Any, response: str) -> bool:
    if (
        getattr(last_step(estimator), "final_estimator", ...) is None
    ):  # a stack shows no methods until it is fitted
        return True
    methods = {"prediction": ["predict"], "proba": ["predict_proba"]}.get(
        response, ["decision_function", "predict_proba"]
    )
    return any(hasattr(estimator, method) for method in methods)


def _check_able(model: Model, metrics: Sequence[Metric], data: Dataset) -> None:
    estimator = model.example
    name = type(last_step(estimator)).__name__
    if task_of(estimator) not in (None, data.target.task):
        raise InputError(
            f"{name} is not for {data.target.task}, which is the task here. Use another model, or "
            "set `task`."
        )
    if hasattr(estimator, "__sklearn_tags__") and get_tags(estimator).input_tags.pairwise:
        raise InputError(
            f"{name} takes a precomputed matrix, which cannot be split by rows. Give it the "
            "features."
        )
    varies = model.function or any(
        hasattr(value, "fit") for it in model.space.values() for value in getattr(it, "values", ())
    )
    for metric in metrics:
        # Where the space changes the estimator, it is each trial that can or cannot.
        if metric.function and not varies and not _can(estimator, metric.response):
            raise InputError(
                f"{metric.name} needs "
                f"{'predictions' if metric.response == 'prediction' else 'probabilities'}, which "
                f"{name} does not give. Wrap it in CalibratedClassifierCV, or choose another "
                "metric."
            )
        if metric.scorer and data.weight is not None and not _takes_weights(metric.scorer):
            raise InputError(
                f"The scorer {metric.name} takes no `sample_weight`. Add that argument to it."
            )
    if data.weight is not None and weight_argument(estimator) is None:
        raise InputError(
            f"{name} cannot be fitted with weights. Use another model, or leave `sample_weight` "
            "out."
        )


def _takes_weights(scorer: Any) -> bool:
    parameters = signature(scorer).parameters.values()
    return any(it.name == "sample_weight" or it.kind is Parameter.VAR_KEYWORD for it in parameters)
