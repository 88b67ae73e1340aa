"""The `cvtrack` program."""

import sys

from cvtrack.cli.commands import app
from cvtrack.cli.flags import fold_switch_values
from cvtrack.cli.garbage import collect_rarely
from cvtrack.common.messages import logger
from cvtrack.exceptions import CvtrackError


def main() -> None:
    """Run the program, in a process that is its own."""
    collect_rarely()
    run_command()


def run_command() -> None:
    """Run the command in `sys.argv`, and exit with its code."""
    try:
        app(fold_switch_values(sys.argv[1:]), prog_name="cvtrack")
    except CvtrackError as error:
        logger.error(f"Error: {error}")
        sys.exit(error.exit_code)
    except KeyboardInterrupt:
        sys.exit(130)
