"""A reader per format."""
