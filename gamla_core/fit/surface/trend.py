"""Where a smooth trend explains noisy data, put the cloud and the control mesh on it.

One Gaussian-process fit to a whole chart averages far more points than any local one. Moving least squares stays
wherever the trend's residuals show a pattern that chance would not give, and shares the say if the trend needs as
many degrees of freedom as it does.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gamla_core.fit.gaussian_process import fit_trend, unbiased
from gamla_core.fit.surface.atlas import reflattened
from gamla_core.fit.surface.cloud import Cloud
from gamla_core.meshes.measures import dot, unit
from gamla_core.meshes.topology import Topology, neighbour_mean, sum_by
from gamla_core.model.control_mesh import ControlMesh
from gamla_core.model.spline import Spline
from gamla_core.numerics.linear import gauss_newton_step
from gamla_core.numerics.neighbours import NeighbourIndex
from gamla_core.pointcloud.noise_estimation import Scales
from gamla_core.pointcloud.smoothing import smooth

_FEWEST_POINTS = 100
_SMALLEST_CHART = 0.03
# In standard errors of a local mean of the residuals.
_SIGNIFICANT = 4.7
_MOSTLY_DETAIL = 0.5
# The variance of local fits is about this many times the noise's, over the estimated number of neighbours.
_LOCAL_FREEDOM = 3.5
# A trend's error over theirs: where it takes their place, and where it adds nothing.
_BETTER, _WORSE = 0.65, 1.3


class _Trend(NamedTuple):
    """detail: (U,) from 0 to 1, where the residuals show a pattern. weight: elsewhere, against local fits."""

    spline: Spline
    detail: np.ndarray
    weight: float


def apply_trend(control_mesh: ControlMesh, points: Tensor, cloud: Cloud, scales: Scales) -> tuple[Cloud, ControlMesh]:
    """`points` are all the measured ones. A provisional cloud is finished here, with or without a trend."""
    charts = _whole_components(control_mesh)
    if not len(charts) and not cloud.is_provisional:
        return cloud, control_mesh
    # Each point belongs to the nearest of the charts' vertices, its owner.
    places, starts = control_mesh.vertices[control_mesh.sources], points.new_tensor(control_mesh.coordinates)
    index = NeighbourIndex(points.new_tensor(places))
    owners, cloud_owners = (
        index.query(each, 1)[1][:, 0].cpu().numpy() for each in (points, points.new_tensor(cloud.points))
    )
    shares, detail = np.zeros((2, len(places)))
    cloud_feet, place_feet = cloud.points.copy(), places.copy()
    for chart in charts:
        if trend := _chart_trend(control_mesh, chart, points, owners, scales):
            in_chart = control_mesh.coordinate_charts == chart
            shares[in_chart], detail[in_chart] = trend.weight * (1 - trend.detail[in_chart]), trend.detail[in_chart]
            for feet, own in ((cloud_feet, cloud_owners), (place_feet, np.arange(len(places)))):
                chosen = in_chart[own]
                coordinates = trend.spline.invert(points.new_tensor(feet[chosen]), starts[own[chosen]])
                feet[chosen] = unbiased(trend.spline, coordinates, scales.noise).cpu().numpy()
    unfinished = cloud.is_provisional & (shares + detail < 0.999)
    cloud = _refitted(cloud, unfinished[cloud_owners], points[unfinished[owners]], scales)
    # The bandwidth suits the whole; features too small for the trend want their own.
    neighbours = min(scales.neighbours, max(scales.resolving, int((detail > 0.99)[owners].sum()) // 2))
    has_detail = detail > 0.001
    cloud = _refitted(
        cloud, has_detail[cloud_owners], points[has_detail[owners]], replace(scales, neighbours=neighbours)
    )
    moved = cloud.points + shares[cloud_owners, None] * (cloud_feet - cloud.points)
    if shares.any():
        vertices = control_mesh.vertices.copy()
        vertices[control_mesh.sources] += shares[:, None] * (place_feet - places)
        # What noise was left in the vertices made the mesh longer than the surface.
        control_mesh = reflattened(control_mesh, vertices)
    return replace(cloud, points=moved, is_provisional=False), control_mesh


def _whole_components(control_mesh: ControlMesh) -> np.ndarray:
    """The charts that meet no other. A shape that needs several bends too much for a trend to beat local fits."""
    charts = control_mesh.coordinate_charts
    one_of_them = np.empty(len(control_mesh.vertices), dtype=np.int64)
    one_of_them[control_mesh.sources] = charts
    other = one_of_them[control_mesh.sources]
    return np.setdiff1d(charts, np.c_[charts, other][charts != other])


def _chart_trend(
    control_mesh: ControlMesh, chart: int, points: Tensor, owners: np.ndarray, scales: Scales
) -> _Trend | None:
    in_chart, noise = control_mesh.coordinate_charts == chart, max(scales.noise, 1e-6)
    rows = np.flatnonzero(in_chart[owners])
    if len(rows) < max(_FEWEST_POINTS, _SMALLEST_CHART * len(points)):
        return None
    own = points[rows]
    spline, coordinates, freedom = fit_trend(own, _rough_coordinates(control_mesh, own, owners[rows]), noise)
    decoded, tangents = (part.cpu().numpy() for part in spline.jet(coordinates))
    residuals = dot(own.cpu().numpy() - decoded, unit(np.cross(tangents[:, 0], tangents[:, 1])))
    detail = _detail(control_mesh.corners[control_mesh.charts == chart], owners[rows], residuals, noise, len(in_chart))
    ratio = (freedom / len(rows) * scales.neighbours / _LOCAL_FREEDOM) ** 0.5
    weight = float(np.interp(ratio, (_BETTER, _WORSE), (1, 0)))
    return _Trend(spline, detail, weight) if detail[in_chart].mean() <= _MOSTLY_DETAIL else None


def _rough_coordinates(control_mesh: ControlMesh, points: Tensor, owners: np.ndarray) -> Tensor:
    """By the linear map that best fits the edges round each point's owner."""
    coordinates, places = control_mesh.coordinates, control_mesh.vertices[control_mesh.sources]
    start, end = Topology(control_mesh.corners).sides.T
    flat, spatial = coordinates[end] - coordinates[start], places[end] - places[start]
    products = (flat[:, :, None] * np.c_[flat, spatial][:, None]).reshape(-1, 10)
    sums = (sum_by(start, products, len(places)) + sum_by(end, products, len(places))).reshape(-1, 2, 5)
    tangents = points.new_tensor(np.linalg.solve(sums[..., :2] + 1e-14 * np.eye(2), sums[..., 2:]))[owners]
    steps = gauss_newton_step(tangents, points - points.new_tensor(places)[owners])
    return points.new_tensor(coordinates)[owners] + steps.clamp(-control_mesh.spacing, control_mesh.spacing)


def _refitted(cloud: Cloud, chosen: np.ndarray, points: Tensor, scales: Scales) -> Cloud:
    """With its `chosen` points moved across onto local fits of the measured `points` round them."""
    if len(points) < _FEWEST_POINTS or not chosen.any():
        return cloud
    assert cloud.measured is not None
    own, moved = cloud.measured.points[chosen], cloud.points.copy()
    smoothed = smooth(torch.cat([own, points]), 2, scales=scales, effort="half", trim=False)
    feet, normals = (part[: len(own)].cpu().numpy() for part in smoothed)
    moved[chosen] += normals * dot(normals, feet - moved[chosen])[:, None]
    return replace(cloud, points=moved)


def _detail(faces: np.ndarray, owners: np.ndarray, residuals: np.ndarray, noise: float, size: int) -> np.ndarray:
    """(size,) from 0 to 1: a z-test of the residuals' means in two windows round each vertex, widened and blurred."""
    average = neighbour_mean(Topology(faces).sides, size, own_weight=2)
    sums, counts = np.bincount(owners, residuals, size), np.bincount(owners, minlength=size)
    # The estimated noise is rough; the pure error, about each vertex's own mean, is not.
    scatter = np.square(residuals).sum() - (np.square(sums) / np.maximum(counts, 1)).sum()
    freedom = len(owners) - np.count_nonzero(counts)
    variance = min(scatter / freedom, (1.5 * noise) ** 2) if freedom > len(owners) / 2 else noise**2
    significant = np.zeros(size, dtype=bool)
    for window in (average, average @ average @ average):
        significant |= np.square(window @ sums) > _SIGNIFICANT**2 * variance * (window.power(2) @ counts)
    widened = (average @ (average @ significant.astype(float)) > 1e-6).astype(float)
    return average @ (average @ widened)
