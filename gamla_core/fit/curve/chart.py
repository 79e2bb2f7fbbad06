"""From close-set points of a curve's components to its chart by arc length, its control mesh and its equation."""

from dataclasses import replace

import numpy as np
import torch
from scipy.interpolate import CubicSpline

from gamla_core.fit.curve.polylines import Polyline
from gamla_core.fit.splines import blank_spline, solve_spline
from gamla_core.meshes.measures import arc_lengths
from gamla_core.meshes.topology import compact
from gamla_core.model.control_mesh import ControlMesh
from gamla_core.model.curve import CurveChart
from gamla_core.model.offsets import NormalOffsets
from gamla_core.model.spline import Spline

# In control mesh spacings.
_GUTTER = 24
_PADDING = 6


def by_arc_length(lines: list[Polyline], segments: int, basis: np.ndarray | None, device: torch.device) -> CurveChart:
    """One spline through all the lines, laid end to end. Their coordinates are along the rows of `basis`, if given."""
    sizes = np.array([line.length for line in lines])
    spacing = float(sizes.sum() / segments)
    starts = np.r_[0, np.cumsum(sizes + _GUTTER * spacing)[:-1]]
    places, targets, stops = [], [], []
    for line, size, start in zip(lines, sizes, starts, strict=True):
        along = np.arange(-_PADDING * spacing, size + _PADDING * spacing, spacing / 5)
        smooth = CubicSpline(arc_lengths(line.path), line.path, bc_type="periodic" if line.closed else "not-a-knot")
        inside = along if line.closed else along.clip(0, size)
        beyond = (along - inside)[:, None]
        places.append(start + along)
        targets.append(smooth(inside) + beyond * smooth(inside, 1) + beyond**2 / 2 * smooth(inside, 2))
        stops.append(start + np.linspace(0, size, max(round(size / spacing), 4) + 1))
    coordinates = np.concatenate(places)[:, None]
    blank = blank_spline(coordinates, spacing, lines[0].vertices.shape[1], margin=0.1)
    weights = solve_spline(blank, coordinates, np.concatenate(targets), 1e-9)
    decoder = replace(blank, weights=weights if basis is None else weights @ torch.from_numpy(basis))
    closed = np.array([line.closed for line in lines])
    spans = torch.from_numpy(np.c_[starts, starts + sizes]).to(device)
    on_device = Spline(decoder.weights.to(device), decoder.origin.to(device), spacing)
    return CurveChart(on_device, _control_mesh(decoder, stops, closed), spans, torch.from_numpy(closed).to(device))


def oriented(line: Polyline, basis: np.ndarray | None) -> Polyline:
    """A closed curve runs counter-clockwise from its farthest point along x; an open one rises on its widest axis."""
    vertices = line.vertices
    if not line.closed:
        span = vertices[-1] - vertices[0]
        span = span if basis is None else span @ basis
        return line if span[np.abs(span).argmax()] > 0 else Polyline(vertices[::-1], False)
    x, y = (vertices[:, :2] if basis is None else vertices @ basis[:, :2]).T
    way = 1 if x @ np.roll(y, -1) > y @ np.roll(x, -1) else -1
    return Polyline(vertices[(x.argmax() + way * np.arange(len(x))) % len(x)], True)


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


def normal_offsets(chart: CurveChart) -> NormalOffsets:
    """R's frame refers to the direction that the tangents avoid most. In the plane, R grows to the right of the way."""
    feet, tangents = chart.jet(chart.spans.new_tensor(chart.control_mesh.coordinates))
    tried = torch.randn(64, feet.shape[1], generator=torch.Generator().manual_seed(0)).to(feet)
    tried = torch.nn.functional.normalize(tried, dim=1)
    equation = NormalOffsets.about(chart, tried[(tangents[:, 0] @ tried.T).min(0).values.argmax()][None])
    if feet.shape[1] > 2:
        return equation
    across = equation.beside(chart.spans[:1, :1], feet[:1], feet.new_ones(1, 1))[0] - feet[0]
    return replace(equation, side=float(torch.linalg.det(torch.stack([across, tangents[0, 0]])).sign()))
