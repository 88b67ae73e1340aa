"""Internal. The final model in MLflow."""
