"""Whose name goes on a run."""

import getpass
import os
from contextlib import suppress


def user_name() -> str:
    """The MLflow login, since on a shared machine everyone may be root. Without one, the system's user."""
    login, password = (
        os.environ.get(f"MLFLOW_TRACKING_{it}", "") for it in ("USERNAME", "PASSWORD")
    )
    if login and password not in ("", login):  # some servers take a token in place of the name
        return login
    with suppress(OSError, KeyError):  # a container's user may have no name
        return getpass.getuser()
    return ""
