"""Looking at a sealed test set."""
