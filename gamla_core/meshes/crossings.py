"""Find where a mesh of triangles or quads passes through itself."""

from itertools import combinations_with_replacement

import numpy as np
from scipy.spatial import cKDTree

from gamla_core.meshes.diagonals import split_quads
from gamla_core.meshes.measures import area_vectors, dot, length, unit

# Of a triangle's size: a point nearer than this to its plane lies in it.
_TOUCHING = 1e-9
# Neighbours whose normals agree this well (60°) are one smooth sheet, and cannot cross.
_SMOOTH = 0.5
_TESTED_TOGETHER = 50_000


def overlapping_balls(centres: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """(P, 2) pairs. Balls of like size share a k-d tree, so that a few large ones do not widen every search."""
    sizes = np.ceil(np.log2(np.maximum(radii / max(np.quantile(radii, 0.8), 1e-300), 1)))
    members = [np.flatnonzero(sizes == size) for size in np.unique(sizes)]
    classes = [(own, cKDTree(centres[own], balanced_tree=False), radii[own].max()) for own in members]
    pairs = []
    for (own, tree, radius), (others, other_tree, other_radius) in combinations_with_replacement(classes, 2):
        if own is others:
            pairs.append(own[tree.query_pairs(2 * radius, output_type="ndarray")])
        else:
            near = tree.sparse_distance_matrix(other_tree, radius + other_radius, output_type="ndarray")
            pairs.append(np.c_[own[near["i"]], others[near["j"]]])
    first, second = np.concatenate(pairs).T
    return np.c_[first, second][length(centres[first] - centres[second]) <= radii[first] + radii[second]]


def crossing_triangles(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(P, 2, 3) vertices of each pair of triangles that cross. Quads are split as they are in a file."""
    corners = vertices[faces]
    centres = corners.mean(axis=1)
    pairs = overlapping_balls(centres, length(corners - centres[:, None]).max(axis=1))
    normals = unit(area_vectors(vertices, faces))
    are_neighbours = (faces[pairs[:, 0], :, None] == faces[pairs[:, 1], None]).any(axis=(1, 2))
    pairs = pairs[~are_neighbours | (dot(normals[pairs[:, 0]], normals[pairs[:, 1]]) < _SMOOTH)]
    if faces.shape[1] == 4:
        faces = split_quads(faces, vertices)
        pairs = (2 * pairs[:, None] + [[0, 0], [0, 1], [1, 0], [1, 1]]).reshape(-1, 2)
    blocks = np.array_split(faces[pairs], len(pairs) // _TESTED_TOGETHER + 1)
    return np.concatenate([block[_cross(vertices[block])] for block in blocks])


def _cross(corners: np.ndarray) -> np.ndarray:
    return (_piercing(corners[:, 0], corners[:, 1]) | _piercing(corners[:, 1], corners[:, 0])).any(axis=1)


def _piercing(triangles: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(P, 3) whether each side of the (P, 3, 3) `triangles` passes through the other triangle of its pair."""
    spans = np.roll(others, -1, axis=1) - others
    normals = unit(np.cross(spans[:, 0], spans[:, 1]))
    heights = dot(triangles - others[:, :1], normals[:, None])
    heights[np.abs(heights) < _TOUCHING * length(spans[:, :1])] = 0
    onward = np.roll(heights, -1, axis=1)
    pierces = heights * onward < 0
    pair, side = np.nonzero(pierces)
    share = (heights[pair, side] / (heights - onward)[pair, side])[:, None]
    hits = (1 - share) * triangles[pair, side] + share * triangles[pair, (side + 1) % 3]
    pierces[pair, side] = (dot(np.cross(spans[pair], hits[:, None] - others[pair]), normals[pair, None]) >= 0).all(
        axis=1
    )
    return pierces
