"""Carry a quad mesh from the control mesh onto R = 0, and lift it so that its faces straddle the surface."""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from gamla_core.geometry.base_mesh import BaseMesh
from gamla_core.geometry.quads.draped import Draped
from gamla_core.geometry.quads.relaxing import uprightness
from gamla_core.meshes.measures import dot, length, unit
from gamla_core.meshes.topology import Topology, mean_by, sum_by

_PROBE_DEPTH = 0.15
_LARGEST_SAG = 0.25
_VERTEX_WEIGHT = 0.35
_HALVINGS = 3


def projected(base_mesh: BaseMesh, mesh: Draped) -> Draped:
    """Each vertex onto R = 0 on its own side; a vertex of a crease to where the two sides' tangent planes meet."""
    places, size = mesh.points[mesh.sources], len(mesh.points)
    beside = (np.bincount(mesh.sources) > 1)[mesh.sources]
    corners = np.flatnonzero(beside[mesh.wedges.ravel()])
    wedges, quads = mesh.wedges.ravel()[corners], mesh.points[mesh.faces[corners // 4]]
    probes = places + mean_by(wedges, _inward(places[wedges], quads), len(places))
    feet, normals = base_mesh.feet(probes, mesh.normals)
    # Over a hole, or where R answers for another face, the control mesh is all there is to go by.
    gaps = dot(feet - places, normals) * (feet != probes).any(axis=1)
    planes = sum_by(mesh.sources, (normals[:, :, None] * normals[:, None]).reshape(-1, 9), size).reshape(-1, 3, 3)
    moves = np.linalg.solve(planes + 1e-3 * np.eye(3), sum_by(mesh.sources, gaps[:, None] * normals, size)[..., None])[
        ..., 0
    ]
    moves[mesh.sources[~beside]] = (feet - places)[~beside]
    moves[mesh.sources[beside & mesh.pinned[mesh.sources]]] = 0
    return _shifted(replace(mesh, normals=normals), moves)


def _inward(points: np.ndarray, quads: np.ndarray) -> np.ndarray:
    """A short way from points on the edges of `quads` (N, 4, 3) towards their centres. On a crease, R is two-faced."""
    way = quads.mean(axis=1) - points
    return way * 2 * _PROBE_DEPTH


def straddling(base_mesh: BaseMesh, mesh: Draped) -> Draped:
    """Lift vertices by least squares, so that faces cut through the surface instead of all lying inside it.

    Each quad is also turned to begin on its better diagonal, along which programs split it.
    """
    places, topology = mesh.points[mesh.sources], Topology(mesh.wedges)
    edges, count = topology.edges, len(mesh.wedges)
    pairs = np.r_[edges, mesh.wedges[:, ::2], mesh.wedges[:, 1::2]]
    middles, normals, spans = (
        places[pairs].mean(axis=1),
        unit(mesh.normals[pairs].sum(axis=1)),
        places[pairs[:, 1]] - places[pairs[:, 0]],
    )
    probes, sides = middles.copy(), topology.open_sides
    probes[topology.side_edge[sides]] += _inward(
        middles[topology.side_edge[sides]], mesh.points[mesh.faces[sides // 4]]
    )
    feet, normals = base_mesh.feet(probes, normals, one_step=True)
    limits = _LARGEST_SAG * length(spans)
    sags = np.clip(dot(feet - middles, normals), -limits, limits) * (feet != probes).any(axis=1)
    typical = sags[topology.side_edge].reshape(-1, 4).mean(axis=1)
    own, other = np.abs(sags[len(edges) :].reshape(2, count) - typical)
    turned = other < own
    used = np.r_[np.arange(len(edges)), len(edges) + np.arange(count) + count * turned]

    # A vertex rises along the normal of each of its wedges, so a straight crease between planes stays where it is.
    pairs, normals = pairs[used], normals[used]
    rises = mesh.normals * ~mesh.pinned[mesh.sources, None]
    basis = _rows(rises, mesh.sources, len(mesh.points))
    samples = sum(_rows(normals / 2, mesh.sources[end], len(mesh.points)) for end in pairs.T) @ basis.T
    held = basis @ basis.T + 0.05 * sparse.eye_array(len(rises))
    system = LinearOperator(
        held.shape, lambda lifts: samples.T @ (samples @ lifts) + _VERTEX_WEIGHT * (held @ lifts), dtype=float
    )
    lifts = cg(system, samples.T @ sags[used], rtol=1e-3)[0]
    wedges = np.where(turned[:, None], np.roll(mesh.wedges, -1, axis=1), mesh.wedges)
    return _shifted(replace(mesh, wedges=wedges), (basis.T @ lifts).reshape(-1, 3))


def _rows(vectors: np.ndarray, vertices: np.ndarray, size: int) -> sparse.csr_array:
    """The matrix that takes flattened moves to their parts along `vectors` at `vertices`."""
    columns = (3 * vertices[:, None] + np.arange(3)).ravel()
    return sparse.csr_array((vectors.ravel(), columns, 3 * np.arange(len(vectors) + 1)), shape=(len(vectors), 3 * size))


def _shifted(mesh: Draped, moves: np.ndarray) -> Draped:
    """By `moves`, or by as much of them as folds no quad."""
    up = mesh.normals[mesh.wedges].sum(axis=1)
    shares, suspects = np.ones(len(moves)), np.arange(len(up))
    while len(suspects):
        points = mesh.points + shares[:, None] * moves
        suspects = suspects[uprightness(points[mesh.faces[suspects]], up[suspects]) < 0.01]
        slowed = np.unique(mesh.faces[suspects[uprightness(mesh.points[mesh.faces[suspects]], up[suspects]) > 0]])
        slowed = slowed[shares[slowed] > 0]
        shares[slowed] = np.where(shares[slowed] > 0.5**_HALVINGS, shares[slowed] / 2, 0)
        suspects = np.flatnonzero(np.isin(mesh.faces, slowed, kind="table").any(axis=1))
    return replace(mesh, points=points)
