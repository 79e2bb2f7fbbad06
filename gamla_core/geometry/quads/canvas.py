"""The triangles that quads are laid on: the skeleton, with its holes spanned if that was asked for."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.spatial import cKDTree

from gamla_core.geometry.projection import land
from gamla_core.manifold import Manifold
from gamla_core.meshes.editing import close_gaps, flip_to_delaunay, split_long_edges
from gamla_core.meshes.locate import Locator
from gamla_core.meshes.measures import angle_gaps, edge_lengths, face_areas
from gamla_core.meshes.solving import factorize
from gamla_core.meshes.topology import Topology, link_matrix, reverse_faces
from gamla_core.skeleton import Skeleton

# An opening whose length squared is under this share of its piece's area is a hole, whatever its shape.
_SMALL_OPENING = 0.5


@dataclass(frozen=True, eq=False)
class Canvas:
    """`values` holds positions, then any chart coordinates. Vertices from `measured` on span holes."""

    manifold: Manifold
    values: np.ndarray
    faces: np.ndarray
    measured: int
    spacing: float

    @classmethod
    def of(cls, manifold: Manifold, skeleton: Skeleton, *, by_chart: bool, fill_holes: bool) -> "Canvas":
        if by_chart:
            sources, faces = skeleton.sources, skeleton.corners
            values = np.c_[skeleton.vertices[sources], skeleton.coordinates]
        else:
            # A one-sided surface cannot be wound one way, so it stays open along one seam.
            wound = Topology(reverse_faces(skeleton.cells, skeleton.topology.turned_faces()))
            sources, faces = (skeleton.topology if skeleton.sided else wound).split(
                wound.miswound & (not skeleton.sided)
            )
            values = skeleton.vertices[sources]
        measured = len(values)
        if fill_holes:
            in_hole = _hole_vertices(skeleton)[sources]
            holes = [loop for loop in Topology(faces).loops if in_hole[loop].all()]
            values, faces = _spanned(values, faces, holes, skeleton.spacing) if holes else (values, faces)
        return cls(manifold, values, faces, measured, skeleton.spacing)

    @property
    def vertices(self) -> np.ndarray:
        return self.values[:, :3]

    @cached_property
    def area(self) -> float:
        return float(face_areas(self.vertices, self.faces).sum())

    @cached_property
    def locator(self) -> Locator:
        return Locator(self.vertices, self.faces)

    @cached_property
    def _spanning(self) -> cKDTree:
        return cKDTree(self.vertices[self.measured :])

    def guessed(self, points: np.ndarray) -> np.ndarray:
        """(N,) from 0 on the data to 1 over a spanned hole."""
        share = np.zeros(len(points))
        near = np.isfinite(self._spanning.query(points, distance_upper_bound=3 * self.spacing)[0])
        share[near] = self.locator(points[near]).blend(np.arange(len(self.values)) >= self.measured, self.faces)
        return share

    def settle(self, points: np.ndarray) -> np.ndarray:
        """Onto R = 0; or over a hole, where R knows little, onto the span."""
        landed = land(self.manifold.equation, self.manifold.tensor(points), self.spacing).cpu().numpy()
        share = self.guessed(points)
        over = share > 0
        landed[over] += share[over, None] * (self.locator(points[over]).blend(self.vertices, self.faces) - landed[over])
        return landed


def _hole_vertices(skeleton: Skeleton) -> np.ndarray:
    """A hole's rim curls away from the surface; an outer rim curls towards it, and a tube's end does neither."""
    topology, vertices = skeleton.topology, skeleton.vertices
    curl = np.pi - angle_gaps(vertices, skeleton.cells)
    areas = np.empty(len(vertices))
    areas[skeleton.cells] = np.bincount(topology.pieces, face_areas(vertices, skeleton.cells))[topology.pieces, None]
    in_hole = np.zeros(len(vertices), dtype=bool)
    for loop in topology.loops:
        around = edge_lengths(vertices, np.c_[loop, np.roll(loop, 1)]).sum()
        in_hole[loop] = curl[loop].sum() > np.pi or around**2 < _SMALL_OPENING * areas[loop[0]]
    return in_hole


def _spanned(
    values: np.ndarray, faces: np.ndarray, holes: list[np.ndarray], spacing: float
) -> tuple[np.ndarray, np.ndarray]:
    """Close the holes with triangles of the usual size, bent like a thin plate."""
    measured = len(values)
    spans = close_gaps(values[:, :3], faces, holes, np.full(measured, np.inf), np.inf)
    spans = flip_to_delaunay(values[:, :3], spans, passes=30)
    values, faces = split_long_edges(values, np.r_[faces, spans], 2.05 * spacing)
    if len(values) == measured:
        return values, faces
    faces = flip_to_delaunay(values[:, :3], faces)
    links = link_matrix(Topology(faces).edges, len(values))
    laplacian = sparse.diags_array(links.sum(axis=1)) - links
    plate = (laplacian @ laplacian).tocsr()[measured:]
    values[measured:] = factorize(plate[:, measured:])(-plate[:, :measured] @ values[:measured])
    return values, faces
