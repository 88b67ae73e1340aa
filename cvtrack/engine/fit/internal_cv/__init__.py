"""Internal. Making the splits inside an estimator's own `fit` respect groups and time."""
