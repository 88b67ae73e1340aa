"""Internal. What an evaluation was run on and with, and what of that may be uploaded."""
