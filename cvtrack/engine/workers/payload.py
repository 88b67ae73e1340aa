"""What a worker process is sent before its first fit, and what it keeps between fits."""

import pickle
from dataclasses import dataclass
from functools import cache

import numpy as np

from cvtrack.common.pickling import Name, Pickled, code_installed, pickle_by_name, pickle_code
from cvtrack.engine.fit.pipeline_cache import Cache
from cvtrack.engine.fit.run_fit import run_fit
from cvtrack.engine.messages import Fit, Outcome, Setting
from cvtrack.exceptions import InputError, describe


@dataclass(frozen=True, eq=False)
class Payload:
    """A pickled setting, with the user's code that it needs."""

    code: Pickled
    setting: bytes
    arrays: list[np.ndarray]
    """The memory of the setting's arrays, kept apart so that local workers can share one copy."""

    @classmethod
    def of(cls, setting: Setting) -> "Payload":
        buffers: list[pickle.PickleBuffer] = []
        try:
            pickled = pickle_by_name(setting, buffers)
        except Exception as error:
            raise _cannot_send(error) from error
        arrays = [np.frombuffer(buffer.raw(), np.uint8) for buffer in buffers]
        return cls(_code(pickled.user_code, frozenset()), pickled.content, arrays)


class ExtraCode:
    """The user's code that a fit needs beyond the payload's, as when a model function picks another class."""

    def __init__(self, payload: Payload) -> None:
        sent = payload.code.user_code
        self._pickled = cache(lambda names: _code(names, sent).content)

    def of(self, fit: Fit) -> bytes:
        return self._pickled(fit.candidate.pickled.user_code)


class WorkerState:
    """One evaluation in a worker process."""

    def __init__(self, payload: Payload, cache_bytes: int) -> None:
        self._code = pickle.loads(payload.code.content)
        self._cache = Cache(cache_bytes)
        with code_installed(self._code):
            self.setting: Setting = pickle.loads(payload.setting, buffers=payload.arrays)

    def run(self, fit: Fit, extra_code: bytes) -> Outcome:
        with code_installed(self._code), code_installed(pickle.loads(extra_code)):
            return run_fit(fit, self.setting, self._cache)


def _code(names: frozenset[Name], sent: frozenset[Name]) -> Pickled:
    try:
        return pickle_code(names, sent)
    except Exception as error:
        raise _cannot_send(error) from error


def _cannot_send(error: Exception) -> InputError:
    return InputError(
        f"A model, a scorer or the data cannot be sent to the workers. {describe(error)}. Your own "
        "code is sent as it is in memory, with the module variables that it uses. Create that "
        "object inside `fit`, or pass n_jobs=0."
    )
