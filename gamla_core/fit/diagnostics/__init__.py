"""Judge a fit on rows that it did not see."""
