"""Planes, cylinders, cones, spheres and tori: their geometry, their fit to points, and where a surface has them."""
