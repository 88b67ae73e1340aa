"""A paragraph that says what was done, fit for a paper."""

from collections.abc import Iterator
from math import isfinite

from cvtrack.common.labels import listed
from cvtrack.common.text import number
from cvtrack.config.names import BASELINE
from cvtrack.data.splits.plan import OTHER_FOLDS
from cvtrack.evaluation.record import Record
from cvtrack.metrics.ranking import is_ranking
from cvtrack.report.blocks import Block, cell, counted

_SAMPLERS = {
    "tpe": "Optuna's tree-structured Parzen estimator",
    "random": "random search",
    "grid": "grid search",
}
_INTERVALS = {"corrected t over folds": "Nadeau and Bengio's corrected resampled t over the folds"}


def methods(record: Record) -> Iterator[Block]:
    yield " ".join([*_design(record), *_tuning(record), *_outcome(record)])


def _design(record: Record) -> Iterator[str]:
    about, plan, target = record.about, record.plan, record.about.target
    tested = record.predictions[about.models[0]]
    kind = f"{len(target.classes)} classes" if target.classes else "a quantity"
    if target.positive is not None:
        kind += f", with {cell(target.positive_label)} as positive"
    yield (
        f"We evaluated {listed([cell(it) for it in about.models])} for predicting "
        f"{cell(target.name)} ({kind}) on {plan.final.train.size:,} rows, by "
        f"{'nested ' * bool(plan.folds[0].inner)}cross-validation with "
        f"{counted(len(plan.folds), 'outer fold')} ({plan.scheme})."
    )
    if plan.sealed.size:
        yield f"A further {plan.sealed.size:,} rows were sealed beforehand, and took no part."
    if tested.group is not None:
        yield "No group had rows on both sides of any split."
    if tested.time is not None:
        yield "In every split, the training rows came before the test rows in time."
    if tested.weight is not None:
        yield "Sample weights were used in fitting and in scoring."


def _tuning(record: Record) -> Iterator[str]:
    about, first = record.about, record.plan.folds[0]
    tuned = record.trials[record.trials["params"].astype(bool)]
    inner = "the other outer folds" + " of the same repeat" * (record.plan.folds[-1].repeat > 1)
    if first.inner_scheme != OTHER_FOLDS:
        counts = sorted({len(fold.inner) for fold in record.plan.folds})
        inner = f"{_span(counts[0], counts[-1])} inner folds ({first.inner_scheme})"
    if len(tuned):
        sizes = tuned.groupby(["model", "fold"])["number"].size()
        yield (
            f"Within the training rows of each outer fold, hyperparameters were chosen by "
            f"{_SAMPLERS.get(about.sampler, f'the sampler {about.sampler}')} in "
            f"{_span(sizes.min(), sizes.max())} "
            f"trials{' for each tuned model' * (len(about.models) > 1)}, on the mean "
            f"{about.summary[0].metric} over {inner}."
        )
        if (tuned["state"] == "PRUNED").any():
            yield "Trials that fell behind the best so far were stopped early."
        if failed := int((tuned["state"] == "FAIL").sum()):
            yield f"Of {len(tuned):,} trials in all, {failed:,} failed and could not be chosen."
    else:
        yield "No hyperparameters were tuned."
    if len(about.models) > 1:
        rule = "the best inner score"
        rule = (
            f"the first model within one standard error of {rule}"
            if about.procedure.select == "one_se"
            else rule
        )
        yield (
            f"Each outer fold also chose between the models, by {rule}, so the estimate covers "
            "that choice."
        )
    yield "Each fold's model was fitted on all its training rows, and scored once on its test rows."


def _outcome(record: Record) -> Iterator[str]:
    about, top, metric = record.about, record.about.summary[0], record.metrics[0]
    value, low, high, mean, sd = (
        number(it, top.estimate)
        for it in (top.estimate, top.low, top.high, top.fold_mean, top.fold_sd)
    )
    by_fold = is_ranking(metric) or metric.function is None or top.method in _INTERVALS
    text = (
        f"The {top.metric}, "
        f"{'averaged over the folds' if by_fold else 'on the pooled test predictions'}, was {value}"
    )
    if isfinite(top.low):
        yield (
            f"{text} (approximate 95% interval {low} to {high}, by "
            f"{_INTERVALS.get(top.method, f'a {top.method}')})."
        )
    else:
        yield f"{text} ({top.method})."
    if isfinite(top.fold_sd):
        yield f"The fold scores had a mean of {mean} and a standard deviation of {sd}."
    for it in about.summary:
        if (it.model, it.metric) == (BASELINE, top.metric):
            yield (
                f"A baseline that ignores the features scored {number(it.estimate, top.estimate)} "
                "on the same folds."
            )
    yield (
        f"The final model came from the same procedure on all {record.plan.final.train.size:,} "
        "rows."
    )
    versions = about.provenance.get("packages", {})
    used = [
        f"{name} {versions.get(name.lower(), '')}".strip()
        for name in ("cvtrack", "scikit-learn", "Optuna")
    ]
    yield f"The analysis used {listed(used)}, with seed {about.procedure.seed}."


def _span(low: int, high: int) -> str:
    return f"{low:,}" if low == high else f"{low:,} to {high:,}"
