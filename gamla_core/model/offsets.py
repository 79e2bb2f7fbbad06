"""Round two in closed form, for any chart: a point's offset from its foot, in a frame of the normal space.

One orthogonal map takes the foot's tangents to fixed `reference` directions, and a fixed reflection takes those to the
first m axes. The other n - m axes then hold R. So |R| is the distance across the manifold, the frame turns smoothly
with the foot, in codimension one it keeps to one side, and no n-by-n matrix is ever formed.
"""

import math
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from gamla_core.model.protocols import Chart, Equation
from gamla_core.numerics.backend import solve, xp
from gamla_core.numerics.blocks import in_blocks
from gamla_core.numerics.linear import identity, orthonormal

_NUMBERS_AT_ONCE = 2_000_000


@dataclass(frozen=True, eq=False)
class NormalOffsets(Equation):
    """reference, mirror: (m, n) orthonormal rows. `side` is the sign that R is given."""

    chart: Chart
    reference: Tensor
    mirror: Tensor
    side: float = 1.0

    @classmethod
    def about(cls, chart: Chart, reference: Tensor) -> Self:
        """The frame is steadiest where the tangents stay far from the opposite of `reference`."""
        reference = orthonormal(reference)
        left, _, right = torch.linalg.svd(reference[:, : len(reference)])
        return cls(chart, reference, orthonormal((left @ right).T @ reference + torch.eye(*reference.shape).to(left)))

    def __call__(self, points: Tensor) -> Tensor:
        return in_blocks(self._offsets, points, size=self._block)[0]

    def linearize(self, points: Tensor) -> tuple[Tensor, Tensor]:
        feet, tangents = self.chart.jet(self.chart.encode(points))
        dim, size = self.reference.shape
        axes = xp.broadcast_to(identity(points, size)[dim:], (len(points), size - dim, size))
        frame = self._turned(tangents, self._mirrored(axes), back=True) * self.side
        return (frame @ (points - feet)[..., None])[..., 0], frame

    def beside(self, coordinates: Tensor, feet: Tensor, offsets: Tensor) -> Tensor:
        return feet + in_blocks(self._across, coordinates, offsets, size=self._block)[0]

    @property
    def _block(self) -> int:
        return min(_NUMBERS_AT_ONCE // math.prod(self.reference.shape) + 1, 8_192)

    def _offsets(self, points: Tensor) -> tuple[Tensor]:
        feet, tangents = self.chart.jet(self.chart.encode(points))
        turned = self._turned(tangents, (points - feet)[:, None], back=False)
        return (self._mirrored(turned)[:, 0, len(self.reference) :] * self.side,)

    def _across(self, coordinates: Tensor, offsets: Tensor) -> tuple[Tensor]:
        across = xp.concat([xp.zeros_like(coordinates), offsets * self.side], 1)
        return (self._turned(self.chart.jet(coordinates)[1], self._mirrored(across[:, None]), back=True)[:, 0],)

    def _mirrored(self, vectors: Tensor) -> Tensor:
        return vectors - 2 * vectors @ self.mirror.T @ self.mirror

    def _turned(self, tangents: Tensor, vectors: Tensor, back: bool) -> Tensor:
        """`vectors` (N, k, n) under the map that takes the tangents to minus the reference, or under its inverse."""
        tangents = orthonormal(tangents)
        sums, cosines = tangents + self.reference, self.reference @ tangents.mT
        core = (sums @ sums.mT + cosines - cosines.mT) / 2 + 1e-200 * identity(sums, len(self.reference))
        shares = solve(core.mT if back else core, sums @ vectors.mT)
        return vectors - shares.mT @ sums
