"""Where this cvtrack came from, so that another environment can install the same one."""

import hashlib
import json
import tomllib
from importlib import metadata
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit
from urllib.request import url2pathname

from cvtrack.exceptions import CvtrackError

_ROOT = Path(__file__).resolve().parents[3]


def cvtrack_requirement() -> str:
    """One line of a requirements file: a git commit, an archive with its hash, or a folder.

    It is never the bare name, which on an index could be anyone's package, and it holds no credentials. MLflow reuses
    an environment for as long as its requirements read the same. A commit or a hash changes with the code and a
    folder's path does not, so a folder is installed as editable, and no stale copy of it can exist.

    Raises:
        CvtrackError: If the installer kept no record of the source, or that was a local file which is gone.
    """
    project = _ROOT / "pyproject.toml"
    # Code that runs from a checkout need not be the copy that is installed, if one is.
    if (
        project.is_file()
        and tomllib.loads(project.read_text("utf-8")).get("project", {}).get("name") == "cvtrack"
    ):
        return f"-e {_ROOT.as_uri()}"
    for distribution in metadata.distributions(name="cvtrack", path=[str(_ROOT)]):
        if record := distribution.read_text("direct_url.json"):
            return requirement_from(json.loads(record))
    raise _unknown("its installer kept no record of the source")


def requirement_from(record: dict[str, Any]) -> str:
    """`record` is the content of `direct_url.json` (PEP 610)."""
    parts = urlsplit(record["url"])
    # Tokens travel as user names, passwords and queries. Over SSH the user name is part of the address.
    user = f"{parts.username}@" if parts.scheme == "ssh" and parts.username else ""
    url = f"{parts.scheme}://{user}{parts.netloc.rpartition('@')[2]}{parts.path}"
    local = Path(url2pathname(parts.path)) if parts.scheme == "file" else None
    if local and not local.exists():
        raise _unknown(f"it was installed from {local}, which is gone")

    fragments = {"subdirectory": quote(record.get("subdirectory", ""))}
    if vcs := record.get("vcs_info"):
        line = f"cvtrack @ {vcs['vcs']}+{url}@{vcs['commit_id']}"
    elif "dir_info" in record:
        line = f"-e {url}"
    else:
        digest = record["archive_info"].get("hashes", {}).get("sha256", "")
        if local and not digest:  # uv records none
            digest = hashlib.sha256(local.read_bytes()).hexdigest()
        line, fragments = f"cvtrack @ {url}", {"sha256": digest} | fragments
    fragment = "&".join(f"{key}={value}" for key, value in fragments.items() if value)
    return f"{line}#{fragment}" if fragment else line


def _unknown(why: str) -> CvtrackError:
    return CvtrackError(
        f"cvtrack cannot be pinned, as {why}. Install it from its git URL, a wheel or a folder."
    )
