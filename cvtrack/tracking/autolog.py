"""With `mlflow.autolog()` on, each fit or metric in this process would make a stray run."""

import sys
from collections.abc import Iterator

from cvtrack.common.host import shared_change


@shared_change
def autolog_paused() -> Iterator[None]:
    if "mlflow" not in sys.modules:
        yield
        return
    from mlflow.utils.autologging_utils import disable_autologging

    with disable_autologging():
        yield
