from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from benchmarks.coverage import tables
from benchmarks.coverage.draws import draw
from benchmarks.coverage.outcomes import outcomes
from benchmarks.coverage.populations import Simulated


def test_only_a_truth_inside_the_interval_counts_as_covered():
    real = draw("three folds", 0)
    assert real.truth["r2"] == pytest.approx(0.48, abs=0.08)
    missed = replace(real, truth=dict.fromkeys(real.truth, 99.0))
    table = pd.DataFrame([*outcomes(real), *(row | {"seed": 1} for row in outcomes(missed))])
    assert tables.cells(table).xs("jackknife")["coverage"].tolist() == [50] * 4
    assert tables.overall(table).loc["coverage", "jackknife"] == "50.0% ± 50.0"
    assert tables.by_scenario(table).loc["three folds", "samples"] == 2


@pytest.mark.parametrize("population", [Simulated(), Simulated((0.8, 0.2), group_size=3, memory=0.4)])
def test_both_views_say_equally_much_about_the_target(population):
    _, fresh = population.draw(3000, np.random.default_rng(0))
    left, right = np.split(np.corrcoef(fresh.y, fresh.X.T)[0, 1:], 2)
    assert left == pytest.approx(right, abs=0.04)
    assert abs(left).max() > 0.3
