"""The arguments that `run` and `plan` share. Each overrides the experiment file's key of the same name."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cvtrack.cli.common import Json, TrackingUri, report
from cvtrack.exceptions import InputError

if TYPE_CHECKING:
    from cvtrack.evaluation.from_file import Source


def _option(help_text: str, metavar: str, name: str = "") -> Any:
    # `mlflow run -P n_jobs=1` arrives with an underscore.
    names = [f"--{name.replace('_', '-')}", f"--{name}"] if name else []
    return typer.Option(*names, help=help_text, metavar=metavar, show_default=False)


Jobs = Annotated[
    int | None, _option("Worker processes. By default, one for each core.", "N", "n_jobs")
]
Cluster = Annotated[str | None, _option("Fit on the workers of this Dask scheduler.", "ADDRESS")]
TimeBudget = Annotated[
    float | None, _option("Pause after this long, to resume later.", "SECONDS", "time_budget")
]
Tags = Annotated[
    list[str] | None,
    typer.Option("--tag", "--tags", metavar="KEY=VALUE", help="A tag. Repeatable."),
]
LogModel = Annotated[bool | None, typer.Option(help="Log the final model.", show_default=False)]
RegisterAs = Annotated[str | None, _option("Register the final model.", "NAME", "register_as")]


def command(act: Callable[["Source"], Any], fits: bool = False) -> Callable[..., None]:
    """A command that hands its settings to `act`, and prints what that returns."""

    def invoke(
        file: Annotated[
            Path, typer.Argument(metavar="FILE", help="An experiment file (.yaml), or a table.")
        ],
        target: Annotated[str | None, _option("The column to predict.", "COLUMN")] = None,
        groups: Annotated[
            str | None, _option("Keep rows with the same value together.", "COLUMN")
        ] = None,
        time: Annotated[str | None, _option("Train only on earlier rows.", "COLUMN")] = None,
        sample_weight: Annotated[
            str | None, _option("Weigh rows by this.", "COLUMN", "sample_weight")
        ] = None,
        drop: Annotated[list[str] | None, _option("Columns that are not features.", "A,B")] = None,
        read: Annotated[
            list[str] | None, _option("Settle how the table is read. Repeatable.", "KEY=VALUE")
        ] = None,
        task: Annotated[str | None, _option("classification or regression.", "TASK")] = None,
        positive: Annotated[str | None, _option("The positive class of two.", "LABEL")] = None,
        models: Annotated[
            list[str] | None, _option("Models of the file, or built-in ones.", "A,B")
        ] = None,
        scoring: Annotated[
            list[str] | None, _option("Metrics. The first drives the search.", "A,B")
        ] = None,
        outer: Annotated[str | None, _option("Outer folds: a count, or loo.", "N")] = None,
        inner: Annotated[str | None, _option("Inner folds: a count, or loo.", "N")] = None,
        holdout: Annotated[
            float | None, _option("Seal this share of the rows away.", "FRACTION")
        ] = None,
        trials: Annotated[int | None, _option("Trials in each search.", "N")] = None,
        sampler: Annotated[str | None, _option("tpe, random or grid.", "NAME")] = None,
        prune: Annotated[
            bool | None, typer.Option(help="Stop trials that are behind.", show_default=False)
        ] = None,
        select: Annotated[
            str | None, _option("Choose between models by best or one_se.", "RULE")
        ] = None,
        seed: Annotated[int | None, _option("The seed that all others derive from.", "N")] = None,
        analyses: Annotated[
            list[str] | None,
            typer.Option(
                "--analysis",
                "--analyses",
                metavar="NAME=N",
                help="permutation_test, learning_curve or importance.",
            ),
        ] = None,
        n_jobs: Jobs = None,
        cluster: Cluster = None,
        open_trials: Annotated[
            int | None, _option("Trials open at once in each search.", "N", "open_trials")
        ] = None,
        fit_timeout: Annotated[
            float | None, _option("Fail a trial whose fit takes longer.", "SECONDS", "fit_timeout")
        ] = None,
        time_budget: TimeBudget = None,
        experiment: Annotated[str | None, _option("The MLflow experiment.", "NAME")] = None,
        tracking_uri: TrackingUri = None,
        name: Annotated[str | None, _option("The name of the run.", "TEXT")] = None,
        tags: Tags = None,
        track: Annotated[
            str | None, _option("Runs down to: outer, folds or trials.", "DEPTH")
        ] = None,
        log_model: LogModel = None,
        register_as: RegisterAs = None,
        as_json: Json = False,
    ) -> None:
        given = {
            key: it
            for key, it in locals().items()
            if it is not None and key not in ("file", "as_json", "act", "fits")
        }
        for key in given.keys() & {"drop", "models", "scoring"}:
            given[key] = [
                part.strip() for it in given[key] for part in it.split(",") if part.strip()
            ]
        for key in given.keys() & {"read", "tags", "analyses"}:
            given[key] = key_values(given[key])

        from cvtrack.engine.workers.spawning import head_start

        with head_start(n_jobs if fits else 0, cluster):
            from cvtrack.evaluation.from_file import read_source
            from cvtrack.tracking.context import as_typed

            report(lambda: act(read_source(as_typed(file), given)), as_json)

    invoke.__doc__ = act.__doc__
    return invoke


def key_values(items: list[str]) -> dict[str, Any]:
    """A key that is repeated gets a list."""
    values: dict[str, list[str]] = {}
    for item in items:
        key, equals, value = item.partition("=")
        if not equals:
            raise InputError(f"{item!r} has no value. Write it as KEY=VALUE.")
        values.setdefault(key.strip(), []).append(value)
    return {key: given[0] if len(given) == 1 else given for key, given in values.items()}
