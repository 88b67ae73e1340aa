"""An estimator that costs time but no CPU."""

import os
import time
import zlib
from contextlib import suppress
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

LOG = "SLEEPER_LOG"
"""Where this variable names a file, each fit adds its process id and a checksum of its inputs to it.

While a file beside it, with the suffix `.limit`, holds a number, no fit ends once the log has that many lines.
"""


def _hold(log):
    with suppress(FileNotFoundError):
        while log.read_text().count("\n") >= int(log.with_suffix(".limit").read_text()):
            time.sleep(0.02)


class Sleeper(ClassifierMixin, BaseEstimator):
    """Cuts a mix of the first two columns at its training mean."""

    def __init__(self, mix=0.5, seconds=0.0):
        self.mix, self.seconds = mix, seconds

    def fit(self, X, y):
        mixed = self._mixed(X)
        if log := os.environ.get(LOG):
            with open(log, "a") as file:
                file.write(f"{os.getpid()} {zlib.crc32(mixed.tobytes())}\n")
            _hold(Path(log))
        time.sleep(self.seconds)
        self.classes_, self.cut_ = np.unique(y), mixed.mean()
        return self

    def decision_function(self, X):
        return self._mixed(X) - self.cut_

    def predict(self, X):
        return self.classes_[(self.decision_function(X) > 0).astype(int)]

    def _mixed(self, X):
        return np.asarray(X, float)[:, :2] @ [1 - self.mix, self.mix]
