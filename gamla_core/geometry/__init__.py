"""Manifold -> arrays or Shape."""
