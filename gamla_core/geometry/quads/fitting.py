"""Carry a quad mesh from the control mesh onto R = 0, and lift it so that its faces straddle the surface."""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import cg

from gamla_core.geometry.base_mesh import BaseMesh
from gamla_core.geometry.quads.draped import Draped
from gamla_core.geometry.quads.untangling import uprightness
from gamla_core.meshes.measures import centres, dot, edge_lengths, unit
from gamla_core.meshes.topology import Topology, compact, mean_by, sum_by, touching
from gamla_core.numerics.blocks import by_rows

_PROBE_DEPTH = 0.3
_FLAT = 1e-6
_LARGEST_SAG = 0.25
_VERTEX_WEIGHT = 0.35
_HALVINGS = 3


def projected(base_mesh: BaseMesh, mesh: Draped) -> Draped:
    """Each vertex onto R = 0 on its own side; a vertex of a crease to where the two sides' tangent planes meet."""
    places, size = mesh.points[mesh.sources], len(mesh.points)
    on_crease = (np.bincount(mesh.sources) > 1)[mesh.sources]
    corners = np.flatnonzero(on_crease[mesh.wedges.ravel()])
    wedges, middles = mesh.wedges.ravel()[corners], centres(mesh.points, mesh.faces[corners // 4])
    probes = places + _PROBE_DEPTH * mean_by(wedges, middles - places[wedges], len(places))
    gaps, normals = _gaps(base_mesh, places, probes, mesh.normals, _is_bent(mesh)[mesh.sources])
    moves = sum_by(mesh.sources, gaps[:, None] * normals, size)
    (meeting, owners), sides = compact(mesh.sources[on_crease]), normals[on_crease]
    planes = sum_by(owners, (sides[:, :, None] * sides[:, None]).reshape(-1, 9), len(meeting)).reshape(-1, 3, 3)
    moves[meeting] = np.linalg.solve(planes + 1e-3 * np.eye(3), moves[meeting, :, None])[..., 0]
    moves[meeting[mesh.pinned[meeting]]] = 0
    return _shifted(replace(mesh, normals=normals), moves)


def _is_bent(mesh: Draped) -> np.ndarray:
    """(V,) on a quad that is not part of a plane. Elsewhere the control mesh is exact, and R need not be asked."""
    turns = np.maximum(*(edge_lengths(mesh.normals, mesh.wedges[:, first::2]) for first in (0, 1)))
    bent = np.zeros(len(mesh.points), dtype=bool)
    bent[mesh.faces[turns > _FLAT]] = True
    return bent


def _gaps(
    base_mesh: BaseMesh, points: np.ndarray, probes: np.ndarray, normals: np.ndarray, asked: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """From the `asked` points to R's tangent planes, along their normals, which are also returned.

    On a crease R has two faces, so it is asked at `probes` a little to one side.
    """

    def of_block(points: np.ndarray, probes: np.ndarray, normals: np.ndarray, asked: np.ndarray) -> np.ndarray:
        feet, normals = probes.copy(), normals.copy()
        feet[asked], normals[asked] = base_mesh.feet(probes[asked], normals[asked])
        return np.c_[dot(feet - points, normals) * (feet != probes).any(axis=1), normals]

    both = by_rows(of_block, points, probes, normals, asked)
    return both[:, 0], np.ascontiguousarray(both[:, 1:])


def straddling(base_mesh: BaseMesh, mesh: Draped) -> Draped:
    """Lift vertices by least squares, so that faces cut through the surface instead of all lying inside it.

    Each quad is also turned to begin on its better diagonal, along which programs split it.
    """
    places, topology = mesh.points[mesh.sources], Topology(mesh.wedges)
    pairs, diagonals = np.r_[topology.edges, mesh.wedges[:, ::2]], slice(len(topology.edges), None)
    middles, outer = centres(places, pairs), topology.side_edge[topology.open_sides]
    probes, asked = middles.copy(), _is_bent(mesh)[mesh.sources[pairs]].all(axis=1)
    probes[outer] += _PROBE_DEPTH * (middles[diagonals][topology.open_sides // 4] - middles[outer])
    sags, normals = _gaps(base_mesh, middles, probes, unit(centres(mesh.normals, pairs)), asked)
    other = sags[diagonals] + dot(middles[diagonals] - centres(places, mesh.wedges[:, 1::2]), normals[diagonals])
    typical = sags[topology.side_edge].reshape(-1, 4).mean(axis=1)
    turned = np.abs(other - typical) < np.abs(sags[diagonals] - typical)
    wedges = np.where(turned[:, None], np.roll(mesh.wedges, -1, axis=1), mesh.wedges)
    pairs[diagonals], sags[diagonals] = wedges[:, ::2], np.where(turned, other, sags[diagonals])
    limits = _LARGEST_SAG * edge_lengths(places, pairs)

    # A vertex rises along the normal of each of its wedges, so a straight crease between planes stays where it is.
    basis = _rows(mesh.normals * ~mesh.pinned[mesh.sources, None], mesh.sources, len(mesh.points))
    first, second = (_rows(normals / 2, mesh.sources[end], len(mesh.points)) for end in pairs.T)
    samples = (first + second) @ basis.T
    system = samples.T @ samples + _VERTEX_WEIGHT * (basis @ basis.T) + 0.02 * sparse.eye_array(len(places))
    lifts = cg(system, samples.T @ np.clip(sags, -limits, limits), rtol=1e-3)[0]
    return _shifted(replace(mesh, wedges=wedges), (basis.T @ lifts).reshape(-1, 3))


def _rows(vectors: np.ndarray, vertices: np.ndarray, size: int) -> sparse.csr_array:
    """The matrix that takes flattened moves to their parts along `vectors` at `vertices`."""
    columns = (3 * vertices[:, None] + np.arange(3)).ravel()
    return sparse.csr_array((vectors.ravel(), columns, 3 * np.arange(len(vectors) + 1)), shape=(len(vectors), 3 * size))


def _shifted(mesh: Draped, moves: np.ndarray) -> Draped:
    """By `moves`, or by as much of them as folds no quad."""
    up = mesh.ups()
    shares, suspects = np.ones(len(moves)), np.arange(len(up))
    while len(suspects):
        points = mesh.points + shares[:, None] * moves
        suspects = suspects[uprightness(points, mesh.faces[suspects], up[suspects]) < 0.01]
        slowed = np.unique(mesh.faces[suspects[uprightness(mesh.points, mesh.faces[suspects], up[suspects]) > 0]])
        slowed = slowed[shares[slowed] > 0]
        shares[slowed] = np.where(shares[slowed] > 0.5**_HALVINGS, shares[slowed] / 2, 0)
        suspects = np.flatnonzero(touching(np.bincount(slowed, minlength=len(moves)) > 0, mesh.faces))
    return replace(mesh, points=points)
