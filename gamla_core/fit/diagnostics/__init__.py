"""Measure a fit on rows that it did not see, and say in coded findings how far to trust it."""
