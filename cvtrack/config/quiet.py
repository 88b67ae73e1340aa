"""Optuna announces every study and trial. cvtrack reports them itself."""

import logging
import warnings
from collections.abc import Iterator

from optuna.exceptions import ExperimentalWarning

from cvtrack.common.host import shared_change


@shared_change
def quiet_optuna() -> Iterator[None]:
    logger = logging.getLogger("optuna")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings(
                "ignore", "Choices for a categorical"
            )  # about storages, and ours is in memory
            warnings.filterwarnings("ignore", "Argument ``group``", ExperimentalWarning)
            yield
    finally:
        logger.setLevel(level)
