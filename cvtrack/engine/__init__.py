"""Internal. Searches, and the workers that fit for them."""
