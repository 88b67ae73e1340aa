"""Running the analyses that were asked for, on the evaluation's own workers."""

from collections.abc import Callable
from dataclasses import replace

from cvtrack.common.messages import logger
from cvtrack.engine.events import Callbacks
from cvtrack.engine.journal import Journal
from cvtrack.engine.workers.pool import Pool
from cvtrack.evaluation.analyses.importance import importance
from cvtrack.evaluation.analyses.learning_curve import learning_curve
from cvtrack.evaluation.analyses.permutation import permutation_test
from cvtrack.evaluation.prepare import Evaluation
from cvtrack.evaluation.record import Finding, Record
from cvtrack.exceptions import FitError, InputError

# The quickest comes first, so that a failure shows early.
_ANALYSES = {
    "importance": importance,
    "learning_curve": learning_curve,
    "permutation_test": permutation_test,
}


def run_analyses(
    evaluation: Evaluation,
    record: Record,
    pool: Pool,
    journal: Journal,
    poll: Callable[[], None] = lambda: None,
) -> Record:
    """Return the record with the analyses in it. One that fails becomes a finding.

    `journal` is the one that the record came from. Given it again, this goes on where it stopped.
    """
    tables, findings = {}, list(record.info.findings)
    for name, analysis in _ANALYSES.items():
        count = getattr(evaluation.options.analyses, name)
        if not count:
            continue
        logger.info(f"Running the analysis {name}={count}")
        try:
            tables[name] = analysis(evaluation, record, count, pool, journal, Callbacks(poll=poll))
        except (FitError, InputError) as error:
            logger.warning(str(error))  # the cause stays out of the finding, as it can quote a cell
            message = f"The analysis {name} failed, and was left out. The estimate is unaffected."
            findings.append(Finding("analysis_failed", message))
    return replace(record, analyses=tables).with_info(findings=tuple(findings))
