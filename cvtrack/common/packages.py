"""The installed packages, and the names under which their contents can be imported."""

import os
import re
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

_METADATA_FOLDER = re.compile(r"([\w.]+)-(\d[\w.+!]*)(?:-py[\d.]+)?\.(?:dist|egg)-info")
_KNOWN_PROVIDERS = {"sklearn": "scikit-learn"}


@dataclass(frozen=True)
class Distribution:
    """One installed distribution."""

    name: str
    version: str
    folder: Path
    """Its `.dist-info` folder."""

    @property
    def pin(self) -> str:
        return f"{self.name}=={self.version}"

    def is_from_index(self) -> bool:
        """Return whether it came from a package index, and not from a folder or a repository."""
        details = metadata.PathDistribution(self.folder)
        installer = details.read_text("INSTALLER") or "conda"
        return details.read_text("direct_url.json") is None or "conda" in installer


def installed_distributions() -> dict[str, Distribution]:
    """Return all that are installed, by normalized name.

    They are read from the names of the metadata folders. Parsing what is in those takes a second.
    """
    found: dict[str, Distribution] = {}
    for folder in sys.path:
        with suppress(OSError):
            for match in filter(None, map(_METADATA_FOLDER.fullmatch, os.listdir(folder or "."))):
                name = _normalize(match[1])
                found.setdefault(name, Distribution(name, match[2], Path(folder, match[0])))
    return found


def distributions_of(names: Iterable[str]) -> list[Distribution]:
    """Return the installed distributions that have these names, or that provide these packages."""
    installed = installed_distributions()
    providers = {_provider(name, installed) for name in set(names) - sys.stdlib_module_names}
    return [installed[name] for name in sorted(providers & installed.keys())]


def versions_of(names: Iterable[str]) -> dict[str, str]:
    """Return the version of each of `distributions_of(names)`."""
    return {found.name: found.version for found in distributions_of(names)}


def import_name(value: object) -> str | None:
    """Return the shortest dotted name that gives this very class or function in another process."""
    import numpy as np

    name = getattr(value, "__qualname__", None) or getattr(value, "__name__", None)
    if not callable(value) or not isinstance(name, str):
        return None
    home = getattr(value, "__module__", None)
    if isinstance(value, np.ufunc):
        modules = ["numpy", "scipy.special"]
    elif isinstance(home, str) and home != "__main__":
        # A library's private modules move between versions, so its public one is tried first.
        modules = [home.partition("._")[0], home]
        if home.startswith(("numpy", "pandas")):
            modules.insert(0, home.partition(".")[0])
    else:
        return None
    return next((f"{module}.{name}" for module in modules if look_up(module, name) is value), None)


def look_up(module: str, qualified_name: str) -> Any:
    """Return what a loaded module holds under a dotted name, or None. "" gives the module."""
    found = sys.modules.get(module)
    for part in filter(None, qualified_name.split(".")):
        found = getattr(found, part, None)
    return found


def _provider(package: str, installed: Mapping[str, Distribution]) -> str:
    name = _KNOWN_PROVIDERS.get(package) or _normalize(package)
    if name in installed:
        return name
    prefixes = [f"\n{package}/".encode(), f"\n{package}.".encode()]
    # Similar names come first: `xgboost` is provided by `xgboost-cpu`.
    for candidate in sorted(installed, key=lambda candidate: name not in candidate):
        with suppress(OSError):
            files = b"\n" + (installed[candidate].folder / "RECORD").read_bytes()
            if any(prefix in files for prefix in prefixes):
                return candidate
    return name


def _normalize(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()
