"""The triangles that quads and level sets are laid on: the control mesh, with its holes spanned on request."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import cKDTree

from gamla_core.geometry.newton import project_to_level
from gamla_core.meshes.editing import split_long_edges
from gamla_core.meshes.holes import spanned
from gamla_core.meshes.locate import ExactLocator, Locator
from gamla_core.meshes.measures import dot, edge_lengths, face_areas, length, unit, vertex_normals
from gamla_core.meshes.topology import Topology, edge_keys, reverse_faces
from gamla_core.model.control_mesh import ControlMesh
from gamla_core.model.manifold import Manifold
from gamla_core.numerics.blocks import cores

_SAME_FACE = 0.5
# In spacings: from this near, one Newton step is enough.
_ONE_STEP = 0.1
_LONGEST_EDGE = 3.0
_WIDEST_TURN = 0.6


@dataclass(frozen=True, eq=False)
class BaseMesh:
    """`values` holds positions, then any chart coordinates. Vertices from `measured` on span holes."""

    manifold: Manifold
    values: np.ndarray
    faces: np.ndarray
    creases: np.ndarray
    measured: int
    spacing: float

    @classmethod
    def of(cls, manifold: Manifold, control_mesh: ControlMesh, *, by_chart: bool, to_span: np.ndarray) -> "BaseMesh":
        """to_span: (V,) marks the control mesh's vertices on the loops that are to be closed."""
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
        measured, edges = len(values), Topology(faces).edges
        creases = edges[np.isin(edge_keys(sources[edges]), edge_keys(control_mesh.creases))]
        if to_span.any():
            values, faces = spanned(values, faces, to_span[sources], control_mesh.spacing)
        return cls(manifold, values, faces, creases, measured, control_mesh.spacing)

    @property
    def vertices(self) -> np.ndarray:
        return self.values[:, :3]

    @cached_property
    def area(self) -> float:
        return float(face_areas(self.vertices, self.faces).sum())

    @cached_property
    def locator(self) -> Locator:
        return (ExactLocator if self.manifold.mesh.graded else Locator)(self.vertices, self.faces)

    @cached_property
    def _spanning(self) -> cKDTree:
        return cKDTree(self.vertices[self.measured :])

    def guessed(self, points: np.ndarray) -> np.ndarray:
        """(N,) from 0 on the data to 1 over a spanned hole."""
        share = np.zeros(len(points))
        near = np.isfinite(self._spanning.query(points, distance_upper_bound=3 * self.spacing)[0])
        share[near] = self.locator(points[near]).blend(np.arange(len(self.values)) >= self.measured, self.faces)
        return share

    def on_spans(self, points: np.ndarray) -> np.ndarray:
        """(N,) whether the nearest face is part of a span. Those come after the control mesh's own."""
        own = len(self.manifold.mesh.cells)
        reach = edge_lengths(self.vertices, Topology(self.faces[own:]).sides).max(initial=0) + self.spacing
        tree = cKDTree(self.vertices[np.unique(self.faces[own:])])
        is_on = np.isfinite(tree.query(points, distance_upper_bound=reach, workers=cores())[0])
        if is_on.any():
            is_on[is_on] = self.locator(points[is_on]).cell >= own
        return is_on

    def project(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From points near R = 0 onto it; and R's unit gradients.

        Over a hole, where R knows little, points stay and have no gradient.
        """
        equation, starts = self.manifold.equation, self.manifold.tensor(points)
        values, gradients = (part[:, 0].cpu().numpy() for part in equation.linearize(starts))
        feet = points - gradients * (values / np.maximum(dot(gradients, gradients), 1e-24))[:, None]
        far = np.flatnonzero(length(feet - points) > _ONE_STEP * self.spacing)
        if len(far):
            feet[far], gradients[far], _ = (
                part.cpu().numpy() for part in project_to_level(equation, starts[far], self.spacing)
            )
        measured = 1 - self.guessed(points)[:, None]
        return points + measured * (feet - points), unit(gradients) * (measured == 1)

    def feet(self, points: np.ndarray, normals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """As `project`, for points whose `normals` are roughly known.

        Across a thin wall or beside a crease, R may answer for another face. Those points stay, and keep their normals.
        """
        if not len(points):
            return points, normals
        feet, gradients = self.project(points)
        facing = dot(gradients, normals)[:, None]
        if self.manifold.mesh.graded:
            agrees = facing > _SAME_FACE
        else:
            agrees, gradients = facing != 0, gradients * np.sign(facing)
        return np.where(agrees | (facing == 0), feet, points), np.where(agrees, gradients, normals)

    def refined(self) -> tuple[np.ndarray, np.ndarray]:
        """Vertices and faces, with more of them on R = 0 where cells of one size cut across a tight bend."""
        if self.manifold.mesh.graded or len(self.creases):
            return self.vertices, self.faces
        longest = _LONGEST_EDGE * self.spacing
        normals = vertex_normals(self.vertices, self.faces) * longest / _WIDEST_TURN
        values, faces = split_long_edges(np.c_[self.vertices, normals], self.faces, longest, dims=6)
        added = values[len(normals) :]
        return np.r_[self.vertices, self.feet(added[:, :3], unit(added[:, 3:]))[0]], faces
