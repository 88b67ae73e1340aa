"""Checks for what makes an estimate misleading. They see no sealed row, change no number and quote no cell."""

from cvtrack.checks.running import after_fitting, before_fitting

__all__ = ["after_fitting", "before_fitting"]
