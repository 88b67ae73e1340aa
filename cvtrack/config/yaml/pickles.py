"""Pickles inside an experiment file, for what cannot be spelled. The features are left out, and put back."""

import base64
import io
import pickle
import zlib
from typing import Any

import cloudpickle

from cvtrack.config.yaml.document import KeyPath
from cvtrack.exceptions import KeyedError, describe

MOVED_CLASSES = {
    "cvtrack.spec.space.Choices": "cvtrack.config.space:Choices",
    "cvtrack.spec.objects.Seeded": "cvtrack.config.yaml.load_objects:Seeded",
    "cvtrack.reproduction.substitutes.StoredSplits": "cvtrack.api.reproduce.substitutes:StoredSplits",
}
"""Where to find the classes that stored pickles name by their place in 0.2.0."""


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

        def find_class(self, module: str, name: str) -> Any:
            return super().find_class(
                *MOVED_CLASSES.get(f"{module}.{name}", f"{module}:{name}").split(":")
            )

    try:
        return Unpickler(io.BytesIO(zlib.decompress(base64.b64decode(text)))).load()
    except Exception as error:  # a pickle runs code, which may raise anything
        raise KeyedError(
            at,
            f"is a pickle that does not load here ({describe(error)}). Use the Python version and "
            "packages that it was stored with, and put the modules that it needs in this folder.",
        ) from error
