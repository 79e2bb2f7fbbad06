"""A stiff version of a fitted surface: the shape that it would have without its dents.

A fit follows the data, dents and all. Here the zero set of a cubic is fitted robustly to each of many overlapping discs
of the fitted surface, and the cubics are blended. That keeps planes, pipes, spheres and cones at any stiffness; and
since discs are measured along the surface, neither a chart's seam nor a nearby second wall matters. They end at
creases, so each face is stiffened by itself.
"""

from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import cKDTree

from gamla_core.errors import InputError
from gamla_core.geometry.applicability import require
from gamla_core.geometry.projection import closest_points
from gamla_core.meshes.editing import split_long_edges
from gamla_core.meshes.measures import dot, edge_lengths, length
from gamla_core.meshes.topology import Topology, joins_along, link_matrix, mean_by, sum_by
from gamla_core.model.manifold import Manifold
from gamla_core.numerics.blocks import cores

if TYPE_CHECKING:
    from gamla_core.fitted import FittedModel

_POWERS = np.array([powers for powers in product(range(4), repeat=3) if sum(powers) <= 3])
# For each axis, the matrix that takes a cubic's terms to those of its derivative.
_DERIVE = np.array([(_POWERS[:, None] + step == _POWERS).all(axis=2) * (_POWERS @ step) for step in np.eye(3)])
_UP_TO_SECOND = np.concatenate([np.eye(len(_POWERS))[None], _DERIVE, *(_DERIVE @ first for first in _DERIVE)])
_EDGES_A_RADIUS = 4.0
_LEAST_STIFFNESS, _LEAST_CHOSEN = 3.0, 5.0  # control mesh spacings
_ROUNDS, _TRIMMED_ROUNDS = 9, 4
_TRIMMED_SHARE = 0.6
_OUTLYING = 5.0  # median residuals
_FLANK = 0.1  # of a disc's radius
_STRONGEST_PULL = 0.3
_MOST_OF_IT = 80  # the percentile of the gaps by which a stiffness is judged
_MUCH_BETTER, _NEGLIGIBLE, _HOPELESS = 1.6, 0.2, 2.0
_SOFTER = 1.5
_BOUNDARY_ALLOWANCE = 3
_INSIDE = 0.2
_ROWS_A_STEP = 500_000


@dataclass(frozen=True, eq=False)
class Reference:
    """At each of the (S, 3) `samples`, the value, gradient and Hessian of a function that is 0 on the stiff surface.

    facing: their normals times a length, which tell apart the samples on either side of a crease; None without creases.
    """

    stiffness: float
    samples: np.ndarray
    facing: np.ndarray | None
    values: np.ndarray
    gradients: np.ndarray
    hessians: np.ndarray

    @property
    def gaps(self) -> np.ndarray:
        """(S,) between the fitted surface and this one."""
        return np.abs(_to_zero(self.values, self.gradients, self.hessians))

    def heights(self, feet: np.ndarray, normals: np.ndarray) -> np.ndarray:
        """(N,) how far points of the fitted surface stand above this one, along their `normals`."""
        tree, heights = cKDTree(self.samples), np.empty(len(feet))
        places = feet
        if self.facing is not None:
            facing = self.facing * np.sign(dot(self.facing[tree.query(feet[:1_000])[1]], normals[:1_000]).sum())
            tree, places = cKDTree(np.c_[self.samples, facing]), np.c_[feet, normals * length(facing[0])]
        for start in range(0, len(feet), _ROWS_A_STEP):
            rows = slice(start, start + _ROWS_A_STEP)
            near = tree.query(places[rows], workers=cores())[1]
            offsets, hessians = feet[rows] - self.samples[near], self.hessians[near]
            bend = np.einsum("nij,nj->ni", hessians, offsets)
            values = self.values[near] + dot(self.gradients[near] + bend / 2, offsets)
            heights[rows] = _to_zero(values, self.gradients[near] + bend, hessians)
            heights[rows] *= np.sign(dot(self.gradients[near], normals[rows]))
        return heights


def stiffness_range(model: "FittedModel") -> tuple[float, float]:
    """The least stiffness that can be asked for, and one at which a disc covers the whole of most surfaces."""
    control_mesh, scale = require(model.manifold_, "deviation"), model.manifold_.frame.scale
    return _LEAST_STIFFNESS * control_mesh.spacing * scale, 2 * control_mesh.area**0.5 * scale


def stiffen(model: "FittedModel", stiffness: float) -> Reference:
    """The surface that does not follow anything narrower than `stiffness`."""
    least = stiffness_range(model)[0]
    if not least <= stiffness < np.inf:
        raise InputError(
            f"The stiffness must be 0, for the fitted surface itself, or a length over {least * 1.01:.3g}."
        )
    samples, normals, faces = _samples(model.manifold_, stiffness / _EDGES_A_RADIUS)
    edges = Topology(faces).edges
    links = link_matrix(edges, len(samples), edge_lengths(samples, edges))
    groups = _discs(links, stiffness)
    size = max(reach[np.isfinite(reach)].max() for _, _, reach in groups)
    floor = 0.02 * _noise(model) / size
    facing = normals * 2 * np.median(links.data) if len(model.manifold_.mesh.creases) else None

    def blend(is_clear: np.ndarray) -> Reference:
        # Each disc's cubic is expanded about each of its samples, and counts for little where it is flat or folds back.
        sums = np.zeros((len(samples), 1 + len(_UP_TO_SECOND)))
        for centres, members, reach in groups:
            present = np.isfinite(reach)
            clear, rows = present & is_clear[members], members[present]
            used = np.where((2 * clear.sum(axis=1) > present.sum(axis=1))[:, None], clear, present)
            monomials = _monomials((samples[members] - samples[centres, None]) / size)
            slopes = np.sum([monomials @ _DERIVE[axis] * normals[members, axis, None] for axis in range(3)], axis=0)
            local = (monomials @ (_UP_TO_SECOND @ _fit_discs(monomials, slopes, used, floor).T).T)[present]
            nearness = np.clip(1 - reach[present] / stiffness, 1e-3, 1) ** 4
            shares = nearness * np.clip(dot(local[:, 1:4], normals[rows]), 1e-3, 1) ** 2
            sums += sum_by(rows, shares[:, None] * np.c_[local, np.ones(len(rows))], len(samples))
        mean = sums[:, :-1] / sums[:, -1:]
        return Reference(
            stiffness, samples, facing, mean[:, 0] * size, mean[:, 1:4], mean[:, 4:].reshape(-1, 3, 3) / size
        )

    # The flanks of a dent are too shallow to be outliers, yet draw the surface in; so all near a dent is left out.
    first = blend(np.ones(len(samples), dtype=bool))
    dents = np.flatnonzero(first.gaps > max(_OUTLYING * np.median(first.gaps), _noise(model)))
    return blend(dijkstra(links, indices=dents, min_only=True) > _FLANK * size) if len(dents) else first


def _samples(manifold: Manifold, longest: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Points of the fitted surface, their normals, and faces that are opened along creases.

    A vertex on a crease stands a little inside each of its faces.
    """
    mesh, vertices, faces = manifold.mesh, manifold.mesh.vertices, manifold.mesh.cells
    if len(mesh.creases):
        sources, faces = mesh.topology.split(joins_along(mesh.topology, mesh.creases))
        middles = mean_by(faces.ravel(), np.repeat(vertices[mesh.cells].mean(axis=1), 3, axis=0), len(sources))
        vertices = (
            vertices[sources] + _INSIDE * (middles - vertices[sources]) * (np.bincount(sources) > 1)[sources, None]
        )
    vertices, faces = split_long_edges(vertices, faces, longest / manifold.frame.scale)
    feet, normals = (part.cpu().numpy() for part in closest_points(manifold, manifold.tensor(vertices)))
    return manifold.frame.leave(feet), normals, faces


def stiffest(model: "FittedModel") -> Reference | None:
    """The stiffest surface that follows most of the fitted one to within the noise, and nearly as well as a softer."""
    least, most = stiffness_range(model)
    count = int(np.floor(np.log(most / (least * _LEAST_CHOSEN / _LEAST_STIFFNESS)) / np.log(_SOFTER))) + 1
    ladder = [float(f"{most / _SOFTER**rung:.2g}") for rung in range(count)]
    mesh = require(model.manifold_, "deviation")
    boundary = model.manifold_.frame.leave(mesh.vertices[mesh.on_boundary])

    @cache
    def tried(stiffness: float) -> tuple[Reference, float]:
        reference = stiffen(model, stiffness)
        # A reference that is too stiff leaves the surface at its boundary first, which is a small share of the whole.
        parts = reference.gaps, reference.gaps[cKDTree(reference.samples).query(boundary)[1]] / _BOUNDARY_ALLOWANCE
        return reference, max(float(np.percentile(gaps, _MOST_OF_IT)) for gaps in parts if len(gaps))

    noise, best, best_gap = _noise(model), None, np.inf
    for reference, gap in map(tried, ladder):
        if best_gap < _MUCH_BETTER * gap:
            break
        if gap <= noise:
            best, best_gap = reference, gap
        # Where even the softest is far from following the surface, as on a sculpture, none between will.
        if gap <= _NEGLIGIBLE * noise or (best is None and tried(ladder[-1])[1] > _HOPELESS * noise):
            break
    return best


def _noise(model: "FittedModel") -> float:
    """The noise; for exact data, a length too small to matter."""
    return max(model.report_.noise, 2e-5 * stiffness_range(model)[1])


def _discs(links: sparse.csr_array, radius: float) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Centres half a radius apart; each one's samples (D, K); and how far they are along the surface, padded by inf.

    Discs come in groups of like size, since a small face's are far smaller than the rest.
    """
    uncovered = np.ones(links.shape[0], dtype=bool)
    centres, discs = [], []
    while uncovered.any():
        centres.append(int(uncovered.argmax()))
        distances = dijkstra(links, indices=centres[-1], limit=radius)
        uncovered &= distances > radius / 2
        inside = np.flatnonzero(np.isfinite(distances))
        discs.append((inside, distances[inside]))
    sizes, groups = np.array([len(inside) for inside, _ in discs]), []
    classes = np.log2(sizes.max() / sizes).astype(int)
    for own in (np.flatnonzero(classes == each) for each in np.unique(classes)):
        present, middles = np.arange(sizes[own].max()) < sizes[own, None], np.array(centres)[own]
        members, reach = np.repeat(middles, present.shape[1]).reshape(present.shape), np.full(present.shape, np.inf)
        members[present], reach[present] = (np.concatenate([discs[disc][part] for disc in own]) for part in (0, 1))
        groups.append((middles, members, reach))
    return groups


def _monomials(offsets: np.ndarray) -> np.ndarray:
    """(..., T) at these offsets."""
    powers = [np.ones_like(offsets.T), offsets.T.copy()]
    powers += [powers[1] * powers[1], powers[1] * powers[1] * powers[1]]
    return np.array([powers[i][0] * powers[j][1] * powers[k][2] for i, j, k in _POWERS]).T.copy()


def _fit_discs(values: np.ndarray, slopes: np.ndarray, present: np.ndarray, floor: float) -> np.ndarray:
    """(D, T) terms of F with F = 0 at a disc's samples and, far more weakly, a slope of 1 along their normals."""
    weights, spread = present * 1.0, np.full((len(values), 1, 1), 1e-3)
    counts = present.sum(axis=1)
    for round_number in range(_ROUNDS):
        # Without the slope, F would shrink towards 0 everywhere; with too much of it, a cone would become a cylinder.
        pull = np.square(np.minimum(20 * spread, _STRONGEST_PULL))
        system = (values * weights[..., None]).mT @ values + pull * ((slopes * weights[..., None]).mT @ slopes)
        system += np.square(spread) * np.diag(np.where(_POWERS.sum(axis=1) > 1, 1, 1e-6))
        terms = np.linalg.solve(system, pull * (weights[:, None] @ slopes).mT)
        residuals = np.abs(values @ terms)[..., 0] / np.maximum((slopes @ terms)[..., 0], 0.05)
        ranked = np.sort(np.where(present, residuals, np.inf), axis=1)
        median, trim = (ranked[np.arange(len(ranked)), (q * counts).astype(int), None] for q in (0.5, _TRIMMED_SHARE))
        spread = np.maximum(median, floor)[..., None]
        if round_number < _TRIMMED_ROUNDS:
            weights = present * (residuals <= np.maximum(trim, floor)) * 1.0
        else:
            weights = present * np.square(np.maximum(1 - np.square(residuals / (_OUTLYING * spread[..., 0])), 0))
    return terms[..., 0]


def _to_zero(values: np.ndarray, gradients: np.ndarray, hessians: np.ndarray) -> np.ndarray:
    """How far a function's zero lies down its gradient, to second order."""
    slopes = np.maximum(length(gradients), 1e-9)
    bends = np.einsum("ni,nij,nj->n", gradients, hessians, gradients) / slopes**2
    return 2 * values / (slopes + np.sqrt(np.maximum(slopes**2 - 2 * values * bends, 0)))
