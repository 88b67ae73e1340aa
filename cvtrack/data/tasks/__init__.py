"""Internal. The kinds of target that can be predicted."""
