"""Where this cvtrack came from, so that another environment can install the same one."""

import json
import tomllib
from importlib import metadata
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit
from urllib.request import url2pathname

from cvtrack.common.hashing import short_hash
from cvtrack.exceptions import CvtrackError

_ROOT = Path(__file__).resolve().parents[3]


def cvtrack_requirement() -> str:
    """Return one line of a requirements file: a git commit, an archive with its hash, or a folder.

    It holds no credentials, and is never the bare name, which on an index could be anyone's
    package. MLflow reuses an environment while its requirements read the same. A folder's path does
    not change with its code, so a folder is installed as editable, and no stale copy can exist.

    Raises:
        CvtrackError: If the installer kept no record of the source, or that source is gone.
    """
    # Code that runs from a checkout need not be the copy that is installed.
    if _is_checkout(_ROOT):
        return f"-e {_ROOT.as_uri()}"
    for distribution in metadata.distributions(name="cvtrack", path=[str(_ROOT)]):
        if record := distribution.read_text("direct_url.json"):
            return requirement_from(json.loads(record))
    raise _cannot_pin("its installer kept no record of the source")


def requirement_from(record: dict[str, Any]) -> str:
    """Return the requirement for the content of a `direct_url.json` (PEP 610)."""
    parts = urlsplit(record["url"])
    # Tokens travel as user names, passwords and queries. Only SSH needs its user name.
    user = f"{parts.username}@" if parts.scheme == "ssh" and parts.username else ""
    url = f"{parts.scheme}://{user}{parts.netloc.rpartition('@')[2]}{parts.path}"
    local = Path(url2pathname(parts.path)) if parts.scheme == "file" else None
    if local and not local.exists():
        raise _cannot_pin(f"it was installed from {local}, which is gone")

    digest = ""
    if vcs := record.get("vcs_info"):
        line = f"cvtrack @ {vcs['vcs']}+{url}@{vcs['commit_id']}"
    elif "dir_info" in record:
        line = f"-e {url}"
    else:
        line = f"cvtrack @ {url}"
        digest = record["archive_info"].get("hashes", {}).get("sha256", "")
        if local and not digest:  # uv records none
            digest = short_hash(local.read_bytes(), length=64)
    options = {"sha256": digest, "subdirectory": quote(record.get("subdirectory", ""))}
    fragment = "&".join(f"{key}={value}" for key, value in options.items() if value)
    return f"{line}#{fragment}" if fragment else line


def _is_checkout(folder: Path) -> bool:
    file = folder / "pyproject.toml"
    project = tomllib.loads(file.read_text("utf-8")).get("project", {}) if file.is_file() else {}
    return project.get("name") == "cvtrack"


def _cannot_pin(reason: str) -> CvtrackError:
    return CvtrackError(
        f"cvtrack cannot be pinned, as {reason}. Install it from its git URL, a wheel or a folder."
    )
