"""How often the intervals hold the truth. Run `python -m benchmarks.coverage --help`."""
