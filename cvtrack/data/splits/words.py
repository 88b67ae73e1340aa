"""A rule for splitting, in the words of a paper."""

from cvtrack.common.text import count_of, join_words, percent
from cvtrack.data.dataset import Dataset
from cvtrack.data.splits.splitters import Folds, SplitRule
from cvtrack.data.timeline import format_span


def rule_in_words(rule: SplitRule, data: Dataset) -> str:
    """Return a phrase such as "stratified 5-fold cross-validation". It is empty for a splitter."""
    if not isinstance(rule, Folds):
        return ""
    if data.time is not None:
        return _forward(rule)
    if rule.folds == "loo":
        name = f"leave-one-{'' if data.groups is None else 'group-'}out cross-validation"
        if data.task.classes and data.has_one_label_per_unit:
            name += (
                ", with one case of each other class also left out of training to keep the balance"
            )
        return name

    name = f"{rule.folds}-fold cross-validation"
    if isinstance(rule.folds, float):
        name = f"a random split that tests {percent(rule.folds)} of the rows"
    strata = ["outcome"] if data.task.stratified else []
    if data.stratify is not None:
        strata.append(data.role_names.get("stratify", "a second variable"))
    details = [f"stratified by {join_words(strata)}"] if strata else []
    if rule.repeats > 1:
        details.append(f"repeated {rule.repeats} times")
    return f"{name}, {join_words(details)}" if details else name


def _forward(rule: Folds) -> str:
    if isinstance(rule.folds, float):
        tested = f"a split in time that tests the latest {percent(rule.folds)} of the rows"
    elif rule.horizon:
        periods = count_of(int(rule.folds), "period")
        tested = f"a backtest of the latest {periods} of {format_span(rule.horizon)}"
        if rule.step and rule.step != rule.horizon:
            tested += f", which start {format_span(rule.step)} apart"
    else:
        tested = f"forward chaining over {rule.folds} successive periods"
    trained = f"the preceding {format_span(rule.window)}" if rule.window else "all earlier rows"
    gap = f", before a gap of {format_span(rule.gap)}" if rule.gap else ""
    return f"{tested}, training on {trained}{gap}"
