"""What an evaluation is: its options, models, search spaces and experiment file."""
