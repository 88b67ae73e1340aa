"""python -m benchmarks.drill [--interruptions 100] [--seed 0]"""

import argparse
import random
import signal
import sys
from collections import Counter
from contextlib import closing
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow import MlflowClient

from benchmarks.drill.interrupting import KINDS, Interrupter, draw
from benchmarks.drill.job import Job, write_experiment
from benchmarks.drill.proxy import proxy_to
from benchmarks.drill.snapshot import differences, snapshot
from tests.support.servers import mlflow_server


def drill(folder: Path, uri: str, wanted: int, seed: int) -> int:
    """The number of evaluations that ended otherwise than the unbroken one."""
    client, file, struck, wrong = MlflowClient(uri), write_experiment(folder, prune=True), Counter(), 0
    with closing(Job(file, folder / "unbroken", client, uri)) as unbroken:
        unbroken.start("cvtrack", "run", str(file), "--n-jobs", "1")
        if unbroken.finish():
            raise RuntimeError(unbroken.output())
    expected, needed = snapshot(client, unbroken.experiment_id), {inputs for _, inputs in unbroken.fits()}
    n_fits = len(unbroken.fits())
    print(f"Unbroken: {n_fits} fits, {len(expected['runs'])} runs, {len(expected)} things to compare", flush=True)

    for number in count(1):
        rng = random.Random(f"{seed}/{number}")
        with proxy_to(uri) as proxy, closing(Job(file, folder / str(number), client, proxy.uri)) as job:
            interrupter = Interrupter(job, proxy, needed)
            interrupter.run(draw(rng, [*KINDS[:4] * 2, rng.choice(KINDS[4:])], len(needed)))
        found = differences(expected, snapshot(client, job.experiment_id))
        struck += interrupter.struck
        wrong += bool(found)
        again = len(job.fits()) - len({inputs for _, inputs in job.fits()}) - (n_fits - len(needed))
        print(
            f"Evaluation {number}: {interrupter.struck.total()} interruptions, {again} fits repeated, "
            f"left behind: {job.leftovers() or 'nothing'}, {'DIFFERENT' if found else 'the same'}",
            *found,
            sep="\n  ",
            flush=True,
        )
        if sum(struck[kind] for kind in KINDS[:4]) >= wanted:
            print(f"{struck.total()} interruptions in {number} evaluations, {wrong} different: {dict(struck)}")
            break
    return wrong


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Interrupt evaluations, and compare them with an unbroken one.")
    parser.add_argument("--interruptions", type=int, default=100, help="not counting Ctrl-C and SIGTERM")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    # A shell starts a background job with Ctrl-C ignored, which the evaluations would inherit.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with TemporaryDirectory() as name, mlflow_server(Path(name)) as server:
        sys.exit(bool(drill(Path(name), server, arguments.interruptions, arguments.seed)))
