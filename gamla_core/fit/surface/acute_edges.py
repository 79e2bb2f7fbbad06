"""Across an acute edge, landmarks agree on hardly a triangle.

Its two faces come out as sheets that touch at single vertices, and whose boundaries run side by side.
"""

import numpy as np
from scipy.spatial import cKDTree

from gamla_core.meshes.measures import centres, dot, edge_lengths, length, unit
from gamla_core.meshes.topology import Topology, edge_keys
from gamla_core.pointcloud.thinning import poisson_disc

# In usual edges.
_WIDEST = 2.5
_PARALLEL = np.cos(np.radians(40))
_CANDIDATES = 8
_FEWEST_PAIRS = 6


def pinched_vertices(topology: Topology) -> np.ndarray:
    """Those at which two boundaries touch."""
    return np.flatnonzero(np.bincount(topology.boundary.ravel()) > 2)


def sides_abreast(
    landmarks: np.ndarray, topology: Topology, pinched: np.ndarray, reach: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(P, 2) open sides that run abreast near the `pinched` vertices, and their cosines: negative if wound alike."""
    ends = topology.boundary
    if not len(pinched) or len(ends) < _CANDIDATES:
        return np.empty((0, 2), dtype=np.int64), np.empty(0)
    middles, spans = centres(landmarks, ends), np.subtract(*landmarks[ends.T])
    near = np.sort(cKDTree(middles).query(landmarks[pinched], _CANDIDATES)[1])
    pairs = near[:, np.column_stack(np.triu_indices(_CANDIDATES, 1))].reshape(-1, 2)
    first, second = pairs[np.unique(edge_keys(pairs), return_index=True)[1]].T
    offsets, cosines = middles[first] - middles[second], dot(unit(spans[first]), unit(spans[second]))
    is_abreast = np.abs(dot(offsets, spans[first])) < dot(spans[first], spans[first]) / 2
    is_abreast &= (np.abs(cosines) > _PARALLEL) & (length(offsets) < _WIDEST * reach[ends[first, 0]])
    is_abreast &= (ends[first, :, None] != ends[second, None]).all(axis=(1, 2))
    return topology.open_sides[np.c_[first, second][is_abreast]], cosines[is_abreast]


def bridges(landmarks: np.ndarray, topology: Topology, pinched: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """Pairs of triangles between components that are wound alike. The gaps left between them are plain holes."""
    pairs, cosines = sides_abreast(landmarks, topology, pinched, reach)
    owners = topology.components[pairs // 3]
    is_across = (cosines < 0) & np.not_equal(*owners.T)
    _, links, counts = np.unique(edge_keys(owners[is_across]), return_inverse=True, return_counts=True)
    corners = topology.ends(pairs[is_across][counts[links] >= _FEWEST_PAIRS].ravel()).reshape(-1, 4)
    if not len(corners):
        return np.empty((0, 3), dtype=np.int64)
    corners = corners[np.argsort(edge_lengths(landmarks, corners[:, 1:3]) + edge_lengths(landmarks, corners[:, ::3]))]
    apart = poisson_disc(cKDTree(centres(landmarks, corners)), 2 * _WIDEST * reach[corners].max())
    return corners[apart][:, [1, 0, 2, 0, 3, 2]].reshape(-1, 3)
