"""Write a fitted estimator as an MLflow model folder, and read it back.

`mlflow.sklearn.save_model` is not used: it serves labels only, and warns about every pickle.
"""

import json
import pickle
import platform
import shutil
import sys
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import mlflow.pyfunc
import sklearn
import skops.io
from mlflow.models import Model

from cvtrack.common.pickling import pickle_by_value
from cvtrack.config.yaml.trust import is_known_in_model
from cvtrack.data.tasks.task import Target
from cvtrack.exceptions import InputError
from cvtrack.tracking.model import pyfunc_loader as serving
from cvtrack.tracking.model.inputs import LAYOUT_VERSION, describe_model, drop_rare_levels

_SKOPS_FILE = "model.skops"
_PICKLE_FILE = "model.pkl"
ESTIMATOR_FILES = (_SKOPS_FILE, _PICKLE_FILE)
# Python imports a name once, and one process may load models of several ages.
_LOADER = f"cvtrack_serving_{LAYOUT_VERSION}"
ALWAYS_NEEDED = ("mlflow", "numpy", "pandas", "scikit-learn", "scipy")


def write_model(folder: Path, model: Model, estimator: Any, X: Any, target: Target) -> None:
    """Fill `folder`. The estimator is stored with skops if it holds only known types, and as a pickle otherwise."""
    pickled = pickle_by_value(estimator)
    safe = None if pickled.user_code else _skops(estimator)
    content, types = safe or (pickled.content, None)
    file, storage = (_SKOPS_FILE, "skops") if safe else (_PICKLE_FILE, "cloudpickle")
    (folder / file).write_bytes(content)

    model.signature, layout = describe_model(X, target)
    drop_rare_levels(layout, X, estimator)
    (folder / serving.LAYOUT_FILE).write_text(json.dumps(layout, default=str), encoding="utf-8")
    (folder / "code").mkdir()
    shutil.copyfile(serving.__file__, folder / "code" / f"{_LOADER}.py")
    _write_environment(
        folder, {*ALWAYS_NEEDED, storage}, pickled.packages - sys.stdlib_module_names - {"sklearn"}
    )

    mlflow.pyfunc.add_to_model(
        model, _LOADER, code="code", conda_env="conda.yaml", python_env="python_env.yaml"
    )
    model.add_flavor(
        "sklearn",
        pickled_model=file,
        serialization_format=storage,
        sklearn_version=sklearn.__version__,
        skops_trusted_types=types,
    )
    model.model_size_bytes = len(content)
    model.save(folder / "MLmodel")


def read_model(folder: Path, uri: str, *, trust: bool) -> Any:
    """The estimator. The folder's code is never run, and its own list of trusted types counts for nothing."""
    remedy = "If you trust whoever can write to that MLflow store, pass `trust=True` or `--trust`."
    if (file := folder / _SKOPS_FILE).exists():
        types = skops.io.get_untrusted_types(file=file)
        if not trust and (unknown := [name for name in types if not is_known_in_model(name)]):
            raise InputError(
                f"The model {uri} holds types that are not known to be safe: {unknown}. {remedy}"
            )
        return skops.io.load(file, trusted=types)
    if not (file := folder / _PICKLE_FILE).exists():
        raise InputError(
            f"{uri} is not a scikit-learn model. Give the URI of an evaluation's final model."
        )
    if not trust:
        raise InputError(
            f"The model {uri} is a pickle, and loading a pickle can run any code. {remedy}"
        )
    return pickle.loads(file.read_bytes())


def _skops(estimator: Any) -> tuple[bytes, list[str]] | None:
    try:
        content = skops.io.dumps(estimator)
        types = skops.io.get_untrusted_types(data=content)
        if not all(map(is_known_in_model, types)):
            return None
        skops.io.loads(content, trusted=types)  # skops writes some objects that it cannot read.
    except Exception:  # Whatever an estimator's own state methods raise, a pickle will still do.
        return None
    return content, types


def _write_environment(folder: Path, distributions: set[str], packages: frozenset[str]) -> None:
    pins = sorted({pin for name in distributions | packages for pin in pins_of(name)})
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
    for name, environment in environments.items():
        (folder / name).write_text(
            json.dumps(environment, indent=2), encoding="utf-8"
        )  # JSON is YAML.


@cache
def pins_of(name: str) -> list[str]:
    """The exact requirements that provide a distribution or an importable package."""
    try:
        return [f"{name}=={metadata.version(name)}"]
    except metadata.PackageNotFoundError:
        # Reads every installed distribution, so it is kept for packages such as xgboost from xgboost-cpu.
        return [
            f"{found}=={metadata.version(found)}"
            for found in metadata.packages_distributions().get(name, ())
        ]
