"""The keys of an experiment file."""

from typing import Any, Literal

from pydantic import Field, field_validator

from cvtrack.config.options import Options


class ExperimentFile(Options):
    """One nested cross-validation. Paths are relative to this file."""

    data: str | dict[Literal["function"], str]
    """A CSV, TSV, Parquet or Excel file, or `{function: module.name}` for your own loader of a DataFrame."""
    target: str
    """The column to predict."""
    groups: str | None = None
    """The column whose values must never be on both sides of a split, such as a patient's id."""
    time: str | None = None
    """The column that orders the rows. Training always comes before testing."""
    sample_weight: str | None = None
    """The column of weights, used in every fit and score."""
    drop: list[str] = Field(default_factory=list)
    """Columns that are not features."""
    read: dict[str, Any] = Field(default_factory=dict)
    """How to read the table, where that is ambiguous."""
    scoring: list[str | dict[str, Any]] | None = None
    """Metric names, or `{function: module.scorer}`. The first drives the search."""
    outer: int | str | dict[str, Any] = 5
    """A fold count, `loo`, `{folds, repeats, gap, window}`, or a splitter as `{class, params}`."""
    inner: int | str | dict[str, Any] = 4
    """As `outer`. It inherits the outer gap and window."""
    holdout: float | str | None = None
    """A fraction of the rows to seal away, or a second table."""
    sampler: str | dict[str, Any] = "tpe"
    """`tpe`, `random`, `grid`, or an Optuna sampler as `{class, params}`."""
    models: dict[str, Any] | None = Field(None, min_length=1)
    """Each a built-in model, or one with `class`, `steps` or `function`. By default, a few that suit the data."""

    @field_validator("drop", "scoring", mode="before")
    @classmethod
    def _one_or_many(cls, given: Any) -> Any:
        return [given] if isinstance(given, str | dict) else given

    @field_validator("models", mode="before")
    @classmethod
    def _names_alone(cls, given: Any) -> Any:
        given = [given] if isinstance(given, str) else given
        names_alone = isinstance(given, list) and all(isinstance(name, str) for name in given)
        return {name: {} for name in given} if names_alone else given
