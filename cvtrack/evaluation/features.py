"""How often the outer folds kept each feature, and how much it counted."""

import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd

from cvtrack.engine.messages import Outcome

FEATURE_COLUMNS = ["model", "feature", "selected", "mean", "sd", "final", "measure"]


def feature_table(
    model: str, names: list[str], refits: Sequence[Outcome], final: Outcome | None
) -> pd.DataFrame:
    """Return a row for each of a model's features, the most often kept and the strongest first."""
    outcomes = [*refits, *filter(None, [final])]
    derived = dict.fromkeys(name for outcome in outcomes for name in outcome.derived_features)
    row_of = {name: row for row, name in enumerate(derived, len(names))}

    def aligned(outcome: Outcome | None) -> np.ndarray:
        table = np.full((len(names) + len(derived), 3), np.nan)
        if outcome and outcome.features is not None:
            if not np.isnan(outcome.features[:, 0]).all():  # so what it lacks, it did not keep
                table[:] = 0, 0 if outcome.feature_measure else np.nan, 0
            table[[*range(len(names)), *map(row_of.__getitem__, outcome.derived_features)]] = (
                outcome.features
            )
        return table

    kept, values, is_norm = np.stack([aligned(refit) for refit in refits], axis=-1).transpose(
        1, 0, 2
    )
    final_values = aligned(final)[:, 1]
    measures = {outcome.feature_measure for outcome in refits}
    measure = measures.pop() if len(measures) == 1 else ""
    if final and final.feature_measure != measure:
        final_values = np.full(len(kept), np.nan)
    has_norm = (is_norm == 1).any(axis=1)
    # Coefficients and importances, from folds that chose different estimators, have no mean.
    values = np.where(has_norm[:, None], abs(values), values) if measure else values * np.nan
    with warnings.catch_warnings(action="ignore"):  # a single fold has no SD
        mean, sd = values.mean(axis=1), values.std(axis=1, ddof=1)
    columns = [
        model,
        [*names, *derived],
        kept.mean(axis=1),
        mean,
        sd,
        np.where(has_norm, abs(final_values), final_values),
        np.where(np.isnan(mean), "", np.where(has_norm, "coefficient norm", measure)),
    ]
    table = pd.DataFrame(dict(zip(FEATURE_COLUMNS, columns, strict=True)))
    order = np.lexsort((-np.nan_to_num(abs(mean)), -np.nan_to_num(table["selected"])))
    return table.take(order)
