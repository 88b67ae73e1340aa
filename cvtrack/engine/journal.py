"""The journal: every finished fit, kept on local disk until MLflow holds the whole evaluation."""

import json
import shutil
import sqlite3
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from time import time
from typing import Any
from zipfile import BadZipFile

import numpy as np
from filelock import BaseFileLock, FileLock, Timeout

from cvtrack.engine.messages import Outcome
from cvtrack.exceptions import InputError

FORMAT = 1
_PLACED = "placed"
_STARTING_SECONDS = 60


class Journal:
    """Holds a lock on its folder until it is closed or its process dies."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with ExitStack() as opened:
            try:
                opened.enter_context(_lock(folder))
            except Timeout:
                raise InputError(
                    "This evaluation is running in another process. Wait for it, or stop it."
                ) from None
            self._db = sqlite3.connect(
                folder / "fits.sqlite", isolation_level=None, check_same_thread=False
            )
            opened.callback(self._db.close)
            self._db.executescript("""
                PRAGMA locking_mode = EXCLUSIVE;
                PRAGMA journal_mode = WAL;
                PRAGMA synchronous = NORMAL;
                BEGIN EXCLUSIVE;
                CREATE TABLE IF NOT EXISTS notes (name TEXT PRIMARY KEY, value TEXT);
                CREATE TABLE IF NOT EXISTS fits (key TEXT PRIMARY KEY, outcome TEXT, files INTEGER);
                COMMIT;
            """)
            if self.settle("format", FORMAT) > FORMAT:
                raise InputError(
                    "A newer cvtrack started this evaluation. Resume it with that version."
                )
            self._opened = opened.pop_all()

    def mark_placed(self) -> None:
        """From now on an MLflow run may lead here. Any thread may call this."""
        (self.folder / _PLACED).touch()

    @property
    def placed(self) -> bool:
        return (self.folder / _PLACED).exists()

    def settle(self, name: str, value: Any) -> Any:
        """The value first noted under `name`, which is `value` if there was none."""
        self._db.execute("INSERT OR IGNORE INTO notes VALUES (?, ?)", (name, json.dumps(value)))
        return self.note(name)

    def note(self, name: str) -> Any:
        found = self._db.execute("SELECT value FROM notes WHERE name = ?", (name,)).fetchone()
        return found and json.loads(found[0])

    def get(self, key: str) -> Outcome | None:
        found = self._db.execute("SELECT outcome, files FROM fits WHERE key = ?", (key,)).fetchone()
        if not found:
            return None
        outcome = Outcome(**json.loads(found[0]))
        if not found[1]:
            return outcome
        try:
            with np.load(self.folder / f"{key}.npz") as arrays:
                responses: Any = dict(arrays)
        except (
            OSError,
            ValueError,
            EOFError,
            BadZipFile,
        ):  # a power cut can keep the row and lose the file
            return None
        return replace(outcome, model=responses.pop("model").tobytes(), responses=responses)

    def put(self, key: str, outcome: Outcome) -> None:
        plain = {
            name: value
            for name, value in vars(outcome).items()
            if name not in ("responses", "model")
        }
        files = bool(outcome.responses or outcome.model)
        if files:  # these can pass SQLite's limit on the size of a value
            arrays: Any = {"model": np.frombuffer(outcome.model, np.uint8), **outcome.responses}
            np.savez(self.folder / f"{key}.npz", **arrays)
        self._db.execute(
            "INSERT OR REPLACE INTO fits VALUES (?, ?, ?)", (key, json.dumps(plain), files)
        )

    def drop_failures(self) -> None:
        """So that resuming tries them again, once their cause is gone."""
        fits = self._db.execute("SELECT key, outcome FROM fits").fetchall()
        failed = [(key,) for key, outcome in fits if Outcome(**json.loads(outcome)).failed]
        self._db.executemany("DELETE FROM fits WHERE key = ?", failed)

    def close(self) -> None:
        self._opened.close()

    def remove(self) -> None:
        self._db.close()
        (self.folder / "fits.sqlite").unlink(
            missing_ok=True
        )  # under the lock, so that no resume finds half of it
        self.close()
        shutil.rmtree(self.folder, ignore_errors=True)


def has_journal(folder: Path) -> bool:
    return (folder / "fits.sqlite").exists()


def sweep(journals: Path) -> None:
    """Remove the journals of processes that were killed before they had a run. Nothing could ever resume them."""
    for folder in journals.glob("[0-9a-f]" * 32):
        with suppress(OSError):  # which includes a lock that is held
            if (
                not (folder / _PLACED).exists()
                and time() - folder.stat().st_mtime > _STARTING_SECONDS
            ):
                with _lock(folder):
                    shutil.rmtree(folder)


def _lock(folder: Path) -> BaseFileLock:
    """SQLite's own lock can turn away both of two processes that start together."""
    return FileLock(folder / "lock", timeout=0, thread_local=False)
