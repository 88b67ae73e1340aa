"""Internal. The experiment file: reading it into objects, and writing objects to it."""
