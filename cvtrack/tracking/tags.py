"""The tags and artifacts that one module writes and another reads. They are part of the stored format."""

EVALUATION, LEVEL, KEY, FORMAT = (
    "cvtrack.evaluation",
    "cvtrack.level",
    "cvtrack.key",
    "cvtrack.format",
)
"""`KEY` is unique to a run, and known before it exists. `FORMAT` is set last, and marks a complete upload."""
MODEL_URI = "cvtrack.model_uri"
METRIC, DIRECTION, FINDINGS = "cvtrack.metric", "cvtrack.direction", "cvtrack.findings"
REPRODUCES = "cvtrack.reproduces"
TRACK = "cvtrack.track"
SCORE = "cvtrack.score"
"""The estimate and its interval as text, so that one column in the UI serves every metric."""
DATA, COMPARABLE = "cvtrack.data", "cvtrack.comparable"
"""Evaluations with the same `COMPARABLE` have the same targets, roles and outer splits."""

ARTIFACTS, REPORT = "cvtrack", "report.html"
