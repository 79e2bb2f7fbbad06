"""Find where a mesh of triangles or quads passes through itself."""

from functools import partial
from itertools import combinations_with_replacement, pairwise

import numpy as np
from scipy.spatial import cKDTree

from gamla_core.meshes.diagonals import split_quads
from gamla_core.meshes.measures import area_vectors, dot, edge_lengths, length, unit
from gamla_core.meshes.topology import touching
from gamla_core.numerics.blocks import by_rows, cores, side_by_side

# Of a triangle's size: a point nearer than this to its plane lies in it.
_TOUCHING = 1e-9
# Neighbours whose normals agree this well (60°) are one smooth sheet, and cannot cross.
_SMOOTH = 0.5
_TESTED_TOGETHER = 50_000
_SLAB = 60_000
# No plane of a made thing lies across this unit vector, so slabs along it stay thin.
_SWEEP = unit(np.array([1, np.e, np.pi]))


def overlapping_balls(middles: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """(P, 2) pairs. Balls of like size share a k-d tree, so that a few large ones do not widen every search."""
    sizes = np.ceil(np.log2(np.maximum(radii / max(np.quantile(radii, 0.8), 1e-300), 1)))
    members = [np.flatnonzero(sizes == size) for size in np.unique(sizes)]
    classes = [(own, cKDTree(middles[own], balanced_tree=False), radii[own].max()) for own in members]
    pairs = []
    for (own, tree, radius), (others, other_tree, other_radius) in combinations_with_replacement(classes, 2):
        if own is others:
            pairs.append(own[tree.query_pairs(2 * radius, output_type="ndarray")])
        else:
            near = tree.sparse_distance_matrix(other_tree, radius + other_radius, output_type="ndarray")
            pairs.append(np.c_[own[near["i"]], others[near["j"]]])
    near = np.concatenate(pairs)
    return near.compress(edge_lengths(middles, near) <= radii.take(near.T).sum(axis=0), axis=0)


def crossing_triangles(vertices: np.ndarray, faces: np.ndarray, suspects: np.ndarray | None = None) -> np.ndarray:
    """(P, 2, 3) vertices of each pair of triangles that cross. Quads are split as they are in a file.

    suspects: (V,) marks vertices; only the faces at them, and those within reach of these, are searched.
    A large mesh is swept in slabs, so that its candidate pairs are never all held at once.
    """
    if suspects is not None and not suspects.any():
        return np.empty((0, 2, 3), dtype=np.int64)
    balls = by_rows(partial(_balls, vertices), faces)
    if suspects is not None:
        own = balls[touching(suspects, faces)]
        reach = own[:, 3].max(initial=0) + balls[:, 3].max()
        is_near = np.isfinite(cKDTree(own[:, :3]).query(balls[:, :3], distance_upper_bound=reach, workers=cores())[0])
        faces, balls = faces[is_near], balls[is_near]
    middles, radii = balls[:, :3], balls[:, 3]
    starts, ends = middles @ _SWEEP - radii, middles @ _SWEEP + radii
    cuts = np.r_[-np.inf, np.sort(starts)[_SLAB::_SLAB], np.inf]

    def in_slab(bounds: tuple[float, float]) -> np.ndarray:
        own = np.flatnonzero((ends >= bounds[0]) & (starts < bounds[1]))
        pairs = overlapping_balls(middles[own], radii[own])
        # A pair belongs to the slab in which its later face starts.
        pairs = pairs.compress(touching(starts[own] >= bounds[0], pairs), axis=0)
        return _crossing(vertices, faces[own], pairs)

    return np.concatenate(side_by_side(in_slab, pairwise(cuts)))


def _balls(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(F, 4) the centre and radius of a ball round each face."""
    corners = vertices.take(faces.T, axis=0)
    middles = corners.mean(axis=0)
    return np.c_[middles, length(corners - middles).max(axis=0)]


def _crossing(vertices: np.ndarray, faces: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    first, second = (faces.T.take(end, axis=1) for end in pairs.T)
    are_neighbours = (first[:, None] == second).any(axis=(0, 1))
    normals = unit(area_vectors(vertices, faces)).take(pairs.T, axis=0)
    pairs = pairs.compress(~are_neighbours | (dot(*normals) < _SMOOTH), axis=0)
    if faces.shape[1] == 4:
        faces = split_quads(faces, vertices)
        pairs = (2 * pairs[:, None] + [[0, 0], [0, 1], [1, 0], [1, 1]]).reshape(-1, 2)
    blocks = np.array_split(faces.take(pairs, axis=0), len(pairs) // _TESTED_TOGETHER + 1)
    return np.concatenate([block[_cross(vertices.take(block, axis=0))] for block in blocks])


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
