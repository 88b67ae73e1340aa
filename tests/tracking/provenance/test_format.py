"""What an earlier cvtrack stored must still be read, and its hashes must still match."""

import json
from pathlib import Path

from cvtrack.config.yaml.source import read_source
from cvtrack.evaluation.from_file import prepare_source
from cvtrack.tracking.provenance.changes import describe_changes
from cvtrack.tracking.provenance.collect import collect_provenance
from tests.support.running import EXAMPLES

SAMPLE = Path(__file__).parent / "format_1"


def test_a_kept_sample_still_runs_and_matches_its_data():
    kept = json.loads((SAMPLE / "facts.json").read_text())
    source = read_source(SAMPLE / "experiment.yaml", {"data": str(EXAMPLES / "data" / "airport_days.csv")})
    now = collect_provenance(prepare_source(source)[0]).facts
    assert (kept["format"], kept["data"], kept["splits"]) == (1, now["data"], now["splits"])
    assert "The package numpy was 0.1, and is" in " ".join(describe_changes(kept | {"packages": {"numpy": "0.1"}}, now))
