"""Polygons of any size as triangles."""

import numpy as np

from gamla_core.errors import InputError


def triangles(corners: np.ndarray, sizes: np.ndarray, vertices: np.ndarray) -> np.ndarray:
    """(F, 3): n - 2 triangles for each polygon of n sides, whose `corners` lie end to end."""
    if len(corners) and not (corners.min() >= 0 and corners.max() < len(vertices)):
        raise InputError(f"a face uses a vertex that is not among its {len(vertices):,}, so it is damaged.")
    corners, sizes = corners.astype(np.int64), sizes.astype(np.int64)
    starts, counts = np.cumsum(sizes) - sizes, np.maximum(sizes - 2, 0)
    first = np.repeat(starts, counts)
    second = first + 1 + positions_within(counts)
    fans = corners[np.column_stack([first, second, second + 1])]
    if sizes.max(initial=0) <= 3 or vertices.shape[1] != 3:
        return fans

    # A fan over a concave polygon has triangles that face backwards and lie outside it.
    owner = np.repeat(np.arange(len(sizes)), counts)
    areas = np.cross(vertices[fans[:, 1]] - vertices[fans[:, 0]], vertices[fans[:, 2]] - vertices[fans[:, 0]])
    normals = np.column_stack([np.bincount(owner, part, len(sizes)) for part in areas.T])
    concave = np.unique(owner[(areas * normals[owner]).sum(axis=1) < -1e-9 * (normals**2).sum(axis=1)[owner]])
    cut = [_ears(corners[starts[at] : starts[at] + sizes[at]], vertices, normals[at]) for at in concave]
    return np.concatenate([fans[~np.isin(owner, concave)], *cut])


def _ears(polygon: np.ndarray, vertices: np.ndarray, normal: np.ndarray) -> np.ndarray:
    from mapbox_earcut import triangulate_float64

    flat = np.delete(vertices[polygon] - vertices[polygon[0]], np.abs(normal).argmax(), axis=1).astype(np.float64)
    cut = polygon[triangulate_float64(flat, np.array([len(polygon)], dtype=np.uint32)).reshape(-1, 3)]
    if len(cut) != len(polygon) - 2:  # ear clipping drops parts of a polygon that crosses itself
        return np.column_stack([np.full(len(polygon) - 2, polygon[0]), polygon[1:-1], polygon[2:]])
    a, b, c = vertices[cut.T]
    return cut if np.cross(b - a, c - a).sum(axis=0) @ normal > 0 else cut[:, ::-1]


def positions_within(sizes: np.ndarray) -> np.ndarray:
    """0, 1, .., size - 1 for each size in turn."""
    return np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)
