"""From a lattice on a triangle mesh to quads, by steps that cannot change the mesh's topology."""

from itertools import pairwise

import numpy as np

from gamla_core.geometry.quads.fields import Lattice
from gamla_core.meshes.editing import flip_to_delaunay
from gamla_core.meshes.measures import area_vectors, corner_angles, dot, unit
from gamla_core.meshes.topology import Topology, compact, link_matrix, sum_by

_WORST_CORNER = np.radians(75)


def extract_quads(vertices: np.ndarray, topology: Topology, lattice: Lattice) -> tuple[np.ndarray, np.ndarray]:
    """Merge vertices that share a lattice point, pair the triangles left, and split every face into quads."""
    edges = topology.edges[lattice.coincide]
    owner = _collapse(topology, edges[np.argsort(lattice.closeness[edges].sum(axis=1), kind="stable")])
    faces = owner[topology.faces]
    used, faces = compact(faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)])
    weights = np.exp(-9 * lattice.closeness**2)[:, None]
    sums = sum_by(owner, np.c_[lattice.points * weights, weights], len(vertices))[used]
    points = sums[:, :3] / sums[:, 3:]
    return subdivide(points, *_paired(points, flip_to_delaunay(points, faces)))


def _collapse(topology: Topology, edges: np.ndarray) -> np.ndarray:
    """(V,) the vertex that each one ends up in. Boundaries count as joined to a vertex outside, to stay apart."""
    boundary = np.flatnonzero(topology.on_boundary)
    links = link_matrix(
        np.r_[topology.edges, np.c_[boundary, np.full_like(boundary, topology.size)]], topology.size + 1
    )
    linked = links.indices.tolist()
    around = [set(linked[start:end]) for start, end in pairwise(links.indptr.tolist())]
    owner = list(range(topology.size))

    def find(vertex: int) -> int:
        while owner[vertex] != vertex:
            owner[vertex] = vertex = owner[owner[vertex]]
        return vertex

    waiting = list(zip(*edges.T.tolist(), strict=True))
    while True:
        refused = []
        for edge in waiting:
            keep, drop = find(edge[0]), find(edge[1])
            if keep == drop:
                continue
            shared = around[keep] & around[drop]
            # The link condition; a tetrahedron or a lone triangle passes it, but has nothing left to give.
            if len(shared) != 2 or len(around[keep]) + len(around[drop]) <= 6:
                refused.append(edge)
                continue
            if len(around[keep]) < len(around[drop]):
                keep, drop = drop, keep
            for neighbour in around[drop]:
                theirs = around[neighbour]
                theirs.discard(drop)
                theirs.add(keep)
            around[keep] |= around[drop]
            around[keep].discard(keep)
            owner[drop] = keep
        if len(refused) == len(waiting):
            return np.array([find(vertex) for vertex in range(topology.size)])
        waiting = refused


def _paired(points: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Quads from the pairs of triangles that make the best ones, and the triangles left over."""
    topology = Topology(faces)
    (first, second), corners = topology.joins.T, faces.ravel()
    quads = corners[np.c_[first, topology.next_corner(second, 2), second, topology.next_corner(first, 2)]]
    angles = corner_angles(points, faces).ravel()
    at = [
        angles[first] + angles[topology.next_corner(second)],
        angles[topology.next_corner(second, 2)],
        angles[second] + angles[topology.next_corner(first)],
        angles[topology.next_corner(first, 2)],
    ]
    errors = np.abs(np.array(at) - np.pi / 2)
    normals = unit(area_vectors(points, faces))[topology.joined_faces]
    cost = np.square(errors).sum(axis=0) + 0.5 * (1 - dot(normals[:, 0], normals[:, 1]))
    free, chosen = [True] * len(faces), []
    degrees = (np.bincount(topology.edges.ravel()) + topology.on_boundary).tolist()
    order = np.argsort(cost, kind="stable")
    order = order[errors.max(axis=0)[order] < _WORST_CORNER]
    for join, (left, right), (a, b) in zip(
        order.tolist(), topology.joined_faces[order].tolist(), quads[order, ::2].tolist(), strict=True
    ):
        if free[left] and free[right] and degrees[a] > 3 and degrees[b] > 3:
            free[left] = free[right] = False
            degrees[a] -= 1
            degrees[b] -= 1
            chosen.append(join)
    return quads[chosen], faces[free]


def subdivide(vertices: np.ndarray, *groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One quad at each corner of each face; a group holds faces with the same number of corners."""
    size = len(vertices)
    starts, ends = (np.concatenate([np.roll(faces, -shift, axis=1).ravel() for faces in groups]) for shift in (0, 1))
    keys, edge = np.unique(np.minimum(starts, ends) * size + np.maximum(starts, ends), return_inverse=True)
    points, quads, done = [vertices, (vertices[keys // size] + vertices[keys % size]) / 2], [], 0
    for faces in groups:
        middles = size + edge[done : done + faces.size].reshape(faces.shape)
        centres = np.broadcast_to(sum(map(len, points)) + np.arange(len(faces))[:, None], faces.shape)
        quads.append(np.stack([faces, middles, centres, np.roll(middles, 1, axis=1)], axis=2).reshape(-1, 4))
        points.append(vertices[faces].mean(axis=1))
        done += faces.size
    return np.concatenate(points), np.concatenate(quads)
