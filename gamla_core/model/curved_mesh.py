"""R for a surface with creases that came as points: the signed distance to a mesh of quadratic triangles.

Each edge bulges as the normals at its ends imply, as in Phong tessellation (Boubekeur and Alexa, 2008); a crease
bulges to suit both its faces. A point is moved back by the bulge beneath it, and measured against the flat triangles.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from torch import Tensor

from gamla_core.meshes.measures import dot, length, unit
from gamla_core.model.mesh_distance import Contact, MeshDistance
from gamla_core.numerics.backend import host, like

# In its edge's length.
_WIDEST_BULGE = 0.08


@dataclass(frozen=True, eq=False)
class CurvedMesh(MeshDistance):
    """The fields are those of the flat triangles."""

    @cached_property
    def _bulges(self) -> np.ndarray:
        """(F, 3, 3) the offset of the middle of the edge opposite each corner."""
        faces, normals = self.faces, self.wedge_normals[self.wedges]
        spans = self.vertices[np.roll(faces, 1, axis=1)] - self.vertices[np.roll(faces, -1, axis=1)]
        before, after = np.roll(normals, -1, axis=1), np.roll(normals, 1, axis=1)
        limits = _WIDEST_BULGE * length(spans)
        sags, ups = np.clip(dot(spans, after - before) / 8, -limits, limits), unit(before + after)
        other = np.where(self.across >= 0, self.across, np.arange(len(faces))[:, None])
        starts = np.roll(faces, 1, axis=1)
        corner = np.where(self.across >= 0, (faces[other] == starts[..., None]).argmax(axis=2) + 2, np.arange(3)) % 3
        # The shortest offset that rises by each face's own sag, in their mean normal and across it.
        mean, half = (ups + ups[other, corner]) / 2, (ups - ups[other, corner]) / 2
        along, across = (sags + sags[other, corner]) / 2, (sags - sags[other, corner]) / 2
        along, across = along / np.maximum(dot(mean, mean), 0.1), across / np.maximum(dot(half, half), 0.1)
        return mean * along[..., None] + half * across[..., None]

    def _bulge_beneath(self, points: np.ndarray) -> np.ndarray:
        cell, weights, _ = self.locate(points)
        shares = 4 * np.roll(weights, 1, axis=1) * np.roll(weights, -1, axis=1)
        return np.einsum("qk,qkn->qn", shares, self._bulges[cell])

    def contact(self, points: np.ndarray) -> Contact:
        bulges = self._bulge_beneath(points)
        flat = super().contact(points - bulges)
        return flat._replace(feet=flat.feet + bulges)

    def normals(self, feet: Tensor) -> Tensor:
        return super().normals(feet - like(feet, self._bulge_beneath(host(feet))))

    def resolution(self, spacing: float) -> float:
        return spacing / 2
