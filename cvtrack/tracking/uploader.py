"""The one writer to MLflow. It has a thread of its own, so that a slow or dead server never holds up a fit."""

import threading
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from time import monotonic
from typing import TYPE_CHECKING

from cvtrack.errors import CvtrackError
from cvtrack.tracking.node import Node, Status
from cvtrack.tracking.placement import Surroundings
from cvtrack.tracking.store import is_remote, open_client, store_error

if TYPE_CHECKING:
    from cvtrack.tracking.tree import Tree

OPENING_SECONDS = 5.0
PATIENCE_SECONDS = 20.0
"""How long the upload may go on failing, once there is nothing else left to wait for."""
_BATCH_SECONDS = 2.0
_RETRY_SECONDS = 0.5
_CONNECTIONS = 8

Step = Callable[["Tree"], None]


class Uploader:
    def __init__(self, surroundings: Surroundings, key: str, top: Node) -> None:
        self._surroundings, self._key, self._top = surroundings, key, top
        self._changed = threading.Condition()
        self._nodes: dict[tuple[str, ...], Node] = {}
        self._steps: deque[Step] = deque()
        self._busy, self._closed = True, False
        self._asked_at: float | None = None
        self._failing_since: float | None = None
        self.error: Exception | None = None
        self.uri = ""
        self.tree: Tree | None = None
        threading.Thread(target=self._work, name="cvtrack-uploader", daemon=True).start()

    def put(self, nodes: Iterable[Node]) -> None:
        """Written within a few seconds, together with whatever else is new about the same runs."""
        with self._changed:
            for node in nodes:
                earlier = self._nodes.get(node.path)
                self._nodes[node.path] = earlier.then(node) if earlier else node

    def then(self, step: Step) -> None:
        """Done after all that was put before it, and again until it succeeds."""
        with self._changed:
            self._steps.append(step)
            self._changed.notify_all()

    def check(self) -> None:
        """Raise if the evaluation's run could not be opened."""
        if self.tree is None:
            late = self._asked_at is not None and monotonic() - self._asked_at > OPENING_SECONDS
            if isinstance(self.error, CvtrackError):
                raise self.error
            if late if is_remote(self.uri) else self.error:
                raise store_error(self.uri, self.error or f"no answer within {OPENING_SECONDS:g} s")

    def wait(self, limit: float | None = None) -> None:
        """Until MLflow holds everything."""
        start = monotonic()
        with self._changed:
            self._changed.notify_all()
            while self._busy or self._nodes or self._steps:
                self.check()
                stuck = self._failing_since and monotonic() - max(self._failing_since, start) > PATIENCE_SECONDS
                if stuck or (limit is not None and monotonic() - start > limit):
                    raise store_error(self.uri, self.error or "it is too slow")
                self._changed.wait(0.1)

    def abandon(self, status: Status, limit: float) -> None:
        """Drop what can wait for a resumed evaluation, and give every open run its true status."""
        with self._changed:
            self._steps.clear()
            self._nodes = {path: node for path, node in self._nodes.items() if len(self._nodes) < 200 or not path}
        self.then(lambda tree: tree.end_open_runs(status))
        self.wait(limit)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def _work(self) -> None:
        while not self._closed:
            try:
                self._catch_up()
                self.error = self._failing_since = None
            except Exception as error:
                self.error, self._failing_since = error, self._failing_since or monotonic()
            with self._changed:
                self._busy = self.tree is None
                self._changed.notify_all()
                if self.error or not self._steps:
                    self._changed.wait(_RETRY_SECONDS if self.error else _BATCH_SECONDS)
                self._busy = True

    def _catch_up(self) -> None:
        tree = self.tree or self._open()
        with self._changed:
            steps, paths = list(self._steps), sorted(self._nodes, key=len)
        for _, siblings in groupby(paths, key=len):  # parents first
            if is_remote(self.uri):
                with ThreadPoolExecutor(_CONNECTIONS) as connections:
                    list(connections.map(self._write, siblings))
            else:
                for path in siblings:
                    self._write(path)
        for step in steps:
            if step in self._steps and not self._closed:
                step(tree)
                with self._changed:
                    if step in self._steps:
                        self._steps.remove(step)

    def _open(self) -> "Tree":
        from cvtrack.tracking.tree import Tree

        self.uri = self._surroundings.uri()
        self._asked_at = self._asked_at or monotonic()
        client = open_client(self.uri, create=True)
        self.tree = Tree(client, self._surroundings.place(client), self._key, self._top)
        return self.tree

    def _write(self, path: tuple[str, ...]) -> None:
        with self._changed:
            node = None if self._closed else self._nodes.pop(path, None)
        if node is None or self.tree is None:
            return
        try:
            self.tree.write(node)
            self._failing_since = None
        except Exception:
            with self._changed:
                later = self._nodes.get(path)
                self._nodes[path] = node.then(later) if later else node
            raise
