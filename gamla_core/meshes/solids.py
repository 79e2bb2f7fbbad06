"""The closed shells of a mesh as one solid: wound outwards, with cavities, and united where they meet."""

from typing import Any

import numpy as np
from scipy.spatial import cKDTree

from gamla_core.meshes.editing import joined
from gamla_core.meshes.locate import winding_search
from gamla_core.meshes.measures import area_vectors, dot, pseudonormals
from gamla_core.meshes.topology import Topology, compact, groups, reverse_faces

_PROBES = 64
# Solids grow by this much before they are united, so that faces which only touch overlap despite rounding.
_GROWTH = 2e-6

Mesh = tuple[np.ndarray, np.ndarray]


def united(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray, int, int]:
    """The mesh, and how many shells were turned inside out and united. Shells inside an odd number are cavities."""
    topology = Topology(faces)
    labels = topology.components
    is_closed = np.bincount(labels[topology.open_sides // 3], minlength=labels.max() + 1) == 0
    volumes = np.bincount(labels, dot(vertices[faces[:, 0]], area_vectors(vertices, faces)))
    outward = reverse_faces(faces, (is_closed & (volumes < 0))[labels])
    parts = [_own(vertices, own) for own in groups(outward, labels)]
    shells = [part for part, closed in zip(parts, is_closed, strict=True) if closed]
    pairs = _near_pairs(shells)
    depths = np.bincount(
        [inner for inner, outer in pairs if _holds(shells[outer], shells[inner])], minlength=len(shells)
    )
    turned = int(((volumes[is_closed] < 0) != (depths % 2 == 1)).sum())
    solids = [(own, cells[:, ::-1] if depth % 2 else cells) for (own, cells), depth in zip(shells, depths, strict=True)]
    merged = 0
    if len(pairs) and (union := _union(shells, depths)):
        solids, merged = [union], len(shells)
    return (
        *joined([*solids, *(part for part, closed in zip(parts, is_closed, strict=True) if not closed)]),
        turned,
        merged,
    )


def _own(vertices: np.ndarray, faces: np.ndarray) -> Mesh:
    used, faces = compact(faces)
    return vertices[used], faces


def _near_pairs(shells: list[Mesh]) -> np.ndarray:
    """(P, 2), in both orders: shells whose bounding boxes meet."""
    if len(shells) < 2:
        return np.empty((0, 2), dtype=np.int64)
    low, high = np.array([(own.min(axis=0) - _GROWTH, own.max(axis=0) + _GROWTH) for own, _ in shells]).swapaxes(0, 1)
    near = cKDTree((low + high) / 2).query_ball_point((low + high) / 2, (high - low).max(axis=1), p=np.inf)
    pairs = np.array([(first, second) for first, others in enumerate(near) for second in others if first != second])
    pairs = np.unique(np.r_[pairs.reshape(-1, 2), pairs.reshape(-1, 2)[:, ::-1]].astype(np.int64), axis=0)
    return pairs[(low[pairs] <= high[pairs[:, ::-1]]).all(axis=(1, 2))]


def _holds(outer: Mesh, inner: Mesh) -> bool:
    """By the generalized winding number (Jacobson and others, 2013) of the outer shell at the inner's vertices."""
    if (inner[0].min(axis=0) <= outer[0].min(axis=0)).any() or (inner[0].max(axis=0) >= outer[0].max(axis=0)).any():
        return False
    tips = np.r_[inner[0].argmin(axis=0), inner[0].argmax(axis=0)]
    probes = np.r_[inner[0][:: len(inner[0]) // _PROBES + 1], inner[0][tips]]
    return bool((winding_search(*outer)(probes) > 0.9).all())


def _union(shells: list[Mesh], depths: np.ndarray) -> Mesh | None:
    """By Manifold's Boolean operations (Lalish), from the outside in; None if no two shells meet."""
    import manifold3d

    def solid(vertices: np.ndarray, faces: np.ndarray) -> Any:
        grown = vertices + _GROWTH * pseudonormals(vertices, faces)
        return manifold3d.Manifold(manifold3d.Mesh64(grown, np.ascontiguousarray(faces, np.uint64)))

    whole, area = manifold3d.Manifold(), 0.0
    for depth in range(depths.max() + 1):
        layer = [solid(*shell) for shell, own in zip(shells, depths, strict=True) if own == depth]
        area += sum(each.surface_area() for each in layer)
        together = manifold3d.Manifold.batch_boolean(layer, manifold3d.OpType.Add)
        whole = whole - together if depth % 2 else whole + together
    if whole.is_empty() or abs(whole.surface_area() / area - 1) < 1e-9:
        return None
    mesh = whole.as_original().simplify(8 * _GROWTH).to_mesh64()
    return np.array(mesh.vert_properties[:, :3]), np.array(mesh.tri_verts, dtype=np.int64)
