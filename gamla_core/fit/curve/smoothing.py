"""From rows in order to close-set points of the curve through them."""

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor

from gamla_core.fit.curve.polylines import SAMPLES, Polyline, Strand, locate
from gamla_core.fit.gaussian_process import fit_trend, unbiased
from gamla_core.meshes.measures import length
from gamla_core.meshes.topology import mean_by
from gamla_core.pointcloud.dimension import principal_axes
from gamla_core.pointcloud.noise_estimation import robust_noise

_POINTS_A_CELL = 3
_MOST_CELLS = 300
# The share of a closed component that is fitted twice, on either side of its seam.
_OVERLAP = 0.15
_LEAST_NOISE = 1e-6
_WINDOWS = 2_000
_MOST_SPANNED = 64
_FOLDS = 6


def noise_across(points: np.ndarray, strands: list[Strand]) -> float:
    """Of one coordinate, from what a cubic leaves of five rows in a row (Gasser, Sroka and Jennen-Steinmetz, 1986)."""
    residuals = []
    for strand in strands:
        windows = sliding_window_view(np.argsort(strand.along), 5)[:: len(strand.rows) // _WINDOWS + 1]
        places, rows = strand.along[windows], points[strand.rows[windows]]
        places = (places - places[:, 2:3]) / (np.ptp(places, axis=1, keepdims=True) + 1e-300)
        contrasts = np.linalg.svd(places[..., None] ** np.arange(4))[0][..., -1]
        residuals.append(length(np.einsum("wk,wkn->wn", contrasts, rows)))
    return max(robust_noise(np.concatenate(residuals), points.shape[1] - 1), _LEAST_NOISE)


def smoothed(points: Tensor, strand: Strand, noise: float) -> Polyline:
    """The smoothest curve that explains the strand's rows.

    Every column adds its noise to the fit and forces it to be stiffer, so one that spans few is made again in those.
    """
    vertices, floor = _regressed(points[strand.rows], strand, noise)
    centre = vertices.mean(0)
    axes, spreads = principal_axes(vertices - centre, min(points.shape[1], _MOST_SPANNED))
    axes = axes[: max(int((spreads > floor).sum()), 2)]
    if points.shape[1] > 3 and spreads[-1] < floor:
        within = (points - centre) @ axes.T
        noise = max(noise, noise_across(within.cpu().numpy(), [strand]))
        vertices = centre + _regressed(within[strand.rows], strand, noise)[0] @ axes
    return Polyline(vertices.cpu().numpy(), strand.closed)


def _regressed(points: Tensor, strand: Strand, noise: float) -> tuple[Tensor, float]:
    """Points of the curve, and the largest principal component that noise alone would give them."""
    _, along, size, closed = strand
    places = points.new_tensor(along)[:, None]
    if closed:
        early, late = places[:, 0] < _OVERLAP, places[:, 0] > 1 - _OVERLAP
        places = torch.cat([places, places[early] + 1, places[late] - 1])
        points = torch.cat([points, points[early], points[late]])
    # With cells as fine as the noise, the curve would zigzag through it; finer than a gap, it would swing out.
    widest = float(places[:, 0].sort().values.diff().max())
    cells = int(np.clip(min(size / (3 * noise), 3 / widest), 4, _MOST_CELLS))
    trend, places, freedom = fit_trend(points, places * size, noise, per_cell=_POINTS_A_CELL, most_cells=cells)
    shares = torch.linspace(0, 1, SAMPLES).to(points)[:, None]
    if closed:
        # Across the seam the fit fades into its own copy from one turn later, and so closes exactly.
        places = (shares[:-1] - _OVERLAP / 2) * size
        fade = (shares[:-1] / _OVERLAP).clamp(max=1)
        fade = fade**3 * (10 - 15 * fade + 6 * fade**2)
        vertices = unbiased(trend, places + size, noise).lerp(unbiased(trend, places, noise), fade)
        vertices = vertices.roll(-round(_OVERLAP / 2 * (SAMPLES - 1)), 0)
    else:
        ends = trend.origin, trend.origin + trend.step * (len(trend.weights) - 3)
        first, last = places.clamp(*ends).aminmax()
        vertices = unbiased(trend, first.lerp(last, shares), noise)
    return vertices, noise * (freedom**0.5 + points.shape[1] ** 0.5) / len(points) ** 0.5


def interpolated(points: np.ndarray, along: np.ndarray, closed: bool) -> Polyline:
    """The spline through the points, for those so far apart that smoothing would only blur them."""
    order = np.argsort(along)
    gaps = np.diff(along[order])
    # Points at almost one place differ by noise, which the spline would loop through.
    knots = np.r_[0, np.cumsum(gaps > np.median(gaps) / 4)]
    return Polyline(mean_by(knots, points[order], knots[-1] + 1), closed).rounded()


def cross_validated(points: np.ndarray, along: np.ndarray, closed: bool) -> np.ndarray:
    """Each point's distance from the interpolated curve when it is left out."""
    folds, residuals = np.argsort(np.argsort(along)) % _FOLDS, np.empty(len(points))
    for is_out in folds == np.arange(_FOLDS)[:, None]:
        line = interpolated(points[~is_out], along[~is_out], closed)
        residuals[is_out] = locate([line], points[is_out], fewest_samples=0).distance
    if not closed:
        # Without its end the curve stops a step short, which says nothing of its error.
        residuals[[along.argmin(), along.argmax()]] = np.median(residuals)
    return residuals
