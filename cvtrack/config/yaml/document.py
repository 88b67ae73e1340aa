"""Reading YAML into plain values, with the line of every key."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.scalarbool import ScalarBoolean

from cvtrack.exceptions import InputError

MAX_BYTES = 1_000_000
MAX_DEPTH = 60
MAX_VALUES = 200_000

KeyPath = tuple[str | int, ...]


@dataclass(frozen=True)
class Document:
    values: Any
    lines: dict[KeyPath, int]

    def line(self, path: KeyPath) -> int | None:
        """Of the key itself, or else of the nearest key around it."""
        return next(
            (self.lines[path[:end]] for end in range(len(path), 0, -1) if path[:end] in self.lines),
            None,
        )


def read_yaml(path: Path) -> Document:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if len(content) > MAX_BYTES:
        raise InputError(
            f"{path} is over {MAX_BYTES:,} bytes, the limit for an experiment file. Keep data in a "
            "table."
        )
    yaml = YAML()
    yaml.max_depth = MAX_DEPTH
    try:
        tree = yaml.load(content)
    except MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = ", ".join(filter(None, (error.context, error.problem)))
        raise InputError(
            f"{path}{line}: this is not valid YAML: {problem}. Check indents, quotes and keys."
        ) from None
    except (YAMLError, ValueError, TypeError) as error:
        raise InputError(
            f"{path} cannot be read as YAML: {' '.join(str(error).split())}. Save it as UTF-8."
        ) from None
    lines: dict[KeyPath, int] = {}
    return Document(_plain(tree, (), lines, path), lines)


def _plain(node: Any, at: KeyPath, lines: dict[KeyPath, int], path: Path) -> Any:
    if len(at) > MAX_DEPTH or len(lines) > MAX_VALUES:
        raise InputError(
            f"With its aliases expanded, {path} passes the limit of {MAX_VALUES:,} values or "
            f"{MAX_DEPTH} levels. Use fewer aliases."
        )
    if isinstance(node, dict | list):
        places = node.lc.data or {}  # type: ignore[union-attr]
        children = {}
        for key, child in node.items() if isinstance(node, dict) else enumerate(node):
            lines[(*at, key)] = places[key][0] + 1 if key in places else lines.get(at, 1)
            children[_plain(key, at, lines, path)] = _plain(child, (*at, key), lines, path)
        return children if isinstance(node, dict) else list(children.values())
    if node is None or isinstance(node, bool | ScalarBoolean):
        return None if node is None else bool(node)
    for kind in (int, float, str):
        if isinstance(node, kind):
            return kind(node)
    if isinstance(node, date):
        return node.isoformat()
    raise InputError(
        f"{path}, line {lines.get(at, 1)}: only plain values are used here. Remove the tag, or "
        "quote the text."
    )
