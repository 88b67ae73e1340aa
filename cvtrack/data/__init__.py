"""Internal. The rows of an evaluation: their columns, task and splits."""
