"""Writing a fitted estimator as an MLflow model folder, and reading it back.

`mlflow.sklearn.save_model` is not used, since it serves only labels and warns about every pickle.
"""

import json
import pickle
import platform
import shutil
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

import mlflow.pyfunc
import sklearn
import skops.io
from mlflow.models import Model

from cvtrack.common.packages import distributions_of
from cvtrack.common.pickling import pickle_by_value
from cvtrack.common.types import Estimator
from cvtrack.config.yaml.trust import is_known_in_model
from cvtrack.data.tasks.task import Task
from cvtrack.exceptions import InputError
from cvtrack.tracking.model import pyfunc_loader
from cvtrack.tracking.model.inputs import LAYOUT_VERSION, describe_model, drop_rare_levels

_SKOPS_FILE = "model.skops"
_PICKLE_FILE = "model.pkl"
ESTIMATOR_FILES = (_SKOPS_FILE, _PICKLE_FILE)

# Python imports a name once, and one process may load models of several ages.
_LOADER_MODULE = f"cvtrack_serving_{LAYOUT_VERSION}"
_ALWAYS_NEEDED = ("mlflow", "numpy", "pandas", "scikit-learn", "scipy")
_IF_TRUSTED = "If you trust whoever can write to that MLflow store, pass `trust=True` or `--trust`."


class Written(NamedTuple):
    file: str
    library: str
    trusted_types: list[str] | None
    packages: Collection[str]
    """Those that loading it imports."""


def write_estimator(folder: Path, estimator: Estimator) -> Written:
    """Store an estimator in one file: with skops if all its types are known, or else pickled."""
    pickled = pickle_by_value(estimator)
    if not pickled.user_code and (with_skops := _dump_with_skops(estimator)):
        file, library, (content, types) = _SKOPS_FILE, "skops", with_skops
    else:
        file, library, content, types = _PICKLE_FILE, "cloudpickle", pickled.content, None
    (folder / file).write_bytes(content)
    return Written(file, library, types, pickled.packages)


def write_model(folder: Path, model: Model, estimator: Estimator, X: Any, task: Task) -> None:
    """Fill a folder with the estimator, and with all that serving it needs."""
    file, library, types, packages = write_estimator(folder, estimator)
    model.signature, layout = describe_model(X, task)
    drop_rare_levels(layout, X, estimator)
    (folder / pyfunc_loader.LAYOUT_FILE).write_text(
        json.dumps(layout, default=str), encoding="utf-8"
    )
    (folder / "code").mkdir()
    shutil.copyfile(pyfunc_loader.__file__, folder / "code" / f"{_LOADER_MODULE}.py")
    _write_environment(folder, {*_ALWAYS_NEEDED, library, layout["library"], *packages})

    mlflow.pyfunc.add_to_model(
        model, _LOADER_MODULE, code="code", conda_env="conda.yaml", python_env="python_env.yaml"
    )
    model.add_flavor(
        "sklearn",
        pickled_model=file,
        serialization_format=library,
        sklearn_version=sklearn.__version__,
        skops_trusted_types=types,
    )
    model.model_size_bytes = (folder / file).stat().st_size
    model.save(folder / "MLmodel")


def read_model(folder: Path, uri: str, *, trust: bool) -> Estimator:
    """Return the estimator. The folder's code is never run, and its trusted types are ignored."""
    skops_file, pickle_file = folder / _SKOPS_FILE, folder / _PICKLE_FILE
    if skops_file.exists():
        types = skops.io.get_untrusted_types(file=skops_file)
        if not trust and (unknown := [name for name in types if not is_known_in_model(name)]):
            raise InputError(
                f"The model {uri} holds types that are not known to be safe: {unknown}. "
                f"{_IF_TRUSTED}"
            )
        return skops.io.load(skops_file, trusted=types)
    if not pickle_file.exists():
        raise InputError(
            f"{uri} is not a scikit-learn model. Give the URI of an evaluation's final model."
        )
    if not trust:
        raise InputError(
            f"The model {uri} is a pickle, and loading a pickle can run any code. {_IF_TRUSTED}"
        )
    return pickle.loads(pickle_file.read_bytes())


def _dump_with_skops(estimator: Estimator) -> tuple[bytes, list[str]] | None:
    """Return the file's content and the types to trust, or None if skops will not do."""
    try:
        content = skops.io.dumps(estimator)
        types = skops.io.get_untrusted_types(data=content)
        if not all(map(is_known_in_model, types)):
            return None
        skops.io.loads(content, trusted=types)  # skops writes some objects that it cannot read
    except Exception:  # whatever an estimator's own methods raise, a pickle may still do
        return None
    return content, types


def _write_environment(folder: Path, packages: set[str]) -> None:
    pins = [distribution.pin for distribution in distributions_of(packages)]
    python = platform.python_version()
    (folder / "requirements.txt").write_text("\n".join(pins) + "\n", encoding="utf-8")
    environments = {
        "python_env.yaml": {
            "python": python,
            "build_dependencies": ["pip"],
            "dependencies": ["-r requirements.txt"],
        },
        "conda.yaml": {
            "channels": ["conda-forge"],
            "dependencies": [f"python={python}", "pip", {"pip": pins}],
        },
    }
    for name, environment in environments.items():  # JSON is YAML too
        (folder / name).write_text(json.dumps(environment, indent=2), encoding="utf-8")
