"""Plain operations on arrays of vertices and faces."""
