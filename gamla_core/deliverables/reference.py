"""A stiff version of a fitted surface: the shape that it would have without its dents.

A fit follows the data, dents and all. Here the zero set of a cubic is fitted robustly to each of many overlapping discs
of the fitted surface, and the cubics are blended. That keeps planes, pipes, spheres and cones at any stiffness; and
since discs are measured along the surface, neither a chart's seam nor a nearby second wall matters.
"""

from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import cKDTree

from gamla_core.errors import InputError
from gamla_core.geometry.applicability import require
from gamla_core.meshes.editing import split_long_edges
from gamla_core.meshes.measures import dot, edge_lengths, length
from gamla_core.meshes.topology import Topology, link_matrix, sum_by

if TYPE_CHECKING:
    from gamla_core.estimator import Gamla

_POWERS = np.array([powers for powers in product(range(4), repeat=3) if sum(powers) <= 3])
_EDGES_A_RADIUS = 4.0
_LEAST_STIFFNESS, _LEAST_CHOSEN = 3.0, 5.0  # skeleton spacings
_ROUNDS, _TRIMMED_ROUNDS = 9, 4
_TRIMMED_SHARE = 0.6
_OUTLYING = 5.0  # median residuals
_FLANK = 0.1  # of a disc's radius
_STRONGEST_PULL = 0.3
_MOST_OF_IT = 80  # the percentile of the gaps by which a stiffness is judged
_MUCH_BETTER, _NEGLIGIBLE = 1.6, 0.2
_ROWS_A_STEP = 500_000


@dataclass(frozen=True, eq=False)
class Reference:
    """At each of the (S, 3) `samples`, the value, gradient and Hessian of a function that is 0 on the stiff surface."""

    stiffness: float
    samples: np.ndarray
    values: np.ndarray
    gradients: np.ndarray
    hessians: np.ndarray

    @property
    def gaps(self) -> np.ndarray:
        """(S,) between the fitted surface and this one."""
        return np.abs(_to_zero(self.values, self.gradients, self.hessians))

    def heights(self, feet: np.ndarray, normals: np.ndarray) -> np.ndarray:
        """(N,) how far points of the fitted surface stand above this one, along their `normals`."""
        tree, found = cKDTree(self.samples), np.empty(len(feet))
        for start in range(0, len(feet), _ROWS_A_STEP):
            rows = slice(start, start + _ROWS_A_STEP)
            near = tree.query(feet[rows], workers=-1)[1]
            offsets, hessians = feet[rows] - self.samples[near], self.hessians[near]
            bend = np.einsum("nij,nj->ni", hessians, offsets)
            values = self.values[near] + dot(self.gradients[near] + bend / 2, offsets)
            found[rows] = _to_zero(values, self.gradients[near] + bend, hessians)
            found[rows] *= np.sign(dot(self.gradients[near], normals[rows]))
        return found


def stiffness_range(model: "Gamla") -> tuple[float, float]:
    """The least stiffness that can be asked for, and one at which a disc covers the whole of most surfaces."""
    skeleton, scale = require(model.manifold_, "deviation"), model.manifold_.frame.scale
    return _LEAST_STIFFNESS * skeleton.spacing * scale, 2 * skeleton.area**0.5 * scale


def stiffen(model: "Gamla", stiffness: float) -> Reference:
    """The surface that does not follow anything narrower than `stiffness`."""
    least = stiffness_range(model)[0]
    if not least <= stiffness < np.inf:
        raise InputError(
            f"The stiffness must be 0, for the fitted surface itself, or a length over {least * 1.01:.3g}."
        )
    skeleton, frame = require(model.manifold_, "deviation"), model.manifold_.frame
    longest = stiffness / frame.scale / _EDGES_A_RADIUS
    vertices, faces = split_long_edges(skeleton.vertices, skeleton.cells, longest)
    samples = model.project(frame.leave(vertices))
    normals = model.normals(samples)
    edges = Topology(faces).edges
    links = link_matrix(edges, len(samples), edge_lengths(samples, edges))
    centres, members, reach = _discs(links, stiffness)
    present = np.isfinite(reach)
    size = reach[present].max()
    offsets, floor = (samples[members] - samples[centres, None]) / size, 0.02 * _noise(model) / size
    disc, rows, places = np.nonzero(present)[0], members[present], offsets[present]
    nearness = np.clip(1 - reach[present] / stiffness, 1e-3, 1) ** 4
    monomials = _derivative(offsets)
    slopes = np.sum([_derivative(offsets, axis) * normals[members, axis, None] for axis in range(3)], axis=0)

    def blend(used: np.ndarray) -> Reference:
        # Each disc's cubic is expanded about each of its samples, and counts for little where it is flat or folds back.
        terms = _fit_discs(monomials, slopes, used, floor)[disc]
        orders = (axes for order in range(3) for axes in product(range(3), repeat=order))
        local = np.column_stack([dot(_derivative(places, *axes), terms) for axes in orders])
        shares = nearness * np.clip(dot(local[:, 1:4], normals[rows]), 1e-3, 1) ** 2
        mean = sum_by(rows, (shares / np.bincount(rows, shares)[rows])[:, None] * local, len(samples))
        return Reference(stiffness, samples, mean[:, 0] * size, mean[:, 1:4], mean[:, 4:].reshape(-1, 3, 3) / size)

    # The flanks of a dent are too shallow to be outliers, yet draw the surface in; so all near a dent is left out.
    first = blend(present)
    dents = np.flatnonzero(first.gaps > max(_OUTLYING * np.median(first.gaps), _noise(model)))
    if not len(dents):
        return first
    clear = present & (dijkstra(links, indices=dents, min_only=True) > _FLANK * size)[members]
    return blend(np.where((2 * clear.sum(axis=1) > present.sum(axis=1))[:, None], clear, present))


def stiffest(model: "Gamla") -> Reference | None:
    """The stiffest surface that follows most of the fitted one to within the noise, and nearly as well as a softer."""
    least, stiffness = stiffness_range(model)
    noise, best, best_gap = _noise(model), None, np.inf
    while stiffness >= least * _LEAST_CHOSEN / _LEAST_STIFFNESS:
        found = stiffen(model, float(f"{stiffness:.2g}"))
        gap = np.percentile(found.gaps, _MOST_OF_IT)
        if best_gap < _MUCH_BETTER * gap:
            break
        if gap <= noise:
            best, best_gap = found, gap
        if gap <= _NEGLIGIBLE * noise:
            break
        stiffness /= 1.5
    return best


def _noise(model: "Gamla") -> float:
    """The noise; for exact data, a length too small to matter."""
    return max(model.report_.noise, 2e-5 * stiffness_range(model)[1])


def _discs(links: sparse.csr_array, radius: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Centres half a radius apart; each one's samples (D, K); and how far they are along the surface, padded by inf."""
    uncovered = np.ones(links.shape[0], dtype=bool)
    centres, found = [], []
    while uncovered.any():
        centres.append(int(uncovered.argmax()))
        distances = dijkstra(links, indices=centres[-1], limit=radius)
        uncovered &= distances > radius / 2
        inside = np.flatnonzero(np.isfinite(distances))
        found.append((inside, distances[inside]))
    sizes = np.array([len(inside) for inside, _ in found])
    present = np.arange(sizes.max()) < sizes[:, None]
    members, reach = np.repeat(centres, sizes.max()).reshape(present.shape), np.full(present.shape, np.inf)
    members[present], reach[present] = (np.concatenate(part) for part in zip(*found, strict=True))
    return np.array(centres), members, reach


def _derivative(offsets: np.ndarray, *axes: int) -> np.ndarray:
    """(..., T): each monomial, differentiated along these axes."""
    factors, left = np.ones(len(_POWERS)), _POWERS.copy()
    for axis in axes:
        factors, left[:, axis] = factors * left[:, axis], np.maximum(left[:, axis] - 1, 0)
    powers = np.stack([np.ones_like(offsets), offsets, offsets**2, offsets**2 * offsets], axis=-1)
    return factors * powers[..., 0, left[:, 0]] * powers[..., 1, left[:, 1]] * powers[..., 2, left[:, 2]]


def _fit_discs(values: np.ndarray, slopes: np.ndarray, present: np.ndarray, floor: float) -> np.ndarray:
    """(D, T) terms of F with F = 0 at a disc's samples and, far more weakly, a slope of 1 along their normals."""
    weights, spread = present * 1.0, np.full((len(values), 1, 1), 1e-3)
    counts = present.sum(axis=1)
    for round_number in range(_ROUNDS):
        # Without the slope, F would shrink towards 0 everywhere; with too much of it, a cone would become a cylinder.
        pull = np.square(np.minimum(20 * spread, _STRONGEST_PULL)) * (slopes * weights[..., None]).mT
        system = (values * weights[..., None]).mT @ values + pull @ slopes
        system += np.square(spread) * np.diag(np.where(_POWERS.sum(axis=1) > 1, 1, 1e-6))
        terms = np.linalg.solve(system, pull.sum(axis=2, keepdims=True))
        misses = np.abs(values @ terms)[..., 0] / np.maximum((slopes @ terms)[..., 0], 0.05)
        ranked = np.sort(np.where(present, misses, np.inf), axis=1)
        median, trim = (ranked[np.arange(len(ranked)), (q * counts).astype(int), None] for q in (0.5, _TRIMMED_SHARE))
        spread = np.maximum(median, floor)[..., None]
        if round_number < _TRIMMED_ROUNDS:
            weights = present * (misses <= np.maximum(trim, floor)) * 1.0
        else:
            weights = present * np.square(np.maximum(1 - np.square(misses / (_OUTLYING * spread[..., 0])), 0))
    return terms[..., 0]


def _to_zero(values: np.ndarray, gradients: np.ndarray, hessians: np.ndarray) -> np.ndarray:
    """How far a function's zero lies down its gradient, to second order."""
    slopes = np.maximum(length(gradients), 1e-9)
    bends = np.einsum("ni,nij,nj->n", gradients, hessians, gradients) / slopes**2
    return 2 * values / (slopes + np.sqrt(np.maximum(slopes**2 - 2 * values * bends, 0)))
