"""Less garbage collection, for the command line's own process.

MLflow and scikit-learn hold half a million objects and no garbage. Scanning them takes a third of
a small job.
"""

import atexit
import gc

from cvtrack.common.user_code import loaded_user_modules


def collect_rarely() -> None:
    """Raise the collector's threshold for good, and skip its runs at exit where that is safe."""
    gc.set_threshold(100_000)
    atexit.register(_skip_last_collections)


def _skip_last_collections() -> None:
    # The user's modules may rely on those collections to flush a file or a shelf.
    if not loaded_user_modules():
        gc.freeze()
