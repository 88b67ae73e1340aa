"""Guarding a database against MLflow's client, which creates or migrates one just by opening it."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from cvtrack.common.text import redact
from cvtrack.exceptions import InputError

_DATABASES = ("sqlite", "postgresql", "mysql", "mssql")
_MLFLOW_TABLES = {"experiments", "runs", "registered_models"}
_THROUGH_SERVER = "Reach it through its own `mlflow server`, with --tracking-uri http://HOST:PORT."


def check_schema(uri: str, may_create: bool) -> None:
    """Raise `InputError` if a URI names a database that the installed MLflow cannot use as it is.

    With `may_create`, a database that has no MLflow tables yet is accepted.
    """
    if not uri.startswith(_DATABASES):
        return
    import mlflow
    from alembic.runtime.migration import MigrationContext
    from alembic.script import ScriptDirectory
    from sqlalchemy import NullPool, create_engine, inspect

    with create_engine(uri, poolclass=NullPool).connect() as connection:
        revision = MigrationContext.configure(connection).get_current_revision()
        tables = inspect(connection).get_table_names()
    shown = redact(uri)
    if _MLFLOW_TABLES.isdisjoint(tables):
        if may_create and not revision:
            return
        raise InputError(
            f"The database at {shown} is not an MLflow store. Name another with --tracking-uri."
        )

    migrations = ScriptDirectory(Path(mlflow.__file__).parent / "store" / "db_migrations")
    if revision == migrations.get_current_head():
        return
    known_revisions = {migration.revision for migration in migrations.walk_revisions()}
    if revision and revision not in known_revisions:
        raise InputError(
            f"The store at {shown} was made by an MLflow newer than this one "
            f"({mlflow.__version__}). {_THROUGH_SERVER} Or upgrade MLflow here."
        )
    raise InputError(
        f"The store at {shown} was made by an MLflow older than this one ({mlflow.__version__}). "
        "Opening it would migrate it, and the older MLflow could no longer use it, so it was left "
        f"as it is. {_THROUGH_SERVER} Or back it up, and run: mlflow db upgrade {shown}"
    )


def check_registry_schema() -> None:
    """Do the same for a model registry that is set apart from the tracking store."""
    import mlflow

    uri = mlflow.get_registry_uri()
    if uri != mlflow.get_tracking_uri() or "MLFLOW_REGISTRY_URI" in os.environ:
        check_schema(uri, may_create=True)


@contextmanager
def creation_guarded(path: Path) -> Iterator[None]:
    """Guard the opening of a SQLite store that may be missing or half made.

    MLflow's migrations survive neither a second process nor being cut short.
    """
    marker, lock = path.with_name(f"{path.name}.creating"), path.with_name(f"{path.name}.lock")
    # The order matters, since the marker is there before the store is.
    if path.exists() and not marker.exists():
        yield
        return
    with FileLock(lock):
        if marker.exists() and path.exists() and not _is_complete(path):
            path.unlink()
        if not path.exists():
            marker.touch()
        yield
        marker.unlink(missing_ok=True)
    with suppress(OSError):  # whoever still waits for it will find the store complete
        lock.unlink()


def _is_complete(path: Path) -> bool:
    """Return whether a store has its default experiment, which is the last thing to be made."""
    with closing(sqlite3.connect(path, timeout=20)) as db:
        has_table = db.execute("SELECT 1 FROM sqlite_master WHERE name = 'experiments'").fetchone()
        return bool(has_table and db.execute("SELECT 1 FROM experiments").fetchone())
