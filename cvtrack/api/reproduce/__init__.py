"""Internal. Running a stored evaluation again, and comparing the numbers."""
