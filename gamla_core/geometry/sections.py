"""Where a plane cuts a fitted surface."""

import numpy as np
from numpy.typing import ArrayLike

from gamla_core.errors import InputError
from gamla_core.geometry.applicability import require
from gamla_core.geometry.newton import project_to_level
from gamla_core.geometry.quantities import is_design, triangles
from gamla_core.meshes.editing import joined
from gamla_core.meshes.measures import length, tangential, unit
from gamla_core.meshes.topology import edge_keys, sum_by
from gamla_core.model.manifold import Manifold
from gamla_core.shape import Shape

# In the model's frame. A vertex this near lies in the plane, but for rounding.
_IN_THE_PLANE = 1e-8
_HALVINGS = 2


def section(manifold: Manifold, point: ArrayLike, normal: ArrayLike) -> Shape:
    """Segments in order along each line, with the field "line". The plane is given in the user's frame."""
    point, normal = as_vector(point, "point"), as_direction(normal, "normal")
    if not (lines := cut(manifold, point, normal)):
        heights = (manifold.frame.leave(triangles(manifold)[0]) - point) @ normal
        raise InputError(
            f"The plane misses the surface, which lies from {heights.min():.6g} to {heights.max():.6g} along the "
            "normal from that point."
        )
    return as_segments(lines)


def cut(manifold: Manifold, point: np.ndarray, normal: np.ndarray) -> list[np.ndarray]:
    """Polylines (K, 3) in the user's frame; a closed one ends where it starts. Holes run against outlines."""
    require(manifold, "section")
    vertices, faces = triangles(manifold)
    heights = (vertices - manifold.frame.enter(point)) @ normal
    heights[np.abs(heights) < _IN_THE_PLANE] = 0
    is_above = heights > 0 if heights.max() > 0 else heights >= 0
    first, second, third = is_above.take(faces.T)
    faces = faces[(first != second) | (second != third)]
    if not len(faces):
        return []
    # Each face has one side that falls through the plane and one that rises.
    sides = np.stack([faces, np.roll(faces, -1, axis=1)], axis=2)
    starts_above, ends_above = is_above[sides].transpose(2, 0, 1)
    sides = np.stack([sides[starts_above > ends_above], sides[starts_above < ends_above]], axis=1).reshape(-1, 2)
    _, edges, segments = np.unique(edge_keys(sides), return_index=True, return_inverse=True)
    (start, end), segments = sides[edges].T, segments.reshape(-1, 2)
    shares = heights[start] / (heights[start] - heights[end])
    points = vertices[start] + shares[:, None] * (vertices[end] - vertices[start])
    if not is_design(manifold):
        points = _onto_surface(manifold, points, segments, normal)
        for _ in range(_HALVINGS):
            middles = len(points) + np.arange(len(segments))
            points = np.r_[points, points[segments].mean(axis=1)]
            segments = np.r_[np.c_[segments[:, 0], middles], np.c_[middles, segments[:, 1]]]
            points = _onto_surface(manifold, points, segments, normal)
    lines = [points[chain] for chain in _chains(segments)]
    lines = [line[np.r_[length(np.diff(line, axis=0)) > _IN_THE_PLANE, True]] for line in lines]
    return [manifold.frame.leave(line) for line in sorted(lines, key=len, reverse=True) if len(line) > 1]


def is_closed(line: np.ndarray) -> bool:
    return bool(length(line[0] - line[-1]) <= 1e-6 * np.ptp(line, axis=0).max())


def as_segments(lines: list[np.ndarray]) -> Shape:
    parts = []
    for line in lines:
        count, steps = len(line) - is_closed(line), np.arange(len(line) - 1)
        parts.append((line[:count], np.c_[steps, (steps + 1) % count]))
    numbers = np.repeat(np.arange(len(parts)), [len(vertices) for vertices, _ in parts])
    return Shape(*joined(parts), {"line": numbers})


def as_vector(values: ArrayLike, name: str) -> np.ndarray:
    try:
        vector = np.asarray(values, dtype=np.float64).reshape(3)
    except (TypeError, ValueError):
        vector = np.full(3, np.nan)
    if not (np.abs(vector) < 1e30).all():
        raise InputError(f"The {name} must be three numbers: x, y and z.")
    return vector


def as_direction(values: ArrayLike, name: str) -> np.ndarray:
    """A unit vector, from any vector or from "x", "y" or "z"."""
    if isinstance(values, str) and values.lower() in ("x", "y", "z"):
        return np.eye(3)["xyz".index(values.lower())]
    if not length(vector := as_vector(values, name)):
        raise InputError(f"The {name} has no length, and so no direction.")
    return unit(vector)


def _onto_surface(manifold: Manifold, points: np.ndarray, segments: np.ndarray, normal: np.ndarray) -> np.ndarray:
    """Across the line and within the plane. Where the plane only grazes the surface, points stay."""
    spans = np.repeat(points[segments[:, 1]] - points[segments[:, 0]], 2, axis=0)
    across, spacing = unit(np.cross(sum_by(segments.ravel(), spans, len(points)), normal)), manifold.mesh.spacing
    reached = project_to_level(manifold.equation, manifold.tensor(points), spacing, along=manifold.tensor(across))
    moves = tangential(reached.points.cpu().numpy() - points, normal)
    return points + moves * (reached.converged.cpu().numpy() & (length(moves) < spacing))[:, None]


def _chains(segments: np.ndarray) -> list[list[int]]:
    """Directed segments joined head to tail, open chains first."""
    starts, ends = segments.T.tolist()
    leaving, unused, chains = dict(zip(starts, range(len(starts)), strict=True)), set(range(len(starts))), []
    for segment in np.argsort(np.isin(*segments.T, kind="table"), kind="stable").tolist():
        chain = [starts[segment]]
        while segment in unused:
            unused.remove(segment)
            chain.append(ends[segment])
            segment = leaving.get(chain[-1], -1)
        if len(chain) > 1:
            chains.append(chain)
    return chains
