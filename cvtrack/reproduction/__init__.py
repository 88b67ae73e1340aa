"""Running a stored evaluation again, and saying whether the numbers are the same."""
