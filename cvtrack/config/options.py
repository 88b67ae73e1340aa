"""Every option, declared once.

An option's flag, its entry in the experiment file's schema and its MLflow param all follow from
its field here. The docstring below a field is its help. This module imports nothing heavy, since
`--help` needs it.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePath
from typing import Annotated, Any, Literal

from pydantic import Field, StrictBool, ValidationInfo, field_validator

from cvtrack.common.validation import StrictModel

_USUAL_COUNTS = {"permutation_test": 99, "learning_curve": 5, "importance": 5}

PermutationScheme = Literal["auto", "rows", "within_groups", "between_groups"]

Selection = Literal["best", "one_se"] | dict[Literal["one_se"], dict[str, Literal["low", "high"]]]


@dataclass(frozen=True)
class Flag:
    """How an option is typed on the command line, where its name and type do not say it all."""

    metavar: str | None = None
    """What stands for the value in `--help`."""
    form: Literal["value", "values", "list", "pairs"] = "value"
    """A list is typed as `A,B`, and pairs as `KEY=VALUE`. All but a value can be repeated."""
    alias: str | None = None
    """A second name or, for a switch, the name that turns it off."""
    parse_as: type | None = None
    """The type that is meant on the command line, where the file takes several."""


def _from_yaml(given: Any) -> Any:
    """Return a list or dict that was typed as text, as on the command line. All else stays."""
    if not isinstance(given, str) or not given.lstrip().startswith(("{", "[")):
        return given
    from ruamel.yaml import YAML, YAMLError

    with suppress(YAMLError):
        return YAML(typ="safe", pure=True).load(given)
    raise ValueError("it should be valid YAML, such as {folds: 5} or [{C: 1}]")


class Analyses(StrictModel):
    """Each takes a count, or true for the usual one. 0 and false leave it out."""

    permutation_test: int = Field(0, ge=0, le=10_000)
    """How often the whole evaluation is repeated on permuted labels. True means 99."""
    learning_curve: int = Field(0, ge=0, le=100)
    """The number of evenly spaced training sizes, the full one included. True means 5."""
    importance: int = Field(0, ge=0, le=1_000)
    """How often each column is shuffled in each outer fold. True means 5."""
    permutation_scheme: PermutationScheme = "auto"
    """Between which rows labels move. By default, within groups where they vary there."""

    @field_validator(*_USUAL_COUNTS, mode="before", json_schema_input_type=int | bool)
    @classmethod
    def _count_for_switch(cls, given: Any, info: ValidationInfo) -> Any:
        counts = {"true": _USUAL_COUNTS[str(info.field_name)], "false": 0}
        return counts.get(str(given).lower(), given)

    @field_validator("learning_curve")
    @classmethod
    def _needs_two_sizes(cls, given: int) -> int:
        if given == 1:
            raise ValueError("a curve needs at least 2 sizes")
        return given


class Procedure(StrictModel):
    """The options that change results. They are logged as params, and may not change on resume."""

    trials: int = Field(50, ge=1, le=1_000_000)
    """Trials in each search. The grid sampler tries every point once instead."""
    prune: bool = True
    """Stop a trial once it is behind the best so far. False scores every trial in full."""
    seed: int = Field(0, ge=0)
    """Every split, sampler and unseeded estimator derives from it."""
    task: Literal["classification", "regression", "survival"] | None = None
    """By default it follows from the model, or from the target."""
    positive: Annotated[StrictBool | int | float | str | None, Flag("LABEL")] = None
    """The positive class of two. By default 1 or true, else a rare label, else the later one."""
    select: Annotated[Selection, Flag("best|one_se|YAML")] = "best"
    """Take the best inner score, or the simplest near it, as in `{one_se: {alpha: high}}`."""
    score_by: Literal["row", "group"] = "row"
    """`group` averages each group's predictions, and then scores the groups."""
    interval: Literal["jackknife", "corrected_t"] = "jackknife"
    """The method behind the confidence intervals."""
    level: float = Field(0.95, ge=0.5, lt=1)
    """The confidence level of every interval."""
    open_trials: int = Field(2, ge=1)
    """Trials open at once in each search. More keep a cluster busy, but learn less each."""
    threads: int = Field(1, ge=1)
    """Threads for each fit. They can change floating-point sums."""
    fit_timeout: Annotated[float | None, Flag("SECONDS")] = Field(None, gt=0)
    """Seconds after which a fit fails its trial."""

    @field_validator("select", mode="wrap")
    @classmethod
    def _checked_selection(cls, given: Any, check: Callable[[Any], Any]) -> Any:
        with suppress(ValueError):
            selection = check(_from_yaml(given))
            if isinstance(selection, str) or selection.get("one_se"):
                return selection
        raise ValueError(
            "it should be best, one_se, or the simpler end of some parameters, as in "
            "{one_se: {alpha: high, max_depth: low}}"
        )

    @property
    def simpler_ends(self) -> dict[str, Literal["low", "high"]]:
        """Under the one-standard-error rule within a model, the simpler end of each parameter."""
        return {} if isinstance(self.select, str) else self.select["one_se"]


class Options(Procedure):
    """All options that take plain values. Those added here change no result."""

    cluster: Annotated[Any, Flag("ADDRESS")] = None
    """The address of a Dask scheduler, whose workers take the place of local ones."""
    n_jobs: int = -1
    """Worker processes. -1 is one for each core, and -2 one fewer. 0 fits in this process."""
    time_budget: Annotated[float | None, Flag("SECONDS")] = Field(None, gt=0)
    """Seconds after which the evaluation pauses, to be resumed later."""
    experiment: Annotated[str | None, Flag("NAME")] = Field(None, min_length=1, max_length=256)
    """The MLflow experiment, created if it is new."""
    tracking_uri: Annotated[str | None, Flag("URI")] = None
    """The MLflow store. By default MLFLOW_TRACKING_URI, or ./mlflow.db."""
    name: str | None = Field(None, min_length=1, max_length=250)
    """The name of the evaluation's run."""
    tags: Annotated[dict[str, Any], Flag(form="pairs", alias="--tag")] = Field(default_factory=dict)
    """Tags for the evaluation's run."""
    track: Literal["outer", "folds", "trials"] = "folds"
    """How deep the run tree goes."""
    log_model: bool | None = None
    """Whether to log the final model. By default it is, unless it seems to hold a secret."""
    keep_models: bool = False
    """Whether to log each outer fold's fitted model too."""
    register_as: Annotated[str | None, Flag("NAME")] = None
    """Register the final model under this name in MLflow's model registry."""
    analyses: Annotated[Analyses, Flag("NAME=N", "pairs", "--analysis")] = Field(
        default_factory=Analyses
    )
    """Further analyses: permutation_test, learning_curve and importance."""
    verbose: Annotated[bool, Flag(alias="--quiet")] = True
    """Whether to print progress and notes. Errors are always printed."""

    @field_validator("tags", mode="before")
    @classmethod
    def _values_as_text(cls, given: Any) -> Any:
        if isinstance(given, dict):
            return {key: str(value) for key, value in given.items()}
        return given

    @field_validator("tracking_uri", mode="before")
    @classmethod
    def _path_as_uri(cls, given: Any) -> Any:
        return f"sqlite:///{given}" if isinstance(given, PurePath) else given

    @property
    def procedure(self) -> Procedure:
        return Procedure(**self.model_dump(include=set(Procedure.model_fields)))


class ExperimentFile(Options):
    """One nested cross-validation. Paths are relative to this file."""

    data: str | dict[Literal["function"], str]
    """A CSV, TSV, Parquet or Excel file, or `{function: module.name}` that returns a DataFrame."""
    target: Annotated[str | list[str] | dict[str, str], Flag("COLUMN", "values")]
    """The column to predict, or several. For survival, `event=COLUMN` and `duration=COLUMN`."""
    groups: Annotated[str | None, Flag("COLUMN")] = None
    """The column whose values must never be on both sides of a split, such as a patient's id."""
    time: Annotated[str | None, Flag("COLUMN")] = None
    """The column that orders the rows. Training always comes before testing."""
    sample_weight: Annotated[str | None, Flag("COLUMN")] = None
    """The column of weights, used in every fit and score."""
    metadata: Annotated[dict[str, str], Flag("NAME=COLUMN", "pairs")] = Field(default_factory=dict)
    """Columns for the fits and scorers that have a parameter of that name, such as an offset."""
    stratify: Annotated[str | None, Flag("COLUMN")] = None
    """A column to balance across the folds, beside the classes. It stays a feature."""
    segments: Annotated[list[str], Flag(form="list")] = Field(default_factory=list)
    """Columns to score, log and report by. They stay features."""
    baseline: Annotated[str | dict[str, Any] | None, Flag("column=NAME|MODEL")] = None
    """What the model must beat, in place of a constant: a column of predictions, or a model."""
    on_fold: Annotated[dict[Literal["function"], str] | None, Flag("MODULE.FUNCTION")] = None
    """A function of each fold's model and rows, whose numbers, tables and figures are logged."""
    drop: Annotated[list[str], Flag(form="list")] = Field(default_factory=list)
    """Columns that are not features."""
    read: Annotated[dict[str, Any], Flag(form="pairs")] = Field(default_factory=dict)
    """How to read the table, where that is ambiguous."""
    scoring: Annotated[list[str | dict[str, Any]] | None, Flag(form="list")] = None
    """Metric names or, in a file, `{function: module.scorer}`. The first drives the search."""
    outer: Annotated[int | float | str | dict[str, Any] | None, Flag("N")] = None
    """A fold count (5), a fraction, `loo`, or YAML such as `{folds: 8, horizon: 14 days}`."""
    inner: Annotated[int | float | str | dict[str, Any] | None, Flag("N")] = None
    """As `outer`, by default 4. It inherits the outer gap, window, horizon and step."""
    holdout: Annotated[float | str | None, Flag("FRACTION", parse_as=float)] = None
    """A fraction of the rows to keep for one last test or, in a file, a second table."""
    sampler: Annotated[str | dict[str, Any], Flag("NAME")] = "tpe"
    """`tpe`, `random` or `grid`. In a file, also an Optuna sampler as `{class, params}`."""
    enqueue: Annotated[list[Any] | dict[str, Any] | None, Flag("YAML")] = None
    """Params to try first in every search, such as `[{C: 1}]`, or such a list for each model."""
    models: Annotated[dict[str, Any] | None, Flag(form="list")] = Field(None, min_length=1)
    """Built-in models or, in a file, your own. By default, a few that suit the data."""

    @field_validator("target")
    @classmethod
    def _one_or_several_targets(cls, given: Any) -> Any:
        if isinstance(given, list) and any(re.match("(event|duration)=", item) for item in given):
            given = {key: column for key, _, column in (item.partition("=") for item in given)}
        if isinstance(given, dict) and given.keys() != {"event", "duration"}:
            raise ValueError("for survival it should have the keys event and duration")
        if given == []:
            raise ValueError("it should name a column")
        return given[0] if isinstance(given, list) and len(given) == 1 else given

    @field_validator("baseline", mode="before")
    @classmethod
    def _typed_as_column(cls, given: Any) -> Any:
        if isinstance(given, str) and given.startswith("column="):
            return {"column": given.removeprefix("column=")}
        return _from_yaml(given)

    @field_validator("on_fold", mode="before")
    @classmethod
    def _name_alone(cls, given: Any) -> Any:
        return {"function": given} if isinstance(given, str) else given

    @property
    def baseline_column(self) -> str | None:
        if isinstance(self.baseline, dict) and self.baseline.keys() == {"column"}:
            return str(self.baseline["column"])
        return None

    @field_validator("enqueue", "outer", "inner", mode="before")
    @classmethod
    def _typed_as_yaml(cls, given: Any) -> Any:
        return _from_yaml(given)

    @field_validator("drop", "scoring", "segments", mode="before")
    @classmethod
    def _one_or_many(cls, given: Any) -> Any:
        return [given] if isinstance(given, str | dict) else given

    @field_validator("models", mode="before")
    @classmethod
    def _names_alone(cls, given: Any) -> Any:
        names = [given] if isinstance(given, str) else given
        if isinstance(names, list) and all(isinstance(name, str) for name in names):
            return {name: {} for name in names}
        return given


PLACEMENT_OPTIONS = frozenset(Options.model_fields) - frozenset(Procedure.model_fields)
"""The options that say where and how an evaluation runs, and change none of its numbers."""
