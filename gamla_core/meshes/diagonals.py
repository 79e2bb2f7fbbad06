"""The one way in which quads are split into triangles: in files, in textures, and in the search for crossings."""

from collections import Counter

import numpy as np


def split_quads(quads: np.ndarray, vertices: np.ndarray) -> np.ndarray:
    """(2F, 3) vertices. Quad f becomes triangles 2f and 2f + 1."""
    return quads.ravel()[triangle_corners(quads, vertices)]


def triangle_corners(quads: np.ndarray, vertices: np.ndarray) -> np.ndarray:
    """(2F, 3) places in `quads.ravel()`: triangles as watertight and as consistently oriented as the quads.

    Each is cut along the diagonal at which it folds less, unless that is already an edge, as where two quads share
    two sides: the edge would then have four triangles.
    """
    ways = np.stack([quads, np.roll(quads, -1, axis=1)]).astype(np.int64)
    a, b, c, d = np.moveaxis(vertices[ways], 2, 0)
    first, second = np.cross(b - a, c - a), np.cross(c - a, d - a)
    folds = np.arctan2(np.linalg.norm(np.cross(first, second), axis=-1), (first * second).sum(axis=-1))
    folds[~(first.any(axis=-1) & second.any(axis=-1))] = np.pi  # a triangle without area
    way, each = (folds[1] < folds[0] - 1e-6).astype(int), np.arange(len(quads))

    def edges(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        return np.minimum(starts, ends) * len(vertices) + np.maximum(starts, ends)

    diagonals, sides = edges(ways[..., 0], ways[..., 2]), np.unique(edges(*ways))
    keys, index, uses = np.unique(np.r_[diagonals[way, each], sides], return_inverse=True, return_counts=True)
    if len(clashes := np.flatnonzero(uses[index[: len(quads)]] > 1)):
        in_use = Counter(dict(zip(keys.tolist(), uses.tolist(), strict=True)))
        for quad in clashes:
            own, other = diagonals[[way[quad], 1 - way[quad]], quad].tolist()
            if in_use[own] > 1 and not in_use[other]:
                in_use.update({own: -1, other: 1})
                way[quad] = 1 - way[quad]
    return (4 * each[:, None] + (way[:, None] + [0, 1, 2, 0, 2, 3]) % 4).reshape(-1, 3)
