"""A model written out for use without this package."""
