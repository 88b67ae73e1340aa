"""Internal. The functions and results that `cvtrack` exports."""
