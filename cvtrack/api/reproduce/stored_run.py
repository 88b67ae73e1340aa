"""An evaluation as MLflow keeps it. Anyone who can write there may have chosen its content."""

import platform
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from cvtrack.api.load import load
from cvtrack.api.result import Result
from cvtrack.common.host import importable
from cvtrack.common.validation import KeyPath
from cvtrack.config.yaml.document import read_yaml
from cvtrack.config.yaml.load_objects import KEYWORDS, ObjectBuilder
from cvtrack.config.yaml.source import Source
from cvtrack.config.yaml.trust_requirements import (
    TrustRequirement,
    requirement_for,
    trust_requirements,
)
from cvtrack.exceptions import InputError
from cvtrack.tracking.client import connected, download_file
from cvtrack.tracking.context import launcher_folder
from cvtrack.tracking.provenance.changes import Facts, minor_version
from cvtrack.tracking.provenance.experiment_file import STORED_KEYS
from cvtrack.tracking.provenance.facts import PROVENANCE_FORMAT
from cvtrack.tracking.tags import CONSTRAINTS_FILE, EXPERIMENT_FILE


@dataclass(frozen=True, eq=False)
class StoredRun:
    result: Result
    settings: dict[str, Any]
    """Its experiment file, without any key that says where to run or to write."""
    experiment: str
    constraints: str
    """The version of each package that was installed, as a pip constraints file."""
    trust: bool
    folder: Path = field(default_factory=lambda: launcher_folder() or Path.cwd())
    """Where the user's modules are looked for."""

    @property
    def run_id(self) -> str:
        return self.result.run_id

    @property
    def facts(self) -> Facts:
        return self.result.record.info.provenance

    @property
    def is_from_python(self) -> bool:
        return self.facts["source"]["kind"] == "python"

    @property
    def source(self) -> Source:
        """Its settings, with a builder that refuses every name that `check_usable` would."""

        def check_name(name: Any, path: KeyPath) -> None:
            if requirement := requirement_for(name, path):
                self._check_requirements([requirement])

        return Source(self.settings, self.folder, builder=ObjectBuilder(check_name))

    def modules_importable(self) -> AbstractContextManager[None]:
        """Let a trusted run import the user's modules from `folder`."""
        return importable(str(self.folder)) if self.trust else nullcontext()

    def with_settings(self, **settings: Any) -> "StoredRun":
        return replace(self, settings=self.settings | settings)

    def check_usable(self) -> None:
        """Raise `InputError` with all that is missing or untrusted, before anything is built."""
        requirements = trust_requirements(self.settings)
        self._check_requirements(requirements)
        # A function is pickled as bytecode, which can crash another version of the interpreter.
        python = minor_version(self.facts["python"])
        has_pickle = any(requirement.kind == "pickle" for requirement in requirements)
        if has_pickle and python != minor_version(platform.python_version()):
            raise InputError(
                f"The run {self.run_id} holds code that was pickled by Python {python}. Use that "
                "version, or pass --fresh-env."
            )

    def _check_requirements(self, requirements: list[TrustRequirement]) -> None:
        for requirement in requirements:
            if requirement.kind == "withheld":
                argument = "model" if requirement.path[0] == "models" else requirement.path[0]
                raise InputError(
                    f"The run {self.run_id} did not store `{requirement.where}`, as "
                    f"{requirement.what}. Give it again in Python: cvtrack.reproduce(run_id, X, "
                    f"y, {argument}=...)."
                )
        if requirements and not self.trust:
            listed = "".join(f"  - {requirement}\n" for requirement in requirements)
            raise InputError(
                f"The run {self.run_id} needs more than the estimators, splitters and scorers of "
                f"known libraries:\n{listed}These can run any code. If you trust whoever can write "
                "to that MLflow store, pass `--trust` or `trust=True`."
            )


def fetch_stored(run_id: str, tracking_uri: str | None = None, trust: bool = False) -> StoredRun:
    """Fetch an evaluation with its settings. Nothing is built from them yet."""
    result = load(run_id, tracking_uri=tracking_uri, trust=trust)
    run_id = result.run_id
    version = result.record.info.provenance.get("format")
    if version is None:
        raise InputError(
            f"The run {run_id} was stored without its settings. Run it again from its source."
        )
    if version > PROVENANCE_FORMAT:
        raise InputError(
            f"A newer cvtrack stored the run {run_id} (format {version}). Upgrade to repeat it."
        )

    with TemporaryDirectory() as folder, connected(tracking_uri) as client:
        run = client.get_run(run_id).info
        experiment = client.get_experiment(run.experiment_id).name
        settings_file = download_file(client, run.artifact_uri, EXPERIMENT_FILE, Path(folder))
        constraints_file = download_file(client, run.artifact_uri, CONSTRAINTS_FILE, Path(folder))
        values = read_yaml(settings_file).values
        constraints = constraints_file.read_text("utf-8", "replace")
    if not isinstance(values, dict):
        raise InputError(
            f"The {EXPERIMENT_FILE} of the run {run_id} holds no keys. Run it again from its "
            "source."
        )
    settings = {key: value for key, value in values.items() if key in STORED_KEYS}
    if version == 1 and isinstance(settings.get("scoring"), list):
        settings["scoring"] = _without_metric_keys(settings["scoring"])
    return StoredRun(result, settings, experiment, constraints, trust)


def _without_metric_keys(scoring: list[Any]) -> list[Any]:
    """Migrate the `scoring` of format 1, in which a key gave no name to a known metric."""
    migrated = []
    for item in scoring:
        is_named = isinstance(item, dict) and KEYWORDS.isdisjoint(item)
        for key, value in item.items() if is_named else [(None, item)]:
            migrated.append(value if key is None or isinstance(value, str) else {key: value})
    return migrated
