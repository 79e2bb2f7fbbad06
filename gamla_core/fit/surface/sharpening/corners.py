"""Corners at which more than three faces meet, as at a pyramid's tip.

Cutting a triangle parts at most three sheets, so such a corner comes out as several, joined by creases of no length.
"""

import numpy as np

from gamla_core.meshes.creases import CreasedMesh, crease_chains
from gamla_core.meshes.measures import edge_lengths
from gamla_core.meshes.topology import Topology, compact, component_labels, link_matrix, mean_by

# In grains.
_SHORTEST_CREASE = 1.5


def joined_corners(mesh: CreasedMesh) -> tuple[CreasedMesh, np.ndarray]:
    """The mesh with those creases contracted, and which of its former wedges each wedge is."""
    origins = np.arange(len(mesh.sources))
    while len(edges := _contractible(mesh)):
        mesh, kept = _contracted(mesh, edges)
        origins = origins[kept]
    return mesh, origins


def _contractible(mesh: CreasedMesh) -> np.ndarray:
    """(E, 2) one edge of each crease that is too short, no two of them neighbours."""
    topology, size = Topology(mesh.faces), len(mesh.vertices)
    creases = topology.sides[topology.joins[mesh.is_crease(topology), 0]]
    chains, degrees = crease_chains(creases), np.bincount(creases.ravel(), minlength=size)
    is_short = np.bincount(chains, edge_lengths(mesh.vertices, creases)) < _SHORTEST_CREASE
    is_between_corners = np.bincount(chains, (degrees[creases] > 2).sum(axis=1)) == 2
    edges = creases[(is_short & is_between_corners)[chains] & ~topology.on_boundary[creases].any(axis=1)]
    rings, is_taken, chosen = link_matrix(topology.edges, size), np.zeros(size, dtype=bool), []
    for edge in edges:
        first, second = (rings.indices[rings.indptr[end] : rings.indptr[end + 1]] for end in edge)
        # The link condition (Dey and others, 1999), which a tetrahedron meets too.
        if not is_taken[edge].any() and len(np.intersect1d(first, second)) == 2 and len(first) + len(second) > 6:
            is_taken[first] = is_taken[second] = True
            chosen.append(edge)
    return np.array(chosen)


def _contracted(mesh: CreasedMesh, edges: np.ndarray) -> tuple[CreasedMesh, np.ndarray]:
    labels, sides = component_labels(edges, len(mesh.vertices)), Topology(mesh.wedges).sides
    vanishes = np.equal(*labels[mesh.sources[sides]].T)
    onto = np.arange(len(mesh.sources))
    onto[sides[vanishes, 0]] = sides[vanishes, 1]
    kept, wedges = compact(onto[mesh.wedges[~vanishes.reshape(-1, 3).any(axis=1)]])
    vertices = mean_by(labels, mesh.vertices, labels.max() + 1)
    return CreasedMesh(vertices, labels[mesh.sources[kept]], mesh.normals[kept], wedges), kept
