"""`cvtrack show`."""

from cvtrack.cli.common import Json, RunId, TrackingUri, report


def show(run_id: RunId, tracking_uri: TrackingUri = None, as_json: Json = False) -> None:
    """Show one evaluation."""
    from cvtrack.api.load import fetch

    report(lambda: fetch(run_id, tracking_uri), as_json)
