"""An evaluation as MLflow keeps it. Whoever can write to the store chose its content, so it is only data."""

import platform
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from cvtrack.api.load import fetch
from cvtrack.api.result import Result
from cvtrack.common.host import importable
from cvtrack.config.yaml.document import KeyPath, read_yaml
from cvtrack.config.yaml.load_objects import Builder
from cvtrack.config.yaml.needs import Need, need_of, needs
from cvtrack.evaluation.from_file import Source
from cvtrack.exceptions import InputError
from cvtrack.tracking.context import launcher_folder
from cvtrack.tracking.provenance.collect import EXPERIMENT_FILE
from cvtrack.tracking.provenance.experiment_file import KEYS
from cvtrack.tracking.provenance.facts import FORMAT
from cvtrack.tracking.reproducing import download_files


@dataclass(frozen=True, eq=False)
class Stored:
    result: Result
    settings: dict[str, Any]
    """Its experiment file, without any key that says where to run or to write."""
    experiment: str
    constraints: str
    trust: bool
    folder: Path = field(default_factory=lambda: launcher_folder() or Path.cwd())
    """Where the user's modules are looked for."""

    @property
    def facts(self) -> dict[str, Any]:
        return self.result.record.about.provenance

    @property
    def from_python(self) -> bool:
        return self.facts["source"]["kind"] == "python"

    @property
    def source(self) -> Source:
        """Its builder refuses what `check` would, by whatever route a name reaches it."""

        def admit(name: Any, at: KeyPath) -> None:
            self._refuse([need] if (need := need_of(name, at)) else [])

        return Source(self.settings, self.folder, builder=Builder(admit))

    def modules_importable(self) -> AbstractContextManager[None]:
        """Let a trusted run import the user's modules from `folder`."""
        return importable(str(self.folder)) if self.trust else nullcontext()

    def having(self, **settings: Any) -> "Stored":
        return replace(self, settings=self.settings | settings)

    def check(self) -> None:
        """List all that is missing or untrusted, before anything is built."""
        found, python = needs(self.settings), self.facts["python"].rpartition(".")[0]
        self._refuse(found)
        # A function is pickled as bytecode, which can crash another version of the interpreter.
        if any(
            need.kind == "pickle" for need in found
        ) and not platform.python_version().startswith(f"{python}."):
            raise InputError(
                f"The run {self.result.run_id} holds code that was pickled by Python {python}. Use that version, or "
                "pass --fresh-env."
            )

    def _refuse(self, found: list[Need]) -> None:
        run = f"The run {self.result.run_id}"
        for need in found:
            if need.kind == "withheld":
                argument = "model" if need.at[0] == "models" else need.at[0]
                raise InputError(
                    f"{run} did not store `{need.where}`, as {need.what}. Give it again in Python: "
                    f"cvtrack.reproduce(run_id, X, y, {argument}=...)."
                )
        if found and not self.trust:
            raise InputError(
                f"{run} needs more than the estimators, splitters and scorers of known libraries:\n"
                + "".join(f"  - {need}\n" for need in found)
                + "These can run any code. If you trust whoever can write to that MLflow store, pass `--trust` or "
                "`trust=True`."
            )


def fetch_stored(run_id: str, tracking_uri: str | None = None, trust: bool = False) -> Stored:
    result = fetch(run_id, tracking_uri, trust)
    version = result.record.about.provenance.get("format")
    if version is None:
        raise InputError(
            f"The run {result.run_id} was stored without its settings. Run it again from its source."
        )
    if version > FORMAT:
        raise InputError(
            f"A newer cvtrack stored the run {result.run_id} (format {version}). Upgrade to repeat it."
        )
    with TemporaryDirectory() as name:
        folder = Path(name)
        experiment = download_files(
            result.run_id, tracking_uri, (EXPERIMENT_FILE, "constraints.txt"), folder
        )
        values = read_yaml(folder / EXPERIMENT_FILE).values
        constraints = (folder / "constraints.txt").read_text("utf-8", "replace")
    if not isinstance(values, dict):
        raise InputError(
            f"The {EXPERIMENT_FILE} of the run {result.run_id} holds no keys. Run it again from its source."
        )
    return Stored(
        result,
        {key: it for key, it in values.items() if key in KEYS},
        experiment,
        constraints,
        trust,
    )
