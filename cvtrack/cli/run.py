"""`cvtrack run`."""

from functools import partial
from typing import TYPE_CHECKING

from cvtrack.cli.arguments import command

if TYPE_CHECKING:
    from cvtrack.from_file import Source
    from cvtrack.result import Result


@partial(command, fits=True)
def run(source: "Source") -> "Result":
    """Evaluate models by nested cross-validation. Options override the file."""
    from cvtrack.from_file import load_source
    from cvtrack.session.tracked import run_tracked

    return run_tracked(load_source(source)[0])
