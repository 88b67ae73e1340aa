"""Workers on a Dask cluster. Each fit is pinned to one, since the engine knows where preprocessing is cached."""

import pickle
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from time import monotonic
from typing import Any

from cvtrack.engine.messages import Setting
from cvtrack.engine.workers.dask_worker import POLL_SECONDS, Seat
from cvtrack.engine.workers.local import Pool, Worker
from cvtrack.engine.workers.payload import ExtraCode, Payload
from cvtrack.exceptions import CvtrackError, InputError, describe

CONNECT_SECONDS = 8
EMPTY_SECONDS = 300.0
"""How long a cluster may have no workers at all. They may be waiting in a batch queue."""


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
                cluster = stack.enter_context(
                    closing(Client(cluster, timeout=CONNECT_SECONDS, set_as_default=False))
                )
            cluster.nthreads()
        except Exception as error:
            raise InputError(
                "Cannot reach the Dask scheduler. Check that it runs, and that `cluster` is its "
                f"address, such as tcp://HOST:8786, or an open client. The cause: {describe(error)}"
            ) from None
        yield stack.enter_context(closing(_Cluster(cluster, tell)))


class _Cluster:
    def __init__(self, client: Any, tell: Callable[[str], None]) -> None:
        self.client, self._tell = client, tell
        self.present: dict[str, int] = {}
        """The address of each worker, and its threads."""
        self.failure: CvtrackError | None = None
        self._seats: list[Seat] = []
        self._lock, self._sending, self._closed = (
            threading.Lock(),
            threading.Lock(),
            threading.Event(),
        )
        self._last_seen, self._told = monotonic(), set[str]()
        self._setting: Setting | None = None
        self._parcel: Any = None
        self._look()
        threading.Thread(target=self._watch, name="cvtrack-cluster", daemon=True).start()

    def workers(self, setting: Setting) -> Sequence[Worker]:
        """The list grows as workers join."""
        self._payload = Payload.of(setting)
        self.extra_code = ExtraCode(self._payload)
        with self._lock:
            for seat in self._seats:
                seat.stop()
            self._setting, self._parcel, self._seats = setting, None, [Seat(self)]
        self._look()
        return self._seats

    def close(self) -> None:
        self._closed.set()
        for seat in self._seats:
            seat.stop()
        self._parcel = None

    def claim(self, seat: Seat) -> bool:
        """Give the seat a worker that no other has."""
        with self._lock:
            if seat.address not in self.present:
                seat.address = min(
                    self.present.keys() - {it.address for it in self._seats}, default=""
                )
            return bool(seat.address)

    def parcel(self) -> Any:
        """The setting is uploaded once, and again only if no worker holds it. Workers fetch it from each other."""
        with self._sending:
            if self._parcel is None or self._parcel.status != "finished":
                self._parcel = self.client.scatter(pickle.dumps(self._payload), hash=False)
            return self._parcel

    def _watch(self) -> None:
        while not self._closed.wait(POLL_SECONDS) and not self.failure:
            self._look()

    def _look(self) -> None:
        try:
            self.present = self.client.nthreads()
        except Exception as error:
            self.failure = CvtrackError(
                f"Lost the Dask scheduler. Start it again. The cause: {describe(error)}"
            )
            return
        with self._lock:
            if self._setting:
                self._seats += [Seat(self) for _ in range(len(self.present) - len(self._seats))]
        if self.present:
            self._last_seen = monotonic()
        elif monotonic() - self._last_seen > EMPTY_SECONDS:
            self.failure = CvtrackError(
                f"The Dask cluster had no workers for {EMPTY_SECONDS:g} s. Start some."
            )
        else:
            self._tell_once(
                f"The Dask cluster has no workers. Waiting up to {EMPTY_SECONDS:g} s for one."
            )
        if self._setting and max(self.present.values(), default=0) > self._setting.threads:
            self._tell_once(
                "Each Dask worker runs one fit at a time. To use every core, start them with "
                "--nthreads 1."
            )

    def _tell_once(self, message: str) -> None:
        if message not in self._told:
            self._told.add(message)
            self._tell(message)
