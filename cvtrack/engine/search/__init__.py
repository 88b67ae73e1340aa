"""Internal. The Optuna studies of a nested cross-validation."""
