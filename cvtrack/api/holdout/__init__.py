"""Internal. Scoring a final model on its holdout."""
