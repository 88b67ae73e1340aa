"""Model names that cvtrack keeps for itself."""

BASELINE = "baseline"
"""The prediction without features that every model is set against."""
SELECTED = "selected"
"""With several models, the procedure that lets each fold choose between them."""
