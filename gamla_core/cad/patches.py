"""A free-form region as one trimmed bicubic B-spline.

The spline is fitted over the region's chart by least squares: to the surface, more closely to the edges that it shares,
and to the tangent planes along those that are smooth. Knots go in where it misses.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.interpolate import BSpline, NdBSpline

from gamla_core.cad.charts import Chart
from gamla_core.cad.curves import spline_through
from gamla_core.cad.edges import Edge
from gamla_core.cad.target import Target
from gamla_core.cad.tensor_splines import Feet, design_matrix, least_squares
from gamla_core.geometry.primitives.source import SourceMesh
from gamla_core.meshes.measures import length, unit

_FEWEST_SAMPLES = 400
# In steps between samples: the first and the least span between knots, and the reach of the smoothing.
_FIRST_SPAN, _LEAST_SPAN, _SMOOTHING = 10.0, 1.1, 0.25
# In steps between an edge's samples. Readers mesh a face no finer than its widest gap, so gaps are closed further.
_LEAST_SPAN_AT_A_GAP = 2.2
_MOST_CONTROL_POINTS = 40_000
_EDGE_WEIGHT, _TANGENT_WEIGHT = 30.0, 2.0
# Slopes across a smooth edge are taken this many steps to each side.
_ACROSS = 0.05
# What a span may miss by: the surface and an edge in tolerances, and a tangent plane in radians.
_MISS, _GAP, _KINK = 0.6, 0.1, np.radians(2)


class Patch(NamedTuple):
    """A spline, a trimming curve in its parameters for each edge, and its distances from the surface and the edges."""

    surface: NdBSpline
    trims: list[BSpline]
    deviations: np.ndarray
    gap: float


def fit_patch(target: Target, mesh: SourceMesh, chart: Chart, edges: list[Edge], outlines: list[np.ndarray]) -> Patch:
    """`outlines` hold the chart coordinates of each edge's points."""
    step = min(target.step, (mesh.areas[chart.members].sum() / _FEWEST_SAMPLES) ** 0.5)
    spread, points = _samples(target, mesh, chart, step)
    inner = spread
    outer, edge_points = np.concatenate(outlines), np.concatenate([edge.points for edge in edges])
    planes = _TangentPlanes.of(edges, outlines, step)
    spacings = np.concatenate([np.gradient(edge.parameters) for edge in edges])
    low, high = chart.coordinates.min(axis=0), chart.coordinates.max(axis=0)
    margin = np.minimum(2 * step, (high - low) / 4)
    breaks = [
        np.linspace(a, b, int(np.ceil((b - a) / (_FIRST_SPAN * step))) + 1)
        for a, b in zip(low - margin, high + margin, strict=True)
    ]
    while True:
        knots = tuple(np.r_[[own[0]] * 3, own, [own[-1]] * 3] for own in breaks)
        rows = [design_matrix(knots, inner), _EDGE_WEIGHT * design_matrix(knots, outer)]
        wanted = [points, _EDGE_WEIGHT * edge_points]
        if len(planes.rows):
            left, right = outer[planes.rows] + planes.across, outer[planes.rows] - planes.across
            rows.append(_TANGENT_WEIGHT / (2 * _ACROSS) * (design_matrix(knots, left) - design_matrix(knots, right)))
            wanted.append(_TANGENT_WEIGHT * step * planes.slopes)
        design = sparse.vstack(rows, format="csr")
        surface = least_squares(knots, design, np.concatenate(wanted), _SMOOTHING**4 * step**2)
        inside, along = Feet(surface, inner, points, step / 4), Feet(surface, outer, edge_points, step / 4)
        # Feet can drift apart where no curve could follow them, so the next fit is made to the trimming curves.
        feet = np.split(along.coordinates, np.cumsum([len(own) for own in outlines])[:-1])
        trims = [_trim(edge, own, _GAP * target.tolerance) for edge, own in zip(edges, feet, strict=True)]
        inner = inside.coordinates
        outer = np.concatenate([trim(edge.parameters) for trim, edge in zip(trims, edges, strict=True)])
        kinked = planes.rows[length(along.normals[planes.rows] - planes.normals) > _KINK]
        gaps = length(surface(outer) - edge_points)
        apart = gaps > _GAP * target.tolerance
        excesses = [
            (inside, inside.distances > _MISS * target.tolerance, _LEAST_SPAN * step),
            (along, kinked, _LEAST_SPAN * target.step),
            (along, apart, _LEAST_SPAN_AT_A_GAP * np.maximum(spacings[apart], step / 4)),
        ]
        finer = [_refined(own, axis, excesses) for axis, own in enumerate(breaks)]
        if sum(map(len, finer)) == sum(map(len, breaks)) or len(finer[0]) * len(finer[1]) > _MOST_CONTROL_POINTS:
            break
        breaks = finer
    # Distances to the samples would flatter it, since their feet have moved to suit it.
    probes = surface(spread)
    return Patch(surface, trims, length(target.project(probes) - probes), float(gaps.max()))


class _TangentPlanes(NamedTuple):
    """At the `rows` of the edges' points where a face meets its neighbour smoothly.

    across: (N, 2) a short way to the left in the chart. normals: (N, 3) of the surface.
    slopes: (N, 3) the spline's derivative that way, in a chart at true scale. As targets they keep x, y and z apart.
    """

    rows: np.ndarray
    across: np.ndarray
    normals: np.ndarray
    slopes: np.ndarray

    @classmethod
    def of(cls, edges: list[Edge], outlines: list[np.ndarray], step: float) -> "_TangentPlanes":
        rows = np.flatnonzero(np.concatenate([np.full(len(edge.points), edge.normals is not None) for edge in edges]))
        ahead = unit(np.concatenate([np.gradient(own, axis=0) for own in outlines]))
        tangents = unit(np.concatenate([np.gradient(edge.points, axis=0) for edge in edges]))
        normals = np.concatenate([np.empty((0, 3)), *(edge.normals for edge in edges if edge.normals is not None)])
        return cls(rows, ahead[rows] @ [[0, 1], [-1, 0]] * _ACROSS * step, normals, np.cross(normals, tangents[rows]))


def _trim(edge: Edge, feet: np.ndarray, allowed: float) -> BSpline:
    assert isinstance(edge.curve, BSpline)
    return spline_through(edge.parameters, feet, lambda curve: length(curve - feet) / allowed, knots=edge.curve.t)


def _samples(target: Target, mesh: SourceMesh, chart: Chart, step: float) -> tuple[np.ndarray, np.ndarray]:
    """Chart coordinates about `step` apart, and the surface's points there. They follow Roberts's R2 sequence."""
    counts = np.diff(np.floor(np.r_[0, np.cumsum(np.maximum(mesh.areas[chart.members] / step**2, 0.5))])).astype(int)
    rows = np.repeat(np.arange(len(counts)), counts)
    shares = (np.arange(1, len(rows) + 1)[:, None] * [0.7548776662466927, 0.5698402909980532]) % 1
    shares = np.where(shares.sum(axis=1, keepdims=True) > 1, 1 - shares, shares)
    weights = np.c_[shares, 1 - shares.sum(axis=1)][:, None]
    points = (weights @ mesh.vertices[mesh.faces[chart.members[rows]]])[:, 0]
    if (is_off := target.is_off(mesh, chart.members)[rows]).any():
        points[is_off] = target.project(points[is_off])
    return (weights @ chart.coordinates[chart.corners[rows]])[:, 0], points


def _refined(breaks: np.ndarray, axis: int, excesses: list[tuple[Feet, np.ndarray, float]]) -> np.ndarray:
    """Each of the `excesses` has feet, those that missed, and a length. Their spans are halved, down to that length."""
    is_halved = np.zeros(len(breaks) - 1, dtype=bool)
    for feet, missed, least in excesses:
        spans = np.clip(np.searchsorted(breaks, feet.coordinates[missed, axis]) - 1, 0, len(breaks) - 2)
        is_halved[spans[np.diff(breaks)[spans] * np.maximum(feet.speeds[missed, axis], 1) > 2 * least]] = True
    return np.union1d(breaks, ((breaks[:-1] + breaks[1:]) / 2)[is_halved])
