"""Writing the project's files: all of them, or none."""

import json
import os
import platform
import shlex
import sys
from dataclasses import asdict, dataclass
from importlib import metadata
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from packaging.requirements import Requirement
from ruamel.yaml import YAML
from sklearn.datasets import load_wine

from cvtrack.api.init.json_schema import experiment_schema
from cvtrack.common.messages import logger
from cvtrack.common.packages import distributions_of
from cvtrack.common.text import printable
from cvtrack.config.builtin_models import BUILTIN_MODELS
from cvtrack.config.yaml.source import is_experiment_file, read_source
from cvtrack.data.tables.load import Table
from cvtrack.evaluation.checks.run_checks import check_data
from cvtrack.evaluation.from_file import prepare_source
from cvtrack.evaluation.prepare import Evaluation
from cvtrack.evaluation.record import Finding
from cvtrack.exceptions import CvtrackError, InputError
from cvtrack.tracking.provenance.requirement import cvtrack_requirement

_TEMPLATES = ("MLproject", "python_env.yaml", "experiment.yaml")
_SCHEMA = "experiment.schema.json"
_EXAMPLE = "example.csv"


@dataclass(frozen=True)
class Project:
    """What was written. `requirement` says how its environment gets cvtrack."""

    folder: str
    files: list[str]
    requirement: str | None
    findings: list[Finding]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        lines = [
            f"Wrote {', '.join(self.files)} in {self.folder}",
            *map(str, self.findings),
            "Edit experiment.yaml, then:",
        ]
        if Path(self.folder) != Path.cwd():
            lines.append(f"  cd {shlex.quote(self.folder)}")
        lines.append("  cvtrack plan experiment.yaml")
        lines.append(f"  mlflow run . --env-manager {'uv' if self.requirement else 'local'}")
        return printable("\n".join(lines))


def write_project(folder: Path, table_path: Path | None, settings: dict[str, Any]) -> Project:
    """Write a project for a table, or for an example, with `settings` in its experiment file.

    The table is read first, so that a project that is written also runs.
    """
    folder = folder.resolve()
    _check_arguments(table_path, settings)
    names = [*_TEMPLATES, _SCHEMA] if table_path else [*_TEMPLATES, _SCHEMA, _EXAMPLE]
    if taken := [name for name in names if os.path.lexists(folder / name)]:
        raise InputError(
            f"{folder} already has {', '.join(taken)}, so nothing was written. Choose another "
            "place with --folder."
        )

    contents = {}
    if table_path is None:
        data, settings = Path(_EXAMPLE), {"target": "cultivar"}
        contents[_EXAMPLE] = _example_table()
        with TemporaryDirectory() as scratch:
            Path(scratch, data).write_text(contents[_EXAMPLE], "utf-8")
            evaluation, table = prepare_source(read_source(scratch / data, settings))
    else:
        evaluation, table = prepare_source(read_source(table_path, settings))
        data = table_path.expanduser().parent.resolve() / table_path.name
        if data.is_relative_to(folder):
            data = data.relative_to(folder)
    for note in table.notes:
        logger.info(note)

    requirement = _requirement()
    contents |= _render(
        evaluation, table, settings | {"data": data.as_posix()}, folder.name, requirement
    )
    _create_files(folder, contents)
    return Project(str(folder), names, requirement, check_data(evaluation))


def _check_arguments(table_path: Path | None, settings: dict[str, Any]) -> None:
    usage = "cvtrack init TABLE --target COLUMN"
    if table_path is None and settings:
        raise InputError(f"--{next(iter(settings))} needs a table. Give it first: {usage}")
    if table_path and (is_experiment_file(table_path) or "target" not in settings):
        raise InputError(f"Give a table and the column to predict: {usage}")


def _example_table() -> str:
    wine = load_wine(as_frame=True)
    table = wine.data.assign(cultivar=wine.target_names[wine.target])
    return table.to_csv(index=False, lineterminator="\n")


def _requirement() -> str | None:
    try:
        return cvtrack_requirement()
    except CvtrackError as error:
        logger.warning(f"{error} Until python_env.yaml names its source, use --env-manager local.")
        return None


def _render(
    evaluation: Evaluation,
    table: Table,
    settings: dict[str, Any],
    name: str,
    requirement: str | None,
) -> dict[str, str]:
    jinja = Environment(
        loader=PackageLoader(__package__),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    jinja.filters["yaml"] = _flow_yaml
    task = evaluation.data.task
    values = {
        "name": name,
        "python": platform.python_version(),
        "requirement": requirement,
        "pins": _pins(),
        "settings": settings,
        "task": task.family,
        "positive": task.positive_label,
        "metrics": [metric.name for metric in evaluation.metrics],
        "trials": evaluation.options.trials,
        "models": [model.name for model in evaluation.models],
        "builtin": BUILTIN_MODELS,
    }
    schema = experiment_schema([column.name for column in table.summary])
    rendered = {file: jinja.get_template(f"{file}.jinja").render(values) for file in _TEMPLATES}
    return rendered | {_SCHEMA: json.dumps(schema, indent=2) + "\n"}


def _flow_yaml(value: Any) -> str:
    """Return any value on one line, quoted where YAML needs it."""
    yaml, text = YAML(typ="safe", pure=True), StringIO()
    yaml.default_flow_style, yaml.width = True, sys.maxsize
    yaml.dump([value], text)
    return text.getvalue().strip()[1:-1]


def _pins() -> list[str]:
    """Return cvtrack's dependencies at the versions in use, so that `mlflow run` matches them."""
    # Unlike `metadata.requires`, this gives nothing for a checkout that is not installed.
    installed = metadata.distributions(name="cvtrack")
    requirements = [Requirement(line) for found in installed for line in found.requires or ()]
    names = [
        needed.name for needed in requirements if not needed.marker or needed.marker.evaluate()
    ]
    return [distribution.pin for distribution in distributions_of(names)]


def _create_files(folder: Path, contents: dict[str, str]) -> None:
    created = []
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in contents.items():
            with (folder / name).open("x", encoding="utf-8") as file:
                created.append(folder / name)
                file.write(text)
    except OSError as error:
        for path in created:
            path.unlink()
        raise InputError(
            f"Cannot write in {folder}: {error.strerror}. Choose another place with --folder."
        ) from None
