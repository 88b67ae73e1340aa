"""`python -m benchmarks.tables` reads a CSV file of 1,000,000 rows and 50 columns, beside plain pandas."""

import numpy as np
import pyarrow as pa
import pyarrow.csv

from benchmarks.speed.processes import empty_folder, header, row, timed

READERS = {
    "cvtrack": "from cvtrack.data.tables.load import load_table; load_table('big.csv', target='y')",
    "`pandas.read_csv`": "import pandas; pandas.read_csv('big.csv')",
}

if __name__ == "__main__":
    rng, n = np.random.default_rng(0), 10**6
    table = {f"x{at}": rng.normal(size=n).round(4) for at in range(35)}
    table |= {f"n{at}": rng.integers(0, 999, n) for at in range(8)}
    table |= {f"c{at}": pa.array(["red", "green", "blue", "amber"]).take(rng.integers(0, 4, n)) for at in range(5)}
    table |= {"day": np.datetime64("2020-01-01") + rng.integers(0, 999, n), "y": rng.integers(0, 2, n)}
    header("Reader", "Whole process", "Peak PSS")
    with empty_folder() as folder:
        pyarrow.csv.write_csv(pa.table(table), folder / "big.csv")
        for name, code in READERS.items():
            done = timed("-c", code, folder=folder, watch_memory=True)
            row(name, f"{done.seconds:.1f} s", f"{done.peak_bytes / 1e9:.1f} GB")
