"""Internal. Results as people read them."""
