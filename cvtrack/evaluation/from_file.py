"""From the settings of an experiment file to an evaluation."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import pandas as pd

from cvtrack.common.errors import describe_error
from cvtrack.common.host import importable
from cvtrack.common.model_names import BASELINE
from cvtrack.common.validation import validate
from cvtrack.config.builtin_models import BUILTIN_MODELS, default_models
from cvtrack.config.options import ExperimentFile, Options
from cvtrack.config.yaml.load_models import ModelBuilder
from cvtrack.config.yaml.load_objects import ObjectBuilder
from cvtrack.config.yaml.source import Source
from cvtrack.data.dataset import make_dataset
from cvtrack.data.splits.plan import SplitPlan
from cvtrack.data.splits.splitters import Folds
from cvtrack.data.tables.load import Table, load_table
from cvtrack.data.tables.options import ReadOptions
from cvtrack.data.tasks.task import Family
from cvtrack.evaluation.compatibility import family_of
from cvtrack.evaluation.prepare import Evaluation, prepare
from cvtrack.exceptions import OptionError


def prepare_source(source: Source) -> tuple[Evaluation, Table]:
    """Read the table that a source names, and prepare the evaluation of it."""
    with source.errors_located(), importable(str(source.folder)):
        file = validate(ExperimentFile, source.settings)
        if isinstance(file.holdout, str):
            _check_second_table(source, file.holdout, file.data)
        table = read_data(source, file, file.data)
        evaluation = prepare_table(source, file, table)
    return replace(evaluation, source=source, notes=table.notes + evaluation.notes), table


def read_data(source: Source, file: ExperimentFile, data: str | dict[Any, str]) -> Table:
    """Read the file's `data`, or another table with the same columns."""
    read = validate(ReadOptions, file.read, "read")
    return load_table(
        source.path(data) if isinstance(data, str) else _call_loader(source.builder, data),
        target=file.target,
        groups=file.groups,
        time=file.time,
        sample_weight=file.sample_weight,
        metadata=file.metadata,
        drop=file.drop,
        named=[
            (option, name)
            for option, names in _named_columns(file).items()
            for name in names
            if name
        ],
        family=file.task or _family_of_models(source.builder, file),
        read=read,
    )


def prepare_table(
    source: Source, file: ExperimentFile, table: Table, plan: SplitPlan | None = None
) -> Evaluation:
    """Build the file's objects for a table, and prepare their evaluation."""
    objects = replace(source.builder, X=table.X)
    data = make_dataset(table.X, table.y, table.family, columns=table.columns)
    models = ModelBuilder(objects, data)
    named = table.named_columns
    model_settings = file.models or dict.fromkeys(default_models(data))
    options: dict[str, Any] = file.model_dump(include=set(Options.model_fields)) | {
        "task": table.family
    }
    return prepare(
        {name: models.model(name, settings) for name, settings in model_settings.items()},
        table.X,
        table.y,
        scoring=objects.value(file.scoring, ("scoring",)),
        outer=_splits(objects, "outer", file.outer),
        inner=_splits(objects, "inner", file.inner),
        holdout=None if isinstance(file.holdout, str) else file.holdout,
        sampler=objects.sampler(file.sampler),
        enqueue=objects.value(file.enqueue, ("enqueue",)),
        stratify=named.get(file.stratify or ""),
        segments={name: named[name] for name in file.segments if name in named},
        baseline=named[file.baseline_column]
        if file.baseline_column
        else _baseline_model(models, file.baseline),
        on_fold=objects.value(file.on_fold, ("on_fold",)),
        columns=table.columns,
        plan=plan,
        **table.roles,
        **options,
    )


def _splits(objects: ObjectBuilder, loop: str, given: Any) -> Any:
    """Return `outer` or `inner`. Among the options of folds, `step` is not that of a range."""
    is_plain = isinstance(given, dict) and not given.keys().isdisjoint(Folds.model_fields)
    return given if is_plain else objects.value(given, (loop,))


def _named_columns(file: ExperimentFile) -> dict[str, Sequence[str | None]]:
    return {
        "stratify": [file.stratify],
        "segments": file.segments,
        "baseline": [file.baseline_column],
    }


def _baseline_model(models: ModelBuilder, given: str | dict[str, Any] | None) -> Any:
    if given is None:
        return None
    if isinstance(given, str) and given not in BUILTIN_MODELS:
        raise OptionError(
            ("baseline",),
            f"is {given!r}, which is no built-in model. For a column, write {{column: NAME}} or, "
            "on the command line, column=NAME.",
        )
    return models.model(BASELINE, {"builtin": given} if isinstance(given, str) else given)


def _check_second_table(source: Source, holdout: str, data: object) -> None:
    """Check that the holdout's table exists. It is not opened until it is scored."""
    path = source.path(holdout)
    is_same_table = isinstance(data, str) and path.resolve() == source.path(data).resolve()
    if is_same_table or not path.is_file():
        raise OptionError(
            ("holdout",),
            f"is {holdout!r}. Give a fraction, or the path of a second table that exists.",
        )


def _call_loader(objects: ObjectBuilder, data: dict[Any, str]) -> pd.DataFrame:
    loader = objects.value(data, ("data",))
    try:
        frame = loader()
    except Exception as error:
        raise OptionError(
            ("data",), f"names a function that failed. Fix the cause: {describe_error(error)}"
        ) from error
    if not isinstance(frame, pd.DataFrame):
        raise OptionError(
            ("data",),
            f"names a function that gave a {type(frame).__name__}. Make it return a DataFrame.",
        )
    return frame


def _family_of_models(objects: ObjectBuilder, file: ExperimentFile) -> Family | None:
    """Return the task that a model's class is for. It is a surer sign than the target's values."""
    if isinstance(file.target, dict):
        return None
    for name, settings in (file.models or {}).items():
        with suppress(Exception):  # mistakes are reported when the model is built
            steps = settings.get("steps")
            predictor = steps[-1] if steps else settings.get("estimator", settings)
            kind = objects.resolve(predictor["class"], ("models", name))
            if family := family_of(kind()):
                return family
    return None
