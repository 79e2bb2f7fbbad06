"""A free-form region as one trimmed bicubic B-spline.

The region is laid flat, and the spline is fitted over that chart by least squares: to the surface, more closely to the
edges that it shares, and to the tangent planes along those that are smooth. Knots go in where it misses.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.interpolate import BSpline, NdBSpline

from gamla_core.cad.curves import spline_through
from gamla_core.cad.edges import Edge
from gamla_core.cad.target import Target
from gamla_core.fit.surface.flattening import Flattener
from gamla_core.geometry.primitives.source import SourceMesh
from gamla_core.meshes.measures import (
    angle_gaps,
    as_pairs,
    dot,
    edge_lengths,
    length,
    mean_stretch,
    tangential,
    unit,
)
from gamla_core.meshes.topology import Topology
from gamla_core.numerics.sparse_solvers import solve_banded

_MOST_BEND = 3.3 * np.pi
_MOST_STRETCH, _TIGHTEST = 0.22, 0.25
# A share of the area.
_FEW = 0.002
_FEWEST_SAMPLES = 400
# In steps between samples: the first and the least span between knots, and the reach of the smoothing.
_FIRST_SPAN, _LEAST_SPAN, _SMOOTHING = 10.0, 1.1, 0.15
# Readers mesh a face no finer than its widest gap, so gaps are closed further.
_LEAST_SPAN_AT_A_GAP = 0.25
_MOST_CONTROL_POINTS = 40_000
_EDGE_WEIGHT, _TANGENT_WEIGHT = 30.0, 3.0
# What a span may miss by: the surface and an edge in tolerances, and a tangent plane in radians.
_MISS, _GAP, _KINK = 0.6, 0.05, np.radians(2)


@dataclass(frozen=True, eq=False)
class Chart:
    """The mesh's faces `members` laid flat, long side first. `corners` (F, 3) index `coordinates`.

    is_even: whether it is stretched little enough for a spline to follow.
    """

    members: np.ndarray
    coordinates: np.ndarray
    corners: np.ndarray
    is_even: bool

    @classmethod
    def of(cls, mesh: SourceMesh, members: np.ndarray) -> Self | None:
        """None if the region does not lie flat without a cut or a fold. `members` are sorted."""
        sources, corners = Topology(mesh.faces[members]).split()
        topology, vertices = Topology(corners), mesh.vertices[sources]
        if not topology.loops or topology.genus > 0:
            return None
        if abs(angle_gaps(vertices, corners)[~topology.on_boundary].sum()) > _MOST_BEND:
            return None
        flattener = Flattener(vertices, topology)
        flat = flattener.rigid()
        scales, areas = flattener.scales(flat), flattener.areas
        reach = 2 * edge_lengths(vertices, topology.boundary).max()
        if not np.average(scales[:, 1] > 0, weights=areas) > 1 - _FEW or flattener.collides(
            flat, reach, kept_clear=False
        ):
            return None
        is_even = (
            mean_stretch(scales, areas) < _MOST_STRETCH and np.average(scales[:, 1] < _TIGHTEST, weights=areas) < _FEW
        )
        turns = np.exp(1j * np.radians(np.arange(0, 180, 3)))
        turned = flat[topology.on_boundary] * turns[:, None]
        width, height = np.ptp(turned.real, axis=1), np.ptp(turned.imag, axis=1)
        return cls(
            members,
            as_pairs(flat * turns[np.where(width >= height, width * height, np.inf).argmin()]),
            corners,
            bool(is_even),
        )

    def along(self, sides: np.ndarray) -> np.ndarray:
        """The polyline of consecutive `sides` of the mesh's faces."""
        rows = np.searchsorted(self.members, sides // 3)
        return self.coordinates[np.r_[self.corners[rows, sides % 3], self.corners[rows[-1], (sides[-1] + 1) % 3]]]


class Patch(NamedTuple):
    """A spline, a trimming curve in its parameters for each edge, and its distances from the surface and the edges."""

    surface: NdBSpline
    trims: list[BSpline]
    deviations: np.ndarray
    gap: float


def fit_patch(target: Target, mesh: SourceMesh, chart: Chart, edges: list[Edge], outlines: list[np.ndarray]) -> Patch:
    """`outlines` hold the chart coordinates of each edge's points."""
    step = min(target.step, (mesh.areas[chart.members].sum() / _FEWEST_SAMPLES) ** 0.5)
    inner, points = _samples(target, mesh, chart, step)
    outer, rim = np.concatenate(outlines), np.concatenate([edge.points for edge in edges])
    is_smooth = np.concatenate([np.full(len(edge.points), edge.normals is not None) for edge in edges])
    normals = np.concatenate([np.empty((0, 3)), *(edge.normals for edge in edges if edge.normals is not None)])
    across = np.concatenate([unit(np.gradient(own, axis=0)) @ [[0, 1], [-1, 0]] for own in outlines])[is_smooth]
    across *= step / 20
    low, high = chart.coordinates.min(axis=0), chart.coordinates.max(axis=0)
    margin = np.minimum(2 * step, (high - low) / 4)
    low, high = low - margin, high + margin
    breaks = [
        np.linspace(a, b, int(np.ceil((b - a) / (_FIRST_SPAN * step))) + 1) for a, b in zip(low, high, strict=True)
    ]
    surface, is_final = None, False
    while True:
        knots = tuple(np.pad(own, 3, "edge") for own in breaks)
        rows, wanted = [_design(knots, inner), _EDGE_WEIGHT * _design(knots, outer)], [points, _EDGE_WEIGHT * rim]
        if surface is not None and len(across):
            # The last fit's slopes across the edge, laid into the tangent planes, keep the three coordinates apart.
            ahead, behind = outer[is_smooth] + across, outer[is_smooth] - across
            rows.append(10 * _TANGENT_WEIGHT * (_design(knots, ahead) - _design(knots, behind)))
            wanted.append(10 * _TANGENT_WEIGHT * tangential(surface(ahead) - surface(behind), normals))
        is_first = surface is None
        surface = _solved(knots, sparse.vstack(rows, format="csr"), np.concatenate(wanted), _SMOOTHING**4 * step**2)
        outer = np.clip(outer + _corrections(surface, outer, rim, step), low, high)
        deviations = np.abs(dot(surface(inner) - points, _normals(surface, inner)))
        gaps = length(surface(outer) - rim)
        kinks = length(np.cross(_normals(surface, outer[is_smooth]), normals))
        missed = np.r_[inner[deviations > _MISS * target.tolerance], outer[is_smooth][kinks > _KINK]]
        apart = outer[gaps > _GAP * target.tolerance]
        least = step * np.repeat([_LEAST_SPAN, _LEAST_SPAN_AT_A_GAP], [len(missed), len(apart)])[:, None]
        missed = np.r_[missed, apart]
        finer = _refined(breaks, missed, least / np.maximum(length(_tangents(surface, missed)), 1))
        is_final = sum(map(len, finer)) == sum(map(len, breaks)) or len(finer[0]) * len(finer[1]) > _MOST_CONTROL_POINTS
        if is_final and not is_first:
            break
        breaks = breaks if is_final else finer
    allowed = _GAP * target.tolerance / 3
    trims = [
        spline_through(edge.parameters, own, lambda curve, own=own: length(curve - own) / allowed)  # type: ignore[misc]
        for edge, own in zip(edges, np.split(outer, np.cumsum([len(own) for own in outlines])[:-1]), strict=True)
    ]
    gaps = length(
        surface(np.concatenate([trim(edge.parameters) for trim, edge in zip(trims, edges, strict=True)])) - rim
    )
    return Patch(surface, trims, deviations, float(gaps.max()))


def _samples(target: Target, mesh: SourceMesh, chart: Chart, step: float) -> tuple[np.ndarray, np.ndarray]:
    """Chart coordinates about `step` apart, and the surface's points there. They follow Roberts's R2 sequence."""
    counts = np.diff(np.floor(np.r_[0, np.cumsum(np.maximum(mesh.areas[chart.members] / step**2, 0.5))])).astype(int)
    rows = np.repeat(np.arange(len(counts)), counts)
    shares = (np.arange(1, len(rows) + 1)[:, None] * [0.7548776662466927, 0.5698402909980532]) % 1
    shares = np.where(shares.sum(axis=1, keepdims=True) > 1, 1 - shares, shares)
    weights = np.c_[shares, 1 - shares.sum(axis=1)][:, None]
    faces = chart.members[rows]
    points = (weights @ mesh.vertices[mesh.faces[faces]])[:, 0]
    return (weights @ chart.coordinates[chart.corners[rows]])[:, 0], target.on_own_side(points, mesh.normals[faces])


def _design(knots: tuple[np.ndarray, ...], coordinates: np.ndarray) -> sparse.csr_array:
    design = NdBSpline.design_matrix(np.ascontiguousarray(coordinates), knots, 3)
    design.resize(len(coordinates), (len(knots[0]) - 4) * (len(knots[1]) - 4))
    return design


def _solved(knots: tuple[np.ndarray, ...], design: sparse.csr_array, wanted: np.ndarray, stiffness: float) -> NdBSpline:
    """With a little thin-plate energy, which carries the spline on past its trimmed part."""
    first, second = map(_gram_matrices, knots)
    bending = sum(weight * sparse.kron(first[order], second[2 - order]) for order, weight in enumerate((1, 2, 1)))
    weights = solve_banded((design.T @ design + stiffness * bending).tocsr(), design.T @ wanted)
    return NdBSpline(knots, weights.reshape(len(knots[0]) - 4, len(knots[1]) - 4, 3), 3)


def _gram_matrices(knots: np.ndarray) -> list[sparse.csr_array]:
    """The integrals of the products of the basis functions, and of their first and second derivatives."""
    nodes, weights = np.polynomial.legendre.leggauss(4)
    spans = np.diff(knots[3:-3])[:, None]
    places, weights = (knots[3:-4, None] + spans * (nodes + 1) / 2).ravel(), (spans * weights / 2).ravel()
    values = (BSpline(knots, np.eye(len(knots) - 4), 3)(places, order) for order in range(3))
    return [sparse.csr_array((own.T * weights) @ own) for own in values]


def _tangents(surface: NdBSpline, coordinates: np.ndarray) -> np.ndarray:
    return np.stack([surface(coordinates, nu=orders) for orders in ((1, 0), (0, 1))], axis=1)


def _normals(surface: NdBSpline, coordinates: np.ndarray) -> np.ndarray:
    return unit(np.cross(*_tangents(surface, coordinates).swapaxes(0, 1)))


def _corrections(surface: NdBSpline, coordinates: np.ndarray, points: np.ndarray, step: float) -> np.ndarray:
    """A damped Gauss-Newton step towards the parameters of the spline's closest points (after Hoschek, 1988)."""
    tangents = _tangents(surface, coordinates)
    gram = tangents @ tangents.mT + 0.02 * np.eye(2)
    moves = np.linalg.solve(gram, tangents @ (points - surface(coordinates))[..., None])[..., 0]
    return moves.clip(-step / 4, step / 4)


def _refined(breaks: list[np.ndarray], missed: np.ndarray, least: np.ndarray) -> list[np.ndarray]:
    """The spans that hold `missed` coordinates are halved, in each direction, unless they would fall under `least`."""
    finer = []
    for own, places, shortest in zip(breaks, missed.T, least.T, strict=True):
        spans = np.clip(np.searchsorted(own, places) - 1, 0, len(own) - 2)
        spans = np.unique(spans[np.diff(own)[spans] > 2 * shortest])
        finer.append(np.union1d(own, (own[spans] + own[spans + 1]) / 2))
    return finer
