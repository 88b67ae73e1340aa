"""The names under which classes and functions can be imported."""

import sys
from typing import Any

import numpy as np


def name_of(value: Any) -> str | None:
    """The shortest dotted name that gives this very object in another process, if there is one."""
    if not callable(value):
        return None
    path = getattr(value, "__qualname__", None) or getattr(value, "__name__", None)
    home = getattr(value, "__module__", None)
    if isinstance(value, np.ufunc):
        modules = ["numpy", "scipy.special"]
    elif isinstance(home, str) and home != "__main__":
        # A library's private modules move between versions. The user's own module is named as it is.
        modules = [home.partition("._")[0], home]
        modules = (
            [home.partition(".")[0], *modules] if home.startswith(("numpy", "pandas")) else modules
        )
    else:
        return None
    for module in modules if isinstance(path, str) else ():
        found: Any = sys.modules.get(module)
        for step in str(path).split("."):
            found = getattr(found, step, None)
        if found is value:
            return f"{module}.{path}"
    return None
