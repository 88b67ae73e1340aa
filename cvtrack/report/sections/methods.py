"""A paragraph that says what was done, fit for a paper."""

from collections.abc import Iterator
from functools import partial
from math import isfinite

from cvtrack.common.model_names import BASELINE
from cvtrack.common.text import count_of, format_number, join_words
from cvtrack.data.splits.plan import OTHER_FOLDS, SplitPlan
from cvtrack.evaluation.record import Record
from cvtrack.metrics.intervals import CORRECTED_T
from cvtrack.report.blocks import Block, one_line
from cvtrack.report.summary import interval_label

_SAMPLERS = {
    "tpe": "Optuna's tree-structured Parzen estimator",
    "random": "random search",
    "grid": "grid search",
}
_SELECTION_RULES = {
    "best": "the best inner score",
    "one_se": "the first model within one standard error of the best inner score",
}
_BASES = {
    "pooled": "on the pooled test predictions",
    "pooled ranks": "on the test predictions, ranked within each fold and then pooled",
    "fold mean": "averaged over the folds",
    "stretch mean": "averaged over stretches of successive folds",
    "total per fold": "as the total over one test fold",
}


def methods_blocks(record: Record) -> Iterator[Block]:
    yield " ".join([*_design(record), *_tuning(record), *_outcome(record), _software(record)])


def _design(record: Record) -> Iterator[str]:
    plan, task, tested = record.plan, record.info.task, record.tested
    models = join_words([one_line(model) for model in record.info.models])
    target = task.description
    if task.positive is not None:
        target += f", with {one_line(task.positive_label)} as positive"
    procedure = "nested cross-validation" if plan.folds[0].inner else "cross-validation"
    yield (
        f"We evaluated {models} for predicting {one_line(task.target_name)} ({target}) on "
        f"{plan.final.train.size:,} rows, by {procedure} with "
        f"{count_of(len(plan.folds), 'outer fold')} ({plan.description})."
    )
    if plan.holdout.size:
        yield f"A further {plan.holdout.size:,} rows were sealed beforehand, and took no part."
    if tested.group is not None:
        yield "No group had rows on both sides of any split."
    if tested.time is not None:
        yield "In every split, the training rows came before the test rows in time."
    if tested.weight is not None:
        yield "Sample weights were used in fitting and in scoring."


def _tuning(record: Record) -> Iterator[str]:
    info = record.info
    tuned = record.trials[record.trials["params"].astype(bool)]
    if tuned.empty:
        yield "No hyperparameters were tuned."
    else:
        sampler = _SAMPLERS.get(info.sampler, f"the sampler {info.sampler}")
        trials = f"{_range_of(tuned.groupby(['model', 'fold'])['number'].size().tolist())} trials"
        if record.has_several_models:
            trials += " for each tuned model"
        yield (
            "Within the training rows of each outer fold, hyperparameters were chosen by "
            f"{sampler} in {trials}, on the mean {record.main_summary.metric} over "
            f"{_inner_folds(record.plan)}."
        )
        if (tuned["state"] == "PRUNED").any():
            yield "Trials that fell behind the best so far were stopped early."
        if n_failed := (tuned["state"] == "FAIL").sum():
            yield f"Of {len(tuned):,} trials in all, {n_failed:,} failed and could not be chosen."
    if record.has_several_models:
        yield (
            f"Each outer fold also chose between the models, by "
            f"{_SELECTION_RULES[info.procedure.select]}, so the estimate covers that choice."
        )
    yield "Each fold's model was fitted on all its training rows, and scored once on its test rows."


def _inner_folds(plan: SplitPlan) -> str:
    description = plan.folds[0].inner_description
    if description != OTHER_FOLDS:
        return f"{_range_of([len(fold.inner) for fold in plan.folds])} inner folds ({description})"
    return f"{OTHER_FOLDS} of the same repeat" if plan.folds[-1].repeat > 1 else OTHER_FOLDS


def _outcome(record: Record) -> Iterator[str]:
    main = record.main_summary
    figure = partial(format_number, scale=main.estimate)
    uncertainty = main.method
    if isfinite(main.low):
        method = f"a {main.method}"
        if main.method == CORRECTED_T:
            method = "Nadeau and Bengio's corrected resampled t over the folds"
        elif record.reduced_predictions:
            method += (
                ", widened by how much the predictions changed when each fold's model was refitted "
                "without a quarter of its training data"
            )
        uncertainty = (
            f"{interval_label(record)} {figure(main.low)} to {figure(main.high)}, by {method}"
        )
    subject = f"The {main.metric}, {_BASES[main.basis]}," if main.basis else f"The {main.metric}"
    score = figure(main.estimate) if isfinite(main.estimate) else "undefined"
    yield f"{subject} was {score} ({uncertainty})."
    if isfinite(main.fold_sd):
        yield (
            f"The fold scores had a mean of {figure(main.fold_mean)} and a standard deviation of "
            f"{figure(main.fold_sd)}."
        )
    if BASELINE in record.predictions:
        score = figure(record.summary_of(BASELINE).estimate)
        yield f"A baseline that ignores the features scored {score} on the same folds."
    yield (
        f"The final model came from the same procedure on all {record.plan.final.train.size:,} "
        "rows."
    )


def _software(record: Record) -> str:
    versions = record.info.provenance.get("packages", {})
    used = [
        f"{name} {versions.get(name.lower(), '')}".strip()
        for name in ("cvtrack", "scikit-learn", "Optuna")
    ]
    return f"The analysis used {join_words(used)}, with seed {record.info.procedure.seed}."


def _range_of(counts: list[int]) -> str:
    low, high = min(counts), max(counts)
    return f"{low:,}" if low == high else f"{low:,} to {high:,}"
