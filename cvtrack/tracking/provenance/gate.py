"""The gate that all text passes on its way to MLflow and the report. It removes secrets and cell values."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache, cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from optuna.distributions import CategoricalDistribution

from cvtrack.common.labels import HIDDEN, is_plain, label
from cvtrack.config.space import all_choices
from cvtrack.data.dataset import Dataset
from cvtrack.data.splits.plan import Plan
from cvtrack.engine.events import Finished, Trial
from cvtrack.evaluation.prepare import Evaluation
from cvtrack.evaluation.record import Record
from cvtrack.tracking.provenance.objects import digest, is_estimator
from cvtrack.tracking.provenance.private_content import data_within, secrets_within
from cvtrack.tracking.provenance.secrets import (
    SHORTEST,
    environment_secrets,
    names_secret,
    secrets_of,
    url_secrets,
)

_FEW_NUMBERS = 4
_CHUNK = re.compile(r"""[^\s'"`()\[\]{},;=<>]*[^\s'"`()\[\]{},;=<>.:]""")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_ASSIGNMENT = re.compile(
    r"""([\w-]+)['"]?\s*[=:]\s*(?=((?:['"]?(?:Bearer|Basic)\s+)?(?:'[^']*'?|"[^"]*"?|\S+)))"""
)
_TECHNICAL = re.compile(r"(u?int|float)\d+|l[12]|[123][dD]")
_LETTERS_ONLY = bytes(
    code if chr(code).islower() and code < 128 else ord(" ") for code in range(256)
)


class Gate:
    """Knows one evaluation's secrets and cells, and returns copies of what is to be uploaded without them."""

    def __init__(self, evaluation: Evaluation) -> None:
        self._data = evaluation.data
        self._columns = {
            name for name in getattr(self._data.X, "columns", ()) if isinstance(name, str)
        }
        self._stand_ins: dict[str, str] = {}
        """What to show in place of an object's own description."""
        self._seen: dict[int, Any] = {}
        self.message = cache(self._message)

        models = [(model.function, model.example, dict(model.space)) for model in evaluation.models]
        others = [metric.scorer for metric in evaluation.metrics], evaluation.sampler
        splitters = [
            splitter
            for splitter in (evaluation.outer, evaluation.inner)
            if hasattr(splitter, "split")
        ]
        addresses = [str(evaluation.options.tracking_uri), str(evaluation.options.cluster)]
        self._secrets = environment_secrets() | self.secrets_in(
            [models, others, splitters, addresses]
        )

        self._settings = {f"{evaluation.options.fit_timeout or 0:g}"}
        """Numbers that a message may quote, as in "no convergence after 100 iterations"."""
        self._names = self._columns | {str(name) for name in self._data.target.classes}
        for model in evaluation.models:
            parameters = model.example.get_params() if is_estimator(model.example) else {}
            self._names |= {model.name, *(path.rpartition("__")[2] for path in parameters)}
            self._settings |= {
                str(value)
                for value in (*parameters.values(), *all_choices(model.space))
                if isinstance(value, Real)
            }
            for choice in all_choices(model.space):
                self._learn(choice)
        schemes = evaluation.plan.scheme, evaluation.plan.final.inner_scheme
        for splitter, scheme in zip((evaluation.outer, evaluation.inner), schemes, strict=True):
            # A description without brackets is only a name.
            if hasattr(splitter, "split") and "(" in scheme and self._is_private(splitter):
                self._stand_ins[scheme] = type(splitter).__name__

    def secrets_in(self, value: Any) -> set[str]:
        """Return the secrets that a logged model would hold if it held this value."""
        return secrets_within(value, by_value=True, columns=self._columns)

    def text(self, text: str) -> str:
        """Return any text without the secrets in it."""
        for shown, stand_in in list(self._stand_ins.items()):
            text = text.replace(shown, stand_in)
        return _without(
            text,
            [*(secret for secret in self._secrets if len(secret) >= SHORTEST), *url_secrets(text)],
        )

    def plain(self, value: Any) -> Any:
        """Return a JSON value without the secrets in its texts."""
        if isinstance(value, dict):
            return {key: self.plain(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.plain(item) for item in value]
        return self.text(value) if isinstance(value, str) else value

    def params(self, params: dict[str, Any]) -> dict[str, Any]:
        """Return a trial's params, with a description in place of each value that must not be shown."""
        return {path: self._parameter(path, value) for path, value in params.items()}

    def trial(self, trial: Trial) -> Trial:
        for (
            distribution
        ) in trial.distributions.values():  # a model function reveals its choices only here
            for choice in (
                distribution.choices if isinstance(distribution, CategoricalDistribution) else ()
            ):
                self._learn(choice)
        params = self.params(trial.params)
        return replace(
            trial,
            params=params,
            verdict=replace(trial.verdict, error=self.message(trial.verdict.error)),
        )

    def finished(self, finished: Finished) -> Finished:
        best = self.trial(finished.best) if finished.best else None
        return replace(finished, trials=tuple(map(self.trial, finished.trials)), best=best)

    def record(self, record: Record) -> Record:
        warnings = Counter[str]()
        for text, count in record.about.warnings.items():
            warnings[self.message(text)] += count
        cleaned = replace(
            record,
            plan=self._plan(record.plan),
            searches=self._table(record.searches),
            trials=self._table(record.trials),
            analyses={name: self._table(table) for name, table in record.analyses.items()},
        )
        return cleaned.noting(
            name=self.text(record.about.name), warnings=dict(warnings.most_common())
        )

    def _table(self, table: pd.DataFrame) -> pd.DataFrame:
        cleaners = {"params": self.params, "error": self.message, "optuna": self._suggestions}
        return table.assign(
            **{name: table[name].map(clean) for name, clean in cleaners.items() if name in table}
        )

    def _plan(self, plan: Plan) -> Plan:
        final, *folds = (replace(fold, inner_scheme=self.text(fold.inner_scheme)) for fold in plan)
        return replace(plan, folds=tuple(folds), final=final, scheme=self.text(plan.scheme))

    def _suggestions(self, stored: str) -> str:
        """Clean the JSON that holds a trial's values and distributions as Optuna saw them."""
        cleaned = {}
        for name, (value, distribution) in json.loads(stored).items():
            parsed = json.loads(distribution)
            if choices := parsed["attributes"].get("choices"):
                parsed["attributes"]["choices"] = [
                    self._parameter(name, choice) for choice in choices
                ]
            cleaned[self.text(name)] = [self._parameter(name, value), json.dumps(parsed)]
        return json.dumps(cleaned)

    def _parameter(self, path: str, value: Any) -> Any:
        if names_secret(path) and (secrets := secrets_of(path, value)):
            self._secrets = self._secrets | secrets
            return HIDDEN
        if is_plain(value):
            return self.plain(value)
        self._learn(value)
        shown = label(value)
        cleaned = self.text(shown)
        return value if cleaned == shown else cleaned

    def _learn(self, value: Any) -> None:
        """Note the secrets of a parameter's value, and what to show in its place if it is private."""
        if is_plain(value) or id(value) in self._seen:
            return
        self._seen[id(value)] = value  # kept, so that its id is not used again
        secrets, shown = self.secrets_in(value), label(value)
        self._secrets = self._secrets | secrets
        if hasattr(value, "__qualname__") or shown.isidentifier():
            return
        if data_within(value, self._data) or (
            secrets and "..." in shown
        ):  # a secret that is cut short is not found
            self._stand_ins[shown] = f"{type(value).__name__} #{digest(value)[:8]}"
        elif secrets:
            self._stand_ins[shown] = _without(shown, secrets)

    def _is_private(self, value: Any) -> bool:
        return bool(self.secrets_in(value) or data_within(value, self._data))

    def _message(self, message: str) -> str:
        """Return an error or a warning without anything that could be a secret or a cell.

        An estimator can quote a value rounded, cut short or in other case. So every word that occurs in a cell or
        a secret goes, and every number but a few that are the models' own settings.
        """
        assigned = [value for name, value in _ASSIGNMENT.findall(message) if names_secret(name)]
        message = _without(self.text(message), [*assigned, *re.findall(r"Bearer\s+(\S+)", message)])
        kind, colon, rest = message.partition(": ")
        if not kind.isidentifier():
            kind, colon, rest = "", "", message
        could_be_row = len(re.findall(r"\d+", rest)) > _FEW_NUMBERS
        harmless = self._names if could_be_row else self._names | self._settings

        def clean(match: re.Match[str]) -> str:
            return match[0] if match[0] in harmless else self._chunk(match[0])

        return kind + colon + HIDDEN.join(_CHUNK.sub(clean, part) for part in rest.split(HIDDEN))

    def _chunk(self, chunk: str) -> str:
        could_be_value = not chunk.isascii() or (
            re.search(r"\d", chunk) and not _TECHNICAL.fullmatch(chunk)
        )
        return (
            HIDDEN
            if could_be_value or any(map(self._is_private_word, _WORD.findall(chunk)))
            else chunk
        )

    def _is_private_word(self, word: str) -> bool:
        letters = word.lower().encode()
        if len(letters) < 4:
            pieces = [b" " + letters + b" "]
        else:
            pieces = [letters[start : start + 8] for start in range(max(1, len(letters) - 7))]
        secrets = _letters(self._secrets)
        return any(piece in secrets or piece in self._cell_letters for piece in pieces)

    @cached_property
    def _cell_letters(self) -> bytes:
        return _letters(_text_cells(self._data))


def _without(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        for spelling in {secret, repr(secret)[1:-1]}:
            # A short one is replaced only where it stands alone, or it would be found inside ordinary words.
            pattern = (
                re.escape(spelling)
                if len(secret) >= SHORTEST
                else rf"(?<!\w){re.escape(spelling)}(?!\w)"
            )
            text = re.sub(pattern, HIDDEN, text) if spelling in text else text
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
    for column in (*columns, data.index, data.group_labels):
        if isinstance(column, list):
            yield from map(str, column)
        elif column is not None and column.dtype.kind not in "biufcmM":
            yield from set(map(str, np.asarray(column).ravel()))
