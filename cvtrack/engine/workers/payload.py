"""What a worker process is sent before its first fit, and what it keeps between fits."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from cvtrack.common.errors import describe_error
from cvtrack.common.pickling import Name, Pickled, code_installed, pickle_by_name, pickle_code
from cvtrack.engine.fit.pipeline_cache import PrefixCache
from cvtrack.engine.fit.run_fit import run_fit
from cvtrack.engine.messages import Fit, FitContext, Outcome
from cvtrack.exceptions import InputError


@dataclass(frozen=True, eq=False)
class Payload:
    """A pickled `FitContext`, with the user's code that it needs."""

    code: Pickled
    context: bytes
    arrays: list[np.ndarray]
    """The memory of the context's arrays, kept apart so that local workers can share one copy."""

    @classmethod
    def of(cls, context: FitContext) -> "Payload":
        buffers: list[pickle.PickleBuffer] = []
        with _sending():
            pickled = pickle_by_name(context, buffers)
            code = pickle_code(pickled.user_code)
        return cls(
            code, pickled.content, [np.frombuffer(buffer.raw(), np.uint8) for buffer in buffers]
        )


class ExtraCode:
    """The user's code that a fit needs beyond the payload's, as when a trial picks a class."""

    def __init__(self, payload: Payload) -> None:
        self._already_sent = payload.code.user_code
        self._pickles: dict[frozenset[Name], bytes] = {}

    def of(self, fit: Fit) -> bytes:
        names = fit.candidate.pickled.user_code
        if names not in self._pickles:
            with _sending():
                self._pickles[names] = pickle_code(names, self._already_sent).content
        return self._pickles[names]


class WorkerState:
    """One evaluation in a worker process."""

    def __init__(self, payload: Payload, cache_bytes: int) -> None:
        self._code = pickle.loads(payload.code.content)
        self._cache = PrefixCache(cache_bytes)
        with code_installed(self._code):
            self.context: FitContext = pickle.loads(payload.context, buffers=payload.arrays)

    def run(self, fit: Fit, extra_code: bytes) -> Outcome:
        with code_installed(self._code), code_installed(pickle.loads(extra_code)):
            return run_fit(fit, self.context, self._cache)


@contextmanager
def _sending() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise InputError(
            "A model, a scorer or the data cannot be sent to the workers. "
            f"{describe_error(error)}. Your own code is sent as it is in memory, with the module "
            "variables that it uses. Create that object inside `fit`, or pass n_jobs=0."
        ) from error
