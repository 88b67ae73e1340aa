"""From draws to coverage figures. A cell is one scenario under one metric."""

import pandas as pd

SHARES = ["coverage", "too rosy", "false alarms", "beats baseline", "holdout coverage"]


def cells(table: pd.DataFrame) -> pd.DataFrame:
    """Shares in percent, and the median width as a multiple of the corrected t's and of the textbook's."""
    by_cell = table.reindex(columns=table.columns.union(SHARES)).groupby(["method", "scenario", "metric"], sort=False)
    width = by_cell["width"].median()
    return (
        (100 * by_cell[SHARES].mean())
        .round(6)
        .assign(
            samples=by_cell.size(),
            width=[value / width["corrected_t", *cell[1:]] for cell, value in width.items()],
            textbook=by_cell["width"].mean() / by_cell["textbook width"].mean(),
        )
    )


def overall(table: pd.DataFrame) -> pd.DataFrame:
    """Each figure with its Monte Carlo standard error. Metrics of one sample err together, so seeds are the units."""
    found = {}
    for method, each in cells(table).groupby("method", sort=False):
        by_seed = 100 * table[table["method"] == method].groupby("seed").mean(numeric_only=True)
        by_scenario = each.groupby("scenario")["coverage"].mean()
        is_steady = ~each.index.get_level_values("scenario").str.contains("drifts")
        found[method] = {
            name: f"{each[name].mean():.1f}% ± {by_seed[name].sem():.1f}" for name in SHARES if each[name].count()
        } | {
            "scenarios from 92 to 98%": f"{by_scenario.between(92, 98).sum()} of {len(by_scenario)}",
            "worst cell, drift aside": f"{each['coverage'][is_steady].min():.1f}%",
            "most false alarms": f"{each['false alarms'].max():.1f}%",
            "width": f"{each['width'].mean():.2f}",
            "width against the textbook": f"{each['textbook'].min():.2f} to {each['textbook'].max():.2f}",
        }
    return pd.DataFrame(found).fillna("")


def by_scenario(table: pd.DataFrame) -> pd.DataFrame:
    rule, rival = (cells(table).loc[method].groupby("scenario", sort=False) for method in ("jackknife", "corrected_t"))
    means = rule.mean()
    return pd.DataFrame(
        {
            "samples": rule["samples"].max(),
            "coverage": means["coverage"].round(1),
            "worst metric": rule["coverage"].min().round(),
            "corrected t": rival["coverage"].mean().round(),
            "width": means["width"].round(2),
            **means[SHARES[2:]].round(),
        }
    )
