"""All the work of an evaluation: its checks, the nested procedure, and the analyses that were asked for."""

from collections.abc import Callable
from dataclasses import replace

from cvtrack.config.analyses import Analyses
from cvtrack.engine.events import Listener
from cvtrack.engine.journal import Journal
from cvtrack.engine.workers.local import Pool
from cvtrack.evaluation.checks.run_checks import after_fitting, before_fitting
from cvtrack.evaluation.nested_cv import Computed, compute
from cvtrack.evaluation.prepare import Evaluation


def evaluate(
    evaluation: Evaluation,
    pool: Pool,
    journal: Journal,
    notify: Listener = lambda event: None,
    tick: Callable[[], None] = lambda: None,
    tell: Callable[[str], None] = lambda message: None,
    keep: Callable[[Computed], None] = lambda computed: None,
) -> Computed:
    """`keep` is given the estimate as soon as there is one, in case something fails after that."""
    early = before_fitting(evaluation)
    for finding in early:  # now, while stopping still saves time
        tell(f"[{finding.code}] {finding.message}")
    computed = compute(evaluation, pool, journal, notify, tick)
    record = computed.record.noting(findings=(*early, *after_fitting(computed.record)))
    computed = replace(computed, record=record)
    keep(computed)
    if computed.final_fit.error:
        computed.load_model()  # which raises with the cause
    if evaluation.options.analyses != Analyses():
        from cvtrack.evaluation.analyses.run_analyses import run_analyses

        computed = replace(
            computed, record=run_analyses(evaluation, computed, pool, journal, tick, tell)
        )
    return computed
