"""Optuna announces every study and trial. cvtrack reports them itself."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import optuna
from optuna.exceptions import ExperimentalWarning


@contextmanager
def quiet_optuna() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Choices for a categorical")  # about storages, and ours is in memory
            warnings.filterwarnings("ignore", "Argument ``group``", ExperimentalWarning)
            yield
    finally:
        optuna.logging.set_verbosity(verbosity)
