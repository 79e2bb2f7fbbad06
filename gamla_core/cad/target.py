"""The surface that faces and edges are fitted to, in the model's frame."""

from dataclasses import dataclass

import numpy as np

from gamla_core.geometry.primitives.source import SourceMesh
from gamla_core.geometry.projection import closest_points
from gamla_core.geometry.quantities import triangles
from gamla_core.meshes.measures import dot
from gamla_core.model.manifold import Manifold

# In bounding radii.
_FINEST_STEP, _COARSEST_STEP = 0.004, 0.012


@dataclass(frozen=True, eq=False)
class Target:
    """`radius` bounds the surface. `is_coarse` says that the mesh only sketches it, and is not the surface itself."""

    manifold: Manifold
    tolerance: float
    radius: float
    is_coarse: bool

    @property
    def step(self) -> float:
        """Between samples. A chord's sag goes with the square of its length."""
        return self.radius * float(np.clip(0.35 * (self.tolerance / self.radius) ** 0.5, _FINEST_STEP, _COARSEST_STEP))

    def is_off(self, mesh: SourceMesh, faces: np.ndarray) -> np.ndarray:
        """(F,) which of the mesh's `faces` are not the surface itself. A design's are, until a corner is moved."""
        if self.is_coarse:
            return np.ones(len(faces), dtype=bool)
        corners = mesh.faces[faces]
        return (mesh.vertices[corners] != triangles(self.manifold)[0][corners]).any(axis=(1, 2))

    def project(self, points: np.ndarray) -> np.ndarray:
        return closest_points(self.manifold, self.manifold.tensor(points)).feet.cpu().numpy()

    def nearest(self, points: np.ndarray, facing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Closest points, and the normals there on the side of `facing`.

        A point stays where it is, with `facing` for its normal, if they lie round a crease or behind a thin wall.
        """
        feet, normals = (own.cpu().numpy() for own in closest_points(self.manifold, self.manifold.tensor(points)))
        if not self.manifold.mesh.orientable:
            normals = normals * np.sign(dot(normals, facing))[:, None]
        is_own = dot(normals, facing)[:, None] > 0.5
        return np.where(is_own, feet, points), np.where(is_own, normals, facing)
