"""The commands. Each imports what it needs when it runs, so that `--help` is quick."""

import json
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import cvtrack
from cvtrack.cli.flags import ALL_OPTIONS, Settings, as_flag, with_flags
from cvtrack.exceptions import ChangedDataError, CvtrackError

if TYPE_CHECKING:
    from cvtrack.config.yaml.source import Source

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

RunId = Annotated[str, typer.Argument(metavar="RUN_ID", help="The run id of an evaluation.")]
FileOrTable = Annotated[
    Path, typer.Argument(metavar="FILE", help="An experiment file (.yaml), or a table.")
]
Json = Annotated[
    bool,
    typer.Option("--json", help="Print one JSON object, and nothing else, on standard output."),
]


def _switch(name: str, help_text: str) -> Any:
    return typer.Option(name, help=help_text)


def _value(metavar: str, help_text: str) -> Any:
    return typer.Option(metavar=metavar, help=help_text)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(cvtrack.__version__)
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Nested cross-validation with Optuna, tracked in MLflow."""


@app.command()
@with_flags(*ALL_OPTIONS)
def run(file: FileOrTable, as_json: Json = False, *, settings: Settings) -> None:
    """Evaluate models by nested cross-validation. Options override the file."""
    from cvtrack.engine.workers.spawning import head_start

    with head_start(settings.get("n_jobs"), settings.get("cluster")):
        from cvtrack.api.from_source import run_source

        _print_result(lambda: run_source(_read_source(file, settings)), as_json)


@app.command()
@with_flags(*ALL_OPTIONS)
def plan(file: FileOrTable, as_json: Json = False, *, settings: Settings) -> None:
    """Show the columns, splits, findings and number of fits that `run` would have. Fit nothing."""
    from cvtrack.api.from_source import plan_source

    _print_result(lambda: plan_source(_read_source(file, settings)), as_json)


@app.command()
@with_flags("tracking_uri")
def show(run_id: RunId, as_json: Json = False, *, settings: Settings) -> None:
    """Show one evaluation."""
    _print_result(lambda: cvtrack.load(run_id, **settings), as_json)


@app.command("list")
@with_flags("tracking_uri")
def list_evaluations(
    experiment: Annotated[
        str | None,
        _value("NAME", "The MLflow experiment. By default MLFLOW_EXPERIMENT_NAME, or all."),
    ] = None,
    as_json: Json = False,
    *,
    settings: Settings,
) -> None:
    """List evaluations, best first, in groups that can be compared."""
    from cvtrack.tracking.search_runs import find_leaderboard

    _print_result(lambda: find_leaderboard(settings.get("tracking_uri"), experiment), as_json)


@app.command()
@with_flags("tracking_uri")
def compare(
    run_ids: Annotated[
        list[str],
        typer.Argument(
            metavar="RUN_ID...", help="Evaluations of the same rows and splits. One: its models."
        ),
    ],
    metric: Annotated[
        str | None, _value("NAME", "By default, the first run's first metric.")
    ] = None,
    as_json: Json = False,
    *,
    settings: Settings,
) -> None:
    """Say which evaluation or model is better, by paired differences."""
    _print_result(lambda: cvtrack.compare(*run_ids, metric=metric, **settings), as_json)


@app.command()
@with_flags("n_jobs", "cluster", "experiment", "tracking_uri", "verbose")
def reproduce(
    run_id: RunId,
    data: Annotated[Path | None, _value("PATH", "Your copy of the run's table.")] = None,
    trust: Annotated[
        bool,
        _switch(
            "--trust",
            "Import the modules and load the pickles that the run names. Both can run any code.",
        ),
    ] = False,
    fresh_env: Annotated[
        bool,
        _switch(
            "--fresh-env", "Run in a new virtual environment, with the run's package versions."
        ),
    ] = False,
    tolerance: Annotated[float | None, _value("X", "Relative. By default 1e-6.")] = None,
    resume: Annotated[str | None, _value("RUN_ID", "Finish this reproduction.")] = None,
    as_json: Json = False,
    *,
    settings: Settings,
) -> None:
    """Refit an evaluation on its stored splits, and say whether the numbers are the same.

    The new run goes into the original's experiment, unless another is named. The exit code is 1
    if the numbers differ.
    """
    from cvtrack.tracking.context import resolve_typed_path

    tracking_uri = settings.pop("tracking_uri", None)
    typed = {"data": data and resolve_typed_path(data), "tolerance": tolerance, "resume": resume}
    arguments: Settings = settings | {
        name: value for name, value in typed.items() if value is not None
    }
    if fresh_env:
        from cvtrack.api.reproduce.fresh_env import reproduce_in_fresh_env

        switches = {
            name: True for name, is_on in {"trust": trust, "json": as_json}.items() if is_on
        }
        flags = [as_flag(name, value) for name, value in (arguments | switches).items()]
        raise typer.Exit(reproduce_in_fresh_env(run_id, tracking_uri, trust, flags))

    try:
        reproduction = _print_result(
            lambda: cvtrack.reproduce(run_id, trust=trust, tracking_uri=tracking_uri, **arguments),
            as_json,
        )
    except ChangedDataError as error:
        print(json.dumps(error.to_dict()) if as_json else f"Verdict: {error.verdict}\n{error}")
        raise typer.Exit(1) from None
    if reproduction.verdict == "different":
        raise typer.Exit(1)


@app.command()
@with_flags(
    "tracking_uri",
    "n_jobs",
    "cluster",
    "time_budget",
    "tags",
    "log_model",
    "register_as",
    "verbose",
)
def resume(
    run_id: RunId,
    no_register: Annotated[
        bool, _switch("--no-register", "Do not register the final model.")
    ] = False,
    as_json: Json = False,
    *,
    settings: Settings,
) -> None:
    """Finish an interrupted evaluation, or its upload."""
    from cvtrack.api.from_source import resume_run

    _print_result(lambda: resume_run(run_id, settings, no_register), as_json)


@app.command()
@with_flags("tracking_uri", "verbose")
def holdout(
    run_id: RunId,
    data: Annotated[
        Path | None, _value("PATH", "The table that was evaluated, if it has moved.")
    ] = None,
    table: Annotated[
        Path | None, _value("PATH", "The second table that `holdout` names, if it has moved.")
    ] = None,
    trust: Annotated[
        bool, _switch("--trust", "Load a model or scorer that can run any code.")
    ] = False,
    as_json: Json = False,
    *,
    settings: Settings,
) -> None:
    """Score the final model on the sealed rows, and count the look."""
    _print_result(
        lambda: cvtrack.holdout(run_id, data=data, table=table, trust=trust, **settings), as_json
    )


@app.command()
@with_flags("tracking_uri")
def delete(run_id: RunId, as_json: Json = False, *, settings: Settings) -> None:
    """Delete an evaluation: its whole run tree, its logged model and its journal."""
    from cvtrack.api.delete import delete_evaluation

    _print_result(lambda: delete_evaluation(run_id, settings.get("tracking_uri")), as_json)


@app.command()
@with_flags("target", "groups", "time", "task", "drop", "read", "verbose")
def init(
    table: Annotated[
        Path | None,
        typer.Argument(metavar="[TABLE]", help="Your table. Without one, an example is written."),
    ] = None,
    folder: Annotated[Path, _value("PATH", "Where to write the project.")] = Path(),
    as_json: Json = False,
    *,
    settings: Settings,
) -> None:
    """Write an MLflow project for your own table. No file is overwritten."""
    from cvtrack.api.init.project import write_project

    for_file = {key: value for key, value in settings.items() if value and key != "verbose"}
    _print_result(lambda: write_project(folder, table, for_file), as_json)


@app.command()
@with_flags("tracking_uri")
def ui(
    port: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=65_535,
            envvar="MLFLOW_PORT",
            help="By default the one in printed links, 5000.",
        ),
    ] = None,
    *,
    settings: Settings,
) -> None:
    """Serve MLflow's UI for this store, to this machine only."""
    from cvtrack.tracking.ui import serve_ui

    serve_ui(settings.get("tracking_uri"), port)


def _read_source(file: Path, settings: Settings) -> "Source":
    from cvtrack.config.yaml.source import read_source
    from cvtrack.tracking.context import resolve_typed_path

    return read_source(resolve_typed_path(file), settings)


def _print_result(work: Callable[[], Any], as_json: bool) -> Any:
    """Do some work, and print and return its result. Anything else goes to standard error.

    A result that comes with an error is printed too.
    """

    def show_result(result: Any) -> None:
        print(json.dumps(result.to_dict(), allow_nan=False) if as_json else result)

    try:
        with redirect_stdout(sys.stderr):
            result = work()
    except CvtrackError as error:
        if error.result:
            show_result(error.result)
        raise
    show_result(result)
    return result
