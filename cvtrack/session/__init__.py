"""The life of a tracked evaluation: running, stopping, resuming and deleting it."""
