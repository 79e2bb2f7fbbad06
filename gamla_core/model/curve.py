"""Round one for curves: one spline holds every component, by arc length, with gutters between them."""

from dataclasses import dataclass

import torch
from torch import Tensor

from gamla_core.model.control_mesh import ControlMesh
from gamla_core.model.spline import Spline
from gamla_core.numerics.blocks import in_blocks

_NEWTON_STEPS = 4
_NUMBERS_AT_ONCE = 2_000_000


@dataclass(frozen=True, eq=False)
class CurveChart:
    """spans: (P, 2), where each component starts and ends. A `closed` (P,) component wraps round; an open one stops."""

    decoder: Spline
    control_mesh: ControlMesh
    spans: Tensor
    closed: Tensor

    def encode(self, points: Tensor) -> Tensor:
        return in_blocks(self._encode, points, size=_NUMBERS_AT_ONCE // (8 * points.shape[1]) + 1)[0]

    def decode(self, coordinates: Tensor) -> Tensor:
        return self.decoder(self.within(coordinates))

    def jet(self, coordinates: Tensor) -> tuple[Tensor, Tensor]:
        return self.decoder.jet(self.within(coordinates))

    def within(self, coordinates: Tensor) -> Tensor:
        """The same places, inside the span of the nearest component."""
        component = torch.bucketize(coordinates.contiguous(), (self.spans[1:, 0] + self.spans[:-1, 1]) / 2)
        low, high = self.spans[component].unbind(-1)
        return torch.where(
            self.closed[component], low + (coordinates - low) % (high - low), coordinates.clamp(low, high)
        )

    def _encode(self, points: Tensor) -> tuple[Tensor]:
        control_mesh = self.control_mesh
        location = control_mesh.in_space(points.detach().cpu().numpy())
        coordinates = torch.from_numpy(location.blend(control_mesh.coordinates, control_mesh.corners)).to(points)
        for _ in range(_NEWTON_STEPS):
            feet, tangents, bends = self.decoder.derivatives(coordinates, ((0,), (1,), (2,))).unbind(1)
            # Inside a bend the distance flattens out, and past its centre Newton's step would point away.
            stiffness = (1 - ((points - feet) * bends).sum(1, keepdim=True)).clamp(min=0.2)
            move = ((points - feet) * tangents).sum(1, keepdim=True) / stiffness
            coordinates = self.within(coordinates + move.clamp(-control_mesh.spacing, control_mesh.spacing))
        return (coordinates,)
