"""Seeds, the split plan and its audit."""
