"""Internal. Checks for what makes an estimate misleading."""
