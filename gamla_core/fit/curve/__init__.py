"""Curves, open or closed, in any number of components and of dimensions.

The points are put in order, smoothed by a Gaussian process, and given one cubic spline by arc length.
"""

from dataclasses import replace

import numpy as np
import torch
from scipy.interpolate import CubicSpline, make_interp_spline
from torch import Tensor

from gamla_core.fit.curve.tracing import Polyline, trace
from gamla_core.fit.diagnostics.curve import diagnose_curve
from gamla_core.fit.gaussian_process import fit_trend, unbiased
from gamla_core.fit.splines import blank_spline, solve_spline
from gamla_core.fit.task import Task
from gamla_core.meshes.locate import Locator
from gamla_core.meshes.measures import arc_lengths
from gamla_core.meshes.topology import compact
from gamla_core.model.control_mesh import ControlMesh
from gamla_core.model.curve import CurveChart
from gamla_core.model.manifold import Manifold
from gamla_core.model.offsets import NormalOffsets
from gamla_core.model.spline import Spline
from gamla_core.pointcloud.dimension import local_spread, principal_axes
from gamla_core.pointcloud.noise_estimation import estimate_scales, robust_noise
from gamla_core.pointcloud.outliers import find_outliers

_FEWEST, _MOST_FEW = 20, 1_000
_TRACED_IN = 12
_MOST_NUMBERS = 10_000_000
_FEWEST_IN_A_COMPONENT = 8
_POINTS_A_CELL = 3
_MOST_CELLS = 300
_SEGMENTS = 600
_SAMPLES = 4_000
# The share of a closed component that is fitted twice, on either side of its seam.
_OVERLAP = 0.15
# In control mesh spacings.
_GUTTER = 24
_PADDING = 6
_LEAST_NOISE = 1e-6


def forms_curve(points: Tensor) -> bool:
    """Whether shuffled, distinct rows lie along a curve, where they are too few for local variances to tell."""
    rows = points[: _MOST_FEW + 1]
    if not _FEWEST <= len(rows) <= _MOST_FEW:
        return False
    # Along a curve a row's two nearest rows lie on either side of it, and so are farther from each other.
    distances = torch.cdist(rows, rows)
    reach, near = (part[:, 1:] for part in distances.topk(3, largest=False))
    return float((distances[near[:, 0], near[:, 1]] > 1.2 * reach[:, 1]).double().mean()) > 0.7


def fit_curve(task: Task) -> Manifold | None:
    """The manifold with its report, or None if the points trace no curve."""
    points = task.seen.points[: _MOST_NUMBERS // max(task.seen.points.shape[1], 25)]
    axes = principal_axes(points, _TRACED_IN)[0]
    scales = estimate_scales(points @ axes.T, 1, seed=task.seed)
    kept = points[~find_outliers(points @ axes.T, 1, scales=scales, seed=task.seed)]
    task.tell("Putting the points in order", 0.2)
    leading = (kept @ axes.T).cpu().numpy()
    if task.settings.guide is None:
        lines = trace(leading, scales.noise * (len(axes) - 1) ** 0.5)
    else:
        lines = [Polyline(task.frame.enter(np.asarray(task.settings.guide)) @ axes.T.cpu().numpy(), False)]
    task.tell("Round one: the decoder", 0.5)
    if not lines:
        return None
    owners, along, scatter = _places(lines, leading)
    # The noise estimate takes separate turns of a sparse curve for noise, and the polylines' corners count as scatter.
    noise = max(min(scales.noise, 1.2 * scatter), scatter if scatter < 3 * scales.noise else 0, _LEAST_NOISE)
    components = [
        _smoothed(kept[torch.from_numpy(owners == number)], along[owners == number], line, noise)
        for number, line in enumerate(lines)
        if (owners == number).sum() >= max(_FEWEST_IN_A_COMPONENT, len(kept) / 500)
    ]
    if not components:
        return None
    chart = _by_arc_length(components, points.device)
    task.tell("Round two: the equation", 0.85)
    manifold = Manifold("curve", task.frame, 1, chart, _equation(chart), chart.control_mesh, device=points.device)
    spread = local_spread(points, task.seed)
    report = diagnose_curve(task, manifold, chart, spread, max(scales.noise, scatter), 1 - len(kept) / len(points))
    return replace(manifold, report=report)


def _places(lines: list[Polyline], points: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Each point's line, or -1, and its share of the way along it; and the scatter of one coordinate about them."""
    paths = [np.r_[line.vertices, line.vertices[:1]] if line.closed else line.vertices for line in lines]
    # Landmarks are means, so they stop short of the ends. Even steps keep the search for the nearest segment exact.
    paths = [
        path if line.closed else np.r_[[2.5 * path[0] - 1.5 * path[1]], path, [2.5 * path[-1] - 1.5 * path[-2]]]
        for line, path in zip(lines, paths, strict=True)
    ]
    step = sum(arc_lengths(path)[-1] for path in paths) / _SAMPLES
    shares = [np.linspace(0, 1, int(arc_lengths(path)[-1] / step) + 2) for path in paths]
    vertices = np.concatenate([_resampled(path, each) for path, each in zip(paths, shares, strict=True)])
    owners = np.repeat(np.arange(len(lines)), [len(each) for each in shares])
    starts = np.flatnonzero(owners[:-1] == owners[1:])
    cells = np.c_[starts, starts + 1]
    location = Locator(vertices, cells)(points)
    strides = np.quantile(np.concatenate([np.diff(arc_lengths(path)) for path in paths]), 0.9)
    is_near = location.distance < 6 * np.median(location.distance) + strides
    along = location.blend(np.concatenate(shares), cells)
    scatter = robust_noise(location.distance, points.shape[1] - 1)
    return np.where(is_near, owners[starts[location.cell]], -1), along, scatter


def _resampled(path: np.ndarray, shares: np.ndarray) -> np.ndarray:
    arcs = arc_lengths(path)
    return make_interp_spline(arcs / arcs[-1], path, k=1)(shares)


def _smoothed(points: Tensor, along: np.ndarray, line: Polyline, noise: float) -> Polyline:
    """Close-set points of the smoothest curve that explains `points`."""
    size = float(arc_lengths(line.vertices)[-1])
    places = points.new_tensor(along)[:, None]
    if line.closed:
        early, late = places[:, 0] < _OVERLAP, places[:, 0] > 1 - _OVERLAP
        places = torch.cat([places, places[early] + 1, places[late] - 1])
        points = torch.cat([points, points[early], points[late]])
    # With cells as fine as the noise, the curve would zigzag through it; finer than a gap, it would swing out.
    widest = float(places[:, 0].sort().values.diff().max())
    cells = int(np.clip(min(size / (3 * noise), 3 / widest), 4, _MOST_CELLS))
    trend, places, _ = fit_trend(points, places * size, noise, per_cell=_POINTS_A_CELL, most_cells=cells)
    shares = torch.linspace(0, 1, _SAMPLES).to(points)[:, None]
    if not line.closed:
        ends = trend.origin, trend.origin + trend.step * (len(trend.weights) - 3)
        first, last = places.clamp(*ends).aminmax()
        return Polyline(unbiased(trend, first.lerp(last, shares), noise).cpu().numpy(), False)
    # Across the seam the fit fades into its own copy from one turn later, and so closes exactly.
    places = (shares[:-1] - _OVERLAP / 2) * size
    fade = (shares[:-1] / _OVERLAP).clamp(max=1)
    fade = fade**3 * (10 - 15 * fade + 6 * fade**2)
    return Polyline(
        unbiased(trend, places + size, noise).lerp(unbiased(trend, places, noise), fade).cpu().numpy(), True
    )


def _by_arc_length(components: list[Polyline], device: torch.device) -> CurveChart:
    """One spline through all the components, laid end to end, and its control mesh."""
    paths = [_oriented(component) for component in components]
    sizes = np.array([arc_lengths(path)[-1] for path in paths])
    spacing = float(sizes.sum() / _SEGMENTS)
    starts = np.r_[0, np.cumsum(sizes + _GUTTER * spacing)[:-1]]
    places, targets, stops = [], [], []
    for component, path, size, start in zip(components, paths, sizes, starts, strict=True):
        along = np.arange(-_PADDING * spacing, size + _PADDING * spacing, spacing / 5)
        smooth = CubicSpline(arc_lengths(path), path, bc_type="periodic" if component.closed else "not-a-knot")
        inside = along if component.closed else along.clip(0, size)
        beyond = (along - inside)[:, None]
        places.append(start + along)
        targets.append(smooth(inside) + beyond * smooth(inside, 1) + beyond**2 / 2 * smooth(inside, 2))
        stops.append(start + np.linspace(0, size, max(round(size / spacing), 4) + 1))
    coordinates = np.concatenate(places)[:, None]
    blank = blank_spline(coordinates, spacing, paths[0].shape[1], margin=0.1)
    decoder = replace(blank, weights=solve_spline(blank, coordinates, np.concatenate(targets), 1e-9))
    closed = np.array([component.closed for component in components])
    spans = torch.from_numpy(np.c_[starts, starts + sizes]).to(device)
    on_device = Spline(decoder.weights.to(device), decoder.origin.to(device), spacing)
    return CurveChart(on_device, _control_mesh(decoder, stops, closed), spans, torch.from_numpy(closed).to(device))


def _oriented(component: Polyline) -> np.ndarray:
    """A closed curve runs counter-clockwise from its farthest point along x; an open one rises on its widest axis."""
    path = component.vertices
    if not component.closed:
        span = path[-1] - path[0]
        return path if span[np.abs(span).argmax()] > 0 else path[::-1]
    path = np.roll(path, -path[:, 0].argmax(), axis=0)
    path = np.r_[path, path[:1]]
    return path if path[:-1, 0] @ path[1:, 1] > path[1:, 0] @ path[:-1, 1] else path[::-1]


def _control_mesh(decoder: Spline, stops: list[np.ndarray], closed: np.ndarray) -> ControlMesh:
    counts = np.array([len(each) for each in stops])
    coordinates, charts, lasts = (
        np.concatenate(stops)[:, None],
        np.repeat(np.arange(len(stops)), counts),
        counts.cumsum() - 1,
    )
    starts = np.flatnonzero(charts[:-1] == charts[1:])
    corners, sources = np.c_[starts, starts + 1], np.arange(len(coordinates))
    sources[lasts[closed]] -= counts[closed] - 1
    used, cells = compact(sources[corners])
    vertices = decoder(torch.from_numpy(coordinates[used])).numpy()
    return ControlMesh(vertices, cells, coordinates, corners, charts[starts], decoder.step)


def _equation(chart: CurveChart) -> NormalOffsets:
    """R's frame refers to the direction that the tangents avoid most. In the plane, R grows to the right of the way."""
    feet, tangents = chart.jet(chart.spans.new_tensor(chart.control_mesh.coordinates))
    tried = torch.randn(64, feet.shape[1], generator=torch.Generator().manual_seed(0)).to(feet)
    tried = torch.nn.functional.normalize(tried, dim=1)
    equation = NormalOffsets.about(chart, tried[(tangents[:, 0] @ tried.T).min(0).values.argmax()][None])
    if feet.shape[1] > 2:
        return equation
    across = equation.beside(chart.spans[:1, :1], feet[:1], feet.new_ones(1, 1))[0] - feet[0]
    return replace(equation, side=float(torch.linalg.det(torch.stack([across, tangents[0, 0]])).sign()))
