"""Internal. Analyses on request: a permutation test, a learning curve and importance."""
