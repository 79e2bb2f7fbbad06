"""Recognize a tunnel, vault, pipe or trunk, and find its centre line and its cross-section.

The model is a generalized cylinder (Binford, 1971): one profile, swept along a curve and scaled as it goes. The
profile may be open, and of any shape that the centre line sees all of.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy
from scipy.sparse.csgraph import dijkstra

from gamla_core.meshes.centre_line import CentreLine
from gamla_core.meshes.measures import (
    angle_gaps,
    arc_lengths,
    as_pairs,
    dot,
    edge_lengths,
    length,
    tangential,
    unit,
    vertex_areas,
    vertex_normals,
)
from gamla_core.meshes.topology import Topology, link_matrix, mean_by, neighbour_mean, sum_by

_FEWEST_VERTICES, _ENOUGH_VERTICES = 60, 2_000
# The mean normal of an arc of 165 degrees. A flatter sheet has no inside.
_FLATTEST = 0.69
# Area over the squared diagonal, and total Gaussian curvature. A tube has none, but for what its ragged ends add.
_SQUAT, _DOMED = 0.2, 1.5
# A wall faces away from the line, and hardly along it.
_FACING, _MOST_TILT = 0.45, 0.27
# The mean squared tilt of normals that leaves no doubt of a straight axis.
_PRISM = 1e-3
_WALL_AT_FIRST, _WALL_AT_LAST = 0.7, 0.9
_ROUND_STEPS, _PROFILE_STEPS = 3, 3
# In radii.
_LEAST_TOLERANCE, _SETTLED, _THICKEST = 1e-3, 5e-3, 0.2


@dataclass(frozen=True, eq=False)
class Tube:
    """profile: (A,) complex offsets of the mean cross-section, by angle. opening: the middle angle of its gap, if any.

    places, sizes: chainages, and the factor by which the cross-section there is larger than the profile.
    """

    line: CentreLine
    profile: np.ndarray
    opening: float | None
    places: np.ndarray
    sizes: np.ndarray

    def size(self, chainages: np.ndarray) -> np.ndarray:
        return np.interp(chainages, self.places, self.sizes)

    def radius(self, angles: np.ndarray) -> np.ndarray:
        """Of the profile."""
        return np.interp(angles, np.angle(self.profile), np.abs(self.profile), period=2 * np.pi)

    def girth(self, chainages: np.ndarray, angles: np.ndarray, seam: float) -> np.ndarray:
        """The way round each cross-section from the side opposite the `seam`, for angles up to a turn past that."""
        steps = seam + np.linspace(-1, 3, 2_881) * np.pi
        arcs = arc_lengths(as_pairs(self.radius(steps) * np.exp(1j * steps)))
        return (np.interp(angles, steps, arcs) - arcs[len(arcs) // 2]) * self.size(chainages)


def find_tube(vertices: np.ndarray, topology: Topology) -> Tube | None:
    """For one connected, consistently wound triangle mesh; None if it is no tube."""
    if len(vertices) < _FEWEST_VERTICES or not len(topology.boundary):
        return None
    normals, areas = vertex_normals(vertices, topology.faces), vertex_areas(vertices, topology.faces)
    if length(areas @ normals) > _FLATTEST * areas.sum():
        return None
    is_squat = areas.sum() > _SQUAT * np.square(np.ptp(vertices, axis=0)).sum()
    if is_squat and angle_gaps(vertices, topology.faces)[~topology.on_boundary].sum() > _DOMED:
        return None
    # Rock and bark are rough.
    average = neighbour_mean(topology.edges, len(vertices), own_weight=2)
    normals = unit(average @ (average @ normals))
    some = np.random.default_rng(0).permutation(len(vertices))[:_ENOUGH_VERTICES]
    spacing = float(np.sqrt(areas.sum() / len(some)))
    for line in _first_lines(vertices, normals, topology):
        if _is_wall(line, vertices[some], normals[some], _WALL_AT_FIRST):
            tube = _swept(line, vertices[some], spacing)
            if tube is not None and _is_wall(tube.line, vertices[some], normals[some], _WALL_AT_LAST):
                return tube
    return None


def _first_lines(vertices: np.ndarray, normals: np.ndarray, topology: Topology) -> Iterator[CentreLine]:
    """Straight, across the normals; then through slices by geodesic distance, which follow any bend."""
    spreads, axes = np.linalg.eigh(normals.T @ normals / len(normals))
    axis = axes[:, 0]
    centre = _centres(tangential(vertices, axis), normals, np.zeros(len(vertices), dtype=int))[0]
    yield CentreLine(centre + np.linspace((vertices @ axis).min(), (vertices @ axis).max(), 3)[:, None] * axis)
    if spreads[0] < _PRISM:
        return
    graph = link_matrix(topology.edges, len(vertices), edge_lengths(vertices, topology.edges))
    forward = dijkstra(graph, indices=dijkstra(graph, indices=0).argmax())
    along = (forward - dijkstra(graph, indices=forward.argmax())) / 2
    radius = vertex_areas(vertices, topology.faces).sum() / np.ptp(along) / (2 * np.pi)
    slices = _slices(along, 2 * radius)
    places, centres = mean_by(slices, along, slices.max() + 1), _centres(vertices, normals, slices)
    yield CentreLine.through(places, centres, np.bincount(slices), np.quantile(along, [0, 1]), 0.15 * radius)


def _slices(along: np.ndarray, width: float) -> np.ndarray:
    """(V,) numbers of slices that hold equally many vertices: enough to place a section, and at least four."""
    count = max(4, min(round(np.ptp(along) / width), len(along) // 15))
    return np.argsort(np.argsort(along)) * count // len(along)


def _centres(vertices: np.ndarray, normals: np.ndarray, slices: np.ndarray) -> np.ndarray:
    """Of each slice, by regression: a round tube's points are its centres plus the radius times its normals."""
    middles, facing = (mean_by(slices, each, slices.max() + 1) for each in (vertices, normals))
    turning = normals - facing[slices]
    return middles - facing * dot(vertices - middles[slices], turning).sum() / (dot(turning, turning).sum() + 1e-12)


def _is_wall(line: CentreLine, vertices: np.ndarray, normals: np.ndarray, share: float) -> bool:
    centres, axes = line.frames(line.locate(vertices)[0])
    facing = dot(unit(vertices - centres), normals)
    is_facing = facing * np.sign(facing.sum()) > _FACING
    return bool(is_facing.mean() > share and share * np.abs(dot(axes[:, 0], normals)).mean() < _MOST_TILT)


def _swept(line: CentreLine, vertices: np.ndarray, spacing: float) -> Tube | None:
    """Gauss-Newton steps on each slice's centre and size: as a circle first, and then as the mean profile."""
    sizes, step = np.ones(len(vertices)), 0
    while True:
        chainages, offsets = line.locate(vertices)
        radii, angles = np.abs(offsets), np.angle(offsets)
        radius, is_round = float(np.median(radii)), step < _ROUND_STEPS
        if not spacing / 4 < radius < spacing * len(vertices):
            return None
        profile, opening = _profile(offsets / sizes, spacing)
        expected = np.interp(angles, np.angle(profile), np.abs(profile), period=2 * np.pi)
        if step and np.quantile(np.abs(radii / (expected * sizes) - 1), 0.75) > _THICKEST:
            return None
        terms = np.c_[np.ones_like(radii) if is_round else expected / radius, np.cos(angles), np.sin(angles)]
        slices = _slices(chainages, radius / 2)
        solution, weights, roughness = _regressions(terms, radii, slices)
        places, shifts = mean_by(slices, chainages, len(solution)), solution[:, 1] + 1j * solution[:, 2]
        factors = np.maximum(solution[:, 0] / radius, 0.1)
        if step == _ROUND_STEPS + _PROFILE_STEPS:
            blur = min(2 * roughness / spacing + 0.3, 3) * radius * len(places) / np.ptp(chainages)
            return Tube(line, profile, opening, places, scipy.ndimage.gaussian_filter1d(factors, blur, mode="nearest"))
        # A centre that wanders by less than the wall's own roughness is no bend. A circle's misfit is mostly shape.
        tolerance = max(_LEAST_TOLERANCE * radius, (0.5 if is_round else 2.3) * roughness)
        line = CentreLine.through(
            places, line.place(places, shifts), weights, np.quantile(chainages, [0, 1]), tolerance
        )
        sizes, has_settled = np.interp(chainages, places, factors), np.abs(shifts).max() < _SETTLED * radius
        step = _ROUND_STEPS + _PROFILE_STEPS * (not is_round) if has_settled else step + 1


def _profile(offsets: np.ndarray, spacing: float) -> tuple[np.ndarray, float | None]:
    """Mean offsets in sectors about one spacing wide, and the middle of the emptiest ones if they are nearly bare."""
    count = int(np.clip(2 * np.pi * np.median(np.abs(offsets)) / spacing, 12, min(180, max(12, len(offsets) // 12))))
    sectors = (np.angle(offsets) / (2 * np.pi) % 1 * count).astype(int) % count
    counts = np.bincount(sectors, minlength=count)
    radii, directions = mean_by(sectors, np.abs(offsets), count), mean_by(sectors, offsets / np.abs(offsets), count)
    is_bare = counts < 0.15 * np.quantile(counts, 0.75)
    emptiest = scipy.ndimage.gaussian_filter1d(is_bare * 1.0, count / 8, mode="wrap") * is_bare
    opening = 2 * np.pi * (emptiest.argmax() + 0.5) / count if is_bare.any() else None
    return (radii * np.exp(1j * np.angle(directions)))[~is_bare & (counts > 0)], opening


def _regressions(terms: np.ndarray, radii: np.ndarray, slices: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Each slice's size and shift (S, 3), with niches weighted down; how sure the shift is; and the usual residual."""
    count, weights = slices.max() + 1, np.ones_like(radii)
    for _ in range(3):
        products = (weights[:, None] * terms)[:, :, None] * np.c_[terms, radii][:, None]
        sums = sum_by(slices, products.reshape(-1, 12), count).reshape(-1, 3, 4)
        inverse = np.linalg.inv(sums[..., :3] + np.diag([1e-9, 0.02, 0.02]))
        solution = dot(inverse, sums[:, None, :, 3])
        residuals = np.abs(radii - dot(terms, solution[slices]))
        usual = float(np.median(residuals)) + 1e-4 * float(radii.mean())
        weights = 1 / (1 + (residuals / (4 * usual)) ** 2)
    return solution, 1 / (inverse[:, 1, 1] + inverse[:, 2, 2]), usual
