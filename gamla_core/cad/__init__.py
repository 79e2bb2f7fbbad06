"""A fitted surface as a CAD model: a boundary representation with few faces, and its STEP file."""
