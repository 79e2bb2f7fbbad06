"""Round one for curves: one spline holds every component, by arc length, with gutters between them."""

from dataclasses import dataclass

from torch import Tensor

from gamla_core.model.control_mesh import ControlMesh
from gamla_core.model.protocols import Chart
from gamla_core.model.spline import Spline
from gamla_core.numerics.backend import host, like, xp
from gamla_core.numerics.blocks import in_blocks

_NEWTON_STEPS = 4
_COORDINATES_AT_ONCE = 250_000


@dataclass(frozen=True, eq=False)
class CurveChart(Chart):
    """spans: (P, 2), where each component starts and ends. A `closed` (P,) component wraps round; an open one stops."""

    decoder: Spline
    control_mesh: ControlMesh
    spans: Tensor
    closed: Tensor

    def encode(self, points: Tensor) -> Tensor:
        return in_blocks(self._encode, points, size=_COORDINATES_AT_ONCE // points.shape[1] + 1)[0]

    def decode(self, coordinates: Tensor) -> Tensor:
        return self.decoder(self.within(coordinates))

    def jet(self, coordinates: Tensor) -> tuple[Tensor, Tensor]:
        return self.decoder.jet(self.within(coordinates))

    def within(self, coordinates: Tensor) -> Tensor:
        """The same places, inside the span of the nearest component."""
        component = xp.searchsorted((self.spans[1:, 0] + self.spans[:-1, 1]) / 2, coordinates.flatten() + 0)[:, None]
        low, high = self.spans[component, 0], self.spans[component, 1]
        return xp.where(self.closed[component], low + (coordinates - low) % (high - low), coordinates.clip(low, high))

    def _encode(self, points: Tensor) -> tuple[Tensor]:
        mesh = self.control_mesh
        coordinates = like(points, mesh.in_space(host(points)).blend(mesh.coordinates, mesh.corners))
        for _ in range(_NEWTON_STEPS):
            feet, tangents, bends = self.decoder.derivatives(coordinates, ((0,), (1,), (2,))).swapaxes(0, 1)
            # Inside a bend the distance flattens out, and past its centre Newton's step would point away.
            stiffness = (1 - ((points - feet) * bends).sum(1)).clip(min=0.2)
            move = ((points - feet) * tangents).sum(1) / stiffness
            coordinates = self.within(coordinates + move.clip(-mesh.spacing, mesh.spacing)[:, None])
        return (coordinates,)
