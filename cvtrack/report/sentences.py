"""What the analyses found, in plain words."""

from math import isfinite
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

    from cvtrack.evaluation.record import Record

_MOST_FEATURES = 5


def sentences(record: "Record") -> list[str]:
    """One short paragraph for each analysis that was run."""
    wordings = {
        "permutation_test": _permutation_test,
        "learning_curve": _learning_curve,
        "importance": _importance,
    }
    return [
        word(record.analyses[name], record)
        for name, word in wordings.items()
        if name in record.analyses
    ]


def _permutation_test(table: "pd.DataFrame", record: "Record") -> str:
    p, count = table["p_value"].iloc[0], len(table) - 1
    if count < 19:
        verdict = "That is too few to reach 0.05, which takes 19."
    else:
        verdict = (
            "Chance alone is an unlikely cause."
            if p <= 0.05
            else "The score is not shown to be beyond chance."
        )
    if failed := table["score"][1:].isna().sum():
        verdict = f"That count includes {failed} that gave no score. {verdict}"
    return (
        f"Permutation test: p = {p:.3g}. With {table['scheme'].iloc[0]}, "
        f"{round(p * len(table)) - 1} of {count} evaluations did at least as well, and "
        f"{record.metrics[0].name} averaged {table['score'][1:].mean():.4g}. {verdict}"
    )


def _learning_curve(table: "pd.DataFrame", record: "Record") -> str:
    own = table[table["model"] == record.headline]
    points = [f"{it.score:.4g} on {it.n_train:,.0f}" for it in own[own["error"] == ""].itertuples()]
    text = f"Learning curve: {record.metrics[0].name} is {', '.join(points)} training rows."
    if len(failed := own[own["error"] != ""]):
        text += (
            f" {len(failed)} of {len(own)} sizes gave no score. The largest of them: "
            f"{failed['error'].iloc[-1]}"
        )
    return text


def _importance(table: "pd.DataFrame", record: "Record") -> str:
    top = table[table["importance"] > 0].head(_MOST_FEATURES)
    if top.empty:
        return (
            f"Importance: {record.metrics[0].name} got no worse when any one column was shuffled."
        )
    listed = ", ".join(
        f"{it.feature} {it.importance:.3g}" + f" (SD {it.sd:.2g})" * isfinite(it.sd)
        for it in top.itertuples()
    )
    return (
        f"Importance, as how much worse {record.metrics[0].name} gets with a column shuffled, over "
        f"folds: {listed}."
    )
