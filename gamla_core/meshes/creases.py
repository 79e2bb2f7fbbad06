"""The sharp edges of a triangle mesh, and its normals on either side of them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gamla_core.meshes.measures import (
    area_vectors,
    corner_angles,
    dihedral_angles,
    edge_lengths,
    face_areas,
    length,
    unit,
)
from gamla_core.meshes.topology import Topology, component_labels, joins_along, mean_by, sum_by

# A crease turns this much more than the surface beside it. No tessellation of a smooth face turns by `_HARD`.
_CONTRAST = np.radians(18)
_HARD = np.radians(40)
# Both grow by this many times the angle that most edges exceed, which is zero on a design and large on a noisy scan.
_ROUGHNESS = 5.0
_COPLANAR, _EVEN = np.radians([0.2, 2])
# In spacings: a crease that chance would not give, a whole crease with a loose end, and a spur off another.
_LONG, _SHORTEST, _SHORTEST_SPUR = 25.0, 5.0, 1.5
# The width of a region that is only slivers along an edge.
_HAIRLINE = 0.02


def find_creases(vertices: np.ndarray, topology: Topology, spacing: float) -> np.ndarray:
    """(C, 2) edges whose dihedral angle stands out from those parallel to them: a coarse cylinder's do not."""
    joins, angles = topology.joins, dihedral_angles(vertices, topology)
    edges = topology.sides[joins[:, 0]]
    soft = angles[angles < _HARD]
    roughness = _ROUGHNESS * np.quantile(soft, 0.3) if len(soft) else 0.0
    along = unit(vertices[edges[:, 1]] - vertices[edges[:, 0]])
    tried = np.flatnonzero(angles > _CONTRAST + roughness)
    # The bend across each of them at the far corners of its two faces, from the edges that meet there.
    bends = np.where(angles < _HARD + roughness, angles, 0)[:, None, None] * along[:, :, None] * along[:, None]
    tensors = sum_by(edges.T.ravel(), np.tile(bends.reshape(-1, 9), (2, 1)), len(vertices)).reshape(-1, 3, 3)
    apexes = topology.faces.ravel()[topology.next_corner(joins[tried], 2)]
    beside = np.einsum("ci,csij,cj->cs", along[tried], tensors[apexes], along[tried]).min(axis=1)
    # A line of bends that passes through a vertex counts there twice; one that ends at it, as a rule, once.
    passing = (
        np.bincount(edges[angles >= _HARD + roughness].ravel(), minlength=len(vertices)) + topology.on_boundary == 0
    )
    beside = beside / np.where(passing[apexes].all(axis=1), 2, 1)
    stands_out = angles[tried] - beside > _CONTRAST + roughness
    creases = edges[tried[stands_out]]
    # A scan or a sculpture has sharp spots too. They are creases only if long, or beside a face as even as a design's.
    networks = component_labels(creases, len(vertices))[creases[:, 0]]
    is_designed = mean_by(networks, (beside[stands_out] < _EVEN) * 1.0, len(vertices)) > 0.5
    is_long = np.bincount(networks, edge_lengths(vertices, creases), len(vertices)) > _LONG * spacing
    creases = _without_hairlines(vertices, topology, creases[(is_designed | is_long)[networks]], spacing)
    return without_short_creases(vertices, creases, topology.on_boundary, spacing)


def _without_hairlines(vertices: np.ndarray, topology: Topology, creases: np.ndarray, spacing: float) -> np.ndarray:
    """Slivers along an edge are no face of their own: they join a neighbour. A foil's edge is one, however narrow."""
    edges, vectors = topology.sides[topology.joins[:, 0]], area_vectors(vertices, topology.faces)
    is_crease, lengths = joins_along(topology, creases), edge_lengths(vertices, edges)
    while True:
        regions = component_labels(topology.joined_faces[~is_crease], len(vectors))
        own, other = np.r_[topology.joined_faces[is_crease], topology.joined_faces[is_crease, ::-1]].T
        around, count = np.tile(lengths[is_crease], 2), regions.max() + 1
        perimeters = np.bincount(regions[own], around, count)
        is_hairline = 2 * np.bincount(regions, length(vectors)) < _HAIRLINE * spacing * perimeters
        # On either side of a foil's edge, the normals cancel.
        is_hairline &= length(sum_by(regions[own], around[:, None] * unit(vectors[other]), count)) > 0.3 * perimeters
        leaving = np.flatnonzero(is_hairline[regions[own]] & (regions[own] != regions[other]))
        if not len(leaving):
            return edges[is_crease]
        # Each joins one neighbour, a proper face if it has any.
        leaving = leaving[np.lexsort((-around[leaving], is_hairline[regions[other[leaving]]]))]
        leaving = leaving[np.unique(regions[own[leaving]], return_index=True)[1]]
        merged = component_labels(regions[np.c_[own, other][leaving]], count)[regions[topology.joined_faces]]
        is_crease &= (merged[:, 0] != merged[:, 1]) | np.equal(*regions[topology.joined_faces.T])


def without_short_creases(
    vertices: np.ndarray, creases: np.ndarray, on_boundary: np.ndarray, spacing: float
) -> np.ndarray:
    """Noise leaves short creases with loose ends. A closed one is kept however small: it may be a hole's edge."""
    while len(creases):
        degrees, lengths = np.bincount(creases.ravel(), minlength=len(vertices)), edge_lengths(vertices, creases)
        is_loose = ((degrees == 1) & ~on_boundary)[creases].any(axis=1)
        networks, chains = component_labels(creases, len(vertices))[creases[:, 0]], crease_chains(creases)
        short = np.zeros(len(creases), dtype=bool)
        for labels, least in ((networks, _SHORTEST), (chains, _SHORTEST_SPUR)):
            short |= (np.bincount(labels, lengths) < least * spacing)[labels]
        short &= (np.bincount(chains, is_loose) > 0)[chains]
        if not short.any():
            break
        creases = creases[~short]
    return creases


def crease_chains(creases: np.ndarray) -> np.ndarray:
    """(C,) labels of the runs of edges between junctions."""
    ends = creases.ravel()
    order = np.argsort(ends, kind="stable")
    return component_labels(order[np.bincount(ends)[ends[order]] == 2].reshape(-1, 2) // 2, len(creases))


@dataclass(frozen=True, eq=False)
class CreasedMesh:
    """Triangles cut open along their creases. A wedge is a vertex as the faces between two creases see it.

    vertices: (V, 3). sources: (W,) each wedge's vertex. normals: (W, 3). wedges: (F, 3) each face's corners.
    """

    vertices: np.ndarray
    sources: np.ndarray
    normals: np.ndarray
    wedges: np.ndarray

    @classmethod
    def of(cls, vertices: np.ndarray, topology: Topology, creases: np.ndarray) -> "CreasedMesh":
        """Normals are weighted by angle and by the area of each flat facet, so that a plane stays flat at a fillet."""
        faces, (sources, wedges) = topology.faces, topology.split(joins_along(topology, creases))
        facets = component_labels(topology.joined_faces[dihedral_angles(vertices, topology) < _COPLANAR], len(faces))
        weights = corner_angles(vertices, faces) * np.bincount(facets, face_areas(vertices, faces))[facets, None]
        spread = weights[..., None] * unit(area_vectors(vertices, faces))[:, None]
        return cls(vertices, sources, unit(sum_by(wedges.ravel(), spread.reshape(-1, 3), len(sources))), wedges)

    @cached_property
    def faces(self) -> np.ndarray:
        return self.sources[self.wedges]

    def is_crease(self, topology: Topology) -> np.ndarray:
        """(J,) for the topology of `faces`."""
        (first, second), corners = topology.joins.T, self.wedges.ravel()
        after, other_after = topology.next_corner(topology.joins).T
        return (corners[first] != corners[other_after]) | (corners[after] != corners[second])

    @property
    def creases(self) -> np.ndarray:
        topology = Topology(self.faces)
        return topology.sides[topology.joins[self.is_crease(topology), 0]]
