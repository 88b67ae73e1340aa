"""The `cvtrack` program."""

import sys
from importlib import import_module
from typing import Annotated

import typer

from cvtrack.cli.garbage import collect_rarely
from cvtrack.common.messages import say
from cvtrack.exceptions import CvtrackError

# Each command's module, which has a function of the same name.
_COMMANDS = {
    "run": "run",
    "plan": "plan",
    "show": "show",
    "list": "leaderboard",
    "compare": "compare",
    "reproduce": "reproduce",
    "resume": "resume",
    "holdout": "holdout",
    "delete": "delete",
    "init": "init",
    "ui": "ui",
}

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _name, _module in _COMMANDS.items():
    app.command(_name)(getattr(import_module(f"cvtrack.cli.{_module}"), _module))


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("cvtrack"))
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, help="Print the version.")
    ] = False,
) -> None:
    """Nested cross-validation with Optuna, tracked in MLflow."""


def main() -> None:
    """Run the program, in a process that is its own."""
    collect_rarely()
    run_command()


def _with_switches(arguments: list[str]) -> list[str]:
    """Turn `--log_model false`, which is how `mlflow run` passes `-P log_model=false`, into `--no-log-model`."""
    words: list[str] = []
    for word in arguments:
        switch = words[-1].replace("_", "-") if words else ""
        if switch in ("--prune", "--log-model") and word.lower() in ("true", "false"):
            words[-1] = switch if word.lower() == "true" else f"--no-{switch[2:]}"
        else:
            words.append(word)
    return words


def run_command() -> None:
    """Run the command in `sys.argv`, and exit with its code."""
    try:
        app(_with_switches(sys.argv[1:]), prog_name="cvtrack")
    except CvtrackError as error:
        say(f"Error: {error}")
        sys.exit(error.exit_code)
    except KeyboardInterrupt:
        sys.exit(130)
