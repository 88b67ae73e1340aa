"""Writing the project's files: all of them, or none."""

import json
import os
import platform
import shlex
import sys
from dataclasses import asdict, dataclass
from importlib import metadata
from io import StringIO
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from packaging.requirements import Requirement
from ruamel.yaml import YAML
from sklearn.datasets import load_wine

from cvtrack.api.init.json_schema import experiment_schema
from cvtrack.common.messages import printable, say
from cvtrack.config.builtin_models import NAMES
from cvtrack.data.tables.load import Table
from cvtrack.evaluation.checks.run_checks import before_fitting
from cvtrack.evaluation.from_file import load_source, read_source
from cvtrack.evaluation.prepare import Evaluation
from cvtrack.evaluation.record import Finding
from cvtrack.exceptions import CvtrackError, InputError
from cvtrack.tracking.provenance.requirement import cvtrack_requirement

_TEMPLATES = ("MLproject", "python_env.yaml", "experiment.yaml")
_SCHEMA = "experiment.schema.json"
_EXAMPLE = "example.csv"


@dataclass(frozen=True)
class Project:
    folder: str
    files: list[str]
    requirement: str | None
    findings: list[Finding]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        lines = [
            f"Wrote {', '.join(self.files)} in {self.folder}",
            *(f"[{it.code}] {it.message}" for it in self.findings),
            "Edit experiment.yaml, then:",
            *[f"  cd {shlex.quote(self.folder)}"] * (Path(self.folder) != Path.cwd()),
            "  cvtrack plan experiment.yaml",
            f"  mlflow run . --env-manager {'uv' if self.requirement else 'local'}",
        ]
        return printable("\n".join(lines))


def write_project(folder: Path, table_path: Path | None, settings: dict[str, Any]) -> Project:
    """`settings` are keys of the experiment file. The table is read first, so that a project that is written runs."""
    folder = folder.resolve()
    if table_path is None and settings:
        raise InputError(
            f"--{next(iter(settings))} needs a table. Give it first: cvtrack init TABLE --target COLUMN"
        )
    if table_path and (table_path.suffix.lower() in (".yaml", ".yml") or "target" not in settings):
        raise InputError(
            "Give a table and the column to predict: cvtrack init TABLE --target COLUMN"
        )
    names = [*_TEMPLATES, _SCHEMA, *[_EXAMPLE] * (table_path is None)]
    if taken := [name for name in names if os.path.lexists(folder / name)]:
        raise InputError(
            f"{folder} already has {', '.join(taken)}, so nothing was written. Choose another place with --folder."
        )

    contents = {}
    if table_path is None:
        contents[_EXAMPLE], settings, data = _example(), {"target": "cultivar"}, Path(_EXAMPLE)
        with TemporaryDirectory() as scratch:
            Path(scratch, data).write_text(contents[_EXAMPLE], "utf-8")
            evaluation, table = load_source(read_source(scratch / data, settings))
    else:
        evaluation, table = load_source(read_source(table_path, settings))
        data = table_path.expanduser().parent.resolve() / table_path.name
        data = data.relative_to(folder) if data.is_relative_to(folder) else data
    for note in table.notes:
        say(note)
    requirement = _requirement()
    contents |= _rendered(
        evaluation, table, settings | {"data": data.as_posix()}, folder.name, requirement
    )
    _create(folder, contents)
    return Project(str(folder), names, requirement, before_fitting(evaluation))


def _example() -> str:
    wine = load_wine(as_frame=True)
    return wine.data.assign(cultivar=wine.target_names[wine.target]).to_csv(
        index=False, lineterminator="\n"
    )


def _requirement() -> str | None:
    try:
        return cvtrack_requirement()
    except CvtrackError as error:
        say(f"{error} Until python_env.yaml names its source, use --env-manager local.")
        return None


def _rendered(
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
    jinja.filters["yaml"] = _yaml
    target = evaluation.data.target
    values = {
        "name": name,
        "python": platform.python_version(),
        "requirement": requirement,
        "pins": _pins(),
        "settings": settings,
        "task": target.task,
        "positive": target.positive_label,
        "metrics": [metric.name for metric in evaluation.metrics],
        "trials": evaluation.options.trials,
        "models": [model.name for model in evaluation.models],
        "builtin": NAMES,
    }
    schema = experiment_schema([column.name for column in table.columns])
    rendered = {it: jinja.get_template(f"{it}.jinja").render(values) for it in _TEMPLATES}
    return rendered | {_SCHEMA: json.dumps(schema, indent=2) + "\n"}


def _yaml(value: Any) -> str:
    """Any value in flow style, quoted where YAML needs it."""
    yaml, text = YAML(typ="safe", pure=True), StringIO()
    yaml.default_flow_style, yaml.width = True, sys.maxsize
    yaml.dump([value], text)
    return text.getvalue().strip()[1:-1]


def _pins() -> list[str]:
    """cvtrack's own dependencies at the versions in use, so that `mlflow run` and `cvtrack run` give one number."""
    # Unlike `requires` and `version`, `distributions` gives nothing for what is not installed, such as a bare checkout.
    wanted = [
        Requirement(line)
        for it in metadata.distributions(name="cvtrack")
        for line in it.requires or ()
    ]
    names = dict.fromkeys(it.name for it in wanted if not it.marker or it.marker.evaluate())
    return [
        f"{name}=={it.version}"
        for name in names
        for it in islice(metadata.distributions(name=name), 1)
    ]


def _create(folder: Path, contents: dict[str, str]) -> None:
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
