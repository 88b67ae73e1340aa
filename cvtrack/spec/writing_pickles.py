"""Pickles inside an experiment file, for what cannot be spelled. The features are left out, and put back."""

import base64
import io
import pickle
import zlib
from typing import Any

import cloudpickle

from cvtrack.errors import KeyedError, describe
from cvtrack.spec.yaml_text import KeyPath


def pickled(value: Any, X: Any) -> str:
    class Pickler(cloudpickle.Pickler):
        def persistent_id(self, part: Any) -> str | None:
            return "X" if part is X else None

    buffer = io.BytesIO()
    Pickler(buffer).dump(value)
    return base64.b64encode(zlib.compress(buffer.getvalue())).decode()


def unpickled(text: str, X: Any, at: KeyPath) -> Any:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, name: Any) -> Any:
            return X

    try:
        return Unpickler(io.BytesIO(zlib.decompress(base64.b64decode(text)))).load()
    except Exception as error:  # a pickle runs code, which may raise anything
        raise KeyedError(
            at,
            f"is a pickle that does not load here ({describe(error)}). Use the Python version and "
            "packages that it was stored with, and put the modules that it needs in this folder.",
        ) from error
