"""How unusual rows are, and why."""
