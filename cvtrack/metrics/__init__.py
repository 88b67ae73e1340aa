"""Internal. Metrics, confidence intervals and paired differences."""
