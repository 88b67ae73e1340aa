"""What an earlier cvtrack stored must still be read, and its hashes must still match."""

import json
from pathlib import Path

from cvtrack.evaluation.from_file import load_source, read_source
from cvtrack.tracking.provenance.changes import changes
from cvtrack.tracking.provenance.collect import collect
from tests.support.running import EXAMPLES

SAMPLE = Path(__file__).parent / "format_1"


def test_a_kept_sample_still_runs_and_matches_its_data():
    kept = json.loads((SAMPLE / "facts.json").read_text())
    source = read_source(SAMPLE / "experiment.yaml", {"data": str(EXAMPLES / "data" / "airport_days.csv")})
    now = collect(load_source(source)[0]).facts
    assert (kept["format"], kept["data"], kept["splits"]) == (1, now["data"], now["splits"])
    assert "The package numpy was 0.1, and is" in " ".join(changes(kept | {"packages": {"numpy": "0.1"}}, now))
