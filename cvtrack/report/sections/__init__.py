"""Internal. The sections of the report, one module for each."""
