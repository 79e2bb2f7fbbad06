"""The centre line of a fitted tunnel, pipe or trunk, in the user's frame."""

from dataclasses import dataclass, replace

import numpy as np

from gamla_core.errors import NotApplicableError
from gamla_core.geometry.primitives.surfaces import Primitive
from gamla_core.meshes.centre_line import CentreLine
from gamla_core.meshes.measures import face_areas
from gamla_core.meshes.topology import Topology, compact, component_labels, joins_along
from gamla_core.meshes.tubes import Tube, find_tube
from gamla_core.model.control_mesh import ControlMesh
from gamla_core.model.manifold import Frame, Manifold

_TRIED = 3
_LEAST_SHARE = 0.1
_ONE_SIDED, _SAME_TUBE = 0.1, 1.5  # radii


@dataclass(frozen=True, eq=False)
class Axis:
    """Chainage runs from 0 at the tube's first end to `length`. Offsets are complex, as in `CentreLine`."""

    tube: Tube
    frame: Frame
    start: float
    length: float

    @classmethod
    def of_cylinder(cls, cylinder: Primitive, points: np.ndarray) -> "Axis":
        """As far as the (N, 3) `points` on it reach. If they lie on one side, it is open on the other."""
        line = CentreLine(np.outer([-1, 0, 1], cylinder.axis))
        frame, circle = Frame(cylinder.point, np.ones(3), cylinder.radius), np.exp(2j * np.pi * np.arange(8) / 8)
        chainages, offsets = line.locate(frame.enter(points))
        opening = float(np.angle(-offsets.mean())) if abs(offsets.mean()) > _ONE_SIDED else None
        tube = Tube(line, circle, opening, np.zeros(1), np.ones(1))
        return cls(tube, frame, chainages.min(), np.ptp(chainages) * cylinder.radius)

    def unrolled(self, points: np.ndarray, seam: float) -> np.ndarray:
        """(N, 2) chainage, and girth from opposite the cut, as seen from outside.

        The cut is in the tube's opening; or else `seam` degrees round from its underside.
        """
        chainages, offsets = self.locate(points)
        along, real, imaginary = -self.frames(np.array([self.length / 2]))[1][0, :, 2]
        cut = np.radians(seam) + (np.arctan2(imaginary, real) if abs(along) < 0.9 else 0.0)
        cut = cut if self.tube.opening is None else self.tube.opening
        prism = replace(self.tube, sizes=np.full_like(self.tube.sizes, np.median(self.tube.sizes)))
        girths = prism.girth(chainages, cut + (np.angle(offsets) - cut) % (2 * np.pi), cut)
        return np.c_[chainages, -girths * self.frame.scale]

    def locate(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Chainages and offsets."""
        chainages, offsets = self.tube.line.locate(self.frame.enter(points))
        return (chainages - self.start) * self.frame.scale, offsets * self.frame.scale

    def frames(self, chainages: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Centres (N, 3), and rows (N, 3, 3) for the tangent and the offsets 1 and i."""
        centres, axes = self.tube.line.frames(chainages / self.frame.scale + self.start)
        return self.frame.leave(centres), axes

    @property
    def reach(self) -> float:
        """What is farther than this from the centre line is no part of the tube."""
        return _SAME_TUBE * float(np.abs(self.tube.profile).max() * self.tube.sizes.max() * self.frame.scale)

    def holds(self, points: np.ndarray) -> np.ndarray:
        chainages, offsets = self.locate(points)
        return (np.abs(offsets) < self.reach) & (np.abs(chainages - self.length / 2) < 0.505 * self.length)


def regions_between_creases(mesh: ControlMesh) -> np.ndarray:
    """(F,) labels."""
    return component_labels(mesh.topology.joined_faces[~joins_along(mesh.topology, mesh.creases)], len(mesh.cells))


def axis_of(manifold: Manifold, otherwise: str) -> Axis:
    """Of the largest piece that is a tube, or is one without its caps and flanges. `otherwise` ends the error."""
    mesh = manifold.mesh
    areas, regions = face_areas(mesh.vertices, mesh.cells), regions_between_creases(mesh)
    for labels in (mesh.topology.components, regions)[: 1 + bool(len(mesh.creases))]:
        shares = np.bincount(labels, areas) / areas.sum()
        for label in np.argsort(-shares)[: min(_TRIED, (shares > _LEAST_SHARE).sum())]:
            used, faces = compact(mesh.cells[labels == label])
            if mesh.orientable and (tube := find_tube(mesh.vertices[used], Topology(faces))):
                # A scan's shadows may have cut pieces off the tube's ends.
                chainages, offsets = tube.line.locate(mesh.vertices)
                chainages = chainages[np.abs(offsets) < _SAME_TUBE * np.abs(tube.profile).max() * tube.sizes.max()]
                return Axis(tube, manifold.frame, chainages.min(), np.ptp(chainages) * manifold.frame.scale)
    raise NotApplicableError(
        f"No tunnel, pipe or trunk was found in this surface, so it has no centre line: {otherwise}."
    )
