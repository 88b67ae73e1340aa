"""Internal. Which rows each fold trains and tests on."""
