"""The two rows of a result that are not among the user's models."""

BASELINE = "baseline"
"""What every model is compared with. By default, it is a prediction without features."""

SELECTED = "selected"
"""With several models, the name of the procedure that lets each fold choose between them."""
