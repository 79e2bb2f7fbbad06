"""Where a smooth trend explains noisy data, put the cloud and the skeleton on it.

One fit to a whole chart averages far more points than any local one. Local fits stay wherever the residuals of the
trend show a pattern that chance would not give.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from gamla_core.fit.smoothing import Survey, smooth
from gamla_core.fit.surface.cloud import Cloud, is_plain
from gamla_core.fit.trend import fit_trend, unbiased
from gamla_core.meshes.measures import dot, unit
from gamla_core.meshes.topology import Topology, neighbour_mean
from gamla_core.neighbours import NeighbourIndex
from gamla_core.networks.spline import SplineAtlas

_FEWEST_POINTS = 100
_SMALLEST_CHART = 0.03
_SURPRISE = 4.7
_MOSTLY_DETAIL = 0.6


def calm(atlas: SplineAtlas, points: Tensor, cloud: Cloud, found: Survey) -> tuple[Cloud, np.ndarray]:
    """The cloud and the skeleton's vertices, moved."""
    skeleton, noise = atlas.skeleton, max(found.noise, 1e-6)
    index = NeighbourIndex(points.new_tensor(skeleton.vertices[skeleton.sources]))
    owners, cloud_owners = (
        index.query(rows, 1)[1][:, 0].cpu().numpy() for rows in (points, points.new_tensor(cloud.points))
    )
    starts = torch.from_numpy(skeleton.coordinates).to(points)
    shares, feet = np.zeros(len(skeleton.sources)), (cloud.points.copy(), skeleton.vertices[skeleton.sources])
    has_trend = np.zeros(len(shares), dtype=bool)
    for chart in range(skeleton.charts.max() + 1):
        in_chart = skeleton.coordinate_charts == chart
        rows, cloud_rows = np.flatnonzero(in_chart[owners]), np.flatnonzero(in_chart[cloud_owners])
        if len(rows) < max(_FEWEST_POINTS, _SMALLEST_CHART * len(points)):
            continue
        own = points[rows]
        trend, coordinates = fit_trend(own, atlas.decoder.invert(own, starts[owners[rows]], steps=1), noise)
        decoded, tangents = (part.cpu().numpy() for part in trend.jet(coordinates))
        residuals = dot(own.cpu().numpy() - decoded, unit(np.cross(tangents[:, 0], tangents[:, 1])))
        share = 1 - _detail(skeleton.corners[skeleton.charts == chart], owners[rows], residuals, noise, len(in_chart))
        if share[in_chart].mean() < 1 - _MOSTLY_DETAIL:
            continue
        shares[in_chart], has_trend[in_chart] = share[in_chart], True
        for target, where, owner in zip(
            feet, (cloud_rows, in_chart), (cloud_owners[cloud_rows], in_chart), strict=True
        ):
            coordinates = trend.invert(points.new_tensor(target[where]), starts[owner])
            target[where] = unbiased(trend, coordinates, noise).cpu().numpy()
    detailed = (has_trend | is_plain(found)) & (shares < 0.999)
    local = cloud.points.copy()
    if detailed[owners].sum() >= _FEWEST_POINTS and detailed[cloud_owners].any():
        # The cloud was smoothed at the scale that suits the whole; small features want their own.
        core = int((detailed & (shares < 0.01))[owners].sum())
        finer = replace(found, neighbours=min(found.neighbours, max(found.resolving, core // 2)))
        queries = points.new_tensor(local[detailed[cloud_owners]])
        local[detailed[cloud_owners]] = (
            smooth(points[detailed[owners]], 2, queries=queries, found=finer).points.cpu().numpy()
        )
    vertices = skeleton.vertices.copy()
    vertices[skeleton.sources] += shares[:, None] * (feet[1] - vertices[skeleton.sources])
    return Cloud(local + shares[cloud_owners, None] * (feet[0] - local), cloud.normals, cloud.gaps), vertices


def _detail(faces: np.ndarray, owners: np.ndarray, residuals: np.ndarray, noise: float, size: int) -> np.ndarray:
    """(size,) from 0 to 1: how surely the residuals round each vertex are more than noise."""
    average = neighbour_mean(Topology(faces).sides, size, own_weight=2)
    sums, counts = np.bincount(owners, residuals, size), np.bincount(owners, minlength=size)
    # The survey's figure is rough; the scatter about each vertex's own mean is not.
    scatter = np.square(residuals).sum() - (np.square(sums) / np.maximum(counts, 1)).sum()
    freedom = len(owners) - np.count_nonzero(counts)
    variance = min(scatter / freedom, (1.5 * noise) ** 2) if freedom > len(owners) / 2 else noise**2
    surprising = np.zeros(size, dtype=bool)
    for window in (average, average @ average @ average):
        surprising |= np.square(window @ sums) > _SURPRISE**2 * variance * (window.power(2) @ counts)
    widened = (average @ (average @ surprising.astype(float)) > 1e-6).astype(float)
    return average @ (average @ widened)
