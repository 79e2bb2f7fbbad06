"""Quick looks at rows of any width: their principal axes, and how many directions they spread in locally."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from gamla_core.pointcloud.noise_estimation import estimate_dimension

_MOST_ROWS = 20_000
_SPARE_AXES = 24
_POWER_STEPS = 3
_LOOKED_AT = 64
_PROBES = 400
_NEIGHBOURS = 16
_LEVEL, _SMALL, _FEWEST_LEVEL = 1.1, 0.45, 4


@dataclass(frozen=True)
class Spread:
    """gap: the dimension at which local variances drop, if they do.

    growth: the power of the radius by which neighbours grow in number (Levina and Bickel, 2004).
    nearest: the typical distance from a row to the next.
    """

    gap: int | None
    growth: float
    nearest: float

    @property
    def evident(self) -> int | None:
        """The dimension, where the rows plainly show one. Noise only adds to `growth`, so a gap above it is false."""
        if self.gap is not None and self.gap <= 1.25 * self.growth + 0.2:
            return self.gap
        return 1 if self.growth < 1.3 else None

    def best_guess(self, ambient_dim: int) -> int:
        return min(self.evident or round(self.growth), ambient_dim - 1)

    def fills(self, ambient_dim: int) -> bool:
        """Whether the rows spread in every direction that there is."""
        return self.evident is None and self.growth > 0.75 * ambient_dim


def principal_axes(rows: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The leading axes (count, n) of rows about the origin, and the rows' standard deviations along them.

    Found by randomized subspace iteration (Halko, Martinsson and Tropp, 2011).
    """
    rows = rows[:_MOST_ROWS]
    size = min(count + _SPARE_AXES, rows.shape[1])
    span = torch.randn(rows.shape[1], size, generator=torch.Generator().manual_seed(0)).to(rows)
    for _ in range(_POWER_STEPS if size < rows.shape[1] else 0):
        span = rows.T @ (rows @ torch.linalg.qr(span).Q)
    span = torch.linalg.qr(span).Q
    components = rows @ span
    variances, axes = torch.linalg.eigh(components.T @ components / len(rows))
    return (span @ axes.flip(1)[:, :count]).T.contiguous(), variances.flip(0)[:count].clamp(min=0).sqrt()


def white_noise(deviations: Tensor, count: int, size: int) -> float:
    """The noise in a column that would give the last of the leading principal `deviations` of `count` rows in `size`.

    Its variances along principal axes follow the law of Marchenko and Pastur (1967), and the largest is that of
    `1 + sqrt(size / count)` times the noise. In a table that is about square the smallest vanish, and are passed over.
    """
    place, (short, long) = min(len(deviations), max(count // 2, 1)), sorted((count, size))
    angles = (np.arange(512) + 0.5) * np.pi / 512
    variances = 1 + short / long + 2 * (short / long) ** 0.5 * np.cos(angles)
    above = np.cumsum(np.sin(angles) ** 2 / variances)
    expected = np.interp((place - 0.5) / short, above / above[-1], variances) * long / count
    return float(deviations[place - 1] / expected**0.5)


def signal_rank(deviations: Tensor, count: int, size: int, negligible: float = 0.0) -> int:
    """How many of those `deviations` stand out of white noise. The rest are small, and as level as that law allows.

    A few may be level by chance, so they pass for noise only below the `negligible` share of the first.
    """
    edge = _LEVEL * white_noise(deviations, count, size) * (1 + (size / count) ** 0.5)
    level = deviations[(deviations <= edge) & (deviations < _SMALL * deviations[0])]
    return len(deviations) - len(level if len(level) >= _FEWEST_LEVEL else level[level < negligible * deviations[0]])


def local_spread(rows: Tensor, seed: int) -> Spread:
    """`rows` are distinct, centred and shuffled."""
    if rows.shape[1] > _LOOKED_AT:
        rows = rows[:_MOST_ROWS] @ principal_axes(rows, _LOOKED_AT)[0].T
    some = rows[:_MOST_ROWS]
    radii = (
        torch.cdist(some[:_PROBES], some).topk(min(_NEIGHBOURS, len(some) // 3 + 1) + 1, largest=False).values[:, 1:]
    )
    logs = radii.clamp(min=1e-12).log()
    growth = 1 / float((logs[:, -1:] - logs[:, :-1]).mean(1).median().clamp(min=1e-3))
    return Spread(estimate_dimension(rows, seed=seed), growth, float(radii[:, 0].median()))
