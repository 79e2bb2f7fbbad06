"""Manifolds as the zero set of an averaged normal projector: yx19 (Yao and Xia) and cf18 (Fefferman et al.)."""

import torch
from torch import Tensor

from gamla_core.denoising.balls import Balls, thinned
from gamla_core.denoising.contraction import weighted_mean
from gamla_core.numerics.eigen import principal_directions

_MOST_IN_BALL = 200
_MOST_STEPS = 10
_HALVINGS = 2
# As a share of the radius.
_ARRIVED = 3e-3


class ZeroSet:
    """The manifold of samples (N, n), by yx19; or with `fefferman`, by cf18."""

    def __init__(self, samples: Tensor, dim: int, radius: float, *, fefferman: bool = False, seed: int = 0) -> None:
        self.dim, self.radius, self._fefferman = dim, radius, fefferman
        samples = thinned(samples, radius, _MOST_IN_BALL, seed)
        self._balls = Balls(samples, radius, dim + 1)
        if fefferman:
            self._tangents = self._balls.map(self._picked_tangents, samples)[0]
        else:
            self._tangents = Balls(samples, 2 * radius, dim + 1).map(self._principal_tangents, samples)[0]

    def __call__(self, queries: Tensor) -> Tensor:
        """Follow the residual down to zero. A query whose ball is empty stays where it is."""
        points, residuals = queries.clone(), self._balls.map(self._residuals, queries)[0]
        paces = torch.ones_like(points[:, :1])
        for _ in range(_MOST_STEPS):
            going = (residuals.norm(dim=1) > _ARRIVED * self.radius) & (paces[:, 0] >= 0.5**_HALVINGS)
            active = going.nonzero()[:, 0]
            if not len(active):
                break
            tried = points[active] - paces[active] * residuals[active]
            offsets = self._balls.map(self._residuals, tried)[0]
            better = offsets.norm(dim=1) < residuals[active].norm(dim=1)
            points[active[better]], residuals[active[better]] = tried[better], offsets[better]
            paces[active[~better]] /= 2
        return points

    def _usable(self, distances: Tensor, radius: float) -> Tensor:
        """The other samples within the radius, and never fewer than the dimension."""
        usable = distances < radius
        usable[:, : self.dim + 1] = True
        return usable & (distances > 0)

    def _principal_tangents(self, offsets: Tensor, distances: Tensor, indices: Tensor) -> tuple[Tensor]:
        return (_leading_directions(offsets * self._usable(distances, 2 * self.radius)[:, None], self.dim),)

    def _picked_tangents(self, offsets: Tensor, distances: Tensor, indices: Tensor) -> tuple[Tensor]:
        """The span of neighbours that lie near the ball's edge, and as nearly square to each other as can be."""
        costs = torch.where(self._usable(distances, self.radius), (1 - distances / self.radius).abs(), torch.inf)
        picked = []
        for _ in range(self.dim):
            best = costs.argmin(1, keepdim=True)
            picked.append(torch.nn.functional.normalize(offsets.take_along_dim(best[:, None], 2), dim=1))
            costs = costs.maximum((picked[-1].mT @ offsets)[:, 0].abs() / self.radius).scatter(1, best, torch.inf)
        return (_leading_directions(torch.cat(picked, 2), self.dim),)

    def _residuals(self, offsets: Tensor, distances: Tensor, indices: Tensor) -> tuple[Tensor]:
        """NaN where the ball is empty."""
        weights = (1 - (distances / self.radius).square()).clamp_min(0) ** (self.dim + 2)
        tangents = self._tangents[indices].transpose(1, 2)  # (Q, n, k, dim)
        if self._fefferman:
            offsets = offsets - (tangents * (tangents * offsets[..., None]).sum(1, keepdim=True)).sum(3)
        away = -weighted_mean(offsets, weights)[..., None]
        along = _leading_directions((tangents * weights.sqrt()[:, None, :, None]).flatten(2), self.dim)
        return (torch.where(weights[:, :1] > 0, (away - along @ (along.mT @ away))[..., 0], torch.nan),)


def _leading_directions(columns: Tensor, count: int) -> Tensor:
    """(Q, n, count) from (Q, n, k), through whichever of the two Gram matrices is smaller."""
    if columns.shape[1] <= columns.shape[2]:
        return principal_directions(columns @ columns.mT)[1][:, :count].mT
    return torch.nn.functional.normalize(columns @ principal_directions(columns.mT @ columns)[1][:, :count].mT, dim=1)
