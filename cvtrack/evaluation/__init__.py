"""Internal. From arguments to a `Record`, without MLflow."""
