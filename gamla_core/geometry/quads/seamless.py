"""An all-quad mesh with the surface's own topology, whatever its charts."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import cg

from gamla_core.geometry.base_mesh import BaseMesh
from gamla_core.geometry.quads.counting import closest_count
from gamla_core.geometry.quads.extraction import extract_quads, subdivide
from gamla_core.geometry.quads.fields import Fields
from gamla_core.geometry.quads.relaxing import Boundary, relax, untangle
from gamla_core.meshes.editing import flip_to_delaunay, split_long_edges
from gamla_core.meshes.measures import dot, length, unit, vertex_normals
from gamla_core.meshes.topology import Topology, neighbour_mean

_MOST_LAID_OUT = 24_000
_MOST_RELAXED = 100_000
_LONGEST_EDGE = 0.85


def seamless_quads(base_mesh: BaseMesh, faces: float) -> tuple[np.ndarray, np.ndarray]:
    """Vertices and about `faces` quads. Large meshes are laid out coarsely, then halved."""
    halvings = max(0, int(np.ceil(np.log(faces / _MOST_LAID_OUT) / np.log(4))))
    wanted = faces / 4**halvings
    cell = 2 * np.sqrt(base_mesh.area / wanted)
    points, triangles = split_long_edges(base_mesh.vertices, base_mesh.faces, _LONGEST_EDGE * cell)
    points = np.r_[base_mesh.vertices, base_mesh.project(points[len(base_mesh.vertices) :])]
    topology = Topology(flip_to_delaunay(points, triangles))
    fields = Fields(points, topology, cell)
    vertices, quads = closest_count(lambda size: extract_quads(points, topology, fields.lattice(size)), cell, wanted)
    boundary = Boundary(base_mesh.vertices, Topology(base_mesh.faces))
    vertices = relax(base_mesh.project(vertices), quads, boundary, project=base_mesh.project)
    normals = unit(neighbour_mean(Topology(quads).edges, len(vertices)) @ vertex_normals(vertices, quads))
    untangled = untangle(vertices, quads, normals)
    moved = (untangled != vertices).any(axis=1)
    vertices[moved] = base_mesh.project(untangled[moved])
    for _ in range(halvings):
        vertices, quads = subdivide(vertices, quads)
        vertices = base_mesh.project(vertices)
        if len(quads) <= _MOST_RELAXED:
            vertices = relax(vertices, quads, boundary, project=base_mesh.project, rounds=1)
    return _straddling(base_mesh, vertices, quads) if len(quads) <= _MOST_RELAXED else (vertices, quads)


def _straddling(base_mesh: BaseMesh, vertices: np.ndarray, quads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Lift vertices by least squares, so that faces cut through the surface instead of all lying inside it.

    Each quad is also turned to begin on its better diagonal, along which programs split it.
    """
    normals, topology = vertex_normals(vertices, quads), Topology(quads)
    edges = topology.edges

    def sag(pairs: np.ndarray) -> np.ndarray:
        middles, up = vertices[pairs].mean(axis=1), normals[pairs].mean(axis=1)
        limit = 0.25 * length(np.diff(vertices[pairs], axis=1)[:, 0])
        return np.clip(dot(base_mesh.offsets(middles), up), -limit, limit)

    edge_sags, own, other = sag(edges), sag(quads[:, ::2]), sag(quads[:, 1::2])
    typical = edge_sags[topology.side_edge].reshape(-1, 4).mean(axis=1)
    turned = np.abs(other - typical) < np.abs(own - typical)
    quads = np.where(turned[:, None], np.roll(quads, -1, axis=1), quads)
    pairs, sags = np.r_[edges, quads[:, ::2]], np.r_[edge_sags, np.where(turned, other, own)]
    starts = np.arange(0, pairs.size + 1, 2)
    halfway = sparse.csr_array((np.full(pairs.size, 0.5), pairs.ravel(), starts), shape=(len(pairs), len(vertices)))
    lifts = cg(halfway.T @ halfway + 0.35 * sparse.eye_array(len(vertices)), halfway.T @ sags, rtol=1e-4)[0]
    return vertices + lifts[:, None] * normals, quads
