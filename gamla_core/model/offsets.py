"""Round two in closed form, for any chart: a point's offset from its foot, in a frame of the normal space.

One orthogonal map takes the foot's tangents to fixed `reference` directions, and a fixed reflection takes those to the
first m axes. The other n - m axes then hold R. So |R| is the distance across the manifold, the frame turns smoothly
with the foot, in codimension one it keeps to one side, and no n-by-n matrix is ever formed.
"""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from gamla_core.model.protocols import Chart
from gamla_core.numerics.blocks import in_blocks

_NUMBERS_AT_ONCE = 2_000_000


def orthonormal(rows: Tensor) -> Tensor:
    """Gram-Schmidt on the rows of each (m, n) matrix."""
    for _ in range(2):
        gram = rows @ rows.mT
        gram = gram + torch.diag_embed(gram.diagonal(dim1=-2, dim2=-1) * 1e-15 + 1e-200)
        rows = torch.linalg.solve_triangular(torch.linalg.cholesky_ex(gram).L, rows, upper=False)
    return rows


@dataclass(frozen=True, eq=False)
class NormalOffsets:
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
        axes = torch.eye(size).to(points)[dim:].expand(len(points), -1, -1)
        frame = self._turned(tangents, self._mirrored(axes), back=True) * self.side
        return (frame @ (points - feet)[..., None])[..., 0], frame

    def beside(self, coordinates: Tensor, offsets: Tensor) -> Tensor:
        """The points that lie `offsets` across the manifold from the decoded ones."""
        return in_blocks(self._beside, coordinates, offsets, size=self._block)[0]

    @property
    def _block(self) -> int:
        return min(_NUMBERS_AT_ONCE // self.reference.numel() + 1, 8_192)

    def _offsets(self, points: Tensor) -> tuple[Tensor]:
        feet, tangents = self.chart.jet(self.chart.encode(points))
        turned = self._turned(tangents, (points - feet)[:, None], back=False)
        return (self._mirrored(turned)[:, 0, len(self.reference) :] * self.side,)

    def _beside(self, coordinates: Tensor, offsets: Tensor) -> tuple[Tensor]:
        feet, tangents = self.chart.jet(coordinates)
        across = torch.cat([torch.zeros_like(coordinates), offsets * self.side], dim=1)
        return (feet + self._turned(tangents, self._mirrored(across[:, None]), back=True)[:, 0],)

    def _mirrored(self, vectors: Tensor) -> Tensor:
        return vectors - 2 * vectors @ self.mirror.T @ self.mirror

    def _turned(self, tangents: Tensor, vectors: Tensor, back: bool) -> Tensor:
        """`vectors` (N, k, n) under the map that takes the tangents to minus the reference, or under its inverse."""
        tangents = orthonormal(tangents)
        sums, cosines = tangents + self.reference, self.reference @ tangents.mT
        core = (sums @ sums.mT + cosines - cosines.mT) / 2 + 1e-200 * torch.eye(len(self.reference)).to(sums)
        shares = torch.linalg.solve_ex(core.mT if back else core, sums @ vectors.mT).result
        return vectors - shares.mT @ sums
