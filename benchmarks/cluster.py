"""How busy a Dask cluster is kept: python -m benchmarks.cluster [--workers 32] [--open-trials 2 4]

The fits sleep, so that one small machine can stand in for many. Each worker is a process of its own.
"""

import argparse
import logging
from contextlib import closing
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import dask
import numpy as np
from distributed import Client, LocalCluster
from distributed.utils import get_mp_context
from optuna.distributions import FloatDistribution

from benchmarks.drill.sleeper import Sleeper
from cvtrack.engine.journal import Journal
from cvtrack.engine.workers.dask import dask_pool
from cvtrack.evaluation.nested_cv import compute
from cvtrack.evaluation.prepare import prepare
from cvtrack.evaluation.record import Timing


def measure(client: Client, seconds: float, **options: object) -> Timing:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 2))
    y = (X @ [1, 0.5] + rng.normal(size=len(X)) > 0).astype(int)
    evaluation = prepare(Sleeper(seconds=seconds), X, y, space={"mix": FloatDistribution(0, 1)}, **options)
    with TemporaryDirectory() as folder, closing(Journal(Path(folder))) as journal, dask_pool(client) as pool:
        return compute(evaluation, pool, journal).record.info.timing


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=32)
    parser.add_argument("--seconds", type=float, default=3.0, help="of each fit")
    parser.add_argument("--open-trials", type=int, nargs="+", default=[2, 4])
    given = parser.parse_args()

    # Here the workers share a few cores. So they are forked with their imports done, and do not watch themselves.
    dask.config.set({"distributed.worker.multiprocessing-method": "forkserver"})
    dask.config.set({"distributed.worker.profile.enabled": False, "distributed.admin.tick.interval": "1s"})
    get_mp_context().set_forkserver_preload(
        ["distributed", "cvtrack.evaluation.nested_cv", "cvtrack.engine.workers.dask"]
    )
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    quiet = {"memory_limit": 0, "silence_logs": logging.CRITICAL}  # workers complain as the cluster closes
    with (
        LocalCluster(n_workers=given.workers, threads_per_worker=1, **loopback, **quiet) as cluster,
        Client(cluster) as client,
    ):
        print("prune  open_trials  workers  fits  seconds  busy")
        for prune, open_trials in product((True, False), given.open_trials):
            timing = measure(client, given.seconds, prune=prune, open_trials=open_trials)
            print(
                f"{prune!s:5}  {open_trials:11}  {timing.workers:7}  {timing.fits_run:4}  {timing.seconds:7.1f}  "
                f"{timing.estimator_share:4.0%}",
                flush=True,
            )


if __name__ == "__main__":
    main()
