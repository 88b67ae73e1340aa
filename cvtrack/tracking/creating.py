"""Creating a SQLite store. MLflow's migrations survive neither a second process nor being cut short."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from filelock import FileLock


@contextmanager
def creation_guarded(path: Path) -> Iterator[None]:
    """Around the opening of a store that may be missing or half made."""
    marker, lock = (path.with_name(f"{path.name}.{suffix}") for suffix in ("creating", "lock"))
    if (
        path.exists() and not marker.exists()
    ):  # in this order, since the marker is there before the store
        yield
        return
    with FileLock(lock):
        if marker.exists() and path.exists() and not _in_use(path):
            path.unlink()
        if not path.exists():
            marker.touch()
        yield
        marker.unlink(missing_ok=True)
    with suppress(OSError):  # whoever still waits for it will find the store complete
        lock.unlink()


def _in_use(path: Path) -> bool:
    """The default experiment is the last thing made. Another program may have finished the store, and filled it."""
    with closing(sqlite3.connect(path, timeout=20)) as db:
        has_table = db.execute("SELECT 1 FROM sqlite_master WHERE name = 'experiments'").fetchone()
        return bool(has_table and db.execute("SELECT 1 FROM experiments").fetchone())
