"""Measure how often cvtrack's intervals hold the final model's score on fresh rows."""

import argparse
import pickle
import sys
from pathlib import Path
from typing import Any

import pandas as pd
from joblib import Parallel, delayed

from benchmarks.coverage import tables
from benchmarks.coverage.draws import draw
from benchmarks.coverage.outcomes import outcomes
from benchmarks.coverage.scenarios import DEVELOPMENT, REPORTED, SCENARIOS
from cvtrack.exceptions import InputError


def measure(cache: Path, name: str, seed: int) -> list[dict[str, Any]]:
    path = cache / f"{name} {seed}.pickle"
    try:
        if not path.exists():
            path.write_bytes(pickle.dumps(draw(name, seed)))
    except InputError as error:
        print(f"Refused, and so not counted: {name}: {error}", file=sys.stderr)
        return []
    return list(outcomes(pickle.loads(path.read_bytes())))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.coverage", description=__doc__)
    parser.add_argument("cache", type=Path, help="a folder of your own for the predictions; empty it to fit again")
    parser.add_argument(
        "--samples", type=int, default=200, help="for each scenario, and half as many for full searches"
    )
    parser.add_argument("--development", action="store_true", help="use the scenarios that the rule was chosen on")
    parser.add_argument("--only", nargs="+", choices=SCENARIOS, metavar="SCENARIO")
    arguments = parser.parse_args()
    arguments.cache.mkdir(parents=True, exist_ok=True)

    names = arguments.only or (DEVELOPMENT if arguments.development else REPORTED)
    jobs = [
        (name, seed) for name in names for seed in range(arguments.samples // (2 if name.startswith("full") else 1))
    ]
    by_sample = Parallel(n_jobs=-1, verbose=1)(delayed(measure)(arguments.cache, *job) for job in jobs)
    table = pd.DataFrame([row for rows in by_sample for row in rows])
    cells = tables.cells(table)
    cells.to_csv(arguments.cache / "cells.csv")
    rule = cells.loc["jackknife"]
    weak = rule[(rule["coverage"] < 90) | (rule["false alarms"] > 7)].round(1)
    for title, shown in {
        "Scenarios": tables.by_scenario(table),
        "Weak cells": weak,
        "All": tables.overall(table),
    }.items():
        print(f"{title}\n{shown.to_string()}\n")


if __name__ == "__main__":
    main()
