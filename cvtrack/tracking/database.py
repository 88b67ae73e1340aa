"""Refusing a database that MLflow's client would change by opening it.

The client migrates an older database in place, even to read it. The older MLflow can then no longer open it.
"""

import os
from pathlib import Path

from cvtrack.common.messages import redact
from cvtrack.exceptions import InputError

_DATABASES = ("sqlite", "postgresql", "mysql", "mssql")


def check_schema(uri: str, may_create: bool) -> None:
    """Raise `InputError` if the URI names a database that the installed MLflow cannot use as it is.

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
        has_tables = not {"experiments", "runs", "registered_models"}.isdisjoint(
            inspect(connection).get_table_names()
        )
    if not has_tables and not revision and may_create:
        return
    shown = redact(uri)
    if not has_tables:
        raise InputError(
            f"The database at {shown} is not an MLflow store. Name another with --tracking-uri."
        )

    migrations = ScriptDirectory(Path(mlflow.__file__).parent / "store" / "db_migrations")
    if revision == migrations.get_current_head():
        return
    through_server = (
        "Reach it through its own `mlflow server`, with --tracking-uri http://HOST:PORT."
    )
    if revision and revision not in {
        migration.revision for migration in migrations.walk_revisions()
    }:
        raise InputError(
            f"The store at {shown} was made by an MLflow newer than this one ({mlflow.__version__}). "
            f"{through_server} Or upgrade MLflow here."
        )
    raise InputError(
        f"The store at {shown} was made by an MLflow older than this one ({mlflow.__version__}). Opening it would "
        f"migrate it, and the older MLflow could no longer use it, so it was left as it is. {through_server} "
        f"Or back it up, and run: mlflow db upgrade {shown}"
    )


def check_registry_schema() -> None:
    """Do the same for a model registry that is set apart from the tracking store."""
    import mlflow

    uri = mlflow.get_registry_uri()
    if uri != mlflow.get_tracking_uri() or "MLFLOW_REGISTRY_URI" in os.environ:
        check_schema(uri, may_create=True)
