"""`cvtrack delete`."""

from cvtrack.cli.common import Json, RunId, TrackingUri, report


def delete(run_id: RunId, tracking_uri: TrackingUri = None, as_json: Json = False) -> None:
    """Delete an evaluation: its whole run tree, its logged model and its journal."""
    from cvtrack.api.delete import delete_evaluation

    report(lambda: delete_evaluation(run_id, tracking_uri), as_json)
