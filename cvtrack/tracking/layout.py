"""The run tree: which runs an evaluation has, and what each holds."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from math import isfinite
from typing import Any

from cvtrack.engine.events import Event, Finished, Search, Trial
from cvtrack.evaluation import Evaluation
from cvtrack.record import Record
from cvtrack.spec.labels import jsonable, label
from cvtrack.spec.names import BASELINE
from cvtrack.splits.plan import FINAL
from cvtrack.tracking.node import Node, Status, safe_key

_MAX_STEPPED_FOLDS = 100
_STATUS: dict[str, Status] = {"COMPLETE": "FINISHED", "PRUNED": "FINISHED", "FAIL": "FAILED"}


class Layout:
    def __init__(self, evaluation: Evaluation) -> None:
        self._evaluation = evaluation
        self._metric = evaluation.metrics[0].name
        self._track = evaluation.options.track
        self.top = Node((), "evaluation", evaluation.name)
        self._models = {evaluation.models[0].name: self.top}
        if len(evaluation.models) > 1:
            self._models = {
                it.name: Node((f"model-{at}",), "model", it.name) for at, it in enumerate(evaluation.models)
            }

    def opening(self) -> Iterator[Node]:
        it = self._evaluation
        target, options = it.data.target, it.options
        params = options.procedure.model_dump(include={"seed", "trials", "prune", "open_trials", "threads"}) | {
            "models": ", ".join(self._models),
            "target": target.name,
            "task": target.task,
            "scoring": ", ".join(metric.name for metric in it.metrics),
            "sampler": it.sampler_name,
            "outer": it.plan.scheme,
            "inner": it.plan.folds[0].inner_scheme,
            "n_rows": len(it.data),
            "n_folds": len(it.plan.folds),
        }
        if it.sampler == "grid" or not it.n_trials:
            params["trials"] = it.n_trials and max(sampling.trials for sampling in it.samplings)
        if target.positive is not None:
            params["positive"] = target.classes[target.positive]
        tags = {key: str(value) for key, value in options.tags.items()}
        tags |= {"cvtrack.metric": self._metric, "cvtrack.direction": "minimize" if it.metrics[0].loss else "maximize"}
        yield replace(self.top, params=_params(params), tags=tags)
        yield from (replace(node, params={"model": name}) for name, node in self._models.items() if node.path)

    def of(self, event: Event) -> Iterator[Node]:
        if isinstance(event, Search):
            yield self._begun(event)
        elif isinstance(event, Trial):
            yield from self._trial(event)
        else:
            yield from self._finished(event)

    def closing(self, record: Record) -> Iterator[Node]:
        for name, node in self._models.items():
            if node.path:
                yield replace(node, status="FINISHED", metrics=_metrics(estimates(record, name)))
        baseline = {f"baseline_{it.metric}": it.estimate for it in record.about.summary if it.model == BASELINE}
        params = {"best_model": record.final["model"]} | {f"best.{k}": v for k, v in record.final["params"].items()}
        tags = {"cvtrack.findings": ", ".join(dict.fromkeys(it.code for it in record.about.findings)) or "none"}
        tags["cvtrack.interval_method"] = record.about.summary[0].method
        metrics = _metrics(estimates(record, record.headline) | baseline)
        if "permutation_test" in record.analyses:
            metrics |= _metrics({"permutation_p_value": record.analyses["permutation_test"]["p_value"].iloc[0]})
        yield replace(self.top, params=_params(params), metrics=metrics, tags=tags)

    def _search(self, search: Search) -> Node:
        fold = search.fold
        path = (*self._models[search.model].path, f"fold-{fold.number}")
        return Node(path, "final" if fold.number == FINAL else "fold", fold.name, tags={"cvtrack.model": search.model})

    def _begun(self, search: Search) -> Node:
        fold = search.fold
        params = {"split_seed": fold.split_seed, "inner_split_seed": fold.inner_split_seed}
        params |= {"sampler_seed": search.sampler_seed, "n_train": fold.train.size}
        if fold.number != FINAL:
            params |= {"fold": fold.number, "repeat": fold.repeat, "n_test": fold.test.size}
        return replace(self._search(search), params=_params(params | {"inner": fold.inner_scheme}))

    def _trial(self, trial: Trial) -> Iterator[Node]:
        parent, verdict, metric = self._search(trial.search), trial.verdict, self._metric
        scores = {
            f"split_{at}_{metric}": score for at, score in enumerate(verdict.inner_scores[:_MAX_STEPPED_FOLDS], 1)
        }
        scores |= {metric: verdict.score, f"projected_{metric}": verdict.projected}
        history = {f"search/{name}": score for name, score in scores.items()} | {
            f"search/best_{metric}": trial.best_score
        }
        history |= {f"params/{safe_key(k)}": v for k, v in trial.params.items() if isinstance(v, int | float)}
        yield replace(parent, metrics=_metrics(history, trial.number))
        if self._track == "trials":
            yield Node(
                (*parent.path, f"trial-{trial.number}"),
                "trial",
                f"trial {trial.number}",
                _STATUS[verdict.state],
                _chosen(trial.params),
                _metrics({f"trial_{name}": score for name, score in scores.items()}),
                parent.tags
                | {"cvtrack.state": verdict.state}
                | ({"cvtrack.error": verdict.error} if verdict.error else {}),
                seconds=verdict.seconds,
            )

    def _finished(self, finished: Finished) -> Iterator[Node]:
        node, params = self._search(finished.search), _chosen(finished.params)
        if finished.best and self._track != "outer":
            pairs = zip(finished.search.fold.inner, finished.best.verdict.inner_scores, strict=True)
            for at, (pair, score) in enumerate(pairs, 1):
                facts = {
                    "inner_fold": at,
                    "split_seed": pair.seed,
                    "n_train": pair.train.size,
                    "n_test": pair.test.size,
                }
                yield Node(
                    (*node.path, f"inner-{at}"),
                    "inner_fold",
                    f"inner fold {at}",
                    "FINISHED",
                    params | _params(facts),
                    _metrics({f"validation_{self._metric}": score}),
                    node.tags,
                    seconds=finished.best.verdict.seconds / len(finished.search.fold.inner),
                )
        scores = {f"inner_{self._metric}": finished.inner_score}
        for side in ("test", "train"):
            named = zip(self._evaluation.metrics, finished.scores(side), strict=False)
            scores |= {f"{side}_{metric.name}": value for metric, value in named}
        if finished.refit and finished.refit.threshold is not None:
            scores["threshold"] = finished.refit.threshold
        files = {"trials.json": _trial_table(finished.trials)} if finished.trials else {}
        yield replace(node, status="FINISHED", params=params, metrics=_metrics(scores), files=files)


def estimates(record: Record, model: str) -> dict[str, float]:
    ends = {"": "estimate", "_low": "low", "_high": "high", "_fold_mean": "fold_mean", "_fold_sd": "fold_sd"}
    rows = [row for row in record.about.summary if row.model == model]
    found = {f"nested_{row.metric}{end}": getattr(row, name) for row in rows for end, name in ends.items()}
    found |= {f"mean_train_{row.metric}": row.train_score for row in rows}
    found |= {f"mean_inner_{rows[0].metric}": rows[0].inner_score, f"optimism_{rows[0].metric}": rows[0].optimism}
    return {name: value for name, value in found.items() if isfinite(value)}


_OWN_PARAMS = {
    "fold",
    "repeat",
    "inner",
    "inner_fold",
    "n_train",
    "n_test",
    "split_seed",
    "inner_split_seed",
    "sampler_seed",
}


def _chosen(params: Mapping[str, Any]) -> dict[str, str]:
    return _params({f"param.{key}" if key in _OWN_PARAMS else key: value for key, value in params.items()})


def _params(params: Mapping[str, Any]) -> dict[str, str]:
    return {safe_key(key): label(value)[:6000] for key, value in params.items()}


def _metrics(values: Mapping[str, float], step: int = 0) -> dict[tuple[str, int], float]:
    """MLflow would store infinity as 1.8e308, and sorts NaN first."""
    return {(name, step): float(value) for name, value in values.items() if isfinite(value)}


def _trial_table(trials: tuple[Trial, ...]) -> str:
    """In the form that MLflow's `log_table` writes and its UI shows, but with floats in full."""
    paths = list(dict.fromkeys(path for trial in trials for path in trial.params))
    inner = [f"inner_{at}" for at in range(1, len(trials[0].verdict.inner_scores) + 1)]
    data = [
        [
            it.number,
            it.verdict.state,
            it.verdict.score,
            *map(it.params.get, paths),
            *it.verdict.inner_scores,
            it.verdict.error,
        ]
        for it in trials
    ]
    return json.dumps({"columns": ["number", "state", "score", *paths, *inner, "error"], "data": jsonable(data)})
