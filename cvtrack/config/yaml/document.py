"""Reading YAML into plain values, with the line of every key."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.scalarbool import ScalarBoolean

from cvtrack.common.validation import KeyPath
from cvtrack.exceptions import InputError

MAX_BYTES = 1_000_000
MAX_DEPTH = 60
MAX_VALUES = 200_000


@dataclass(frozen=True)
class Document:
    values: Any
    lines: dict[KeyPath, int]

    def line(self, path: KeyPath) -> int | None:
        """Return the line of a key, or else of the nearest key around it."""
        while path and path not in self.lines:
            path = path[:-1]
        return self.lines.get(path)


def read_yaml(file: Path) -> Document:
    try:
        with file.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}. Check the path.") from None
    if len(content) > MAX_BYTES:
        raise InputError(
            f"{file} is over {MAX_BYTES:,} bytes, the limit for an experiment file. Keep data in a "
            "table."
        )
    lines: dict[KeyPath, int] = {}
    return Document(_to_plain(_parse(content, file), (), lines, file), lines)


def _parse(content: bytes, file: Path) -> Any:
    yaml = YAML()
    yaml.max_depth = MAX_DEPTH
    try:
        return yaml.load(content)
    except MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = ", ".join(filter(None, (error.context, error.problem)))
        raise InputError(
            f"{file}{line}: this is not valid YAML: {problem}. Check indents, quotes and keys."
        ) from None
    except (YAMLError, ValueError, TypeError) as error:
        problem = " ".join(str(error).split())
        raise InputError(f"{file} cannot be read as YAML: {problem}. Save it as UTF-8.") from None


def _to_plain(node: Any, path: KeyPath, lines: dict[KeyPath, int], file: Path) -> Any:
    """Return a parsed node as plain values, and add the line of each of its keys to `lines`."""
    if len(path) > MAX_DEPTH or len(lines) > MAX_VALUES:
        raise InputError(
            f"With its aliases expanded, {file} passes the limit of {MAX_VALUES:,} values or "
            f"{MAX_DEPTH} levels. Use fewer aliases."
        )
    if isinstance(node, dict | list):
        positions = node.lc.data or {}  # type: ignore[union-attr]
        children = {}
        for key, child in node.items() if isinstance(node, dict) else enumerate(node):
            child_path = (*path, key)
            lines[child_path] = positions[key][0] + 1 if key in positions else lines.get(path, 1)
            children[_to_plain(key, path, lines, file)] = _to_plain(child, child_path, lines, file)
        return children if isinstance(node, dict) else list(children.values())
    if node is None:
        return None
    if isinstance(node, bool | ScalarBoolean):
        return bool(node)
    for plain_type in (int, float, str):
        if isinstance(node, plain_type):
            return plain_type(node)
    if isinstance(node, date):
        return node.isoformat()
    raise InputError(
        f"{file}, line {lines.get(path, 1)}: only plain values are used here. Remove the tag, or "
        "quote the text."
    )
