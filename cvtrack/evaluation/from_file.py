"""From an experiment file, or a table and its options, to an evaluation."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from cvtrack.common.host import importable
from cvtrack.common.validation import validated
from cvtrack.config.builtin_models import default_models
from cvtrack.config.file import ExperimentFile
from cvtrack.config.options import Options
from cvtrack.config.yaml.document import Document, read_yaml
from cvtrack.config.yaml.load_models import ModelBuilder
from cvtrack.config.yaml.load_objects import Builder
from cvtrack.data.dataset import make_dataset
from cvtrack.data.tables.load import Table, load_table
from cvtrack.data.tables.options import ReadOptions
from cvtrack.evaluation.prepare import Evaluation, Origin, prepare, task_of
from cvtrack.exceptions import InputError, KeyedError, describe


@dataclass(frozen=True)
class Source:
    """Settings, and where they were typed."""

    settings: dict[str, Any]
    folder: Path
    file: Path | None = None
    document: Document | None = None
    overridden: frozenset[str] = frozenset()
    builder: Builder = field(default_factory=Builder)

    def path(self, text: str) -> Path:
        return self.folder / Path(text).expanduser()

    def origin(self, notes: tuple[str, ...] = ()) -> Origin:
        settings = {
            key: value
            for key, value in self.settings.items()
            if key not in ("tracking_uri", "cluster")
        }
        return Origin(settings, str(self.folder), notes)

    @contextmanager
    def located(self) -> Iterator[None]:
        """Give a mistake its line in the file, or its name on the command line."""
        try:
            yield
        except KeyedError as error:
            if error.path and error.path[0] in self.overridden:
                option = " ".join(
                    [f"--{str(error.path[0]).replace('_', '-')}", *map(str, error.path[1:])]
                )
                raise InputError(f"{option} {error.problem}") from error
            line = self.document and self.document.line(error.path)
            raise InputError(
                f"{self.file or 'Settings'}{f', line {line}' if line else ''}: {error}"
            ) from error


def read_source(path: Path, overrides: dict[str, Any]) -> Source:
    """`path` is an experiment file or a table. Of the overrides, `models` picks names, and mappings add keys."""
    if path.suffix.lower() not in (".yaml", ".yml"):
        if "target" not in overrides:
            raise InputError(
                f"Name the column of {path} to predict, with --target. Or give an experiment file "
                "(.yaml)."
            )
        source = Source({"data": str(path)}, Path.cwd())
    else:
        document = read_yaml(path)
        if not isinstance(document.values, dict):
            raise InputError(
                f"{path} holds no keys. An experiment file needs at least `data: FILE` and "
                "`target: COLUMN`."
            )
        source = Source(document.values, path.absolute().parent, path, document)

    settings = source.settings | overrides
    if "models" in overrides:
        own = source.settings.get("models")
        settings["models"] = {
            name: own.get(name) if isinstance(own, dict) else None for name in overrides["models"]
        }
    for key in ("read", "tags", "analyses"):
        if key in overrides and isinstance(source.settings.get(key), dict):
            settings[key] = source.settings[key] | overrides[key]
    return replace(source, settings=settings, overridden=frozenset(overrides))


def load_source(source: Source) -> tuple[Evaluation, Table]:
    with source.located(), importable(str(source.folder)):
        file = validated(ExperimentFile, source.settings)
        if isinstance(file.holdout, str):
            _check_second_table(source, file.holdout, file.data)
        table = read_data(source, file, file.data)
        evaluation = prepare(**run_arguments(source, file, table))
    return replace(evaluation, origin=source.origin(table.notes)), table


def _check_second_table(source: Source, holdout: str, data: Any) -> None:
    """It is not opened until someone asks for a look."""
    path = source.path(holdout)
    if not path.is_file() or (
        isinstance(data, str) and path.resolve() == source.path(data).resolve()
    ):
        raise KeyedError(
            ("holdout",),
            f"is {holdout!r}. Give a fraction, or the path of a second table that exists.",
        )


def read_data(source: Source, file: ExperimentFile, data: Any) -> Table:
    """Read the file's `data`, or another table with the same columns."""
    read = validated(ReadOptions, file.read, "read")
    content = source.path(data) if isinstance(data, str) else _loaded(source.builder, data)
    roles = file.model_dump(include={"target", "groups", "time", "sample_weight", "drop"})
    return load_table(
        content, **roles, task=file.task or _task_of_classes(source.builder, file), read=read
    )


def _loaded(builder: Builder, data: dict[str, Any]) -> pd.DataFrame:
    loader = builder.value(data, ("data",))
    try:
        frame = loader()
    except Exception as error:
        raise KeyedError(
            ("data",), f"names a function that failed. Fix the cause: {describe(error)}"
        ) from error
    if not isinstance(frame, pd.DataFrame):
        raise KeyedError(
            ("data",),
            f"names a function that gave a {type(frame).__name__}. Make it return a DataFrame.",
        )
    return frame


def _task_of_classes(builder: Builder, file: ExperimentFile) -> Any:
    """A model that is spelled out knows its task better than the target's values do."""
    for name, given in (file.models or {}).items():
        if isinstance(given, dict):
            steps = given.get("steps")
            last = steps[-1] if isinstance(steps, list) and steps else given.get("estimator", given)
            with suppress(Exception):  # mistakes are reported when the model is built
                if task := task_of(builder.importer(last["class"], ("models", name))()):
                    return task
    return None


def run_arguments(source: Source, file: ExperimentFile, table: Table) -> dict[str, Any]:
    """The arguments of `prepare`."""
    builder = replace(source.builder, X=table.X)
    target = make_dataset(table.X, table.y, table.task, positive=file.positive).target
    models = ModelBuilder(builder, table.X, target)
    spelled = file.models or dict.fromkeys(default_models(target))
    sampler: Any = file.sampler
    if isinstance(sampler, dict):
        sampler = (
            builder.value(sampler, ("sampler",))
            if "function" in sampler
            else builder.seeded(sampler, ("sampler",))
        )
    return file.model_dump(include=set(Options.model_fields)) | {
        "model": {name: models.model(name, given) for name, given in spelled.items()},
        **{
            role: getattr(table, role)
            for role in ("X", "y", "groups", "time", "sample_weight", "task")
        },
        **{key: builder.value(getattr(file, key), (key,)) for key in ("scoring", "outer", "inner")},
        "holdout": None if isinstance(file.holdout, str) else file.holdout,
        "sampler": sampler,
    }
