"""The gate that all text passes on its way to MLflow and the report. It hides secrets and cells."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache, cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from optuna.distributions import CategoricalDistribution

from cvtrack.common.text import HIDDEN, describe_value, is_plain
from cvtrack.config.model import Model
from cvtrack.config.space import all_choices
from cvtrack.data.containers import length_of, own_form
from cvtrack.data.dataset import Dataset
from cvtrack.data.splits.plan import SplitPlan
from cvtrack.engine.events import FinishedSearch, FinishedTrial
from cvtrack.evaluation.on_fold import FoldOutput
from cvtrack.evaluation.prepare import Evaluation
from cvtrack.evaluation.record import Record
from cvtrack.evaluation.suggestions import Suggestion, suggestions_from_json, suggestions_to_json
from cvtrack.tracking.provenance.objects import hash_object, is_estimator
from cvtrack.tracking.provenance.private_content import data_within, secrets_within
from cvtrack.tracking.provenance.secrets import (
    MIN_SECRET_LENGTH,
    environment_secrets,
    names_secret,
    secrets_of,
    url_secrets,
)

_MAX_QUOTED_NUMBERS = 4
"""A message with more numbers than this could be quoting a row."""

_TOKEN = re.compile(r"""[^\s'"`()\[\]{},;=<>]*[^\s'"`()\[\]{},;=<>.:]""")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_ASSIGNMENT = re.compile(
    r"""([\w-]+)['"]?\s*[=:]\s*(?=((?:['"]?(?:Bearer|Basic)\s+)?(?:'[^']*'?|"[^"]*"?|\S+)))"""
)
_TECHNICAL_TERM = re.compile(r"(u?int|float)\d+|l[12]|[123][dD]")
_LETTERS_ONLY = bytes(code if ord("a") <= code <= ord("z") else ord(" ") for code in range(256))


class Gate:
    """Knows one evaluation's secrets and cells, and returns copies of things without them."""

    def __init__(self, evaluation: Evaluation) -> None:
        self.message = cache(self._message)
        self._data = evaluation.data
        self._columns = {
            name for name in getattr(self._data.X, "columns", ()) if isinstance(name, str)
        }
        self._feature_names = set(self._data.feature_names)
        # What to show in place of an object's own description.
        self._stand_ins: dict[str, str] = {}
        # The objects that were inspected. They are kept, so that no id is used twice.
        self._inspected: dict[int, Any] = {}
        # What a message may quote, as in "lbfgs did not converge after 100 iterations".
        self._public_names = self._columns | {str(label) for label in self._data.task.classes}
        self._public_numbers = {f"{evaluation.options.fit_timeout or 0:g}"}
        self._secrets = environment_secrets() | self.secrets_in(_users_objects(evaluation))

        for model in evaluation.fitted_models:
            self._inspect_model(model)
        plan = evaluation.plan
        for rule, description in [
            (evaluation.outer, plan.description),
            (evaluation.inner, plan.final.inner_description),
        ]:
            shows_arguments = hasattr(rule, "split") and "(" in description
            if shows_arguments and (self.secrets_in(rule) or data_within(rule, self._data)):
                self._stand_ins[description] = type(rule).__name__

    def secrets_in(self, value: Any) -> set[str]:
        """Return the secrets that a logged model would hold if it held this value."""
        return secrets_within(value, by_value=True, columns=self._columns)

    def text(self, text: str) -> str:
        """Return any text without the secrets in it."""
        for description, stand_in in list(self._stand_ins.items()):
            text = text.replace(description, stand_in)
        unmistakable = [secret for secret in self._secrets if len(secret) >= MIN_SECRET_LENGTH]
        return _hide(text, [*unmistakable, *url_secrets(text)])

    def json(self, value: Any) -> Any:
        """Return a JSON value without the secrets in its texts."""
        if isinstance(value, dict):
            return {key: self.json(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.json(item) for item in value]
        return self.text(value) if isinstance(value, str) else value

    def params(self, params: dict[str, Any]) -> dict[str, Any]:
        """Return a trial's params, with a description in place of each value that is private."""
        return {path: self._param(path, value) for path, value in params.items()}

    def trial(self, trial: FinishedTrial) -> FinishedTrial:
        for (
            distribution
        ) in trial.distributions.values():  # a model function's choices show only here
            for choice in getattr(distribution, "choices", ()):
                self._inspect(choice)
        params = self.params(trial.params)  # first, as it may find secrets that the error quotes
        return replace(
            trial,
            params=params,
            result=replace(trial.result, error=self.message(trial.result.error)),
        )

    def search(self, search: FinishedSearch) -> FinishedSearch:
        best = self.trial(search.best) if search.best else None
        return replace(search, trials=tuple(map(self.trial, search.trials)), best=best)

    def record(self, record: Record) -> Record:
        warning_counts = Counter[str]()
        for text, count in record.info.warnings.items():
            warning_counts[self.message(text)] += count
        cleaned = replace(
            record,
            plan=self._plan(record.plan),
            searches=self._table(record.searches),
            trials=self._table(record.trials),
            analyses={name: self._table(table) for name, table in record.analyses.items()},
            tables={name: self._table(table) for name, table in record.tables.items()},
            held_out_groups={},
        )
        return cleaned.with_info(
            name=self.text(record.info.name), warnings=dict(warning_counts.most_common())
        )

    def fold_output(self, output: FoldOutput) -> FoldOutput:
        """Return what `on_fold` gave, without secrets. The user has asked for any cells in it."""
        return replace(
            output, tables={name: self.text(text) for name, text in output.tables.items()}
        )

    def _table(self, table: pd.DataFrame) -> pd.DataFrame:
        cleaners: dict[str, Callable[[Any], Any]] = {
            "params": self.params,
            "user_attrs": self.params,
            "error": self.message,
            "optuna": self._suggestions,
            "segment": self.text,
        }
        if "measure" in table:
            cleaners["feature"] = self._feature
        return table.assign(
            **{name: table[name].map(clean) for name, clean in cleaners.items() if name in table}
        )

    def _feature(self, name: str) -> str:
        """Return the name of a feature, unless a step has made it from the text of a cell."""
        if name in self._feature_names:
            return name
        words = [
            word
            for part in name.split(" ")
            if part.partition("^")[0] not in self._feature_names
            for word in _WORD.findall(part)
        ]
        return (
            HIDDEN
            if any(len(word) > 1 and self._is_private_word(word) for word in words)
            else self.text(name)
        )

    def _plan(self, plan: SplitPlan) -> SplitPlan:
        final, *folds = (
            replace(fold, inner_description=self.text(fold.inner_description)) for fold in plan
        )
        return replace(
            plan, folds=tuple(folds), final=final, description=self.text(plan.description)
        )

    def _suggestions(self, stored: str) -> str:
        cleaned = {}
        for name, (value, distribution) in suggestions_from_json(stored).items():
            if isinstance(distribution, CategoricalDistribution):
                distribution = CategoricalDistribution(
                    [self._param(name, choice) for choice in distribution.choices]
                )
            cleaned[self.text(name)] = Suggestion(self._param(name, value), distribution)
        return suggestions_to_json(cleaned)

    def _param(self, path: str, value: Any) -> Any:
        if names_secret(path) and (secrets := secrets_of(path, value)):
            self._add_secrets(secrets)
            return HIDDEN
        if is_plain(value):
            return self.json(value)
        self._inspect(value)
        description = describe_value(value)
        cleaned = self.text(description)
        return value if cleaned == description else cleaned

    def _inspect_model(self, model: Model) -> None:
        params = model.example.get_params() if is_estimator(model.example) else {}
        choices = list(all_choices(model.space))
        self._public_names |= {model.name, *(path.rpartition("__")[2] for path in params)}
        self._public_numbers |= {
            str(value) for value in (*params.values(), *choices) if isinstance(value, Real)
        }
        for choice in choices:
            self._inspect(choice)

    def _inspect(self, value: Any) -> None:
        """Note the secrets in a parameter's value, and what to show instead if it is private."""
        if is_plain(value) or id(value) in self._inspected:
            return
        self._inspected[id(value)] = value
        secrets, description = self.secrets_in(value), describe_value(value)
        self._add_secrets(secrets)
        if hasattr(value, "__qualname__") or description.isidentifier():
            return
        may_show_part_of_secret = secrets and "..." in description
        if may_show_part_of_secret or data_within(value, self._data):
            self._stand_ins[description] = f"{type(value).__name__} #{hash_object(value)[:8]}"
        elif secrets:
            self._stand_ins[description] = _hide(description, secrets)

    def _add_secrets(self, secrets: set[str]) -> None:
        self._secrets = (
            self._secrets | secrets
        )  # a new set, as another thread may be reading the old

    def _message(self, message: str) -> str:
        """Return an error or a warning without anything that could be a secret or a cell.

        An estimator can quote a value rounded, cut short or in another case. So every word goes
        that occurs in a cell or a secret, and every number but a few of the models' own settings.
        """
        assigned = [value for name, value in _ASSIGNMENT.findall(message) if names_secret(name)]
        message = _hide(self.text(message), [*assigned, *re.findall(r"Bearer\s+(\S+)", message)])
        error_type, colon, rest = message.partition(": ")
        if not error_type.isidentifier():
            error_type, colon, rest = "", "", message
        public = self._public_names
        if len(re.findall(r"\d+", rest)) <= _MAX_QUOTED_NUMBERS:
            public = public | self._public_numbers

        def clean(token: re.Match[str]) -> str:
            return HIDDEN if token[0] not in public and self._may_be_private(token[0]) else token[0]

        return (
            error_type + colon + HIDDEN.join(_TOKEN.sub(clean, part) for part in rest.split(HIDDEN))
        )

    def _may_be_private(self, token: str) -> bool:
        has_number = re.search(r"\d", token) and not _TECHNICAL_TERM.fullmatch(token)
        return (
            bool(has_number)
            or not token.isascii()
            or any(map(self._is_private_word, _WORD.findall(token)))
        )

    def _is_private_word(self, word: str) -> bool:
        """Return whether a short word, or eight letters of a long one, is in a cell or secret."""
        letters = word.lower().encode()
        if len(letters) < 4:
            pieces = [b" " + letters + b" "]
        else:
            pieces = [letters[start : start + 8] for start in range(max(1, len(letters) - 7))]
        secret_letters = _letters(self._secrets)
        return any(piece in secret_letters or piece in self._cell_letters for piece in pieces)

    @cached_property
    def _cell_letters(self) -> bytes:
        return _letters(_text_cells(self._data))


def _users_objects(evaluation: Evaluation) -> list[Any]:
    """Return all that the user has passed in and that could hold a secret."""
    return [
        [(model.function, model.example, dict(model.space)) for model in evaluation.fitted_models],
        [metric.scorer for metric in evaluation.metrics],
        evaluation.sampler,
        evaluation.enqueue,
        {name: value for name, value in evaluation.data.metadata.items() if is_plain(value)},
        [rule for rule in (evaluation.outer, evaluation.inner) if hasattr(rule, "split")],
        str(evaluation.options.tracking_uri),
        str(evaluation.options.cluster),
    ]


def _hide(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        for spelling in {secret, repr(secret)[1:-1]}:
            if spelling not in text:
                continue
            pattern = re.escape(spelling)
            if len(secret) < MIN_SECRET_LENGTH:  # it would be found inside ordinary words
                pattern = rf"(?<!\w){pattern}(?!\w)"
            text = re.sub(pattern, HIDDEN, text)
    return text


def _letters(texts: Iterable[str]) -> bytes:
    """Return the words of some texts in lower case, with spaces around each."""
    return f" {' '.join(texts)} ".lower().encode("ascii", "replace").translate(_LETTERS_ONLY)


def _text_cells(data: Dataset) -> Iterator[str]:
    """Yield every cell, index label and group name that is not a number."""
    X = data.X
    columns: list[Any] = [column for _, column in X.items()] if isinstance(X, pd.DataFrame) else [X]
    if isinstance(X, pd.DataFrame | pd.Series):
        columns.append(X.index)
    by_row = [own_form(value) for value in data.metadata.values() if length_of(value) == len(data)]
    columns += [value if isinstance(value, list) else np.asarray(value) for value in by_row]
    if isinstance(data.given_y, pd.DataFrame | pd.Series):
        columns.append(data.given_y.index)
    for column in (*columns, data.group_labels):
        if isinstance(column, list):
            yield from map(str, column)
        elif column is not None and column.dtype.kind not in "biufcmM":
            yield from set(map(str, np.asarray(column).ravel()))
