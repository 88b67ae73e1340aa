"""The rows of an evaluation: the user's own objects, and a checked copy for cvtrack's own use."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from cvtrack.adapters.scikit_learn_private import take_columns
from cvtrack.common.errors import show_argument
from cvtrack.common.types import Features, RowValues
from cvtrack.data.columns import Column, describe_features
from cvtrack.data.containers import indexable, length_of, own_form, take, take_each
from cvtrack.data.row_values import check_order, row_values
from cvtrack.data.tasks.registry import make_task
from cvtrack.data.tasks.task import Family, Task
from cvtrack.data.timeline import Timeline, utc_offsets
from cvtrack.exceptions import InputError, OptionError

ROLES = ("groups", "time", "sample_weight")
"""The arguments, beside `X` and `y`, that have one value for each row."""

_MAX_NAMED_FEATURES = 100_000


@dataclass(frozen=True, eq=False)
class Dataset:
    X: Any
    """The features for cvtrack's own use: a DataFrame, Series, array, CSR matrix or list."""
    y: Any
    """The targets for cvtrack's own use: a Series or, if they have several columns, a DataFrame."""
    task: Task
    groups: np.ndarray | None = None
    """Codes in the sort order of the user's identifiers. Only these are ever stored."""
    time: np.ndarray | None = None
    """Numbers, or datetime64 in UTC."""
    weight: np.ndarray | None = None
    given_X: Any = None
    """`X` as the user gave it, which is what their code gets."""
    given_y: Any = None
    metadata: Mapping[str, Any] = field(default_factory=dict)
    """As the user gave it. A value with an entry for each row is cut down with the rows."""
    is_pairwise: bool = False
    """Whether `X` is a kernel or distance matrix, so that its columns stand for rows too."""
    role_names: dict[str, str] = field(default_factory=dict)
    """The columns that the `ROLES` came from, where they had names."""
    group_labels: np.ndarray | None = None
    """The user's identifier for each group code."""
    columns: tuple[Column, ...] = ()
    """What each feature holds, if `X` is a DataFrame."""
    utc_offset: np.ndarray | None = None
    """How far each row's clock is ahead of UTC, where that varies, as it does with summer time."""
    stratify: np.ndarray | None = None
    """Codes of a second variable that folds are balanced by."""
    scores_groups: bool = False
    """Whether a group's predictions are averaged, and scored as one."""
    named_columns: Mapping[str, pd.Series] = field(default_factory=dict)
    """A table's columns that options such as `segments` name. They can be features too."""

    def __len__(self) -> int:
        return len(self.y)

    @cached_property
    def codes(self) -> np.ndarray:
        """`y` as metrics take it."""
        return self.task.encode(self.y)

    @cached_property
    def strata(self) -> np.ndarray:
        """One number for each row, by which splits are balanced."""
        return self.task.strata(self.codes)

    @cached_property
    def fold_strata(self) -> np.ndarray:
        """The `strata` or, with `stratify`, a code for each class and, within it, each level."""
        if self.stratify is None:
            return self.strata
        classes = np.unique(self.strata, return_inverse=True)[1] if self.task.stratified else 0
        return classes * (self.stratify.max() + 1) + self.stratify

    @property
    def one_target(self) -> pd.Series:
        """`y` or, where that has several columns, the strata that stand for it."""
        return self.y if self.y.ndim == 1 else pd.Series(self.strata)

    @property
    def roles(self) -> dict[str, np.ndarray | None]:
        """The groups, times and weights, under the names in `ROLES`."""
        return {"groups": self.groups, "time": self.time, "sample_weight": self.weight}

    @property
    def has_dependent_rows(self) -> bool:
        """Whether there are groups or times, which every split must respect."""
        return self.groups is not None or self.time is not None

    @cached_property
    def has_one_label_per_unit(self) -> bool:
        """Whether all rows of a group have the same target. It is true without groups."""
        if self.groups is None:
            return True
        _, first_rows, group = np.unique(self.groups, return_index=True, return_inverse=True)
        return np.array_equal(self.codes, self.codes[first_rows][group])

    @cached_property
    def feature_names(self) -> list[str]:
        """The names of the columns of `X`. It is empty unless `X` is a table of features."""
        X = own_form(self.given_X) if self.X is None else self.X
        if self.is_pairwise or getattr(X, "ndim", 0) != 2 or X.shape[1] > _MAX_NAMED_FEATURES:
            return []
        if isinstance(X, pd.DataFrame) and X.columns.is_unique:
            return list(map(str, X.columns))
        return [f"x{position}" for position in range(X.shape[1])]

    def timeline(self, rows: np.ndarray | None = None) -> Timeline:
        """Return the order in time of some rows, or of all."""
        assert self.time is not None
        if rows is None:
            return Timeline(self.time, self.utc_offset)
        return Timeline(self.time[rows], take(self.utc_offset, rows))

    def features(self, rows: np.ndarray, trained_on: np.ndarray | None = None) -> Any:
        """Return some rows of the user's `X`, for a model that is fitted on `trained_on`.

        By default, that is the same rows. It matters only for a precomputed matrix.
        """
        return self._cut(self.given_X, rows, rows if trained_on is None else trained_on)

    def labels(self, rows: np.ndarray) -> Any:
        """Return some rows of the user's `y`."""
        return take(self.given_y, rows)

    def metadata_of(self, rows: np.ndarray) -> dict[str, Any]:
        return take_each(self.metadata, rows, len(self))

    def labelled(self, rows: np.ndarray) -> np.ndarray:
        """Return those of some rows that have a target, and so can be scored."""
        return rows[self.codes[rows] >= 0] if self.task.has_unlabelled_rows else rows

    def take(self, rows: np.ndarray, trained_on: np.ndarray | None = None) -> "Dataset":
        """Return the data set of those rows alone, with the same classes and group codes."""
        given_X = self.features(rows, trained_on)
        columns = rows if trained_on is None else trained_on
        return replace(
            self.with_targets_of(rows),
            X=given_X if self.X is self.given_X else self._cut(self.X, rows, columns),
            given_X=given_X,
            groups=take(self.groups, rows),
            time=take(self.time, rows),
            utc_offset=take(self.utc_offset, rows),
            stratify=take(self.stratify, rows),
        )

    def with_targets_of(self, rows: np.ndarray) -> "Dataset":
        """Return a copy with the targets of other rows, and the weights and metadata of those."""
        return replace(
            self,
            y=self.y.take(rows).reset_index(drop=True),
            given_y=self.labels(rows),
            weight=take(self.weight, rows),
            metadata=self.metadata_of(rows),
        )

    def without_features(self) -> "Dataset":
        return replace(self, X=None, given_X=None, metadata={})

    def _cut(self, X: Any, rows: np.ndarray, columns: np.ndarray) -> Any:
        part = take(X, rows)
        return take_columns(part, columns) if self.is_pairwise and X is not None else part


def make_dataset(
    X: Features,
    y: RowValues,
    task: Family | Task,
    *,
    groups: RowValues | None = None,
    time: RowValues | None = None,
    sample_weight: RowValues | None = None,
    metadata: Mapping[str, Any] | None = None,
    positive: object = None,
    columns: tuple[Column, ...] = (),
    is_pairwise: bool = False,
    may_be_unlabelled: bool = False,
) -> Dataset:
    """Check the user's inputs, and return them as a data set.

    `task` is the family to find the task in, or the task itself if that is known. `columns`
    describes the features, if the table's reader has done that already.
    """
    X = indexable(X)
    features = _as_features(X, is_pairwise)
    targets = as_targets(y, features)
    if not isinstance(task, Task):
        task = make_task(targets, task, positive, may_be_unlabelled)

    group_codes = group_labels = times = utc_offset = weight = None
    if groups is not None:
        group_codes, distinct = pd.factorize(_as_series("groups", groups, features), sort=True)
        group_labels = np.asarray(distinct)
    if time is not None:
        given_times = _as_series("time", time, features)
        times = _as_times(given_times)
        utc_offset = utc_offsets(given_times)
    if sample_weight is not None:
        weight = _as_weights(_as_series("sample_weight", sample_weight, features))
    if isinstance(features, pd.DataFrame) and not columns:
        columns = describe_features(features)

    names = [getattr(values, "name", None) for values in (groups, time, sample_weight)]
    return Dataset(
        features,
        targets,
        task,
        groups=group_codes,
        time=times,
        weight=weight,
        given_X=X,
        given_y=task.for_estimators(indexable(y)),
        metadata=_checked_metadata(metadata, features),
        is_pairwise=is_pairwise,
        role_names={role: str(name) for role, name in zip(ROLES, names, strict=True) if name},
        group_labels=group_labels,
        columns=columns,
        utc_offset=utc_offset,
    )


def _as_features(given: Any, is_pairwise: bool) -> Any:
    X = own_form(given)
    n_rows = length_of(X)
    if n_rows is None:
        raise InputError(
            f"`X` is a {type(given).__name__}. Give a DataFrame, an array, a sparse matrix or a "
            "list of texts."
        )
    if not n_rows:
        raise InputError("`X` has no rows. Check how the data was loaded and filtered.")
    if is_pairwise and getattr(X, "shape", None) != (n_rows, n_rows):
        raise InputError(
            "The model takes a precomputed kernel or distance matrix, so `X` must be an array of "
            f"{n_rows:,} by {n_rows:,}. Give that, or a model that takes features."
        )
    return X


def as_targets(given: Any, X: Any) -> Any:
    """Return `y` as a Series or, if it has several columns, as a DataFrame."""
    y = own_form(given)
    if y is None:
        raise InputError("`y` is None, but cvtrack scores predictions of a target. Give one.")
    if sparse.issparse(y):
        y = y.toarray()
    if isinstance(y, list):
        y = np.asarray(y, dtype=object)
    if getattr(y, "ndim", 0) == 1 and isinstance(next(iter(y), None), list | set | np.ndarray):
        raise InputError(
            "`y` holds a collection for each row. Give it a column for each label, as "
            "MultiLabelBinarizer makes them."
        )
    if isinstance(y, np.ndarray) and y.dtype.names:
        y = pd.DataFrame(y)
    elif isinstance(y, np.ndarray) and y.ndim == 2 and y.shape[1] > 1:
        y = pd.DataFrame(y).add_prefix("y")
    if not isinstance(y, pd.DataFrame) or y.shape[1] == 1:
        return _as_series("y", y, X)

    check_order("y", given, X)
    rows = np.empty(length_of(X) or 0)  # without an index, since that of `y` may be ours
    targets = {str(name): _as_series("y", values, rows) for name, values in y.items()}
    if len(targets) != y.shape[1] or not targets:
        raise InputError("`y` must have at least one column, and no two of one name. Rename them.")
    return pd.DataFrame(targets)


def _as_series(role: str, given: Any, X: Any) -> pd.Series:
    """Return one complete value for each row of `X`, in the plain type of those values."""
    values = row_values(role, given, X)
    n_rows = len(values)
    missing = values.isna().to_numpy()
    if not missing.any():
        values = pd.Series(values.to_numpy(), name=values.name).infer_objects()
        if values.dtype.kind == "f":
            missing = np.isinf(values.to_numpy())
    if missing.any():
        raise InputError(
            f"`{role}` is missing or infinite in {missing.sum():,} of {n_rows:,} rows, first at "
            f"position {missing.argmax()}. Fill those rows in, or remove them."
        )
    return values


def _checked_metadata(metadata: Any, X: Any) -> dict[str, Any]:
    if metadata is None:
        return {}
    if not isinstance(metadata, Mapping) or not all(isinstance(name, str) for name in metadata):
        raise OptionError(
            ("metadata",), f"is {show_argument(metadata)}. Give a dict from names to values."
        )
    if "sample_weight" in metadata:
        raise OptionError(
            ("metadata", "sample_weight"),
            "would not reach the metrics. Give it as the option `sample_weight` or, to weigh one "
            "step's fit alone, as STEP__sample_weight.",
        )
    for name, values in metadata.items():
        check_order(f"metadata[{name!r}]", values, X)
    return {name: indexable(values) for name, values in metadata.items()}


def _as_times(values: pd.Series) -> np.ndarray:
    if values.dtype.kind in "iuf":
        return values.to_numpy(dtype=float if values.dtype.kind == "f" else np.int64)
    if isinstance(values.dtype, pd.PeriodDtype):
        values = values.dt.to_timestamp()
    times = pd.to_datetime(values, format="ISO8601", utc=True, errors="coerce")
    if times.isna().any():
        raise InputError(
            f"`time` holds {values[times.isna()].iloc[0]!r}, which is not a number or an ISO date "
            "(2025-04-03). Convert it first, with `pandas.to_datetime(..., format=...)`."
        )
    return times.dt.tz_localize(None).to_numpy()


def _as_weights(values: pd.Series) -> np.ndarray:
    if values.dtype.kind not in "biuf" or (values < 0).any() or not values.any():
        raise InputError(
            "`sample_weight` must hold numbers that are not negative, and not all zero."
        )
    return values.to_numpy(dtype=float)
