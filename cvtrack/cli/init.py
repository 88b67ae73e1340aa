"""`cvtrack init`."""

from pathlib import Path
from typing import Annotated

import typer

from cvtrack.cli.common import Json, report
from cvtrack.cli.options import key_values


def init(
    table: Annotated[
        Path | None,
        typer.Argument(metavar="[TABLE]", help="Your table. Without one, an example is written."),
    ] = None,
    target: Annotated[
        str | None, typer.Option(help="The column to predict.", metavar="COLUMN")
    ] = None,
    groups: Annotated[
        str | None, typer.Option(help="Keep rows with the same value together.", metavar="COLUMN")
    ] = None,
    time: Annotated[
        str | None, typer.Option(help="Train only on earlier rows.", metavar="COLUMN")
    ] = None,
    drop: Annotated[
        list[str] | None, typer.Option(help="Columns that are not features.", metavar="A,B")
    ] = None,
    read: Annotated[
        list[str] | None,
        typer.Option(help="Settle how the table is read. Repeatable.", metavar="KEY=VALUE"),
    ] = None,
    task: Annotated[
        str | None, typer.Option(help="classification or regression.", metavar="TASK")
    ] = None,
    folder: Annotated[
        Path, typer.Option(help="Where to write the project.", metavar="PATH")
    ] = Path(),
    as_json: Json = False,
) -> None:
    """Write an MLflow project for your own table. No file is overwritten."""
    from cvtrack.api.init.project import write_project

    dropped = [part.strip() for it in drop or () for part in it.split(",") if part.strip()]
    given = {
        "target": target,
        "groups": groups,
        "time": time,
        "task": task,
        "drop": dropped,
        "read": key_values(read or []),
    }
    report(
        lambda: write_project(folder, table, {key: it for key, it in given.items() if it}), as_json
    )
