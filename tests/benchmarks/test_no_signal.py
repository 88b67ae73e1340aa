import pandas as pd

from benchmarks.no_signal import SCHEMES, TASKS, cells, outcomes

# Every scheme and every task comes up. The benchmark crosses them all.
SLICE = [("rare", scheme) for scheme in SCHEMES] + list(zip(TASKS, SCHEMES, strict=True))


def test_noise_rarely_beats_the_baseline_and_the_interval_holds_chance():
    table = pd.DataFrame([row for seed, job in enumerate(SLICE) for row in outcomes(*job, seed)])
    assert set(table["task"]) == set(TASKS)
    assert table["beats baseline"].mean() <= 0.05
    assert table["holds chance"].mean() >= 0.9


def test_a_cell_is_flagged_only_beyond_monte_carlo_error():
    rows = [
        {"task": "t", "scheme": "s", "metric": metric, "beats baseline": seed < count, "holds chance": seed >= count}
        for metric, count in [("fair", 7), ("biased", 20)]
        for seed in range(100)
    ]
    found = cells(pd.DataFrame(rows))
    assert found["too often"].tolist() == found["too narrow"].tolist() == [False, True]
