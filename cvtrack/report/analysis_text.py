"""What the further analyses found, in words."""

from math import isfinite

import pandas as pd

from cvtrack.common.text import join_sentences
from cvtrack.evaluation.record import Record

_MAX_FEATURES = 5


def analysis_sentences(record: Record) -> list[str]:
    """Return a short paragraph for each analysis that was run."""
    writers = {
        "permutation_test": _permutation_test,
        "learning_curve": _learning_curve,
        "importance": _importance,
    }
    return [
        write(record.analyses[name], record)
        for name, write in writers.items()
        if name in record.analyses
    ]


def _permutation_test(table: pd.DataFrame, record: Record) -> str:
    p_value, permuted_scores = table["p_value"].iloc[0], table["score"][1:]
    count, n_failed = len(permuted_scores), permuted_scores.isna().sum()
    if count < 19:
        conclusion = "That is too few to reach 0.05, which takes 19."
    elif p_value <= 0.05:
        conclusion = "Chance alone is an unlikely cause."
    else:
        conclusion = "The score is not shown to be beyond chance."
    return join_sentences(
        f"Permutation test: p = {p_value:.3g}. With {table['scheme'].iloc[0]}, "
        f"{round(p_value * len(table)) - 1} of {count} evaluations did at least as well, and "
        f"{record.metrics[0].name} averaged {permuted_scores.mean():.4g}.",
        f"That count includes {n_failed} that gave no score." if n_failed else None,
        conclusion,
    )


def _learning_curve(table: pd.DataFrame, record: Record) -> str:
    curve = table[table["model"] == record.main_model]
    scored, failed = curve[curve["error"] == ""], curve[curve["error"] != ""]
    points = ", ".join(
        f"{point.score:.4g} on {point.n_train:,.0f}" for point in scored.itertuples()
    )
    text = f"Learning curve: {record.metrics[0].name} is {points} training rows."
    if len(failed):
        text += (
            f" {len(failed)} of {len(curve)} sizes gave no score. The largest of them: "
            f"{failed['error'].iloc[-1]}"
        )
    return text


def _importance(table: pd.DataFrame, record: Record) -> str:
    metric = record.metrics[0].name
    features = []
    for row in table[table["importance"] > 0].head(_MAX_FEATURES).to_dict("records"):
        spread = f" (SD {row['sd']:.2g})" if isfinite(row["sd"]) else ""
        features.append(f"{row['feature']} {row['importance']:.3g}{spread}")
    if not features:
        return f"Importance: {metric} got no worse when any one column was shuffled."
    return (
        f"Importance, as how much worse {metric} gets with a column shuffled, over folds: "
        f"{', '.join(features)}."
    )
