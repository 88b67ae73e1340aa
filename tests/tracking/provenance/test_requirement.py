import hashlib
import json

import pytest

from cvtrack.exceptions import CvtrackError
from cvtrack.tracking.provenance import requirement as installed
from cvtrack.tracking.provenance.requirement import cvtrack_requirement, requirement_from
from tests.support.running import ROOT

GIT = {"vcs_info": {"vcs": "git", "commit_id": "abc123", "requested_revision": "main"}}


@pytest.mark.parametrize(
    ("record", "line"),
    [
        ({"url": "https://example.org/a.git"} | GIT, "git+https://example.org/a.git@abc123"),
        ({"url": "https://token@example.org:8443/a"} | GIT, "git+https://example.org:8443/a@abc123"),
        ({"url": "https://me:p%40ss@example.org/a"} | GIT, "git+https://example.org/a@abc123"),
        ({"url": "ssh://git:pass@example.org/a"} | GIT, "git+ssh://git@example.org/a@abc123"),
        (
            {"url": "https://example.org/a", "subdirectory": "b c"} | GIT,
            "git+https://example.org/a@abc123#subdirectory=b%20c",
        ),
        (
            {"url": "https://example.org/a.whl?signature=secret", "archive_info": {"hashes": {"sha256": "00ff"}}},
            "https://example.org/a.whl#sha256=00ff",
        ),
    ],
)
def test_a_remote_source_is_pinned_without_credentials(record, line):
    assert requirement_from(record) == f"cvtrack @ {line}"


def test_a_rebuilt_wheel_changes_the_line_and_with_it_the_cached_environment(tmp_path):
    wheel = tmp_path / "my wheels.whl"
    for content in (b"first", b"second"):
        wheel.write_bytes(content)
        line = requirement_from({"url": wheel.as_uri(), "archive_info": {}})
        assert line == f"cvtrack @ {wheel.as_uri()}#sha256={hashlib.sha256(content).hexdigest()}"


def test_a_checkout_pins_itself():
    assert cvtrack_requirement() == f"-e {ROOT.resolve().as_uri()}"


def test_an_installed_copy_pins_its_source_and_never_its_bare_name(tmp_path, monkeypatch):
    monkeypatch.setattr(installed, "_ROOT", tmp_path)
    (info := tmp_path / "cvtrack-0.1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: cvtrack\nVersion: 0.1.0\n")
    with pytest.raises(CvtrackError, match="no record"):
        cvtrack_requirement()
    (info / "direct_url.json").write_text(json.dumps({"url": (tmp_path / "source").as_uri(), "dir_info": {}}))
    with pytest.raises(CvtrackError, match="is gone"):
        cvtrack_requirement()
    (tmp_path / "source").mkdir()
    assert cvtrack_requirement() == f"-e {(tmp_path / 'source').as_uri()}"
