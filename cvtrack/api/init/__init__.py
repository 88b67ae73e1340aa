"""Internal. The MLflow project that `cvtrack init` writes."""
