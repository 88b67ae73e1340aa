"""A record's further tables and its methods paragraph, as MLflow metrics and artifacts."""

import json
from typing import TYPE_CHECKING

import pandas as pd

from cvtrack.common.model_names import BASELINE
from cvtrack.evaluation.record import Record
from cvtrack.tracking.node import as_metrics, safe_key
from cvtrack.tracking.tags import TABLES

if TYPE_CHECKING:
    from cvtrack.tracking.run_writer import RunWriter

_MAX_LOGGED_ROWS = 300
_MAX_SHOWN_ROWS = 2_000
_SHOWN_TABLES = ("features", "segments", "horizon", "thresholds")


def table_metrics(record: Record) -> dict[tuple[str, int], float]:
    """Return the figures of the record's further tables, under their names and steps."""
    values: dict[str, float] = {}
    for table_name, prefix, keys in [
        ("segments", "segment", ["by", "segment"]),
        ("calibration", "calibration", []),
    ]:
        table = record.tables.get(table_name, pd.DataFrame())
        for row in table.head(_MAX_LOGGED_ROWS).to_dict("records"):
            name = "/".join(
                [prefix, *(safe_key(str(row[key]))[:60] for key in keys), row["metric"][:100]]
            )
            while name in values:  # two labels can have one safe form
                name += "_"
            values |= {
                name: row["estimate"],
                f"{name}_low": row["low"],
                f"{name}_high": row["high"],
            }
    metrics = as_metrics(values)
    if "horizon" in record.tables:
        for model, prefix in {record.main_model: "", BASELINE: "baseline_"}.items():
            table = record.tables["horizon"][record.tables["horizon"]["model"] == model]
            for step, row in enumerate(table.to_dict("records"), 1):
                metrics |= as_metrics({f"horizon/{prefix}{row['metric']}": row["score"]}, step)
    return metrics


def log_tables(record: Record, writer: "RunWriter") -> None:
    from cvtrack.report.sections.methods import methods_text

    writer.client.log_text(writer.run_id, methods_text(record), "methods.txt")
    texts = {
        f"{name}.json": table.head(_MAX_SHOWN_ROWS).to_json(orient="split", index=False)
        for name, table in record.tables.items()
        if name in _SHOWN_TABLES and len(table)
    }
    log_as_tables(writer, writer.run_id, texts)


def log_as_tables(writer: "RunWriter", run_id: str, texts: dict[str, str]) -> None:
    """Log JSON texts under their paths, and list them among the tables that MLflow's UI shows."""
    if not texts:
        return
    for path, text in texts.items():
        writer.client.log_text(run_id, text, path)
    listed = json.loads(writer.client.get_run(run_id).data.tags.get(TABLES, "[]"))
    entries = [{"path": path, "type": "table"} for path in texts]
    listed += [entry for entry in entries if entry not in listed]
    writer.client.set_tag(run_id, TABLES, json.dumps(listed), synchronous=True)
