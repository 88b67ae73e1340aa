"""Running the engine without MLflow, for benchmarks and tests."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from cvtrack.engine.journal import Journal
from cvtrack.engine.workers.local import local_pool
from cvtrack.engine.workers.pool import Pool


@contextmanager
def scratch(n_jobs: int = 0) -> Iterator[tuple[Pool, Journal]]:
    """Workers and a journal for work that nobody will resume."""
    with (
        TemporaryDirectory() as folder,
        closing(Journal(Path(folder))) as journal,
        local_pool(n_jobs, 1, Path(folder)) as pool,
    ):
        yield pool, journal
