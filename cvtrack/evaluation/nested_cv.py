"""Running the engine on a prepared evaluation."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from math import isnan
from time import perf_counter

from sklearn import get_config

from cvtrack.common.model_names import BASELINE
from cvtrack.common.types import Estimator
from cvtrack.config.model import Model
from cvtrack.config.samplers import Sampling
from cvtrack.config.space import all_choices
from cvtrack.data.splits.splitters import gap_of
from cvtrack.engine.events import NO_CALLBACKS, Callbacks
from cvtrack.engine.journal import Journal
from cvtrack.engine.messages import FitContext, Outcome
from cvtrack.engine.search.baseline import best_baseline
from cvtrack.engine.search.nested import NestedSearch
from cvtrack.engine.workers.driver import drive
from cvtrack.engine.workers.pool import Pool
from cvtrack.engine.workers.scheduler import Scheduler
from cvtrack.evaluation.assemble import assemble
from cvtrack.evaluation.estimates import main_score, with_estimates
from cvtrack.evaluation.prepare import Evaluation
from cvtrack.evaluation.record import Record, Timing
from cvtrack.exceptions import FitError

_MAX_WARNINGS = 20


@dataclass(frozen=True)
class Computed:
    record: Record
    final_fit: Outcome
    fold_models: dict[tuple[str, int], bytes] = field(default_factory=dict)
    """Pickled, by model and fold. There are none unless they were asked for."""

    def check_final_fit(self) -> None:
        """Raise `FitError` if the fit on all rows failed."""
        if self.final_fit.error:
            raise FitError(
                f"The final fit of {self.record.final['model']} on all rows failed. "
                f"Fix the cause: {self.final_fit.error}"
            )

    def load_model(self) -> Estimator:
        """Return the final estimator, which one of this evaluation's own workers has pickled."""
        self.check_final_fit()
        if not self.final_fit.model:
            raise FitError(f"The fitted model cannot be pickled. {self.final_fit.cause}")
        return pickle.loads(self.final_fit.model)


def compute(
    evaluation: Evaluation, pool: Pool, journal: Journal, callbacks: Callbacks = NO_CALLBACKS
) -> Computed:
    """Run the nested procedure.

    A journal answers by candidate and rows, so one journal must never serve two data sets.
    """
    record, nested = _run_searches(evaluation, pool, journal, callbacks, score_only=False)
    with _failures_dropped_on_error(journal):
        record = with_estimates(record, evaluation)
    assert nested.final_fit is not None
    if nested.final_fit.failed:
        journal.drop_failures()
    fold_models = {
        (model.name, fold.number): refit.model
        for model in evaluation.models
        for fold in evaluation.plan.folds
        if (refit := nested.finished[model.name, fold.number].refit) and refit.model
    }
    return Computed(record, nested.final_fit, fold_models)


def compute_score(
    evaluation: Evaluation, pool: Pool, journal: Journal, callbacks: Callbacks
) -> float:
    """Return the main estimate alone, which needs no final search."""
    record, _ = _run_searches(evaluation, pool, journal, callbacks, score_only=True)
    return main_score(record, evaluation)


def _run_searches(
    evaluation: Evaluation, pool: Pool, journal: Journal, callbacks: Callbacks, score_only: bool
) -> tuple[Record, NestedSearch]:
    start = perf_counter()
    options, plan, context = evaluation.options, evaluation.plan, fit_context(evaluation)
    scheduler = Scheduler(pool.workers(context), journal, options.fit_timeout, callbacks)
    keeps_models = options.keep_models or bool(evaluation.on_fold)
    baseline = None if score_only else _baseline(evaluation)
    nested = NestedSearch(
        evaluation.samplings,
        baseline,
        plan,
        options,
        context,
        score_only,
        keeps_models,
    )
    with _failures_dropped_on_error(journal):
        drive(scheduler, lambda: nested.run(scheduler, callbacks), callbacks.poll)
    timing = _timing(nested, scheduler, perf_counter() - start)
    warning_counts = dict(scheduler.warnings.most_common(_MAX_WARNINGS))
    return assemble(evaluation, nested, timing, warning_counts), nested


def _baseline(evaluation: Evaluation) -> Model | Sampling | None:
    """Return the baseline that is to be fitted: the user's model, or else the best constant."""
    if evaluation.baseline or evaluation.given_baseline:
        return evaluation.baseline
    rows = evaluation.plan.rows.positions()
    return Model(BASELINE, best_baseline(evaluation.metrics[0], evaluation.data, rows))


@contextmanager
def _failures_dropped_on_error(journal: Journal) -> Iterator[None]:
    try:
        yield
    except FitError:
        journal.drop_failures()
        raise


def fit_context(evaluation: Evaluation) -> FitContext:
    examples = [
        example
        for model in evaluation.fitted_models
        for example in (model.example, *all_choices(model.space))
    ]
    data = replace(evaluation.data, named_columns={})
    return FitContext(
        data if data.X is data.given_X else replace(data, X=None),  # fits need no second copy
        evaluation.metrics,
        seed=evaluation.options.seed,
        threads=evaluation.options.threads,
        sklearn_config=get_config(),
        examples=tuple(examples),
        gap=gap_of(evaluation.outer),
        prune=evaluation.options.prune,
    )


def _timing(nested: NestedSearch, scheduler: Scheduler, seconds: float) -> Timing:
    results = [trial.result for search in nested.finished.values() for trial in search.trials]
    pruned = [result for result in results if result.state == "PRUNED"]
    return Timing(
        seconds,
        workers=scheduler.n_workers,
        fits_run=scheduler.fits_run,
        fits_reused=scheduler.fits_reused,
        fits_pruned=sum(isnan(score) for result in pruned for score in result.inner_scores),
        estimator_share=scheduler.fit_seconds / (seconds * scheduler.n_workers),
    )
