"""Computing an evaluation's estimate, with the checks before and after it."""

from dataclasses import replace

from cvtrack.common.messages import logger
from cvtrack.engine.events import NO_CALLBACKS, Callbacks
from cvtrack.engine.journal import Journal
from cvtrack.engine.workers.pool import Pool
from cvtrack.evaluation.checks.run_checks import check_data, check_results
from cvtrack.evaluation.nested_cv import Computed, compute
from cvtrack.evaluation.prepare import Evaluation
from cvtrack.evaluation.tables import with_tables


def evaluate(
    evaluation: Evaluation, pool: Pool, journal: Journal, callbacks: Callbacks = NO_CALLBACKS
) -> Computed:
    """Return the estimate with its findings. `run_analyses` adds any further analyses."""
    early_findings = check_data(evaluation)
    for finding in early_findings:  # now, while stopping still saves time
        logger.warning(str(finding))
    computed = compute(evaluation, pool, journal, callbacks)
    computed = replace(computed, record=with_tables(computed.record, evaluation))
    findings = (*early_findings, *check_results(computed.record))
    return replace(computed, record=computed.record.with_info(findings=findings))
