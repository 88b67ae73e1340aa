"""Where cvtrack keeps local state, outside any checkout."""

import os
from pathlib import Path

from platformdirs import user_state_path


def home() -> Path:
    return Path(os.environ.get("CVTRACK_HOME") or user_state_path("cvtrack")).absolute()


def journal_folder(key: str) -> Path:
    return home() / "journals" / key
