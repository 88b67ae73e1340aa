"""Internal. Everything that touches MLflow."""
