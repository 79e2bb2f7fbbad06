"""The few principal axes of wide rows that stand above the noise. Local fitting works along those alone."""

from dataclasses import dataclass

import torch
from torch import Tensor

from gamla_core.pointcloud.dimension import white_noise

_NARROW = 8
_MOST_AXES = 40
_ROUNDING = 1e-6


@dataclass(frozen=True)
class Subspace:
    """axes: (k, n) to work along, of which the rows spread along the first `spanned`.

    dropped: (N, n), the part of each row that is noise. noise: its size, or zero if none was found.
    """

    axes: Tensor
    spanned: int
    dropped: Tensor
    noise: float

    @property
    def odd(self) -> Tensor:
        """(N,) rows that have more outside the axes than noise explains."""
        lengths = self.dropped.norm(dim=1)
        freedom = max(1, self.axes.shape[1] - self.axes.shape[0])
        return lengths > (1.5 + 6 / freedom**0.5) * lengths.median()


def signal_subspace(rows: Tensor, dim: int | None) -> Subspace:
    """For centred rows (N, n). Axes are dropped only if they hold white noise and nothing else."""
    count, width = rows.shape
    tall = count > width
    squares, vectors = torch.linalg.eigh(rows.T @ rows if tall else rows @ rows.T)
    # Centring takes one direction from a wide table.
    lengths = squares.flip(0).clamp_min(0).sqrt()[: min(count - 1, width)]
    if width <= _NARROW and lengths[-1] > _ROUNDING * lengths[0]:
        return Subspace(torch.eye(width).to(rows), width, torch.zeros_like(rows), 0.0)
    noise = white_noise(lengths[: len(lengths) // 2 + 1] / count**0.5, count, width)
    # White noise gives no singular value outside these two ends.
    least, most = noise * abs(count**0.5 - width**0.5), noise * (count**0.5 + width**0.5)
    if width <= _NARROW or lengths[-1] < 0.7 * least or lengths.median() < _ROUNDING * lengths[0]:
        noise = most = 0.0
    above = int((lengths > max(1.03 * most, _ROUNDING * float(lengths[0]))).sum())
    # One axis beyond the manifold's own lets later steps see the noise.
    kept = min(len(lengths), max(above + 1, (dim or 1) + 1))
    vectors = vectors.flip(1)[:, :kept]
    axes = (vectors if tall else torch.linalg.qr(rows.T @ vectors).Q).T
    worked = max(_MOST_AXES, 2 * (dim or 1))
    if not noise:
        return Subspace(axes[:worked], min(above, worked), torch.zeros_like(rows), 0.0)
    return Subspace(axes[:worked], min(kept, worked), rows - rows @ axes.T @ axes, noise)
