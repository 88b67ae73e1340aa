"""Splits that a model makes inside its own fit, which must respect groups and time too."""
