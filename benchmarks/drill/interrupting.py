"""Seeded interruptions of one evaluation. Moments are counted in fits and requests, so that load cannot skew them."""

import os
import random
import signal
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from benchmarks.drill.job import Job, until
from benchmarks.drill.proxy import Action, Proxy, is_write

KINDS = ("coordinator killed", "worker killed", "server stopped", "5xx after commit", "Ctrl-C", "SIGTERM")
_UPLOAD_REQUESTS = 30


@dataclass(frozen=True)
class Interruption:
    kind: str
    fits: int
    """It comes once this many of the unbroken evaluation's fits have begun,"""
    requests: int
    """and then this many more requests have been made."""
    size: float
    """From 0 to 1: how far into a fit it comes, how long the server is down, or how many writes fail."""


def draw(rng: random.Random, kinds: Sequence[str], n_fits: int) -> list[Interruption]:
    """A third come after the last fit has begun, during the final upload."""
    drawn = []
    for kind in kinds:
        late = kind != "worker killed" and rng.random() < 1 / 3
        fits, requests = (n_fits, rng.randrange(_UPLOAD_REQUESTS)) if late else (rng.randrange(1, n_fits - 4), 0)
        drawn.append(Interruption(kind, fits, requests, rng.random()))
    return sorted(drawn, key=lambda given: (given.fits, given.requests))


class Interrupter:
    def __init__(self, job: Job, proxy: Proxy, needed: set[str]) -> None:
        """`needed` holds the inputs of the unbroken evaluation's fits."""
        self._job, self._needed, self._lock = job, needed, threading.Lock()
        self._requests = self._failures_left = 0
        self._down_until = 0.0
        self._waiting: dict[str, deque[float]] = {"server stopped": deque(), "5xx after commit": deque()}
        self.struck: Counter[str] = Counter()
        """Only the interruptions that hit something."""
        proxy.rule = self._rule

    def run(self, interruptions: Sequence[Interruption]) -> None:
        """Until the evaluation is finished, resuming it whenever its process has ended."""
        self._job.allow(0)
        self._job.start()
        for interruption in interruptions:
            if self._reach(interruption):
                self._strike(interruption)
        self._job.allow(None)
        self._until(lambda: False)

    def _reach(self, interruption: Interruption) -> bool:
        def enough_fits() -> bool:
            fits = self._job.fits()
            missing = interruption.fits - len(self._needed & {inputs for _, inputs in fits})
            self._job.allow(None if interruption.fits == len(self._needed) else len(fits) + missing + 1)
            return missing <= 0

        self._until(enough_fits)
        if (
            interruption.fits > len(self._needed) / 10
        ):  # fits this short would otherwise put most moments before the run exists
            self._until(self._job.has_run)
        goal = self._requests + interruption.requests
        return self._until(lambda: self._requests >= goal)

    def _until(self, condition: Callable[[], bool]) -> bool:
        """False if the evaluation was finished first."""
        job = self._job
        while True:
            until(lambda: job.process.poll() is not None or condition())
            if job.process.poll() is None:
                return True
            if job.finish() == 0:
                return False
            if not (self._down_until and "Cannot use the MLflow store" in job.output()):
                raise RuntimeError(f"The evaluation failed by itself:\n{job.output()}")
            self._restart()

    def _restart(self) -> None:
        self._down_until = 0.0
        if not self._job.run_id():
            self._job.forget()
        self._job.start()

    def _strike(self, interruption: Interruption) -> None:
        job = self._job
        if interruption.kind in self._waiting:
            self._waiting[interruption.kind].append(interruption.size)
            return
        if interruption.kind == "worker killed":
            seen = len(job.fits())
            job.allow(seen + 1)
            if self._until(lambda: len(job.fits()) > seen or self._needed <= {value for _, value in job.fits()}):
                self.struck[interruption.kind] += _send(job.fits()[-1][0], signal.SIGKILL)
            return
        time.sleep(interruption.size / 20)
        if interruption.kind == "Ctrl-C":
            _send(-job.process.pid, signal.SIGINT)
        else:
            job.process.send_signal(signal.SIGTERM if interruption.kind == "SIGTERM" else signal.SIGKILL)
        if job.finish():
            self.struck[interruption.kind] += 1
            self._restart()

    def _rule(self, request: str) -> Action:
        """A fault of the server begins with the first request that it can hit."""
        with self._lock:
            self._requests += 1
            outages, failures = self._waiting.values()
            # Before there is a run, a dead server ends the evaluation, as it should.
            if outages and time.monotonic() > self._down_until and self._job.has_run():
                size = outages.popleft()
                self._down_until = time.monotonic() + (30 if size > 0.8 else 5 * size)  # 30 s outlast its patience
                self.struck["server stopped"] += 1
                return "drop"
            if time.monotonic() < self._down_until:
                return "drop"
            if is_write(request) and failures and not self._failures_left:
                self._failures_left = 1 + int(6 * failures.popleft())
                self.struck["5xx after commit"] += 1
            if is_write(request) and self._failures_left:
                self._failures_left -= 1
                return "fail after"
            return "pass"


def _send(pid: int, number: int) -> bool:
    with suppress(ProcessLookupError):
        os.kill(pid, number)
        return True
    return False
