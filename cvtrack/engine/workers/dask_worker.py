"""One Dask worker, as the scheduler of fits sees it."""

import pickle
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, Protocol
from uuid import uuid4

from cvtrack.engine.messages import Fit, Outcome
from cvtrack.engine.workers import dask_process as remote
from cvtrack.engine.workers.payload import ExtraCode
from cvtrack.exceptions import CvtrackError, InputError, describe

POLL_SECONDS = 0.5


class Roster(Protocol):
    """What seats share."""

    client: Any
    present: dict[str, int]
    failure: CvtrackError | None
    extra_code: ExtraCode

    def claim(self, seat: "Seat") -> bool: ...

    def parcel(self) -> Any: ...


class Seat:
    """A place for one Dask worker. When that is lost, the seat stays empty until another is free."""

    def __init__(self, cluster: Roster) -> None:
        self._cluster, self._client = cluster, cluster.client
        self._queue, self._stopped = ThreadPoolExecutor(1, "cvtrack-seat"), threading.Event()
        self._resident: Any = None
        self._fitting = self._overran = False
        self.address = ""

    def load(self) -> Future[Any]:
        self._queue, self._stopped = ThreadPoolExecutor(1, "cvtrack-seat"), threading.Event()
        return self._queue.submit(self._load, self._stopped)

    def submit(self, fit: Fit) -> Future[Outcome]:
        self._check(self._stopped)
        return self._queue.submit(self._fit, fit, self._stopped)

    def stop(self) -> None:
        self._overran, self._resident = self._fitting, None
        self._stopped.set()
        self._queue.shutdown(wait=False, cancel_futures=True)

    def _load(self, stopped: threading.Event) -> None:
        if self._overran:  # Dask cannot interrupt a task, but a nanny can replace the process
            with suppress(Exception):
                self._client.restart_workers([self.address])
        while not stopped.is_set():
            if self._cluster.failure:
                raise self._cluster.failure
            if self._cluster.claim(self):
                try:
                    return self._settle_in(stopped)
                except Exception:
                    # Only a worker that is still there has failed to start.
                    if not stopped.wait(3 * POLL_SECONDS) and self.address in self._cluster.present:
                        raise
            stopped.wait(POLL_SECONDS)
        return None

    def _settle_in(self, stopped: threading.Event) -> None:
        _check_installation(self._client, self.address)
        memory = (
            self._client.scheduler_info(n_workers=-1)["workers"][self.address]["memory_limit"]
            or 4 << 30
        )
        resident = self._start(remote.load, self._cluster.parcel(), memory // 4)
        self._wait(resident, stopped)
        self._resident = resident

    def _fit(self, fit: Fit, stopped: threading.Event) -> Outcome:
        task = pickle.dumps((fit, self._cluster.extra_code.of(fit)))
        self._fitting = True
        try:
            outcome = self._result(self._start(remote.fit, self._resident, task), stopped)
        finally:
            self._fitting = False
        if outcome.error.startswith("ModuleNotFoundError"):  # that says nothing about the trial
            raise InputError(
                f"The Dask worker at {self.address} lacks a module. Install it there. "
                f"{outcome.error}"
            )
        return outcome

    def _start(self, function: Callable[..., Any], *arguments: Any) -> Any:
        key = f"cvtrack_{function.__name__}-{uuid4().hex}"
        return self._client.submit(function, *arguments, key=key, workers=[self.address])

    def _wait(self, task: Any, stopped: threading.Event) -> None:
        """Dask would wait for ever for a lost worker to take up a task that is pinned to it."""
        try:
            while True:
                self._check(stopped)
                with suppress(TimeoutError):
                    error = task.exception(timeout=POLL_SECONDS)
                    break
            if error or task.cancelled():
                raise RuntimeError(describe(error) if error else "Dask cancelled the task.")
        except BaseException:
            task.release()
            raise

    def _result(self, task: Any, stopped: threading.Event) -> Any:
        patience = 4 * POLL_SECONDS
        while (
            True
        ):  # the worker can be lost before it hands the result over, or the result can be large
            self._wait(task, stopped)
            with suppress(TimeoutError):
                return task.result(timeout=patience)
            patience *= 2

    def _check(self, stopped: threading.Event) -> None:
        if self._cluster.failure:
            raise self._cluster.failure
        if stopped.is_set() or self.address not in self._cluster.present:
            raise ConnectionError(f"The Dask worker at {self.address} is gone.")


def _check_installation(client: Any, address: str) -> None:
    """Not as a task: one that a worker cannot unpickle ends that worker."""
    try:
        theirs, ours = client.run(remote.versions, workers=[address])[address], remote.versions()
    except Exception as error:
        if "ModuleNotFoundError" not in describe(error):  # Dask passes on only the text of this one
            raise
        raise InputError(
            f"The Dask worker at {address} needs cvtrack. Install it there. {describe(error)}"
        ) from None
    if odd := [
        f"{name} {theirs[name]}, not {it}"
        for name, it in ours.items()
        if theirs.get(name, it) != it
    ]:
        raise InputError(
            f"The Dask worker at {address} could give other numbers: it has {'; '.join(odd)}. "
            "Install the same versions there."
        )
