"""Numerical tools that know nothing of manifolds."""
