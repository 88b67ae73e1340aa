"""The run tree: which runs an evaluation has, and what each holds."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import isfinite
from typing import Any

from cvtrack.adapters.pipelines import predictor_of
from cvtrack.common.model_names import BASELINE
from cvtrack.common.text import format_interval, format_number, to_json_value
from cvtrack.config.options import Options
from cvtrack.data.splits.plan import FINAL
from cvtrack.engine.events import Event, FinishedSearch, FinishedTrial, Search
from cvtrack.evaluation.prepare import Evaluation
from cvtrack.evaluation.record import Record
from cvtrack.tracking.holdout_log import holdout_tags
from cvtrack.tracking.node import Node, as_metrics, as_params, as_tuned_params, safe_key
from cvtrack.tracking.provenance.gate import Gate
from cvtrack.tracking.study_tables import table_metrics
from cvtrack.tracking.tags import DIRECTION, FINDINGS, METRIC, RUN_NAME, SCORE, TABLES, TRACK

_MAX_LOGGED_INNER_FOLDS = 100
_TRIALS_FILE = "trials.json"
_SHOWN_AS_TABLE = {TABLES: json.dumps([{"path": _TRIALS_FILE, "type": "table"}])}


class RunLayout:
    """Turns an evaluation, its events and its record into nodes."""

    def __init__(self, evaluation: Evaluation, gate: Gate) -> None:
        self._evaluation = evaluation
        self._gate = gate
        self._metric = evaluation.metrics[0].name
        self._track = evaluation.options.track
        self.top = Node((), "evaluation", gate.text(evaluation.name), tags={TRACK: self._track})
        # A single model has no run of its own.
        models = evaluation.models if len(evaluation.models) > 1 else ()
        self._model_nodes = {
            model.name: Node((f"model-{position}",), "model", model.name)
            for position, model in enumerate(models)
        }

    def opening(self) -> Iterator[Node]:
        """Yield what is known before the first fit."""
        evaluation = self._evaluation
        tags = {
            **users_tags(evaluation.options),
            METRIC: self._metric,
            DIRECTION: evaluation.metrics[0].direction,
            **self.top.tags,
            **holdout_tags(evaluation),
        }
        yield replace(self.top, params=as_params(_evaluation_params(evaluation)), tags=tags)
        for name, node in self._model_nodes.items():
            yield replace(node, params={"model": name})

    def for_event(self, event: Event) -> Iterator[Node]:
        if isinstance(event, Search):
            yield self._search_started(event)
        elif isinstance(event, FinishedTrial):
            yield from self._trial_finished(self._gate.trial(event))
        elif isinstance(event, FinishedSearch):
            yield from self._search_finished(self._gate.search(event))

    def closing(self, record: Record) -> Iterator[Node]:
        """Yield the estimates."""
        for name, node in self._model_nodes.items():
            yield replace(
                node, status="FINISHED", metrics=as_metrics(estimate_metrics(record, name))
            )

        params = {"best_model": record.final["model"]}
        params |= {f"best.{path}": value for path, value in record.final["params"].items()}

        metrics = estimate_metrics(record, record.main_model)
        metrics |= {
            f"baseline_{row.metric}": row.estimate
            for row in record.info.summary
            if row.model == BASELINE
        }
        if "permutation_test" in record.analyses:
            metrics["permutation_p_value"] = record.analyses["permutation_test"]["p_value"].iloc[0]

        main = record.main_summary
        score = f"{main.metric} {format_number(main.estimate)}"
        if isfinite(main.low):
            score += f" ({format_interval(main.low, main.high, main.estimate)})"
        codes = dict.fromkeys(finding.code for finding in record.info.findings)
        tags = {
            FINDINGS: ", ".join(codes) or "none",
            SCORE: score,
            "cvtrack.interval_method": main.method,
        }
        yield replace(
            self.top,
            params=as_params(params),
            metrics=as_metrics(metrics) | table_metrics(record),
            tags=tags,
        )

    def _search_node(self, search: Search) -> Node:
        fold, parent = search.fold, self._model_nodes.get(search.model, self.top)
        return Node(
            fold_path([model.name for model in self._evaluation.models], search.model, fold.number),
            "final" if fold.number == FINAL else "fold",
            # A filtered list in the UI is flat, so a run's name says where in the tree it stands.
            fold.name if parent.is_top else f"{search.model}, {fold.name}",
            tags={"cvtrack.model": search.model},
        )

    def _search_started(self, search: Search) -> Node:
        fold = search.fold
        params = {
            "split_seed": fold.split_seed,
            "inner_split_seed": fold.inner_split_seed,
            "sampler_seed": search.sampler_seed,
            "n_train": fold.train.size,
            "inner": fold.inner_description,
        }
        if fold.number != FINAL:
            params |= {"fold": fold.number, "repeat": fold.repeat, "n_test": fold.test.size}
        return replace(self._search_node(search), params=as_params(params))

    def _trial_finished(self, trial: FinishedTrial) -> Iterator[Node]:
        parent, result, metric = self._search_node(trial.search), trial.result, self._metric
        inner_scores = enumerate(result.inner_scores[:_MAX_LOGGED_INNER_FOLDS], 1)
        scores = {f"split_{number}_{metric}": score for number, score in inner_scores}
        scores |= {metric: result.score, f"projected_{metric}": result.projected}

        # The UI sorts its charts by prefix, and these two put the scores first.
        history = {f"search/{name}": score for name, score in scores.items()}
        history[f"search/best_{metric}"] = trial.best_score
        for path, value in trial.params.items():
            if isinstance(value, int | float):
                history[f"tried/{safe_key(path)}"] = value
        yield replace(parent, metrics=as_metrics(history, step=trial.number))

        if self._track == "trials":
            tags = parent.tags | {"cvtrack.state": result.state}
            if not trial.is_feasible:
                tags["cvtrack.feasible"] = "false"
            if result.error:
                tags["cvtrack.error"] = result.error
            yield Node(
                (*parent.path, f"trial-{trial.number}"),
                "trial",
                f"{parent.name}, trial {trial.number}",
                status="FAILED" if result.state == "FAIL" else "FINISHED",
                params=as_tuned_params(trial.params),
                metrics=as_metrics({f"trial_{name}": score for name, score in scores.items()}),
                tags=tags,
                seconds=result.seconds,
            )

    def _search_finished(self, finished: FinishedSearch) -> Iterator[Node]:
        node = self._search_node(finished.search)
        if finished.best and self._track != "outer":
            yield from self._inner_folds(node, finished.best)
        scores = {f"inner_{self._metric}": finished.inner_score}
        for side in ("test", "train"):
            for metric, value in zip(self._evaluation.metrics, finished.scores(side), strict=False):
                scores[f"{side}_{metric.name}"] = value
        if finished.refit and finished.refit.threshold is not None:
            scores["threshold"] = finished.refit.threshold
        if finished.trials:
            files = {_TRIALS_FILE: _trials_json(finished.trials)}
            node = replace(node, files=files, tags=node.tags | _SHOWN_AS_TABLE)
        yield replace(
            node,
            status="FINISHED",
            params=as_tuned_params(finished.params),
            metrics=as_metrics(scores),
        )

    def _inner_folds(self, parent: Node, best: FinishedTrial) -> Iterator[Node]:
        folds = best.search.fold.inner
        for number, (inner, score) in enumerate(
            zip(folds, best.result.inner_scores, strict=True), 1
        ):
            params = {
                "inner_fold": number,
                "split_seed": inner.seed,
                "n_train": inner.train.size,
                "n_test": inner.test.size,
            }
            yield Node(
                (*parent.path, f"inner-{number}"),
                "inner_fold",
                f"{parent.name}, inner fold {number}",
                status="FINISHED",
                params=as_tuned_params(best.params) | as_params(params),
                metrics=as_metrics({f"validation_{self._metric}": score}),
                tags=parent.tags,
                seconds=best.result.seconds / len(folds),
            )


def fold_path(models: Sequence[str], model: str, fold: int) -> tuple[str, ...]:
    """Return the place of a fold's run in the tree. A single model has no run of its own."""
    above = (f"model-{models.index(model)}",) if len(models) > 1 else ()
    return (*above, f"fold-{fold}")


def users_tags(options: Options) -> dict[str, str]:
    """Return the tags that the options `tags` and `name` ask for."""
    return options.tags | ({RUN_NAME: options.name} if options.name else {})


def estimate_metrics(record: Record, model: str) -> dict[str, float]:
    """Return a model's finite figures, under their names as MLflow metrics."""
    values: dict[str, float] = {}
    for row in record.info.summary:
        if row.model == model:
            values |= {
                f"nested_{row.metric}": row.estimate,
                f"nested_{row.metric}_low": row.low,
                f"nested_{row.metric}_high": row.high,
                f"nested_{row.metric}_fold_mean": row.fold_mean,
                f"nested_{row.metric}_fold_sd": row.fold_sd,
                f"mean_train_{row.metric}": row.train_score,
                f"mean_inner_{row.metric}": row.inner_score,
                f"optimism_{row.metric}": row.optimism,
            }
    for part in record.info.targets:
        if part.model == model:
            values[f"target/{safe_key(part.target)[:100]}/{part.metric}"] = part.estimate
    return {name: value for name, value in values.items() if isfinite(value)}


def _evaluation_params(evaluation: Evaluation) -> dict[str, Any]:
    """Return every option that changes results, as it was resolved, and what was evaluated."""
    task, plan = evaluation.data.task, evaluation.plan
    params = evaluation.options.procedure.model_dump() | {
        "task": task.family,
        "positive": task.positive_label,
        "models": ", ".join(model.name for model in evaluation.models),
        "target": task.target_name,
        "scoring": ", ".join(metric.name for metric in evaluation.metrics),
        "sampler": evaluation.sampler_name,
        "outer": plan.description,
        "inner": plan.folds[0].inner_description,
        "metadata": ", ".join(evaluation.data.metadata) or None,
        "enqueue": sum(map(len, evaluation.enqueue.values())) or None,
        "stratify": None
        if evaluation.data.stratify is None
        else evaluation.data.role_names.get("stratify", "given"),
        "segments": ", ".join(evaluation.segments) or None,
        "baseline": _baseline_param(evaluation),
        "n_rows": len(evaluation.data),
        "n_folds": len(plan.folds),
    }
    if not evaluation.n_trials:
        params["trials"] = 0
    elif evaluation.sampler == "grid":
        params["trials"] = max(sampling.trials for sampling in evaluation.samplings)
    return {name: value for name, value in params.items() if value is not None}


def _baseline_param(evaluation: Evaluation) -> str | None:
    if evaluation.baseline:
        return type(predictor_of(evaluation.baseline.model.example)).__name__
    return (evaluation.given_baseline.name or "given") if evaluation.given_baseline else None


def _trials_json(trials: tuple[FinishedTrial, ...]) -> str:
    """Return a table as MLflow's `log_table` writes one, but with floats in full."""
    paths = list(dict.fromkeys(path for trial in trials for path in trial.params))
    inner = [f"inner_{number}" for number in range(1, len(trials[0].result.inner_scores) + 1)]
    rows = []
    for trial in trials:
        result, params = trial.result, map(trial.params.get, paths)
        rows.append(
            [trial.number, result.state, result.score, *params, *result.inner_scores, result.error]
        )
    columns = ["number", "state", "score", *paths, *inner, "error"]
    return json.dumps({"columns": columns, "data": to_json_value(rows)})
