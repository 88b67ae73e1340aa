"""Internal. What cvtrack knows about each estimator library."""
