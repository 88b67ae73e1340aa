"""The plain options of an evaluation, which Python, the experiment file and the command line share."""

from pathlib import PurePath
from typing import Any, Literal

from pydantic import Field, StrictBool, field_validator

from cvtrack.common.validation import Strict
from cvtrack.config.analyses import Analyses


class Procedure(Strict):
    """The options that decide the numbers."""

    trials: int = Field(50, ge=1, le=1_000_000)
    """Trials in each search. The grid sampler tries every point once instead."""
    prune: bool = True
    """Stop a trial once it is behind the best so far. False scores every trial in full."""
    seed: int = Field(0, ge=0)
    """Every split, sampler and unseeded estimator derives from it."""
    task: Literal["classification", "regression"] | None = None
    """By default it follows from the model, or from the target."""
    positive: StrictBool | int | float | str | None = None
    """The positive class of two. By default 1 or true; else a label in under 40% of rows; else the later one."""
    select: Literal["best", "one_se"] = "best"
    """How to choose between models: the best inner score, or the first model within one standard error of it."""
    interval: Literal["jackknife", "corrected_t"] = "jackknife"
    """The method behind the intervals."""
    open_trials: int = Field(2, ge=1)
    """Trials that each search has open at once. More keep a large cluster busy, but are proposed on less evidence."""
    threads: int = Field(1, ge=1)
    """Threads for each fit. They can change floating-point sums."""
    fit_timeout: float | None = Field(None, gt=0)
    """Seconds after which a fit fails its trial."""


class Options(Procedure):
    cluster: Any = None
    """The address of a Dask scheduler, whose workers take the place of local ones."""
    n_jobs: int = -1
    """Worker processes. -1 is one for each core, -2 one fewer; 0 fits in this process, for debugging."""
    time_budget: float | None = Field(None, gt=0)
    """Seconds after which the evaluation pauses, to be resumed later."""
    experiment: str | None = Field(None, min_length=1, max_length=256)
    """The MLflow experiment, created if it is new."""
    tracking_uri: str | None = None
    """MLflow's tracking URI."""
    name: str | None = Field(None, min_length=1, max_length=250)
    """The name of the evaluation's run."""
    tags: dict[str, Any] = Field(default_factory=dict)
    """Tags for the evaluation's run."""
    track: Literal["outer", "folds", "trials"] = "folds"
    """How deep the run tree goes."""
    log_model: bool | None = None
    """Whether to log the final model. By default it is, unless it seems to hold a password or token."""
    register_as: str | None = None
    """Register the final model under this name in MLflow's model registry."""
    analyses: Analyses = Analyses()
    """Further analyses: a permutation test, a learning curve and permutation importance."""

    @field_validator("tags", mode="before")
    @classmethod
    def _as_text(cls, given: Any) -> Any:
        return (
            {key: str(value) for key, value in given.items()} if isinstance(given, dict) else given
        )

    @field_validator("tracking_uri", mode="before")
    @classmethod
    def _path_as_uri(cls, given: Any) -> Any:
        return f"sqlite:///{given}" if isinstance(given, PurePath) else given

    @property
    def procedure(self) -> Procedure:
        return Procedure(**self.model_dump(include=set(Procedure.model_fields)))
