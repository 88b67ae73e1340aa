"""Getting an evaluation ready: its arguments checked, and its splits drawn and audited."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from cvtrack.adapters.pipelines import is_pairwise
from cvtrack.adapters.registry import takes_unlabelled_rows
from cvtrack.common.model_names import BASELINE
from cvtrack.common.types import Features, Models, RowValues, Sampler, Scoring, SearchSpace, Splits
from cvtrack.common.validation import validate
from cvtrack.config.enqueue import Enqueued, enqueued_by_model
from cvtrack.config.model import Model, make_model, make_models
from cvtrack.config.options import Options
from cvtrack.config.samplers import Sampling, make_sampling
from cvtrack.config.space import to_python_scalar
from cvtrack.config.yaml.source import Source
from cvtrack.data.columns import Column
from cvtrack.data.dataset import Dataset, make_dataset
from cvtrack.data.row_values import stratify_codes
from cvtrack.data.splits.defaults import split_rules
from cvtrack.data.splits.draw import draw_plan
from cvtrack.data.splits.plan import SplitPlan
from cvtrack.data.splits.splitters import SplitRule
from cvtrack.data.tasks.registry import family_of_target
from cvtrack.data.tasks.task import Family
from cvtrack.evaluation.compatibility import (
    can_give,
    check_analyses,
    check_metrics,
    check_model,
    check_sample_trials,
    family_of,
    with_quantile_of,
)
from cvtrack.evaluation.given_baseline import GivenBaseline
from cvtrack.evaluation.on_fold import OnFold, check_on_fold
from cvtrack.evaluation.segments import checked_segments
from cvtrack.evaluation.selection import with_full_paths
from cvtrack.evaluation.split_audit import audited
from cvtrack.exceptions import InputError
from cvtrack.metrics.metric import Metric
from cvtrack.metrics.scoring import resolve_metrics

MAX_FITS = 20_000_000
MAX_RUNS = 250_000


@dataclass(frozen=True, eq=False)
class Evaluation:
    """All that is to be computed, whichever interface it came through."""

    data: Dataset
    samplings: tuple[Sampling, ...]
    """Each model, with the way that its trials are proposed."""
    metrics: tuple[Metric, ...]
    plan: SplitPlan
    options: Options
    outer: SplitRule
    inner: SplitRule
    sampler: Sampler
    holdout: float | None
    enqueue: Enqueued
    source: Source | None = None
    """The experiment file or command line that it came from, if it did not come from Python."""
    notes: tuple[str, ...] = ()
    """What was decided on the user's behalf, such as how the table was read."""
    baseline: Sampling | None = None
    """The user's own baseline, if it is a model."""
    given_baseline: GivenBaseline | None = None
    """The same, if it is a prediction for each row."""
    segments: Mapping[str, pd.Series] = field(default_factory=dict)
    on_fold: OnFold | None = None

    def without_extras(self) -> "Evaluation":
        """Return it as an analysis repeats it, with nothing but what its own scores need."""
        options = self.options.model_copy(update={"keep_models": False})
        return replace(self, options=options, baseline=None, given_baseline=None, on_fold=None)

    @property
    def fitted_models(self) -> tuple[Model, ...]:
        """The models, and the baseline if that is one of the user's."""
        return (*self.models, self.baseline.model) if self.baseline else self.models

    @property
    def models(self) -> tuple[Model, ...]:
        return tuple(sampling.model for sampling in self.samplings)

    @property
    def name(self) -> str:
        models = ", ".join(model.name for model in self.models)
        return self.options.name or f"{self.data.task.target_name}: {models}"[:250]

    @property
    def sampler_name(self) -> str:
        return self.sampler if isinstance(self.sampler, str) else type(self.sampler(0)).__name__

    @property
    def inner_in_use(self) -> SplitRule | None:
        """The rule for inner folds, or None where there is nothing to choose."""
        return self.inner if self.plan.final.inner else None

    @property
    def n_trials(self) -> int:
        return self._trials_per_fold * sum(1 for fold in self.plan if fold.inner)

    @property
    def n_fits(self) -> int:
        """The number of fits if none is pruned or reused, without those of the baseline."""
        refits = len(self.samplings) * len(self.plan.folds)
        reduced_fits = 0 if self.plan.tests_overlap and self.data.time is None else refits
        analyses = self.options.analyses
        final_fits = self._trials_per_fold * len(self.plan.final.inner) + 1
        outer_fits = (
            self._trials_per_fold * sum(len(fold.inner) for fold in self.plan.folds) + refits
        )
        n_estimates = max(1, analyses.learning_curve)
        return (
            final_fits
            + n_estimates * (outer_fits + reduced_fits)
            + analyses.permutation_test * outer_fits
        )

    @property
    def n_runs(self) -> int:
        """The number of MLflow runs."""
        n_models, track = len(self.samplings), self.options.track
        runs_per_model = len(self.plan.folds) + 1
        if n_models > 1:
            runs_per_model += 1
        if track != "outer":
            runs_per_model += self._n_inner_folds
        trial_runs = self.n_trials if track == "trials" else 0
        return 1 + n_models * runs_per_model + trial_runs

    @property
    def _trials_per_fold(self) -> int:
        return sum(sampling.trials for sampling in self.samplings)

    @property
    def _n_inner_folds(self) -> int:
        return sum(len(fold.inner) for fold in self.plan)


def prepare(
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
    baseline: Any = None,
    on_fold: OnFold | None = None,
    holdout: float | None = None,
    sampler: Sampler = "tpe",
    enqueue: Any = None,
    columns: tuple[Column, ...] = (),
    plan: SplitPlan | None = None,
    **plain_options: Any,
) -> Evaluation:
    """Check the arguments of `cvtrack.run`, and return their evaluation. Nothing is fitted.

    `columns` describes `X`, if its reader has done that. A stored `plan` is used as it is.
    """
    options = validate(Options, plain_options)
    models = make_models(model, space)
    is_semi_supervised = any(takes_unlabelled_rows(model.example) for model in models)
    data = make_dataset(
        X,
        y,
        options.task or family_of_target(y) or _family_of_models(models),
        groups=groups,
        time=time,
        sample_weight=sample_weight,
        positive=options.positive,
        metadata=metadata,
        columns=columns,
        is_pairwise=is_pairwise(models[0].example),
        may_be_unlabelled=is_semi_supervised,
    )
    if data.task.has_unlabelled_rows and not is_semi_supervised:
        raise InputError(
            "The target mixes text with -1, which marks a row without a label. Use a "
            "semi-supervised model, such as SelfTrainingClassifier, or remove those rows."
        )
    data = _with_design(data, stratify, options)
    baseline_model = _baseline_model(baseline)
    fitted_models = (*models, baseline_model) if baseline_model else models
    holdout = to_python_scalar(holdout)
    outer_rule, inner_rule = split_rules(data, outer, inner, options.seed, holdout)
    has_choice = len(models) > 1 or any(model.is_tuned for model in fitted_models)
    plan = plan or draw_plan(
        data, outer_rule, inner_rule if has_choice else None, options.seed, holdout
    )

    metrics = resolve_metrics(
        _default_metric(data, fitted_models, plan) if scoring is None else scoring
    )
    metrics = with_quantile_of(models, metrics)
    check_metrics(metrics, data, has_choice)
    for candidate in fitted_models:
        check_model(candidate, metrics, data)
    drawn, plan = plan, audited(plan, data, metrics)
    check_analyses(options.analyses, data, plan)

    enqueued = enqueued_by_model(enqueue, models)
    samplings = tuple(
        make_sampling(model, sampler, options.trials, options.seed, enqueued.get(model.name, ()))
        for model in models
    )
    baseline_sampling = given_baseline = None
    if baseline_model:
        baseline_sampling = make_sampling(baseline_model, sampler, options.trials, options.seed, ())
    elif baseline is not None:
        given_baseline = GivenBaseline.of(baseline, data, plan, metrics)
    check_sample_trials([*samplings, *filter(None, [baseline_sampling])], metrics, data)
    if on_fold is not None:
        check_on_fold(on_fold)
    options = with_full_paths(options, samplings, plan)

    evaluation = Evaluation(
        data,
        samplings,
        metrics,
        plan,
        options,
        outer_rule,
        inner_rule,
        sampler,
        holdout,
        enqueued,
        notes=(*_notes(data, models), *_skipped_folds(drawn, plan, metrics[0])),
        baseline=baseline_sampling,
        given_baseline=given_baseline,
        segments=checked_segments(segments, data.X),
        on_fold=on_fold,
    )
    if evaluation.n_fits > MAX_FITS or evaluation.n_runs > MAX_RUNS:
        raise InputError(
            f"This would take {evaluation.n_fits:,} fits and {evaluation.n_runs:,} MLflow runs, "
            f"and the limits are {MAX_FITS:,} and {MAX_RUNS:,}. Use fewer folds or trials, or "
            "track: outer."
        )
    return evaluation


def _with_design(data: Dataset, stratify: RowValues | None, options: Options) -> Dataset:
    """Return the data with what its folds are balanced by, and what counts as one case."""
    data = replace(data, scores_groups=options.score_by == "group")
    if stratify is None:
        return data
    names = {"stratify": str(name)} if (name := getattr(stratify, "name", None)) else {}
    return replace(
        data, stratify=stratify_codes(stratify, data.X), role_names=data.role_names | names
    )


def _baseline_model(given: Any) -> Model | None:
    """Return the option `baseline` as a model, unless it is absent or holds predictions."""
    first = given[0] if isinstance(given, tuple) and len(given) == 2 else given
    is_table = isinstance(first, pd.DataFrame | pd.Series)  # which may have an entry named "fit"
    if is_table or not (hasattr(first, "fit") or callable(first)):
        return None
    return make_model(BASELINE, *given) if isinstance(given, tuple) else make_model(BASELINE, given)


def _family_of_models(models: Sequence[Model]) -> Family:
    for model in models:
        if family := family_of(model.example):
            return family
    raise InputError(
        f"{models[0].name} does not say that it is a classifier or a regressor. If it is one, "
        "derive it from scikit-learn's ClassifierMixin or RegressorMixin (listed before "
        "BaseEstimator), or pass `task`. A survival model needs `y` from `sksurv.util.Surv`. "
        "Clustering and other unsupervised tasks cannot be evaluated."
    )


def _notes(data: Dataset, models: Sequence[Model]) -> Iterator[str]:
    if data.task.has_unlabelled_rows:
        yield f"The {(data.codes < 0).sum():,} rows labelled -1 are trained on, and never scored."
    for model in models:
        if calls := sorted(model.skipped_calls):
            yield (
                f"The function of {model.name} calls MLflow ({', '.join(calls)}). Those calls are "
                "skipped, since cvtrack logs each trial. To keep a value, use "
                "`trial.set_user_attr`."
            )


def _skipped_folds(drawn: SplitPlan, used: SplitPlan, metric: Metric) -> Iterator[str]:
    n_drawn, n_used = (sum(len(fold.inner) for fold in plan) for plan in (drawn, used))
    if n_used < n_drawn:
        yield (
            f"Tuning skips {n_drawn - n_used:,} of the {n_drawn:,} inner folds, as their rows are "
            f"too alike to give {metric.name}, such as by lacking a class."
        )


def _default_metric(data: Dataset, models: Sequence[Model], plan: SplitPlan) -> str:
    all_give_scores = all(can_give(model.example, "decision") for model in models)
    tests = [
        *(fold.test for fold in plan.folds),
        *(inner.test for fold in plan for inner in fold.inner),
    ]
    can_rank = all(data.task.can_be_ranked(data.codes[rows.positions()]) for rows in tests)
    return data.task.default_metric(can_rank=all_give_scores and can_rank)
