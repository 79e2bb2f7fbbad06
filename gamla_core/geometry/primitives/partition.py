"""Which of a mesh's faces lie on which primitive, while that is being found out."""

from dataclasses import dataclass, field

import numpy as np

from gamla_core.geometry.primitives.source import SourceMesh
from gamla_core.geometry.primitives.surfaces import Primitive
from gamla_core.meshes.measures import dot
from gamla_core.meshes.topology import groups

FREE = -1
_MOST_LEAN = np.cos(np.radians(22))
# In bands: a face that is no wider may lean any way within one.
_NARROW = 3.0


@dataclass(frozen=True, eq=False)
class Claim:
    """A primitive takes faces whose corners are within `band` of it, and that look to its `side`, 1 or -1."""

    primitive: Primitive
    side: float
    band: float

    @classmethod
    def on(cls, mesh: SourceMesh, members: np.ndarray, primitive: Primitive, band: float) -> "Claim":
        return cls(primitive, side_of(primitive, mesh, members), band)

    def cosines(self, mesh: SourceMesh, members: np.ndarray) -> np.ndarray:
        return self.side * dot(self.primitive.normals(mesh.centres[members]), mesh.normals[members])

    def holds(self, mesh: SourceMesh, members: np.ndarray) -> np.ndarray:
        is_aligned = (self.cosines(mesh, members) > _MOST_LEAN) | (mesh.heights[members] < _NARROW * self.band)
        return is_aligned & (residuals(self.primitive, mesh, members).max(axis=1) <= self.band)

    def holds_all(self, mesh: SourceMesh, members: np.ndarray) -> bool:
        """A foil's rim is narrow all round, and is still no part of the foil's plane."""
        areas = mesh.areas[members]
        return bool(self.holds(mesh, members).all() and self.cosines(mesh, members) @ areas >= _MOST_LEAN * areas.sum())


@dataclass(eq=False)
class Partition:
    """`labels` gives each face's place in `claims`, or `FREE`."""

    mesh: SourceMesh
    tolerance: float
    labels: np.ndarray
    claims: list[Claim] = field(default_factory=list)

    def add(self, claim: Claim, members: np.ndarray) -> None:
        self.labels[members] = len(self.claims)
        self.claims.append(claim)

    def stretches(self) -> list[np.ndarray]:
        """The free faces, in sets that hang together without crossing a crease."""
        return self.mesh.connected(np.flatnonzero(self.labels == FREE))

    def regions(self) -> list[tuple[np.ndarray, Claim]]:
        taken = np.flatnonzero(self.labels != FREE)
        return [(own, self.claims[self.labels[own[0]]]) for own in groups(taken, self.labels[taken])]


def residuals(primitive: Primitive, mesh: SourceMesh, members: np.ndarray) -> np.ndarray:
    """(F, 3) at the corners of the faces `members`."""
    return np.abs(primitive.distance(mesh.vertices[mesh.faces[members].ravel()])).reshape(-1, 3)


def side_of(primitive: Primitive, mesh: SourceMesh, members: np.ndarray) -> float:
    """1 if the faces look the way that the primitive's distance grows, else -1."""
    cosines = dot(primitive.normals(mesh.centres[members]), mesh.normals[members])
    return float(np.copysign(1, mesh.areas[members] @ cosines))
