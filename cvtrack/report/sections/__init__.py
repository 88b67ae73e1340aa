"""What the report says and shows, one module for each part."""
