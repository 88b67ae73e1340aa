"""`cvtrack resume`."""

from pathlib import Path
from typing import Any

from cvtrack.cli.arguments import Cluster, Jobs, TimeBudget
from cvtrack.cli.common import Json, RunId, TrackingUri, report
from cvtrack.errors import InputError


def resume(
    run_id: RunId,
    tracking_uri: TrackingUri = None,
    n_jobs: Jobs = None,
    cluster: Cluster = None,
    time_budget: TimeBudget = None,
    as_json: Json = False,
) -> None:
    """Finish an interrupted evaluation, or its upload."""
    from cvtrack.from_file import Source, load_source
    from cvtrack.session.resuming import find_unfinished
    from cvtrack.session.tracked import run_tracked
    from cvtrack.tracking.fetching import fetch

    def work() -> Any:
        unfinished = find_unfinished(run_id, tracking_uri)
        if not unfinished:
            return fetch(run_id, tracking_uri)
        if not unfinished.origin:
            raise InputError(
                f'This evaluation was started from Python. Repeat that call with resume="{unfinished.run_id}".'
            )
        settings = unfinished.origin["settings"] | {"tracking_uri": tracking_uri, "time_budget": time_budget}
        settings |= {"cluster": cluster} | ({} if n_jobs is None else {"n_jobs": n_jobs})
        return run_tracked(load_source(Source(settings, Path(unfinished.origin["folder"])))[0], unfinished)

    report(work, as_json)
