import os
import sys
import time
from concurrent.futures import Future
from contextlib import closing
from types import SimpleNamespace

import numpy as np

from benchmarks.scratch import scratch
from cvtrack.engine.journal import Journal
from cvtrack.engine.workers import scheduler
from cvtrack.evaluation.nested_cv import compute
from cvtrack.evaluation.prepare import prepare
from tests.support.models import Moody, labelled
from tests.support.running import untracked


class DiedIdle:
    """A worker that is found dead by the first fit that it is given, and is sound once it has been loaded again."""

    def __init__(self, worker, comes_back):
        self.worker, self.comes_back, self.loads = worker, comes_back, 0

    def load(self):
        self.loads += 1
        return self.worker.load() if self.loads == 1 or self.comes_back else Future()

    def submit(self, fit):
        if self.loads == 1:
            raise ConnectionError("gone")
        return self.worker.submit(fit)

    def stop(self):
        pass


def test_fits_are_not_blamed_for_workers_that_died_together(tmp_path, monkeypatch):
    monkeypatch.setattr(scheduler, "REQUEUE_DELAY", 0)
    arguments = {"space": {"shift": [0, 1]}, "sampler": "grid", "outer": 2, "inner": 2}

    def workers(setting):
        [here] = pool.workers(setting)
        return [DiedIdle(here, comes_back=at == 99) for at in range(100)]

    with scratch() as (pool, _), closing(Journal(tmp_path)) as journal:
        computed = compute(prepare(Moody(), *labelled(), **arguments), SimpleNamespace(workers=workers), journal)
    expected = untracked(Moody(), *labelled(), **arguments).record.trials
    assert computed.record.trials["score"].tolist() == expected["score"].tolist()


def test_a_worker_that_holds_much_memory_is_not_taken_for_a_leak(tmp_path):
    coordinator = os.getpid()

    def hoarding(estimator, X, y, log=str(tmp_path / "pids")):
        if os.getpid() == coordinator:  # which scores a few constants, to choose the baseline
            return estimator.score(X, y)
        if not hasattr(sys, "hoard"):
            sys.hoard = np.ones(350_000_000, np.uint8)
            time.sleep(1.1)  # loky looks once a second
        with open(log, "a") as file:
            print(os.getpid(), file=file)
        return estimator.score(X, y)

    untracked(Moody(), *labelled(), outer=2, scoring=hoarding, n_jobs=1)
    assert len(set((tmp_path / "pids").read_text().split())) == 1
