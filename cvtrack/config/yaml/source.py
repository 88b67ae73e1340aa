"""The settings of an experiment file or a command line, with where they were typed."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from cvtrack.config.yaml.document import Document, read_yaml
from cvtrack.config.yaml.load_objects import ObjectBuilder
from cvtrack.exceptions import InputError, OptionError

_ADDRESSES = ("tracking_uri", "cluster")


@dataclass(frozen=True, eq=False)
class Source:
    settings: dict[str, Any]
    """Plain values, with the command line's overrides applied."""
    folder: Path
    """What its paths are relative to."""
    file: Path | None = None
    document: Document | None = None
    overridden: frozenset[str] = frozenset()
    """The keys that were given on the command line."""
    builder: ObjectBuilder = field(default_factory=ObjectBuilder)

    def path(self, text: str) -> Path:
        return (self.folder / Path(text).expanduser()).absolute()

    def to_json(self) -> dict[str, Any]:
        """Return what is needed to resume. Addresses are left out, as they can hold passwords."""
        settings = {key: value for key, value in self.settings.items() if key not in _ADDRESSES}
        return {"settings": settings, "folder": str(self.folder)}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Source":
        return cls(stored["settings"], Path(stored["folder"]))

    @contextmanager
    def errors_located(self) -> Iterator[None]:
        """Give each `OptionError` its line in the file, or its flag on the command line."""
        try:
            yield
        except OptionError as error:
            if error.path and error.path[0] in self.overridden:
                option, *keys = map(str, error.path)
                typed = " ".join([f"--{option.replace('_', '-')}", *keys])
                raise InputError(f"{typed} {error.problem}") from error
            place = str(self.file or "Settings")
            if self.document and (line := self.document.line(error.path)):
                place += f", line {line}"
            raise InputError(f"{place}: {error}") from error


def is_experiment_file(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml")


def read_source(path: Path, overrides: dict[str, Any]) -> Source:
    """Return the settings for an experiment file or a table, with the command line's `overrides`.

    An override of `models` picks among the file's models, and one of a mapping adds keys to it.
    """
    source = (
        _read_experiment_file(path) if is_experiment_file(path) else _for_table(path, overrides)
    )
    settings = source.settings | overrides
    for key, given in overrides.items():
        in_file = source.settings.get(key)
        in_file = in_file if isinstance(in_file, dict) else {}
        if key == "models":
            settings[key] = {name: in_file.get(name) for name in given}
        elif isinstance(given, dict):
            settings[key] = in_file | given
    return replace(source, settings=settings, overridden=frozenset(overrides))


def _read_experiment_file(path: Path) -> Source:
    document = read_yaml(path)
    if not isinstance(document.values, dict):
        raise InputError(
            f"{path} holds no keys. An experiment file needs at least `data: FILE` and "
            "`target: COLUMN`."
        )
    return Source(document.values, path.absolute().parent, path, document)


def _for_table(path: Path, overrides: dict[str, Any]) -> Source:
    if "target" not in overrides:
        raise InputError(
            f"Name the column of {path} to predict, with --target. Or give an experiment file "
            "(.yaml)."
        )
    return Source({"data": str(path)}, Path.cwd())
