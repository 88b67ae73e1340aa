"""Computing an evaluation, with no thought of MLflow."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from math import isnan
from time import perf_counter
from typing import Any

from sklearn import get_config

from cvtrack.config.space import all_choices
from cvtrack.engine.events import Listener
from cvtrack.engine.journal import Journal
from cvtrack.engine.messages import Outcome, Setting
from cvtrack.engine.search.nested import Nested
from cvtrack.engine.workers.driver import drive
from cvtrack.engine.workers.local import Pool
from cvtrack.engine.workers.scheduler import Scheduler
from cvtrack.evaluation.assemble import assemble
from cvtrack.evaluation.prepare import Evaluation
from cvtrack.evaluation.record import Record, Timing
from cvtrack.exceptions import FitError


@dataclass(frozen=True)
class Computed:
    record: Record
    final_fit: Outcome

    def load_model(self) -> Any:
        """Return the final estimator, which one of this evaluation's own workers has pickled."""
        if self.final_fit.error:
            raise FitError(
                f"The final fit of {self.record.final['model']} on all rows failed. "
                f"Fix the cause: {self.final_fit.error}"
            )
        if not self.final_fit.model:
            raise FitError(f"The fitted model cannot be pickled. {self.final_fit.cause}")
        return pickle.loads(self.final_fit.model)


def setting_of(evaluation: Evaluation) -> Setting:
    options, gap = evaluation.options, getattr(evaluation.outer, "gap", None)
    examples = tuple(
        example
        for model in evaluation.models
        for example in (model.example, *all_choices(model.space))
    )
    return Setting(
        evaluation.data,
        evaluation.metrics,
        options.seed,
        options.threads,
        get_config(),
        examples,
        gap,
        options.prune,
    )


def compute(
    evaluation: Evaluation,
    pool: Pool,
    journal: Journal,
    notify: Listener = lambda event: None,
    tick: Callable[[], None] = lambda: None,
) -> Computed:
    """A journal answers by candidate and rows, so it must never serve two different data sets."""
    start, options = perf_counter(), evaluation.options
    setting = setting_of(evaluation)
    scheduler = Scheduler(pool.workers(setting), journal, options.fit_timeout, notify)
    nested = Nested(evaluation.samplings, evaluation.baseline, evaluation.plan, options, setting)
    try:
        drive(scheduler, lambda: nested.run(scheduler, notify), tick)
    except FitError:
        journal.drop_failures()
        raise
    if nested.final_fit.failed:
        journal.drop_failures()

    seconds = perf_counter() - start
    verdicts = [trial.verdict for search in nested.finished.values() for trial in search.trials]
    pruned = sum(
        isnan(score) for it in verdicts if it.state == "PRUNED" for score in it.inner_scores
    )
    share = scheduler.seconds / (seconds * scheduler.n_workers)
    timing = Timing(
        seconds, scheduler.n_workers, scheduler.fits_run, scheduler.fits_reused, pruned, share
    )
    warnings = dict(scheduler.warnings.most_common(20))
    return Computed(assemble(evaluation, nested, timing, warnings), nested.final_fit)
