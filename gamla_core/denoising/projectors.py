"""Manifolds as the zero set of an averaged normal projector: yx19 (Yao and Xia) and cf18 (Fefferman et al.)."""

import torch
from torch import Tensor

from gamla_core.denoising.balls import Balls, Groups, thinned, within
from gamla_core.denoising.contraction import weighted_mean
from gamla_core.numerics.eigen import principal_directions

_MOST_IN_BALL = 200
_MOST_STEPS = 10
_HALVINGS = 2
# As a share of the radius.
_ARRIVED, _ITSELF = 3e-3, 1e-6


class ZeroSet:
    """The manifold of samples (N, n), by yx19; or with `fefferman`, by cf18."""

    def __init__(self, samples: Tensor, dim: int, radius: float, *, fefferman: bool = False, seed: int = 0) -> None:
        self.dim, self.radius, self._fefferman = dim, radius, fefferman
        samples = thinned(samples, radius, _MOST_IN_BALL, seed)
        self._balls = Balls(samples, radius, dim + 1)
        if fefferman:
            self._tangents = self._balls.map(self._picked_tangents, samples)
        else:
            self._tangents = Balls(samples, 2 * radius, dim + 1).map(self._principal_tangents, samples)

    def __call__(self, queries: Tensor) -> Tensor:
        """Follow the residual down to zero. A query whose ball is empty stays where it is."""
        return queries + self._balls.map(self._descent, queries)

    def _descent(self, groups: Groups) -> tuple[Tensor, Tensor]:
        tangents, samples = self._tangents[groups.indices], groups.samples
        if self._fefferman:
            samples = _across(samples, tangents)
        terms = torch.cat([samples, _outer_sums(tangents).flatten(2)], 2)
        points, farthest = groups.queries.clone(), groups.queries.clone()
        residuals, paces = self._residuals(groups, terms, points), torch.ones_like(points[..., :1])
        for _ in range(_MOST_STEPS):
            going = (_lengths(residuals) > _ARRIVED * self.radius) & (paces >= 0.5**_HALVINGS)
            rows = going.flatten(1).any(1).nonzero()[:, 0]
            if not len(rows):
                break
            tried, offsets = torch.where(going, points - paces * residuals, points), residuals.clone()
            offsets[rows] = self._residuals(Groups(*(part[rows] for part in groups)), terms[rows], tried[rows])
            better = going & (_lengths(offsets) < _lengths(residuals))
            points, residuals = torch.where(better, tried, points), torch.where(better, offsets, residuals)
            paces = torch.where(better, paces, paces / 2)
            farthest = torch.where(_lengths(tried) > _lengths(farthest), tried, farthest)
        return points - groups.queries, farthest

    def _residuals(self, groups: Groups, terms: Tensor, points: Tensor) -> Tensor:
        """NaN where the ball is empty. `terms` are each sample, or its normal part, and its tangent projector."""
        width = points.shape[2]
        weights = groups.squares(points, -(self.radius**-2), 1).clamp_min_(0)
        weights = weights.square_().square_() if self.dim == 2 else weights.pow_(self.dim + 2)
        means = weighted_mean(terms, weights)
        away, projectors = points - means[..., :width], means[..., width:].unflatten(2, (width, width))
        if self._fefferman:
            away = away - (projectors * points[:, :, None]).sum(3)
        return torch.where(means.any(2, keepdim=True), _across(away, self._leading(projectors)), torch.nan)

    def _principal_tangents(self, groups: Groups) -> tuple[Tensor, Tensor]:
        """From the sum of (y - x)(y - x)ᵀ over the ball about x, multiplied out."""
        queries, samples, width = groups.queries, groups.samples, groups.queries.shape[2]
        weights = within(groups.squares(queries), 2 * self.radius, self.dim + 1)
        means = weighted_mean(torch.cat([samples, _outer_sums(samples[:, :, None]).flatten(2)], 2), weights)
        mean, moments = means[..., None, :width], means[..., width:].unflatten(2, (width, width))
        return self._leading(moments - _outer_sums(mean) + _outer_sums(mean - queries[:, :, None])), queries

    def _picked_tangents(self, groups: Groups) -> tuple[Tensor, Tensor]:
        """The span of neighbours that lie near the ball's edge, and as nearly square to each other as can be."""
        queries, samples, squares = groups.queries, groups.samples, groups.squares(groups.queries).clamp_min_(0)
        usable = within(squares, self.radius, self.dim + 1).mul_(squares.clone().gt_((_ITSELF * self.radius) ** 2))
        costs = squares.sqrt_().sub_(self.radius).abs_().add_(usable.reciprocal_().sub_(1))
        picked = []
        for _ in range(self.dim):
            best = costs.min(2, keepdim=True).indices
            picked.append(torch.nn.functional.normalize(samples.take_along_dim(best, 1) - queries, dim=2))
            along = torch.baddbmm((picked[-1] * queries).sum(2, keepdim=True), picked[-1], samples.mT, beta=-1)
            costs = costs.clamp_min_(along.abs_()).scatter_(2, best, torch.inf)
        return self._leading(_outer_sums(torch.stack(picked, 2))), queries

    def _leading(self, matrices: Tensor) -> Tensor:
        """(G, Q, dim, n), the leading eigenvectors of (G, Q, n, n)."""
        return principal_directions(matrices.flatten(0, 1))[1][:, : self.dim].unflatten(0, matrices.shape[:2])


def _outer_sums(rows: Tensor) -> Tensor:
    """(..., n, n) from (..., k, n). A matrix product is slow for so many, and such small ones."""
    return sum((row[..., None] * row[..., None, :] for row in rows.unbind(-2)), rows.new_zeros(()))


def _across(vectors: Tensor, tangents: Tensor) -> Tensor:
    """The part of vectors (G, Q, n) that is normal to tangents (G, Q, dim, n)."""
    return vectors - (tangents * (tangents * vectors[:, :, None]).sum(3, keepdim=True)).sum(2)


def _lengths(vectors: Tensor) -> Tensor:
    return vectors.norm(dim=2, keepdim=True)
