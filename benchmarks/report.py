"""The CPU time and size of report.html: `python -m benchmarks.report`."""

import gc
from importlib import import_module
from time import process_time

from tests.report import cases, large
from tests.support.running import untracked


def main() -> None:
    ordinary = untracked(**cases.binary() | {"trials": 50}).record
    start = process_time()
    report_html = import_module("cvtrack.report.html").report_html
    print(f"imports and template: {process_time() - start:.3f} s")
    records = {
        "569 rows, 50 trials": lambda: ordinary,
        "1,000,000 rows, 2 classes": lambda: large.with_rows(ordinary, 1_000_000),
        "1,000,000 rows, 100 classes": lambda: large.with_rows(
            untracked(**cases.many_classes()).record, 1_000_000, 100
        ),
        "1,000 trials, 10 parameters": lambda: large.with_trials(ordinary, 1_000, 10),
        "leave-one-out, 20,000 rows": lambda: large.with_folds(untracked(**cases.leave_one_out()).record, 20_000),
    }
    for name, make in records.items():
        record = make()
        gc.collect()  # of what making it left behind
        start = process_time()
        size = len(report_html(record, "0" * 32).encode())
        print(f"{name}: {process_time() - start:.3f} s, {size / 1000:.0f} KB")


if __name__ == "__main__":
    main()
