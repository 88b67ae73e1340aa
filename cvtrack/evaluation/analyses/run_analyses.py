"""Running the analyses that were asked for, on the evaluation's own workers."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import pandas as pd

from cvtrack.engine.journal import Journal
from cvtrack.engine.workers.local import Pool
from cvtrack.evaluation.analyses.importance import importance
from cvtrack.evaluation.analyses.learning_curve import learning_curve
from cvtrack.evaluation.analyses.permutation import permutation_test
from cvtrack.evaluation.nested_cv import Computed
from cvtrack.evaluation.prepare import Evaluation
from cvtrack.evaluation.record import Finding, Record
from cvtrack.exceptions import FitError, InputError


def run_analyses(
    evaluation: Evaluation,
    computed: Computed,
    pool: Pool,
    journal: Journal,
    tick: Callable[[], None] = lambda: None,
    tell: Callable[[str], None] = lambda message: None,
) -> Record:
    """Return the record with the analyses in it. One that fails becomes a finding, and costs nothing else.

    `journal` is the one that `computed` came from. Given it again, this goes on where it stopped.
    """
    # The quickest first, so that a failure comes early.
    analyses: dict[str, Callable[..., pd.DataFrame]] = {
        "importance": importance,
        "learning_curve": learning_curve,
        "permutation_test": partial(permutation_test, tell=tell),
    }
    tables, findings = {}, list(computed.record.about.findings)
    for name, analysis in analyses.items():
        if count := getattr(evaluation.options.analyses, name):
            tell(f"Running the analysis {name}={count}")
            try:
                tables[name] = analysis(evaluation, computed.record, count, pool, journal, tick)
            except (FitError, InputError) as error:
                # The cause stays out of the finding, since it can quote a cell.
                tell(str(error))
                message = (
                    f"The analysis {name} failed, and was left out. The estimate is unaffected."
                )
                findings.append(Finding("analysis_failed", message))
    return replace(computed.record, analyses=tables).noting(findings=tuple(findings))
