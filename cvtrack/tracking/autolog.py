"""With `mlflow.autolog()` on, each fit or metric in this process would make a stray run."""

import sys
from contextlib import AbstractContextManager, nullcontext


def autolog_paused() -> AbstractContextManager[None]:
    if "mlflow" not in sys.modules:
        return nullcontext()
    from mlflow.utils.autologging_utils import disable_autologging

    return disable_autologging()
