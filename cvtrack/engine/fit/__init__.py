"""Internal. One fit, as a worker does it."""
