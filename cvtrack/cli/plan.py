"""`cvtrack plan`."""

from typing import TYPE_CHECKING

from cvtrack.cli.options import command

if TYPE_CHECKING:
    from cvtrack.evaluation.from_file import Source
    from cvtrack.report.preview import Preview


@command
def plan(source: "Source") -> "Preview":
    """Show the columns, splits, findings and number of fits that `run` would have. Fit and log nothing."""
    from cvtrack.evaluation.checks.run_checks import before_fitting
    from cvtrack.evaluation.from_file import load_source
    from cvtrack.report.preview import Preview

    evaluation, table = load_source(source)
    return Preview(evaluation, table, before_fitting(evaluation))
