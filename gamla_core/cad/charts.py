"""A free-form region laid flat, which gives its B-spline's parameters."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gamla_core.fit.surface.flattening import Flattener
from gamla_core.geometry.primitives.source import SourceMesh
from gamla_core.meshes.measures import angle_gaps, as_pairs, edge_lengths, mean_stretch
from gamla_core.meshes.topology import Topology

# Total Gaussian curvature.
_MOST_BEND = 3.3 * np.pi
_MOST_STRETCH, _TIGHTEST = 0.22, 0.25
# A share of the area.
_FEW = 0.002


@dataclass(frozen=True, eq=False)
class Chart:
    """The mesh's faces `members` laid flat, long side first. `corners` (F, 3) index `coordinates`.

    is_even: whether it is stretched little enough for a spline to follow.
    """

    members: np.ndarray
    coordinates: np.ndarray
    corners: np.ndarray
    is_even: bool

    @classmethod
    def of(cls, mesh: SourceMesh, members: np.ndarray) -> Self | None:
        """None if the region does not lie flat without a cut or a fold. `members` are sorted."""
        sources, corners = Topology(mesh.faces[members]).split()
        topology, vertices = Topology(corners), mesh.vertices[sources]
        if not topology.loops or topology.genus > 0:
            return None
        if abs(angle_gaps(vertices, corners)[~topology.on_boundary].sum()) > _MOST_BEND:
            return None
        flattener = Flattener(vertices, topology)
        flat = flattener.rigid()
        scales, areas = flattener.scales(flat), flattener.areas
        reach = 2 * edge_lengths(vertices, topology.boundary).max()
        if not np.average(scales[:, 1] > 0, weights=areas) > 1 - _FEW or flattener.collides(
            flat, reach, kept_clear=False
        ):
            return None
        is_even = (
            mean_stretch(scales, areas) < _MOST_STRETCH and np.average(scales[:, 1] < _TIGHTEST, weights=areas) < _FEW
        )
        turns = np.exp(1j * np.radians(np.arange(0, 180, 3)))
        turned = flat[topology.on_boundary] * turns[:, None]
        width, height = np.ptp(turned.real, axis=1), np.ptp(turned.imag, axis=1)
        return cls(
            members,
            as_pairs(flat * turns[np.where(width >= height, width * height, np.inf).argmin()]),
            corners,
            bool(is_even),
        )

    def along(self, sides: np.ndarray) -> np.ndarray:
        """The polyline of consecutive `sides` of the mesh's faces."""
        rows = np.searchsorted(self.members, sides // 3)
        return self.coordinates[np.r_[self.corners[rows, sides % 3], self.corners[rows[-1], (sides[-1] + 1) % 3]]]
