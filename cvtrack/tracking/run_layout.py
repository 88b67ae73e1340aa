"""The run tree: which runs an evaluation has, and what each holds."""

import json
from collections.abc import Iterator
from dataclasses import replace
from math import isfinite

from cvtrack.common.labels import jsonable
from cvtrack.common.text import number
from cvtrack.config.names import BASELINE
from cvtrack.data.splits.plan import FINAL
from cvtrack.engine.events import Event, Finished, Search, Trial
from cvtrack.evaluation.prepare import Evaluation
from cvtrack.evaluation.record import Record
from cvtrack.tracking.holdout_log import sealed_tags
from cvtrack.tracking.node import Node, Status, as_metrics, as_params, safe_key, tuned_params
from cvtrack.tracking.provenance.gate import Gate
from cvtrack.tracking.tags import DIRECTION, FINDINGS, METRIC, SCORE, TRACK

_MAX_STEPPED_FOLDS = 100
_TRIALS = "trials.json"
_SHOWN_AS_TABLE = {"mlflow.loggedArtifacts": json.dumps([{"path": _TRIALS, "type": "table"}])}
_STATUS: dict[str, Status] = {"COMPLETE": "FINISHED", "PRUNED": "FINISHED", "FAIL": "FAILED"}


class Layout:
    def __init__(self, evaluation: Evaluation, gate: Gate) -> None:
        self._evaluation, self._gate = evaluation, gate
        self._metric = evaluation.metrics[0].name
        self._track = evaluation.options.track
        self.top = Node((), "evaluation", gate.text(evaluation.name), tags={TRACK: self._track})
        self._models = {evaluation.models[0].name: self.top}
        if len(evaluation.models) > 1:
            self._models = {
                it.name: Node((f"model-{at}",), "model", it.name)
                for at, it in enumerate(evaluation.models)
            }

    def opening(self) -> Iterator[Node]:
        it = self._evaluation
        target, options = it.data.target, it.options
        params = options.procedure.model_dump(
            include={"seed", "trials", "prune", "open_trials", "threads"}
        ) | {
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
            params["positive"] = target.positive_label
        tags = options.tags | ({"mlflow.runName": options.name} if options.name else {})
        tags |= {METRIC: self._metric, DIRECTION: "minimize" if it.metrics[0].loss else "maximize"}
        yield replace(
            self.top, params=as_params(params), tags=tags | self.top.tags | sealed_tags(it)
        )
        yield from (
            replace(node, params={"model": name})
            for name, node in self._models.items()
            if node.path
        )

    def of(self, event: Event) -> Iterator[Node]:
        if isinstance(event, Search):
            yield self._begun(event)
        elif isinstance(event, Trial):
            yield from self._trial(self._gate.trial(event))
        elif isinstance(event, Finished):
            yield from self._finished(self._gate.finished(event))

    def closing(self, record: Record) -> Iterator[Node]:
        for name, node in self._models.items():
            if node.path:
                yield replace(node, status="FINISHED", metrics=as_metrics(estimates(record, name)))
        baseline = {
            f"baseline_{it.metric}": it.estimate
            for it in record.about.summary
            if it.model == BASELINE
        }
        params = {"best_model": record.final["model"]} | {
            f"best.{k}": v for k, v in record.final["params"].items()
        }
        tags = {
            FINDINGS: ", ".join(dict.fromkeys(it.code for it in record.about.findings)) or "none"
        }
        top = record.about.summary[0]
        interval = (
            f" ({number(top.low, top.estimate)} to {number(top.high, top.estimate)})"
            * isfinite(top.low)
        )
        tags |= {
            SCORE: f"{top.metric} {number(top.estimate)}{interval}",
            "cvtrack.interval_method": top.method,
        }
        metrics = as_metrics(estimates(record, record.headline) | baseline)
        if "permutation_test" in record.analyses:
            metrics |= as_metrics(
                {"permutation_p_value": record.analyses["permutation_test"]["p_value"].iloc[0]}
            )
        yield replace(self.top, params=as_params(params), metrics=metrics, tags=tags)

    def _search(self, search: Search) -> Node:
        """A filtered list in the UI is flat, so a run's name says where in the tree it stands."""
        fold, parent = search.fold, self._models[search.model]
        path, name = (
            (*parent.path, f"fold-{fold.number}"),
            f"{search.model}, " * bool(parent.path) + fold.name,
        )
        return Node(
            path,
            "final" if fold.number == FINAL else "fold",
            name,
            tags={"cvtrack.model": search.model},
        )

    def _begun(self, search: Search) -> Node:
        fold = search.fold
        params = {"split_seed": fold.split_seed, "inner_split_seed": fold.inner_split_seed}
        params |= {"sampler_seed": search.sampler_seed, "n_train": fold.train.size}
        if fold.number != FINAL:
            params |= {"fold": fold.number, "repeat": fold.repeat, "n_test": fold.test.size}
        return replace(
            self._search(search), params=as_params(params | {"inner": fold.inner_scheme})
        )

    def _trial(self, trial: Trial) -> Iterator[Node]:
        parent, verdict, metric = self._search(trial.search), trial.verdict, self._metric
        scores = {
            f"split_{at}_{metric}": score
            for at, score in enumerate(verdict.inner_scores[:_MAX_STEPPED_FOLDS], 1)
        }
        scores |= {metric: verdict.score, f"projected_{metric}": verdict.projected}
        history = {f"search/{name}": score for name, score in scores.items()} | {
            f"search/best_{metric}": trial.best_score
        }
        # The UI sorts its charts by prefix, and the scores are to come first.
        history |= {
            f"tried/{safe_key(k)}": v for k, v in trial.params.items() if isinstance(v, int | float)
        }
        yield replace(parent, metrics=as_metrics(history, trial.number))
        if self._track == "trials":
            yield Node(
                (*parent.path, f"trial-{trial.number}"),
                "trial",
                f"{parent.name}, trial {trial.number}",
                _STATUS[verdict.state],
                tuned_params(trial.params),
                as_metrics({f"trial_{name}": score for name, score in scores.items()}),
                parent.tags
                | {"cvtrack.state": verdict.state}
                | ({"cvtrack.error": verdict.error} if verdict.error else {}),
                seconds=verdict.seconds,
            )

    def _finished(self, finished: Finished) -> Iterator[Node]:
        node, params = self._search(finished.search), tuned_params(finished.params)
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
                    f"{node.name}, inner fold {at}",
                    "FINISHED",
                    params | as_params(facts),
                    as_metrics({f"validation_{self._metric}": score}),
                    node.tags,
                    seconds=finished.best.verdict.seconds / len(finished.search.fold.inner),
                )
        scores = {f"inner_{self._metric}": finished.inner_score}
        for side in ("test", "train"):
            named = zip(self._evaluation.metrics, finished.scores(side), strict=False)
            scores |= {f"{side}_{metric.name}": value for metric, value in named}
        if finished.refit and finished.refit.threshold is not None:
            scores["threshold"] = finished.refit.threshold
        if finished.trials:
            node = replace(
                node,
                files={_TRIALS: _trial_table(finished.trials)},
                tags=node.tags | _SHOWN_AS_TABLE,
            )
        yield replace(node, status="FINISHED", params=params, metrics=as_metrics(scores))


def estimates(record: Record, model: str) -> dict[str, float]:
    ends = {
        "": "estimate",
        "_low": "low",
        "_high": "high",
        "_fold_mean": "fold_mean",
        "_fold_sd": "fold_sd",
    }
    rows = [row for row in record.about.summary if row.model == model]
    found = {
        f"nested_{row.metric}{end}": getattr(row, name)
        for row in rows
        for end, name in ends.items()
    }
    found |= {f"mean_train_{row.metric}": row.train_score for row in rows}
    found |= {
        f"mean_inner_{rows[0].metric}": rows[0].inner_score,
        f"optimism_{rows[0].metric}": rows[0].optimism,
    }
    return {name: value for name, value in found.items() if isfinite(value)}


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
    return json.dumps(
        {"columns": ["number", "state", "score", *paths, *inner, "error"], "data": jsonable(data)}
    )
