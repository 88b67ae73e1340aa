"""cvtrack against hand-written nested cross-validation."""
