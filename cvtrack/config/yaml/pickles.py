"""Pickles inside an experiment file, for objects that cannot be written as settings.

The features are left out of them, and put back on loading.
"""

import base64
import io
import pickle
import zlib
from typing import Any

import cloudpickle

from cvtrack.common.errors import describe_error
from cvtrack.common.validation import KeyPath
from cvtrack.exceptions import OptionError

MOVED_CLASSES = {
    "cvtrack.spec.space.Choices": "cvtrack.config.space.Choices",
    "cvtrack.spec.objects.Seeded": "cvtrack.config.yaml.load_objects.Seeded",
    "cvtrack.reproduction.substitutes.StoredSplits": (
        "cvtrack.api.reproduce.substitutes.StoredSplits"
    ),
}
"""Where to find the classes that stored pickles name by their place in 0.2.0."""


def to_pickle_text(value: object, X: object) -> str:
    class Pickler(cloudpickle.Pickler):
        def persistent_id(self, part: object) -> str | None:
            return "X" if part is X else None

    buffer = io.BytesIO()
    Pickler(buffer).dump(value)
    return base64.b64encode(zlib.compress(buffer.getvalue())).decode()


def from_pickle_text(text: str, X: object, path: KeyPath) -> Any:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, name: object) -> object:
            return X

        def find_class(self, module: str, name: str) -> Any:
            if moved := MOVED_CLASSES.get(f"{module}.{name}"):
                module, _, name = moved.rpartition(".")
            return super().find_class(module, name)

    try:
        return Unpickler(io.BytesIO(zlib.decompress(base64.b64decode(text)))).load()
    except Exception as error:  # a pickle runs code, which may raise anything
        raise OptionError(
            path,
            f"is a pickle that does not load here ({describe_error(error)}). Use the Python "
            "version and packages that it was stored with, and put the modules that it needs in "
            "this folder.",
        ) from error
