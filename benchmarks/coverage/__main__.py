"""Measure how often cvtrack's intervals hold the final model's score on fresh rows."""

import argparse
import pickle
import sys
from pathlib import Path

import pandas as pd

from benchmarks.coverage import tables
from benchmarks.coverage.draws import draw
from benchmarks.coverage.scenarios import SCENARIOS
from cvtrack.exceptions import InputError


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.coverage", description=__doc__)
    parser.add_argument("cache", type=Path, help="a folder of your own for the predictions; empty it to fit again")
    parser.add_argument("--samples", type=int, default=80, help="for each scenario")
    parser.add_argument("--only", nargs="+", choices=SCENARIOS, default=SCENARIOS, metavar="SCENARIO")
    arguments = parser.parse_args()
    arguments.cache.mkdir(parents=True, exist_ok=True)

    rows = []
    for seed in range(arguments.samples):
        print(f"Sample {seed + 1} of {arguments.samples}", file=sys.stderr)
        for name in arguments.only:
            path = arguments.cache / f"{name} {seed}.pickle"
            try:
                if not path.exists():
                    path.write_bytes(pickle.dumps(draw(name, seed)))
            except InputError as error:
                print(f"Refused, and so not counted: {name}: {error}", file=sys.stderr)
                continue
            rows += [{"scenario": name, "seed": seed} | row for row in tables.outcomes(pickle.loads(path.read_bytes()))]

    table = pd.DataFrame(rows)
    cells = tables.cells(table)
    cells.to_csv(arguments.cache / "cells.csv")
    rule = cells.loc["jackknife"]
    weak = rule[(rule["coverage"].round(6) < 90) | (rule["false alarms"].round(6) > 7)].round(1)
    for title, shown in {
        "Scenarios": tables.by_scenario(table),
        "Weak cells": weak,
        "All": tables.overall(table),
    }.items():
        print(f"{title}\n{shown.to_string()}\n")


if __name__ == "__main__":
    main()
