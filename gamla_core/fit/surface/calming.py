"""Where a smooth trend explains noisy data, put the cloud and the skeleton on it.

One fit to a whole chart averages far more points than any local one. Local fits stay wherever the residuals of the
trend show a pattern that chance would not give.
"""

import numpy as np
import torch
from scipy.spatial import cKDTree
from torch import Tensor

from gamla_core.fit.surface.cloud import Cloud
from gamla_core.fit.trend import fit_trend, unbiased
from gamla_core.meshes.measures import dot, unit
from gamla_core.meshes.topology import neighbour_mean
from gamla_core.networks.spline import SplineAtlas

_FEWEST_POINTS = 100
_SURPRISE = 4.7
_MOSTLY_DETAIL = 0.6


def calm(
    atlas: SplineAtlas, points: Tensor, cloud: Cloud, noise: float, stiffness: float | None
) -> tuple[Cloud, np.ndarray]:
    """The cloud and the skeleton's vertices, moved."""
    skeleton = atlas.skeleton
    vertices, moved = skeleton.vertices.copy(), cloud.points.copy()
    tree = cKDTree(skeleton.vertices[skeleton.sources])
    owners, cloud_owners = (tree.query(rows, workers=2)[1] for rows in (points.cpu().numpy(), cloud.points))
    starts = torch.from_numpy(skeleton.coordinates).to(points)
    for chart in range(skeleton.charts.max() + 1):
        in_chart = skeleton.coordinate_charts == chart
        rows, cloud_rows = np.flatnonzero(in_chart[owners]), np.flatnonzero(in_chart[cloud_owners])
        if len(rows) < _FEWEST_POINTS:
            continue
        own = points[rows]
        trend, coordinates = fit_trend(own, atlas.decoder.invert(own, starts[owners[rows]], steps=2), noise, stiffness)
        share = np.ones(len(in_chart))
        if stiffness is None:
            feet, tangents = (part.cpu().numpy() for part in trend.jet(coordinates))
            residuals = dot(own.cpu().numpy() - feet, unit(np.cross(tangents[:, 0], tangents[:, 1])))
            share -= _detail(skeleton.corners[skeleton.charts == chart], owners[rows], residuals, noise, len(share))
            if share[in_chart].mean() < 1 - _MOSTLY_DETAIL:
                continue
        for target, where, owner in (
            (moved, cloud_rows, cloud_owners[cloud_rows]),
            (vertices, skeleton.sources[in_chart], np.flatnonzero(in_chart)),
        ):
            coordinates = trend.invert(torch.from_numpy(target[where]).to(points), starts[owner])
            target[where] += share[owner, None] * (unbiased(trend, coordinates, noise).cpu().numpy() - target[where])
    return Cloud(moved, cloud.normals, cloud.gaps), vertices


def _detail(faces: np.ndarray, owners: np.ndarray, residuals: np.ndarray, noise: float, size: int) -> np.ndarray:
    """(size,) from 0 to 1: how surely the residuals round each vertex are more than noise."""
    average = neighbour_mean(np.c_[faces.ravel(), np.roll(faces, 1, axis=1).ravel()], size, own_weight=2)
    sums, counts = np.bincount(owners, residuals, size), np.bincount(owners, minlength=size)
    # The survey's figure is rough; the scatter about each vertex's own mean is not.
    scatter = np.square(residuals).sum() - (np.square(sums) / np.maximum(counts, 1)).sum()
    freedom = len(owners) - np.count_nonzero(counts)
    variance = scatter / freedom if freedom > len(owners) / 2 else noise**2
    surprising = np.zeros(size, dtype=bool)
    for window in (average, average @ average @ average):
        surprising |= np.square(window @ sums) > _SURPRISE**2 * variance * (window.power(2) @ counts)
    widened = (average @ (average @ surprising.astype(float)) > 1e-6).astype(float)
    return average @ (average @ widened)
