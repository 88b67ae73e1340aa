"""A paragraph that says what was done, fit for a paper."""

from collections.abc import Iterator
from functools import partial
from math import isfinite

from cvtrack.common.model_names import BASELINE
from cvtrack.common.text import count_of, describe_value, format_number, join_words, printable
from cvtrack.data.splits.plan import OTHER_FOLDS
from cvtrack.evaluation.record import Record
from cvtrack.evaluation.suggestions import searched_params
from cvtrack.metrics.intervals import CORRECTED_T
from cvtrack.report.blocks import Block, one_line
from cvtrack.report.summary import baseline_words, format_params, interval_label

_SAMPLERS = {
    "tpe": "Optuna's tree-structured Parzen estimator",
    "random": "random search",
    "grid": "grid search",
}
_BASES = {
    "pooled": "on the pooled test predictions",
    "pooled ranks": "on the test predictions, ranked within each fold and then pooled",
    "fold mean": "averaged over the folds",
    "stretch mean": "averaged over stretches of successive folds",
    "total per fold": "as the total over one test fold",
}
_PACKAGES = {"cvtrack": "cvtrack", "scikit-learn": "scikit-learn", "optuna": "Optuna"}
_LIBRARIES = ("catboost", "imbalanced-learn", "lightgbm", "scikit-survival", "skorch", "xgboost")


def methods_blocks(record: Record) -> Iterator[Block]:
    yield methods_text(record)


def methods_text(record: Record) -> str:
    parts = (
        _data,
        _models,
        _validation,
        _tuning,
        _estimate,
        _baseline,
        _final_model,
        _analyses,
        _software,
    )
    return printable(" ".join(sentence for part in parts for sentence in part(record)))


def describe_tuning_folds(record: Record) -> str:
    """Return how each training set was split again, such as "4-fold cross-validation"."""
    first = record.plan.folds[0]
    if record.info.design.inner:
        return record.info.design.inner
    if first.inner_description == OTHER_FOLDS:
        return f"{len(first.inner)}-fold cross-validation"
    return f"{count_of(len(first.inner), 'inner fold')} from {first.inner_description}"


def _data(record: Record) -> Iterator[str]:
    design, task, plan = record.info.design, record.info.task, record.plan
    rows = f"{plan.rows.size:,} rows"
    if design.n_groups:
        name = design.role_names.get("groups")
        rows += f" from {count_of(design.n_groups, 'group')}" + (
            f" ({one_line(name)})" if name else ""
        )
    predictors = f" from {count_of(design.n_features, 'predictor')}" if design.n_features else ""
    outcomes = one_line(design.outcomes or task.description)
    yield f"We predicted {one_line(task.target_name)} ({outcomes}){predictors}, in {rows}."
    if plan.holdout.size:
        yield f"A further {plan.holdout.size:,} rows were sealed beforehand, and took no part."
    if record.tested.weight is not None:
        yield "Sample weights were used in fitting and in scoring."


def _models(record: Record) -> Iterator[str]:
    descriptions = record.info.provenance.get("descriptions", {})
    for model in record.info.models:
        subject = f"The model {one_line(model)}" if record.has_several_models else "The model"
        if model in descriptions:
            yield f"{subject} was: {descriptions[model]['steps']}."
        else:
            yield f"We evaluated {one_line(model)}."
    yield "Every step was fitted on training rows alone."


def _validation(record: Record) -> Iterator[str]:
    plan = record.plan
    scheme = (
        record.info.design.outer or f"{count_of(len(plan.folds), 'split')} from {plan.description}"
    )
    if plan.folds[0].inner:
        yield f"Performance was estimated by nested cross-validation. The outer loop was {scheme}."
    else:
        yield f"Performance was estimated by {scheme}."
    if record.tested.group is not None:
        yield "No group had rows on both sides of any split."
    if record.tested.time is not None:
        yield "In every split, the training rows came before the test rows in time."


def _tuning(record: Record) -> Iterator[str]:
    info, procedure = record.info, record.info.procedure
    tuned = record.trials[
        record.trials["params"].astype(bool) & (record.trials["model"] != BASELINE)
    ]
    criterion = f"the mean {record.main_summary.metric} in {describe_tuning_folds(record)}"
    if tuned.empty:
        yield "No hyperparameters were tuned."
    else:
        sampler = _SAMPLERS.get(info.sampler, f"the sampler {info.sampler}")
        trials = f"{_range_of(tuned.groupby(['model', 'fold'])['number'].size().tolist())} trials"
        if record.has_several_models:
            trials += " for each tuned model"
        yield (
            f"Within each training set, hyperparameters were chosen by {sampler} in {trials}, on "
            f"{criterion}."
        )
        for model in dict.fromkeys(tuned["model"]):
            owner = f" of {one_line(model)}" if record.has_several_models else ""
            yield f"The search space{owner} was {'; '.join(_space(record, model))}."
        if (tuned["state"] == "PRUNED").any():
            yield "Trials that fell behind the best so far were stopped early."
        if n_failed := (tuned["state"] == "FAIL").sum():
            yield f"Of {len(tuned):,} trials in all, {n_failed:,} failed and could not be chosen."
    if ends := procedure.simpler_ends:
        simplest = ", then ".join(f"the {end}est {path}" for path, end in ends.items())
        yield (
            f"Of the trials within one standard error of the best, the one with {simplest} was "
            "taken."
        )
    if record.has_several_models:
        rule = (
            "the best"
            if procedure.select == "best"
            else "the first listed within one standard error of the best"
        )
        basis = f"on {criterion}" if tuned.empty else "by the same score"
        yield (
            f"Each training set also chose between the models, taking {rule} {basis}, so the "
            "estimate covers that choice."
        )
    yield "Each fold's model was fitted on all its training rows, and scored once on its test rows."


def _space(record: Record, model: str) -> list[str]:
    """Return a phrase for each tuned parameter. A function's ranges are known from its trials."""
    if described := record.info.provenance.get("descriptions", {}).get(model, {}).get("space"):
        return described
    return [
        f"{name} from {searched.low:g} to {searched.high:g}"
        + (" on a log scale" if searched.is_log else "")
        if searched
        else f"{name} among {join_words(sorted(set(map(describe_value, values))))}"
        for name, (searched, values) in searched_params(record.trials_of(model)).items()
    ]


def _estimate(record: Record) -> Iterator[str]:
    main = record.main_summary
    figure = partial(format_number, scale=main.estimate)
    if record.info.procedure.score_by == "group":
        yield "Each group's predictions were averaged, and the groups were scored."
    subject = f"The {main.metric}, {_BASES[main.basis]}," if main.basis else f"The {main.metric}"
    score = figure(main.estimate) if isfinite(main.estimate) else "undefined"
    if not isfinite(main.low):
        yield f"{subject} was {score} ({main.method})."
    else:
        yield (
            f"{subject} was {score} ({interval_label(record)} {figure(main.low)} to "
            f"{figure(main.high)})."
        )
        yield from _interval(record)
    if isfinite(main.fold_sd):
        yield (
            f"The fold scores had a mean of {figure(main.fold_mean)} and a standard deviation of "
            f"{figure(main.fold_sd)}."
        )


def _interval(record: Record) -> Iterator[str]:
    main = record.main_summary
    if main.method == CORRECTED_T:
        yield "The interval is Nadeau and Bengio's corrected resampled t over the folds."
        return
    widened = ""
    if record.reduced_predictions:
        widened = (
            ", widened by how much the predictions changed when each fold's model was refitted "
            "without a quarter of its training data"
        )
    yield f"The interval is from a {main.method}{widened}."
    if main.basis and record.is_forward:
        yield "It is for the score on a further period as long as one test fold."


def _baseline(record: Record) -> Iterator[str]:
    if BASELINE not in record.predictions:
        return
    figure = partial(format_number, scale=record.main_summary.estimate)
    score = figure(record.summary_of(BASELINE).estimate)
    yield f"The baseline, {baseline_words(record)}, scored {score} on the same rows."
    for gap in record.info.differences:
        if gap.second == BASELINE and isfinite(gap.low):
            interval = f"{figure(gap.low)} to {figure(gap.high)}"
            yield f"The paired difference from it was {figure(gap.value)} ({interval})."


def _final_model(record: Record) -> Iterator[str]:
    plan, final = record.plan, record.final
    share = "all" if plan.final.train == plan.rows else "the latest"
    choice = format_params(final["params"])
    if record.has_several_models:
        choice = f"{final['model']} {choice}".strip()
    chose = f", which chose {one_line(choice)}" if choice else ""
    yield (
        f"The final model came from the same procedure on {share} {plan.final.train.size:,} "
        f"rows{chose}."
    )


def _analyses(record: Record) -> Iterator[str]:
    if "segments" in record.tables:
        names = [one_line(name) for name in record.tables["segments"]["by"].unique()]
        yield (
            f"The test predictions were also scored by {join_words(names)}, with no correction "
            "for multiple comparisons."
        )
    if (table := record.analyses.get("permutation_test")) is not None:
        yield (
            f"A permutation test repeated the outer loop {len(table) - 1:,} times, with "
            f"{table['scheme'].iloc[0]} (p = {table['p_value'].iloc[0]:.3g})."
        )
    if (table := record.analyses.get("learning_curve")) is not None:
        yield f"A learning curve repeated it at {table['share'].nunique()} training sizes."
    if "importance" in record.analyses:
        yield "Permutation importance was computed on each fold's test rows."


def _software(record: Record) -> Iterator[str]:
    facts = record.info.provenance
    versions = facts.get("packages", {})
    titles = _PACKAGES | {name: name for name in _LIBRARIES if name in versions}
    used = [f"{title} {versions.get(name, '')}".strip() for name, title in titles.items()]
    python = f" under Python {facts['python']}" if "python" in facts else ""
    yield f"The analysis used {join_words(used)}{python}, with seed {record.info.procedure.seed}."


def _range_of(counts: list[int]) -> str:
    low, high = min(counts), max(counts)
    return f"{low:,}" if low == high else f"{low:,} to {high:,}"
