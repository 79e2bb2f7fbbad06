"""Where a smooth trend explains noisy data, put the cloud and the control mesh on it.

One fit to a whole chart averages far more points than any local one. Local fits stay wherever the residuals of the
trend show a pattern that chance would not give, and share the say if the trend needs as many terms as they do.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from torch import Tensor

from gamla_core.fit.gaussian_process import fit_trend, unbiased
from gamla_core.fit.surface.cloud import Cloud, is_plain
from gamla_core.meshes.measures import dot, unit
from gamla_core.meshes.topology import Topology, neighbour_mean
from gamla_core.model.control_mesh import ControlMesh
from gamla_core.model.spline import Spline, SplineAtlas
from gamla_core.numerics.neighbours import NeighbourIndex
from gamla_core.pointcloud.noise_estimation import Scales
from gamla_core.pointcloud.smoothing import smooth

_FEWEST_POINTS = 100
_SMALLEST_CHART = 0.03
_SURPRISE = 4.7
_MOSTLY_DETAIL = 0.6
# The variance of local fits is about this many times the noise's, over the estimated number of neighbours.
_LOCAL_FREEDOM = 3.5
# A trend's error over theirs: where it takes their place, and where it adds nothing.
_BETTER, _WORSE = 0.65, 1.3


class _Owned(NamedTuple):
    """Points, and for each the nearest of the control mesh's chart coordinates."""

    points: np.ndarray
    owners: np.ndarray


class _Trend(NamedTuple):
    """plain: (U,) from 0 to 1, where the residuals show no pattern. worth: its weight there, against local fits."""

    spline: Spline
    plain: np.ndarray
    worth: float


def apply_trend(atlas: SplineAtlas, points: Tensor, cloud: Cloud, scales: Scales) -> tuple[Cloud, np.ndarray]:
    """The cloud and the control mesh's vertices, moved."""
    control_mesh, noise = atlas.control_mesh, max(scales.noise, 1e-6)
    charts = _whole_components(control_mesh)
    if not len(charts) and not is_plain(scales):
        return cloud, control_mesh.vertices
    places = _Owned(control_mesh.vertices[control_mesh.sources], np.arange(len(control_mesh.sources)))
    index, starts = NeighbourIndex(points.new_tensor(places.points)), points.new_tensor(control_mesh.coordinates)
    owners = index.query(points, 1)[1][:, 0].cpu().numpy()
    own = _Owned(cloud.points, index.query(points.new_tensor(cloud.points), 1)[1][:, 0].cpu().numpy())
    shares, detail = np.zeros((2, len(places.points)))
    feet = own.points.copy(), places.points.copy()
    for chart in charts:
        if trend := _chart_trend(atlas, chart, points, owners, scales):
            in_chart = control_mesh.coordinate_charts == chart
            shares[in_chart], detail[in_chart] = trend.worth * trend.plain[in_chart], 1 - trend.plain[in_chart]
            for moved, each in zip(feet, (own, places), strict=True):
                chosen = in_chart[each.owners]
                coordinates = trend.spline.invert(points.new_tensor(each.points[chosen]), starts[each.owners[chosen]])
                moved[chosen] = unbiased(trend.spline, coordinates, noise).cpu().numpy()
    local = cloud.points
    if is_plain(scales):
        local = _smoothed(points, owners, own, shares + detail < 0.999, scales)
    # The cloud was smoothed at the scale that suits the whole; small features want their own.
    core = int((detail > 0.99)[owners].sum())
    finer = replace(scales, neighbours=min(scales.neighbours, max(scales.resolving, core // 2)))
    local = _smoothed(points, owners, own._replace(points=local), detail > 0.001, finer)
    vertices = control_mesh.vertices.copy()
    vertices[control_mesh.sources] += shares[:, None] * (feet[1] - places.points)
    return Cloud(local + shares[own.owners, None] * (feet[0] - local), cloud.normals, cloud.gaps), vertices


def _whole_components(control_mesh: ControlMesh) -> np.ndarray:
    """The charts that meet no other. A shape that needs several bends too much for a trend to beat local fits."""
    charts = control_mesh.coordinate_charts
    one_of_them = np.empty(len(control_mesh.vertices), dtype=np.int64)
    one_of_them[control_mesh.sources] = charts
    other = one_of_them[control_mesh.sources]
    return np.setdiff1d(charts, np.c_[charts, other][charts != other])


def _chart_trend(atlas: SplineAtlas, chart: int, points: Tensor, owners: np.ndarray, scales: Scales) -> _Trend | None:
    control_mesh, noise = atlas.control_mesh, max(scales.noise, 1e-6)
    in_chart = control_mesh.coordinate_charts == chart
    rows = np.flatnonzero(in_chart[owners])
    if len(rows) < max(_FEWEST_POINTS, _SMALLEST_CHART * len(points)):
        return None
    own, starts = points[rows], points.new_tensor(control_mesh.coordinates[owners[rows]])
    spline, coordinates, freedom = fit_trend(own, atlas.decoder.invert(own, starts, steps=1), noise)
    decoded, tangents = (part.cpu().numpy() for part in spline.jet(coordinates))
    residuals = dot(own.cpu().numpy() - decoded, unit(np.cross(tangents[:, 0], tangents[:, 1])))
    plain = 1 - _detail(
        control_mesh.corners[control_mesh.charts == chart], owners[rows], residuals, noise, len(in_chart)
    )
    ratio = (freedom / len(rows) * scales.neighbours / _LOCAL_FREEDOM) ** 0.5
    worth = float(np.interp(ratio, (_BETTER, _WORSE), (1, 0)))
    return _Trend(spline, plain, worth) if plain[in_chart].mean() >= 1 - _MOSTLY_DETAIL else None


def _smoothed(points: Tensor, owners: np.ndarray, cloud: _Owned, where: np.ndarray, scales: Scales) -> np.ndarray:
    """The cloud's points, with those whose owners are in `where` moved onto local fits of the measured ones."""
    moved, chosen = cloud.points.copy(), where[cloud.owners]
    if where[owners].sum() >= _FEWEST_POINTS and chosen.any():
        queries = points.new_tensor(moved[chosen])
        moved[chosen] = (
            smooth(points[where[owners]], 2, queries=queries, scales=scales, presmoothed=True).points.cpu().numpy()
        )
    return moved


def _detail(faces: np.ndarray, owners: np.ndarray, residuals: np.ndarray, noise: float, size: int) -> np.ndarray:
    """(size,) from 0 to 1: how surely the residuals round each vertex are more than noise."""
    average = neighbour_mean(Topology(faces).sides, size, own_weight=2)
    sums, counts = np.bincount(owners, residuals, size), np.bincount(owners, minlength=size)
    # The estimated figure is rough; the scatter about each vertex's own mean is not.
    scatter = np.square(residuals).sum() - (np.square(sums) / np.maximum(counts, 1)).sum()
    freedom = len(owners) - np.count_nonzero(counts)
    variance = min(scatter / freedom, (1.5 * noise) ** 2) if freedom > len(owners) / 2 else noise**2
    surprising = np.zeros(size, dtype=bool)
    for window in (average, average @ average @ average):
        surprising |= np.square(window @ sums) > _SURPRISE**2 * variance * (window.power(2) @ counts)
    widened = (average @ (average @ surprising.astype(float)) > 1e-6).astype(float)
    return average @ (average @ widened)
