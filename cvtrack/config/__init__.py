"""Internal. Options, models, search spaces and samplers."""
