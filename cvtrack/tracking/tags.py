"""The names of cvtrack's tags and artifacts. They are part of the stored format."""

# On every run of an evaluation's tree:
EVALUATION = "cvtrack.evaluation"
"""The id of the top run."""
LEVEL = "cvtrack.level"
KEY = "cvtrack.key"
"""Unique to a run, and known before the run exists."""
PARENT = "mlflow.parentRunId"
RUN_NAME = "mlflow.runName"
USER = "mlflow.user"

# On the top run:
FORMAT = "cvtrack.format"
"""The version of the record. It is set last, and so marks a complete upload."""
MODEL_URI = "cvtrack.model_uri"
METRIC = "cvtrack.metric"
DIRECTION = "cvtrack.direction"
FINDINGS = "cvtrack.findings"
SCORE = "cvtrack.score"
"""The estimate and its interval as text, so that one column in the UI serves every metric."""
DATA = "cvtrack.data"
COMPARABLE = "cvtrack.comparable"
"""The same for evaluations that have the same targets, roles and outer splits."""
HOLDOUT = "cvtrack.sealed"
"""The marks by which its holdout is known, if it has one."""
TRACK = "cvtrack.track"
REPRODUCES = "cvtrack.reproduces"
VERDICT = "cvtrack.verdict"

# Among the top run's artifacts:
RECORD_FOLDER = "cvtrack"
EXPERIMENT_FILE = "experiment.yaml"
CONSTRAINTS_FILE = "constraints.txt"

TABLES = "mlflow.loggedArtifacts"
"""Lists the JSON artifacts of a run that MLflow's UI shows as tables."""
