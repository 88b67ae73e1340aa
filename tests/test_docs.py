"""The manual's Python runs, its experiment files load, and its links lead somewhere."""

import re
import shutil
from contextlib import nullcontext

import mlflow
import numpy as np
import pytest

import cvtrack
import cvtrack.api.reproduce.rerun  # now, or it would bind the patched `prepare` for good
from cvtrack.api import run as api
from cvtrack.config.options import Options
from cvtrack.config.yaml.source import read_source
from cvtrack.evaluation.from_file import prepare_source
from cvtrack.evaluation.prepare import prepare
from tests.support.models import labelled, logistic
from tests.support.running import EXAMPLES, ROOT, blocks

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def quickly(*data, **arguments):
    analyses = dict.fromkeys(arguments.get("analyses", ()), 2)
    return prepare(*data, **arguments | {"trials": 2, "n_jobs": 0, "track": "outer", "analyses": analyses})


@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_the_python_runs(page, store, monkeypatch, tmp_path):
    shutil.copytree(EXAMPLES / "data", tmp_path / "examples" / "data")
    monkeypatch.setattr("cvtrack.evaluation.prepare.prepare", quickly)
    monkeypatch.setattr(api, "head_start", lambda *_: nullcontext())
    X, y = labelled(200)
    # What a page may take for granted that the reader has at hand.
    names = {"cvtrack": cvtrack, "mlflow": mlflow, "model": logistic(), "X": X, "y": y, "rows": X[:3]}
    names |= {"patient": np.arange(200) // 4}
    code = "\n".join(blocks(page, "python"))
    if "cvtrack.run(" not in code:
        names["result"] = cvtrack.run(logistic(), X, y)
        names["run_id"] = names["result"].run_id
    exec(compile(code, page.name, "exec"), names)
    results = [value for value in names.values() if isinstance(value, cvtrack.Result)]
    assert results
    assert all(np.isfinite(result.score) for result in results)


def test_the_experiment_files_load(tmp_path):
    shutil.copytree(EXAMPLES / "data", tmp_path / "data")
    files = [text for page in PAGES for text in blocks(page, "yaml") if text.startswith("data: data/")]
    assert files
    for text in files:
        (tmp_path / "e.yaml").write_text(text)
        assert prepare_source(read_source(tmp_path / "e.yaml", {}))[0].n_fits


def test_every_option_is_described():
    page = (ROOT / "docs" / "experiment-file.md").read_text()
    assert [name for name in Options.model_fields if f"`{name}`" not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
