"""The triangles that quads and level sets are laid on: the skeleton, with its holes spanned if that was asked for."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import cKDTree

from gamla_core.geometry.projection import land
from gamla_core.meshes.holes import hole_vertices, spanned
from gamla_core.meshes.locate import Locator
from gamla_core.meshes.measures import dot, face_areas
from gamla_core.meshes.topology import Topology, reverse_faces
from gamla_core.model.control_mesh import Skeleton
from gamla_core.model.manifold import Manifold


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
            in_hole = hole_vertices(skeleton.vertices, skeleton.topology)[sources]
            values, faces = spanned(values, faces, in_hole, skeleton.spacing)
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

    def offsets(self, points: np.ndarray) -> np.ndarray:
        """To the surface from points very near it, in one step; nothing over a hole."""
        value, slope = (
            part[:, 0].cpu().numpy() for part in self.manifold.equation.linearize(self.manifold.tensor(points))
        )
        return -slope * (value * (1 - self.guessed(points)) / np.maximum(dot(slope, slope), 1e-24))[:, None]

    def settle(self, points: np.ndarray) -> np.ndarray:
        """Onto R = 0; or over a hole, where R knows little, onto the span."""
        landed = land(self.manifold.equation, self.manifold.tensor(points), self.spacing).cpu().numpy()
        share = self.guessed(points)
        over = share > 0
        landed[over] += share[over, None] * (self.locator(points[over]).blend(self.vertices, self.faces) - landed[over])
        return landed
