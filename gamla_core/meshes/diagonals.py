"""The one way in which quads are split into triangles: in files, in textures, and in the search for crossings."""

from collections import Counter

import numpy as np

from gamla_core.meshes.measures import dot, length


def split_quads(quads: np.ndarray, vertices: np.ndarray) -> np.ndarray:
    """(2F, 3) vertices. Quad f becomes triangles 2f and 2f + 1."""
    return quads.ravel()[triangle_corners(quads, vertices)]


def triangle_corners(quads: np.ndarray, vertices: np.ndarray) -> np.ndarray:
    """(2F, 3) places in `quads.ravel()`: triangles as watertight and as consistently oriented as the quads.

    Each is cut along the diagonal at which it folds less, unless that is already an edge, as where two quads share
    two sides: the edge would then have four triangles.
    """
    ways = np.stack([quads, np.roll(quads, -1, axis=1)]).astype(np.int64)
    folds = [_fold(*vertices.take(way.T, axis=0)) for way in ways]
    way, each = (folds[1] < folds[0] - 1e-6).astype(int), np.arange(len(quads))

    def edges(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        return np.minimum(starts, ends) * len(vertices) + np.maximum(starts, ends)

    diagonals, sides = edges(ways[..., 0], ways[..., 2]), np.sort(edges(*ways), axis=None)
    keys = np.sort(np.r_[diagonals[way, each], sides[np.diff(sides, prepend=-1) != 0]])
    if len(repeated := keys[1:][np.diff(keys) == 0]):
        clashes = np.flatnonzero(np.isin(diagonals[way, each], repeated))
        in_use = Counter(keys[np.isin(keys, diagonals[:, clashes])].tolist())
        for quad in clashes:
            own, other = diagonals[[way[quad], 1 - way[quad]], quad].tolist()
            if in_use[own] > 1 and not in_use[other]:
                in_use.update({own: -1, other: 1})
                way[quad] = 1 - way[quad]
    return (4 * each[:, None] + (way[:, None] + [0, 1, 2, 0, 2, 3]) % 4).reshape(-1, 3)


def _fold(a: np.ndarray, b: np.ndarray, c: np.ndarray, d: np.ndarray) -> np.ndarray:
    """The angle between triangles abc and acd; π if one has no area."""
    first, second = np.cross(b - a, c - a), np.cross(c - a, d - a)
    sines, cosines = length(np.cross(first, second)), dot(first, second)
    return np.where((sines == 0) & (cosines == 0), np.pi, np.arctan2(sines, cosines))
