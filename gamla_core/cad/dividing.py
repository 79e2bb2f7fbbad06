"""Part regions that cannot be one face, and straighten the borders that run along the teeth of the triangles."""

from dataclasses import replace

import numpy as np
from scipy.sparse.csgraph import dijkstra

from gamla_core.cad.charts import Chart
from gamla_core.cad.target import Target
from gamla_core.fit.surface.cutting import halves, shortest_path
from gamla_core.geometry.primitives.source import SourceMesh
from gamla_core.meshes.measures import area_vectors, dot, edge_lengths, tangential, vertex_normals
from gamla_core.meshes.topology import Topology, joins_along, link_matrix, neighbour_mean

_STRAIGHTENING_STEPS = 20
_LEAST_AREA_LEFT = 0.15


def halved(mesh: SourceMesh, members: np.ndarray) -> list[np.ndarray]:
    """Two connected parts, or a few more. A tube is cut along its length."""
    if len(members) <= 2:
        return list(members[:, None])
    sources, faces = Topology(mesh.faces[members]).split()
    topology, vertices = Topology(faces), mesh.vertices[sources]
    if len(topology.loops) == 2 and topology.genus == 0:
        path = shortest_path(vertices, topology, *topology.loops)
        is_cut = joins_along(topology, path)
        # A face is on the left if its own side runs the way of the path.
        onward = np.full(len(vertices), -1)
        onward[path[:, 0]] = path[:, 1]
        start, end = topology.sides[topology.joins[is_cut, 0]].T
        banks = np.where(
            (onward[start] == end)[:, None], topology.joined_faces[is_cut], topology.joined_faces[is_cut, ::-1]
        )
        side = _nearer_the_left(mesh.centres[members], topology.joined_faces[~is_cut], banks)
    else:
        side = halves(vertices, topology)
    if side.all() or not side.any():
        side = np.arange(len(members)) < len(members) / 2
    return _connected(mesh, members, side)


def flat_parts(mesh: SourceMesh, members: np.ndarray) -> list[np.ndarray]:
    """A free-form region in parts that each lie flat and hold no crease."""
    parts, pending = [], [members]
    while pending:
        members = pending.pop()
        if (parted := _along_a_crease(mesh, members)) is not None:
            pending += parted
        elif len(members) == 1 or ((chart := Chart.of(mesh, members)) and chart.is_even):
            parts.append(members)
        else:
            pending += halved(mesh, members)
    return parts


def straightened(target: Target, mesh: SourceMesh, labels: np.ndarray, fixed: np.ndarray) -> SourceMesh:
    """Laplacian smoothing of the borders between `labels`, on the surface, as far as no triangle collapses."""
    topology, size = mesh.topology, len(mesh.vertices)
    edges = topology.sides[topology.joins[:, 0]]
    borders = edges[np.not_equal(*labels[topology.joined_faces.T])]
    moves = (np.bincount(borders.ravel(), minlength=size) == 2) & ~fixed & ~topology.on_boundary
    moves[edges[mesh.is_crease]] = False
    if not moves.any():
        return mesh
    near = np.flatnonzero(moves[mesh.faces].any(axis=1))
    average, normals = neighbour_mean(borders, size, own_weight=2), vertex_normals(mesh.vertices, mesh.faces)
    vertices = mesh.vertices

    def guarded(tried: np.ndarray) -> np.ndarray:
        while True:
            left = dot(area_vectors(tried, mesh.faces[near]), mesh.normals[near])
            blamed = mesh.faces[near[left < _LEAST_AREA_LEFT * mesh.areas[near]]]
            if (tried[blamed] == vertices[blamed]).all():
                return tried
            tried[blamed] = vertices[blamed]

    for _ in range(_STRAIGHTENING_STEPS):
        vertices = guarded(vertices + moves[:, None] * tangential(average @ vertices - vertices, normals))
    vertices = vertices.copy()
    vertices[moves] = target.nearest(vertices[moves], normals[moves])[0]
    return replace(mesh, vertices=vertices)


def _along_a_crease(mesh: SourceMesh, members: np.ndarray) -> list[np.ndarray] | None:
    """If a crease ends inside the region: the faces nearer to one side of it, and those nearer to the other."""
    place = np.full(len(mesh.faces), -1)
    place[members] = np.arange(len(members))
    pairs = place.take(mesh.topology.joined_faces)
    is_inside = (pairs[:, 0] >= 0) & (pairs[:, 1] >= 0)
    sharp, smooth = pairs[is_inside & mesh.is_crease], pairs[is_inside & ~mesh.is_crease]
    if not len(sharp):
        return None
    return _connected(mesh, members, _nearer_the_left(mesh.centres[members], smooth, sharp[[len(sharp) // 2]]))


def _nearer_the_left(centres: np.ndarray, pairs: np.ndarray, banks: np.ndarray) -> np.ndarray:
    """(F,) by the way through the `pairs` of faces. `banks` (C, 2) are the faces to the left and right of a cut."""
    graph = link_matrix(pairs, len(centres), edge_lengths(centres, pairs) + 1e-12)
    left, right = (dijkstra(graph, indices=np.unique(bank), min_only=True) for bank in banks.T)
    return left < right


def _connected(mesh: SourceMesh, members: np.ndarray, side: np.ndarray) -> list[np.ndarray]:
    return [part for half in (members[side], members[~side]) for part in mesh.connected(half)]
