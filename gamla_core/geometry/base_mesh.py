"""The triangles that quads and level sets are laid on: the control mesh, with its holes spanned on request."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import cKDTree

from gamla_core.geometry.newton import project_to_level
from gamla_core.meshes.holes import hole_vertices, spanned
from gamla_core.meshes.locate import Locator
from gamla_core.meshes.measures import dot, face_areas
from gamla_core.meshes.topology import Topology, reverse_faces
from gamla_core.model.control_mesh import ControlMesh
from gamla_core.model.manifold import Manifold


@dataclass(frozen=True, eq=False)
class BaseMesh:
    """`values` holds positions, then any chart coordinates. Vertices from `measured` on span holes."""

    manifold: Manifold
    values: np.ndarray
    faces: np.ndarray
    measured: int
    spacing: float

    @classmethod
    def of(cls, manifold: Manifold, control_mesh: ControlMesh, *, by_chart: bool, fill_holes: bool) -> "BaseMesh":
        if by_chart:
            sources, faces = control_mesh.sources, control_mesh.corners
            values = np.c_[control_mesh.vertices[sources], control_mesh.coordinates]
        else:
            # A one-sided surface cannot be wound one way, so it stays open along one seam.
            wound = Topology(reverse_faces(control_mesh.cells, control_mesh.topology.turned_faces()))
            sources, faces = (control_mesh.topology if control_mesh.orientable else wound).split(
                wound.inconsistent & (not control_mesh.orientable)
            )
            values = control_mesh.vertices[sources]
        measured = len(values)
        if fill_holes:
            in_hole = hole_vertices(control_mesh.vertices, control_mesh.topology)[sources]
            values, faces = spanned(values, faces, in_hole, control_mesh.spacing)
        return cls(manifold, values, faces, measured, control_mesh.spacing)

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

    def project(self, points: np.ndarray) -> np.ndarray:
        """Onto R = 0; or over a hole, where R knows little, onto the span."""
        projected = (
            project_to_level(self.manifold.equation, self.manifold.tensor(points), self.spacing).points.cpu().numpy()
        )
        share = self.guessed(points)
        over = share > 0
        projected[over] += share[over, None] * (
            self.locator(points[over]).blend(self.vertices, self.faces) - projected[over]
        )
        return projected
