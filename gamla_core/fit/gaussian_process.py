"""Gaussian-process smoothing (Rasmussen and Williams, 2006): the smoothest spline that explains noisy points.

The spline's weights have a squared-exponential prior with one length a coordinate. The lengths minimize Mallows's Cp,
with a heavier penalty, on the residual across the manifold; that along it only says how the chart was drawn. Points and
coordinates are updated in turn, as for a principal curve (Hastie and Stuetzle, 1989).
"""

from dataclasses import replace
from functools import cache, cached_property, reduce

import numpy as np
import torch
from scipy import sparse
from scipy.linalg import cholesky, khatri_rao
from scipy.linalg.lapack import dtrtri
from torch import Tensor

from gamla_core.fit.splines import blank_spline, design_matrix
from gamla_core.model.spline import Spline
from gamla_core.numerics.blocks import side_by_side
from gamla_core.numerics.linear import orthonormal
from gamla_core.pointcloud.noise_estimation import robust_noise

_FLEXIBLE = 3
_PENALTY = 3.0
_CHOSEN_ON = 50_000
_LENGTH_RATIO = 2**0.5
_OUTLYING = 3.5
_LEAST_NOISE = 1e-4
_DENSE = 0.05


def fit_trend(
    points: Tensor, coordinates: Tensor, noise: float, *, per_cell: float = 10, most_cells: int = 400, retries: int = 0
) -> tuple[Spline, Tensor, float]:
    """A spline for one chart, the coordinates of the points' feet on it, and the degrees of freedom that it used.

    With `retries`, the noise is only a guess, and so many more rounds measure it from the residuals.
    """
    extents = (coordinates.max(0).values - coordinates.min(0).values).cpu().numpy() + noise
    cells = min(most_cells, len(points) / per_cell)
    step = max((extents.prod() / cells) ** (1 / len(extents)), extents.max() / cells)
    blank = blank_spline(coordinates.cpu().numpy(), step, points.shape[1], margin=0.1)
    trend = Spline(blank.weights.to(points), blank.origin.to(points), step)
    lengths = tuple(round(np.log(size / 2) / np.log(_LENGTH_RATIO)) for size in trend.weights.shape[:-1])
    trust = np.ones(len(points))
    # Early rounds only improve the coordinates, for which some of the points are enough.
    for rows in [slice(_CHOSEN_ON)] * (1 + retries) + [slice(None)]:
        problem = _Problem(trend, coordinates[rows], points[rows], trust[rows], noise)
        lengths = problem.best_lengths(lengths)
        weights, freedom = problem.solve(lengths)
        trend = replace(trend, weights=torch.from_numpy(weights).view_as(trend.weights).to(points))
        coordinates = trend.invert(points, coordinates, steps=2 if rows.stop else 1)
        residuals = (points - trend(coordinates)).norm(dim=1).cpu().numpy()
        if retries:
            spare = max(1 - freedom / len(points), 0.1)
            noise = max(robust_noise(residuals, points.shape[1] - len(extents)) / spare**0.5, _LEAST_NOISE)
        trust = 1 / (1 + (residuals / (_OUTLYING * max(1.5 * np.median(residuals), noise))) ** 8)
    return trend, coordinates, freedom


def unbiased(trend: Spline, coordinates: Tensor, noise: float) -> Tensor:
    """Points of the trend, less the outward drift that noise gives anything curved."""
    orders = ((0,), (2,)) if coordinates.shape[1] == 1 else ((0, 0), (2, 0), (0, 2))
    derivatives = trend.derivatives(coordinates, orders)
    return derivatives[:, 0] + noise**2 / 2 * derivatives[:, 1:].sum(1)


@cache
def _prior_axes(size: int, length: int) -> tuple[np.ndarray, np.ndarray]:
    places = np.arange(size) / _LENGTH_RATIO**length
    variances, axes = np.linalg.eigh(np.exp(-0.5 * np.square(places[:, None] - places)))
    return np.maximum(variances, 0), axes


class _Problem:
    """Ridge regression of the points on one set of coordinates, for any choice of lengths."""

    def __init__(self, spline: Spline, coordinates: Tensor, points: Tensor, trust: np.ndarray, noise: float) -> None:
        self._spline, self._noise = spline, noise
        self._grid = spline.weights.shape[:-1]
        # The flat part is fitted first and never shrunk; the prior is on what bends.
        places = np.c_[((coordinates - spline.origin) / spline.step + 1).cpu().numpy(), np.ones(len(points))]
        flat = np.linalg.lstsq(places.T @ places, places.T @ points.cpu().numpy())[0]
        self._flat = np.c_[np.indices(self._grid).reshape(len(self._grid), -1).T, np.ones(self._grid.numel())] @ flat
        targets = points.cpu().numpy() - places @ flat

        def normal_equations(start: int) -> tuple[sparse.csr_array, np.ndarray]:
            rows = slice(start, start + _CHOSEN_ON)
            design = design_matrix(spline, coordinates[rows]) if start else self._design
            weighted = (design.T * trust[rows]).tocsr()
            return weighted @ design, weighted @ targets[rows]

        rows = slice(_CHOSEN_ON)
        self._design = design_matrix(spline, coordinates[rows])
        parts = zip(*side_by_side(normal_equations, range(0, len(points), _CHOSEN_ON)), strict=True)
        self._gram, self._right = (sum(part[1:], part[0]) for part in parts)
        if self._gram.nnz > _DENSE * self._grid.numel() ** 2:
            self._gram = self._gram.toarray()
        self._targets, self._trust = targets[rows], trust[rows]
        self._coordinates, self._share = coordinates[rows], len(self._targets) / len(points)
        self._amplitude = float(targets.var(axis=0).sum()) + noise**2

    def solve(self, lengths: tuple[int, ...]) -> tuple[np.ndarray, float]:
        """Weights, and the degrees of freedom that they used."""
        spectra, axes = zip(*map(_prior_axes, self._grid, lengths), strict=True)
        variances = reduce(np.kron, spectra) * self._amplitude / self._noise**2
        active = np.flatnonzero(variances * self._gram.diagonal().max() > 1e-3)
        modes = (each[:, which] for each, which in zip(axes, np.unravel_index(active, self._grid), strict=True))
        basis = reduce(khatri_rao, modes) * np.sqrt(variances[active])
        root = dtrtri(cholesky(basis.T @ (self._gram @ basis) + np.eye(len(active)), check_finite=False))[0]
        return basis @ (root @ (root.T @ (basis.T @ self._right))) + self._flat, len(root) - np.square(root).sum()

    @cached_property
    def _tangents(self) -> np.ndarray:
        """(m, n, N) orthonormal, from a flexible fit: a stiff one may miss the shape altogether."""
        weights = torch.from_numpy(self.solve((_FLEXIBLE,) * len(self._grid))[0]).view_as(self._spline.weights)
        tangents = replace(self._spline, weights=weights.to(self._coordinates)).jet(self._coordinates)[1]
        return orthonormal(tangents).permute(1, 2, 0).contiguous().cpu().numpy()

    def _cost(self, lengths: tuple[int, ...]) -> float:
        weights, freedom = self.solve(lengths)
        residuals = (self._design @ (weights - self._flat) - self._targets).T.copy()
        along = np.einsum("mnq,nq->mq", self._tangents, residuals)
        across = (np.square(residuals).sum(axis=0) - np.square(along).sum(axis=0)) @ self._trust
        return across + _PENALTY * self._noise**2 * freedom * self._share * (len(residuals) - len(along))

    def best_lengths(self, start: tuple[int, ...]) -> tuple[int, ...]:
        """Walk downhill, one coordinate at a time."""
        cost, best = cache(self._cost), start
        while True:
            steps = [
                (*best[:axis], best[axis] + change, *best[axis + 1 :])
                for axis, size in enumerate(self._grid)
                for change in (-1, 1, 3)
                if 1.4 <= _LENGTH_RATIO ** (best[axis] + change) <= 300 * size
            ]
            better = min([best, *steps], key=cost)
            if better == best:
                return best
            best = better
