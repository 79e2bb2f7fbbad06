"""Numbers and tables as people type them."""
