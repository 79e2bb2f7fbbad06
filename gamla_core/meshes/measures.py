"""Lengths, areas, angles and normals of triangles and quads."""

from functools import reduce

import numpy as np

from gamla_core.meshes.topology import Topology, neighbour_mean, sum_by


def dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("...i,...i->...", first, second)


def length(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(dot(vectors, vectors))


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(length(vectors), 1e-300)[..., None]


def tangential(vectors: np.ndarray, normals: np.ndarray) -> np.ndarray:
    return vectors - dot(vectors, normals)[..., None] * normals


def tangent_frames(normals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two unit vectors that make a right-handed frame with each normal."""
    first = unit(np.cross(normals, np.eye(3)[np.abs(normals).argmin(axis=-1)]))
    return first, np.cross(normals, first)


def as_complex(pairs: np.ndarray) -> np.ndarray:
    return pairs[..., 0] + 1j * pairs[..., 1]


def as_pairs(numbers: np.ndarray) -> np.ndarray:
    return np.stack([numbers.real, numbers.imag], axis=-1)


def arc_lengths(path: np.ndarray) -> np.ndarray:
    """(V,) the way along a polyline from its start to each vertex."""
    return np.r_[0, np.cumsum(length(np.diff(path, axis=0)))]


def edge_lengths(vertices: np.ndarray, edges: np.ndarray) -> np.ndarray:
    return length(vertices.take(edges[:, 1], axis=0) - vertices.take(edges[:, 0], axis=0))


def centres(values: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """(F, n) the mean of the values at each cell's corners."""
    return reduce(np.add, (values.take(corner, axis=0) for corner in cells.T)) / cells.shape[1]


def area_vectors(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(F, 3) normals of triangles or quads, each as long as its face is large."""
    corners = vertices.take(faces.T, axis=0)
    return np.cross(corners[2] - corners[0], corners[-1] - corners[1]) / 2


def face_areas(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    return length(area_vectors(vertices, faces))


def signed_areas(coordinates: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Of flat triangles; negative where one is turned over."""
    first, second, third = as_complex(coordinates)[faces.T]
    return ((second - first).conj() * (third - first)).imag / 2


def vertex_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    spread = np.repeat(area_vectors(vertices, faces), faces.shape[1], axis=0)
    return unit(sum_by(faces.ravel(), spread, len(vertices)))


def corner_angles(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(F, k) in radians."""
    corners = vertices.take(faces.T, axis=0)
    sides = unit(np.roll(corners, -1, axis=0) - corners)
    cosines = -dot(sides, np.roll(sides, 1, axis=0))
    return np.ascontiguousarray(np.arccos(np.clip(cosines, -1, 1)).T)


def dihedral_angles(vertices: np.ndarray, topology: Topology) -> np.ndarray:
    """(J,) from 0 where the faces are coplanar, or where one has no area."""
    first, second = unit(area_vectors(vertices, topology.faces))[topology.joined_faces.T]
    return np.arctan2(length(np.cross(first, second)), dot(first, second) + 1e-300)


def pseudonormals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(V, 3) weighted by angle, so that they do not depend on how the faces were divided."""
    spread = corner_angles(vertices, faces)[..., None] * unit(area_vectors(vertices, faces))[:, None]
    return unit(sum_by(faces.ravel(), spread.reshape(-1, 3), len(vertices)))


def vertex_areas(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    return np.bincount(faces.ravel(), np.repeat(face_areas(vertices, faces), 3), len(vertices)) / 3 + 1e-300


def cotangent_weights(vertices: np.ndarray, topology: Topology) -> np.ndarray:
    """(E,) for the Laplacian of a triangle mesh, held positive so that thin triangles do no harm."""
    opposite = np.roll(corner_angles(vertices, topology.faces), -2, axis=1).ravel()
    return np.clip(np.bincount(topology.side_edge, 0.5 / np.tan(opposite + 1e-9)), 0.05, 3)


def angle_gaps(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(V,) what the faces at each vertex leave of a full turn."""
    return 2 * np.pi - np.bincount(faces.ravel(), corner_angles(vertices, faces).ravel(), len(vertices))


def along_segments(points: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The share of the way from start to end at which each segment comes nearest to its point."""
    span = ends - starts
    return np.clip(dot(points - starts, span) / np.maximum(dot(span, span), 1e-300), 0, 1)


def laid_flat(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(F, k) complex: each face's corners in its own plane, counter-clockwise."""
    offsets = vertices[faces] - vertices[faces[:, :1]]
    first, second = tangent_frames(unit(area_vectors(vertices, faces)))
    return dot(offsets, first[:, None]) + 1j * dot(offsets, second[:, None])


def stretches(scales: np.ndarray) -> np.ndarray:
    """Mean |log| of the change in length over all directions, from the principal `scales` (..., m)."""
    # The squared components of unit vectors: evenly turned in the plane, and else drawn at random.
    share, dim = np.cos((np.arange(4) + 0.5) * np.pi / 8) ** 2, scales.shape[-1]
    shares = np.c_[share, 1 - share] if dim == 2 else np.random.default_rng(0).dirichlet(np.full(dim, 0.5), 64)
    squares = np.square(scales) @ shares.T
    return np.abs(np.log(np.maximum(squares, 1e-12))).mean(axis=-1) / 2


def mean_stretch(scales: np.ndarray, areas: np.ndarray) -> float:
    return float(np.average(stretches(scales), weights=areas))


def boundary_conormals(vertices: np.ndarray, topology: Topology) -> np.ndarray:
    """(V, 3) unit vectors that leave a triangle mesh across its boundary; zero elsewhere."""
    start, end = topology.boundary.T
    across = np.cross(
        vertices[end] - vertices[start], unit(area_vectors(vertices, topology.faces[topology.open_sides // 3]))
    )
    summed = sum_by(topology.boundary.ravel(), np.repeat(across, 2, axis=0), len(vertices))
    return unit(neighbour_mean(topology.boundary, len(vertices), own_weight=2) @ summed)
