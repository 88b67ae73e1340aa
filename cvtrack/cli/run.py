"""`cvtrack run`."""

from functools import partial
from typing import TYPE_CHECKING

from cvtrack.cli.options import command

if TYPE_CHECKING:
    from cvtrack.api.result import Result
    from cvtrack.evaluation.from_file import Source


@partial(command, fits=True)
def run(source: "Source") -> "Result":
    """Evaluate models by nested cross-validation. Options override the file."""
    from cvtrack.api.session import run_tracked
    from cvtrack.evaluation.from_file import load_source

    return run_tracked(load_source(source)[0])
