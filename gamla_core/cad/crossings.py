"""Edges that were moved or smoothed so far that they cross, or that turn a small face inside out."""

import numpy as np
from scipy.spatial import cKDTree

from gamla_core.cad.edges import Edge, between
from gamla_core.cad.elements import Coedge, Face
from gamla_core.geometry.primitives.surfaces import Primitive
from gamla_core.meshes.measures import dot, length

# The cosine between the normals of a surface that is still flat enough to be seen from one side.
_ONE_SIDE = 0.7
_ROUNDING = 1e-28


def crossing_edges(face: Face) -> set[Edge]:
    """They are compared in a B-spline's parameters, and in a primitive's tangent planes."""
    coedges = [coedge for loop in face.loops for coedge in loop]
    if not coedges:
        return set()
    paths = [_path(coedge) for coedge in coedges]
    owners = np.repeat(np.arange(len(paths)), [len(path) - 1 for path in paths])
    starts, ends = np.concatenate([path[:-1] for path in paths]), np.concatenate([path[1:] for path in paths])
    if isinstance(face.surface, Primitive):
        normals = face.surface.normals(starts) * (1 if face.agrees else -1)
    else:
        normals = np.broadcast_to([0.0, 0.0, 1.0], starts.shape)
    is_flat = (normals @ face.facing).min() > _ONE_SIDE
    if is_flat and np.cross(starts - starts[0], ends - starts[0]).sum(axis=0) @ face.facing <= 0:
        return {coedge.edge for coedge in coedges}
    a, b = cKDTree((starts + ends) / 2).query_pairs(length(ends - starts).max(), output_type="ndarray").T
    is_near = length(starts[a] + ends[a] - starts[b] - ends[b]) < length(ends[a] - starts[a]) + length(
        ends[b] - starts[b]
    )
    a, b = (own[is_near & (dot(normals[a], normals[b]) > _ONE_SIDE)] for own in (a, b))

    def straddles(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        across = np.cross(normals[a], ends[first] - starts[first])
        return dot(starts[second] - starts[first], across) * dot(ends[second] - starts[first], across) < -_ROUNDING

    # Neighbours' trimming curves meet only as closely as they were fitted, so segments that touch are left out.
    apart = np.minimum(length(ends[a] - starts[b]), length(ends[b] - starts[a])) > 1e-7
    crossed = straddles(a, b) & straddles(b, a) & apart
    doubles_back = np.flatnonzero((dot(ends[1:] - starts[1:], ends[:-1] - starts[:-1]) < 0) & (np.diff(owners) == 0))
    return {coedges[owner].edge for owner in owners[np.r_[a[crossed], b[crossed], doubles_back]]}


def _path(coedge: Coedge) -> np.ndarray:
    """(N, 3) in the loop's order. A trimming curve is seen more closely, as it can curl up between its samples."""
    edge, is_forward, trim = coedge
    path = edge.points
    if trim is not None:
        path = trim(between(edge.parameters[:, None], np.linspace(0, len(path) - 1, 2 * len(path) - 1))[:, 0])
        path = np.c_[path, np.zeros(len(path))]
    return path if is_forward else path[::-1]
