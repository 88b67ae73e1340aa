"""Workers on a Dask cluster. Each fit is pinned to one, since the engine knows where preprocessing is cached."""

import pickle
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from time import monotonic
from typing import Any
from uuid import uuid4

import cloudpickle

from cvtrack.engine import remote
from cvtrack.engine.fitting import describe
from cvtrack.engine.protocol import Fit, Outcome, Setting
from cvtrack.engine.shipping import own_code_by_value
from cvtrack.engine.workers import Pool, Worker
from cvtrack.errors import CvtrackError, InputError

CONNECT_SECONDS = 8
EMPTY_SECONDS = 300.0
"""How long a cluster may have no workers at all. They may be waiting in a batch queue."""
_POLL_SECONDS = 0.5


@contextmanager
def dask_pool(cluster: Any, tell: Callable[[str], None] = lambda message: None) -> Iterator[Pool]:
    """`cluster` is a scheduler's address, a cluster object, or a client, which is left open."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError("`cluster` needs Dask. Install it with: pip install distributed") from None
    with ExitStack() as stack:
        try:
            if not isinstance(cluster, Client):
                cluster = stack.enter_context(closing(Client(cluster, timeout=CONNECT_SECONDS, set_as_default=False)))
            cluster.nthreads()
        except Exception as error:
            raise InputError(
                f"Cannot reach the Dask scheduler. Check that it runs, and that `cluster` is its address, such as "
                f"tcp://HOST:8786, or an open client. The cause: {describe(error)}"
            ) from None
        yield stack.enter_context(closing(_Cluster(cluster, stack.enter_context(own_code_by_value()), tell)))


class _Cluster:
    def __init__(self, client: Any, own_names: frozenset[str], tell: Callable[[str], None]) -> None:
        self.client, self._own_names, self._tell = client, own_names, tell
        self.present: dict[str, int] = {}
        """The address of each worker, and its threads."""
        self.failure: CvtrackError | None = None
        self._seats: list[_Seat] = []
        self._lock, self._sending, self._closed = threading.Lock(), threading.Lock(), threading.Event()
        self._last_seen, self._told = monotonic(), set[str]()
        self._setting: Setting | None = None
        self._parcel: Any = None
        self._look()
        threading.Thread(target=self._watch, name="cvtrack-cluster", daemon=True).start()

    def workers(self, setting: Setting) -> Sequence[Worker]:
        """The list grows as workers join."""
        with self._lock:
            for seat in self._seats:
                seat.stop()
            self._setting, self._parcel, self._seats = setting, None, [_Seat(self)]
        self._look()
        return self._seats

    def close(self) -> None:
        self._closed.set()
        for seat in self._seats:
            seat.stop()
        self._parcel = None

    def claim(self, seat: "_Seat") -> bool:
        """Give the seat a worker that no other has."""
        with self._lock:
            if seat.address not in self.present:
                seat.address = min(self.present.keys() - {it.address for it in self._seats}, default="")
            return bool(seat.address)

    def parcel(self) -> Any:
        """The setting is uploaded once, and again only if no worker holds it. Workers fetch it from each other."""
        with self._sending:
            if self._parcel is None or self._parcel.status != "finished":
                self._parcel = self.client.scatter(cloudpickle.dumps((self._setting, self._own_names)), hash=False)
            return self._parcel

    def _watch(self) -> None:
        while not self._closed.wait(_POLL_SECONDS) and not self.failure:
            self._look()

    def _look(self) -> None:
        try:
            self.present = self.client.nthreads()
        except Exception as error:
            self.failure = CvtrackError(f"Lost the Dask scheduler. Start it again. The cause: {describe(error)}")
            return
        with self._lock:
            if self._setting:
                self._seats += [_Seat(self) for _ in range(len(self.present) - len(self._seats))]
        if self.present:
            self._last_seen = monotonic()
        elif monotonic() - self._last_seen > EMPTY_SECONDS:
            self.failure = CvtrackError(f"The Dask cluster had no workers for {EMPTY_SECONDS:g} s. Start some.")
        else:
            self._tell_once(f"The Dask cluster has no workers. Waiting up to {EMPTY_SECONDS:g} s for one.")
        if self._setting and max(self.present.values(), default=0) > self._setting.threads:
            self._tell_once("Each Dask worker runs one fit at a time. To use every core, start them with --nthreads 1.")

    def _tell_once(self, message: str) -> None:
        if message not in self._told:
            self._told.add(message)
            self._tell(message)


class _Seat:
    """A place for one Dask worker. When that is lost, the seat stays empty until another is free."""

    def __init__(self, cluster: _Cluster) -> None:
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
                    if not stopped.wait(3 * _POLL_SECONDS) and self.address in self._cluster.present:
                        raise
            stopped.wait(_POLL_SECONDS)
        return None

    def _settle_in(self, stopped: threading.Event) -> None:
        theirs, ours = self._result(self._start(remote.versions), stopped), remote.versions()
        if odd := [f"{name} {theirs[name]}, not {it}" for name, it in ours.items() if theirs.get(name, it) != it]:
            raise InputError(
                f"The Dask worker at {self.address} could give other numbers: it has {'; '.join(odd)}. Install the "
                "same versions there."
            )
        memory = self._client.scheduler_info(n_workers=-1)["workers"][self.address]["memory_limit"] or 4 << 30
        resident = self._start(remote.load, self._cluster.parcel(), memory // 4)
        self._wait(resident, stopped)
        self._resident = resident

    def _fit(self, fit: Fit, stopped: threading.Event) -> Outcome:
        self._fitting = True
        try:
            outcome = self._result(self._start(remote.fit, self._resident, pickle.dumps(fit)), stopped)
        finally:
            self._fitting = False
        if outcome.error.startswith("ModuleNotFoundError"):  # that says nothing about the trial
            raise InputError(f"The Dask worker at {self.address} lacks a module. Install it there. {outcome.error}")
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
                    error = task.exception(timeout=_POLL_SECONDS)
                    break
            if error or task.cancelled():
                raise RuntimeError(describe(error) if error else "Dask cancelled the task.")
        except BaseException:
            task.release()
            raise

    def _result(self, task: Any, stopped: threading.Event) -> Any:
        patience = 4 * _POLL_SECONDS
        while True:  # the worker can be lost before it hands the result over, or the result can be large
            self._wait(task, stopped)
            with suppress(TimeoutError):
                return task.result(timeout=patience)
            patience *= 2

    def _check(self, stopped: threading.Event) -> None:
        if self._cluster.failure:
            raise self._cluster.failure
        if stopped.is_set() or self.address not in self._cluster.present:
            raise ConnectionError(f"The Dask worker at {self.address} is gone.")
