"""The journal: every finished fit, kept on local disk until MLflow holds the whole evaluation."""

import json
import os
import re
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
from platformdirs import user_state_path

from cvtrack.engine.messages import Outcome
from cvtrack.exceptions import InputError

JOURNAL_FORMAT = 2

_DATABASE = "fits.sqlite"
_HAS_RUN = "placed"
_STARTING_SECONDS = 60
_SET_UP = """
    PRAGMA locking_mode = EXCLUSIVE;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    BEGIN EXCLUSIVE;
    CREATE TABLE IF NOT EXISTS notes (name TEXT PRIMARY KEY, value TEXT);
    CREATE TABLE IF NOT EXISTS fits (key TEXT PRIMARY KEY, outcome TEXT, files INTEGER);
    COMMIT;
"""


class Journal:
    """The outcomes of fits by their keys, and named notes.

    It holds a lock on its folder until it is closed, or its process dies.
    """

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
                folder / _DATABASE, isolation_level=None, check_same_thread=False
            )
            opened.callback(self._db.close)
            self._db.executescript(_SET_UP)
            if self.setdefault("format", JOURNAL_FORMAT) > JOURNAL_FORMAT:
                raise InputError(
                    "A newer cvtrack started this evaluation. Resume it with that version."
                )
            # Format 2 only adds fields, but 0.2.0 could not read those that follow.
            self._db.execute("UPDATE notes SET value = ? WHERE name = 'format'", (JOURNAL_FORMAT,))
            self._opened = opened.pop_all()

    def mark_has_run(self) -> None:
        """Note that an MLflow run may lead here from now on. Any thread may call this."""
        (self.folder / _HAS_RUN).touch()

    @property
    def has_run(self) -> bool:
        return (self.folder / _HAS_RUN).exists()

    def setdefault(self, name: str, value: Any) -> Any:
        """Note a JSON value, unless there is a note of that name. Return the note."""
        self._db.execute("INSERT OR IGNORE INTO notes VALUES (?, ?)", (name, json.dumps(value)))
        return self.note(name)

    def note(self, name: str) -> Any:
        """Return the note of that name, or None."""
        row = self._db.execute("SELECT value FROM notes WHERE name = ?", (name,)).fetchone()
        return row and json.loads(row[0])

    def get(self, key: str) -> Outcome | None:
        row = self._db.execute("SELECT outcome, files FROM fits WHERE key = ?", (key,)).fetchone()
        if not row:
            return None
        text, has_file = row
        outcome = Outcome(**json.loads(text))
        if not has_file:
            return outcome
        try:
            with np.load(self.folder / f"{key}.npz") as file:
                arrays: Any = dict(file)
        except (OSError, ValueError, EOFError, BadZipFile):
            return None  # a power cut can keep the row and lose the file
        model, features = arrays.pop("model").tobytes(), arrays.pop("features", None)
        return replace(outcome, model=model, features=features, responses=arrays)

    def put(self, key: str, outcome: Outcome) -> None:
        small_fields = vars(outcome).copy()
        del small_fields["responses"], small_fields["model"], small_fields["features"]
        # Those can pass SQLite's limit on the size of a value.
        has_file = bool(outcome.responses or outcome.model)
        if has_file:
            arrays: Any = {"model": np.frombuffer(outcome.model, np.uint8), **outcome.responses}
            if outcome.features is not None:
                arrays["features"] = outcome.features
            np.savez(self.folder / f"{key}.npz", **arrays)
        row = key, json.dumps(small_fields), has_file
        self._db.execute("INSERT OR REPLACE INTO fits VALUES (?, ?, ?)", row)

    def drop_failures(self) -> None:
        """Forget the failed fits, so that resuming tries them again once their cause is gone."""
        fits = self._db.execute("SELECT key, outcome FROM fits").fetchall()
        outcomes = {key: Outcome(**json.loads(text)) for key, text in fits}
        failed = [(key,) for key, outcome in outcomes.items() if outcome.failed or outcome.has_nan]
        self._db.executemany("DELETE FROM fits WHERE key = ?", failed)

    def close(self) -> None:
        self._opened.close()

    def remove(self) -> None:
        """Close the journal, and delete its folder."""
        self._db.close()
        # The database goes while the lock is held, so that no resume finds half of a journal.
        (self.folder / _DATABASE).unlink(missing_ok=True)
        self.close()
        shutil.rmtree(self.folder, ignore_errors=True)


def cvtrack_home() -> Path:
    """Return the folder for local state, which is outside any checkout."""
    return Path(os.environ.get("CVTRACK_HOME") or user_state_path("cvtrack")).absolute()


def journals_folder() -> Path:
    """Return the folder that holds each evaluation's journal, under the evaluation's key."""
    return cvtrack_home() / "journals"


def find_journal(key: str) -> Path | None:
    """Return the folder of a journal, if it exists. The key is from a tag, so may be any text."""
    folder = journals_folder() / key
    return folder if re.fullmatch("[0-9a-f]{32}", key) and (folder / _DATABASE).exists() else None


def remove_orphaned_journals() -> None:
    """Remove the journals of processes that were killed before they had a run to resume."""
    for folder in journals_folder().glob("[0-9a-f]" * 32):
        with suppress(OSError):  # which includes a lock that is held
            is_starting = time() - folder.stat().st_mtime <= _STARTING_SECONDS
            if not is_starting and not (folder / _HAS_RUN).exists():
                with _lock(folder):
                    shutil.rmtree(folder)


def _lock(folder: Path) -> BaseFileLock:
    # SQLite's own lock can turn away both of two processes that start together.
    return FileLock(folder / "lock", timeout=0, thread_local=False)
