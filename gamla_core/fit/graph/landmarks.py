"""Evenly spread means of the rows, at a scale at which they lie flat: above the noise, and below the bends."""

from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np

from gamla_core.fit.graph.neighbourhoods import NEIGHBOURS_A_DIMENSION, Graph, mutual_edges, nearest
from gamla_core.meshes.measures import dot, length
from gamla_core.meshes.topology import mean_by

MOST_DIMENSIONS = 3
_AVERAGED_EACH = 20
_USUAL_COUNT, _FEWEST = 1_500, 60
_LLOYD_STEPS = 3
_PROBES = 300
# The local variance off the tangent plane, over the least along it.
_ROUGHEST, _FLAT_SHARE = 0.5, 0.85
_NARROWEST = 0.15
_OUTLYING, _EMPTY = 2.5, 0.4
_STEEPEST = np.sin(np.radians(40))


@dataclass(frozen=True, eq=False)
class Landmarks:
    """`points` (V, k), in random order, near a manifold of dimension `dim`: the means of cells of the `rows`."""

    points: np.ndarray
    rows: np.ndarray
    dim: int

    @property
    def are_flat(self) -> bool:
        variances = np.square(np.linalg.svd(self._around(self.points[:_PROBES]), compute_uv=False)) + 1e-300
        least = variances[:, self.dim - 1]
        is_flat = variances[:, self.dim :].sum(axis=1) < _ROUGHEST * least
        return bool(is_flat.mean() > _FLAT_SHARE and np.median(least / variances[:, 0]) > _NARROWEST)

    @cached_property
    def tangents(self) -> np.ndarray:
        """(V, m, k), orthonormal, by local PCA."""
        return np.linalg.svd(self._around(self.points), full_matrices=False).Vh[:, : self.dim]

    @cached_property
    def graph(self) -> Graph:
        """Without the edges that leave the tangent planes or cross empty space, as one to a roll's next turn does."""
        edges = mutual_edges(self.points, (NEIGHBOURS_A_DIMENSION + 1) * self.dim)
        chords = self.points[edges[:, 1]] - self.points[edges[:, 0]]
        planes, spans = self.tangents[edges.T], length(chords)
        first, second = chords - ((planes @ chords[..., None]).mT @ planes)[:, :, 0]
        # Noise lifts a chord off both planes alike, and only lengthens it. A bend lifts its ends in opposite ways.
        noise, bend = (first + second) / 2, (first - second) / 2
        arcs = np.sqrt(np.maximum(spans**2 - dot(noise, noise) + dot(bend, bend) / 3, 1e-24))
        is_level = np.maximum(length(first), length(second)) < _STEEPEST * spans
        gaps = nearest(self.rows, self.points[edges[:, 0]] + chords / 2, 1)[0][:, 0]
        is_supported = gaps < np.maximum(_EMPTY * spans, _OUTLYING * np.median(gaps))
        return Graph(len(self.points), edges, arcs).with_edges(is_level & is_supported)

    def _around(self, centres: np.ndarray) -> np.ndarray:
        around = self.points[nearest(self.points, centres, NEIGHBOURS_A_DIMENSION * self.dim + 1)[1]]
        return around - around.mean(axis=1, keepdims=True)


def flat_landmarks(rows: np.ndarray, dim: int | None) -> Landmarks | None:
    """For shuffled rows, in the given dimension or else the lowest that suits; None if they lie flat at no scale."""
    usual = min(len(rows) // 2, _USUAL_COUNT)
    some = rows[: _AVERAGED_EACH * usual]
    means = cache(partial(_cell_means, some))
    # Coarse landmarks may bridge to another sheet, so they come last.
    counts = [
        count for count in (usual, min(4 * usual, len(rows)), usual // 2, usual // 4, usual // 8) if count >= _FEWEST
    ]
    dims = [each for each in range(2, min(MOST_DIMENSIONS + 1, rows.shape[1])) if dim in (None, each)]
    tried = (Landmarks(means(count), some, each) for each in dims for count in counts)
    return next((landmarks for landmarks in tried if landmarks.are_flat), None)


def _cell_means(rows: np.ndarray, count: int) -> np.ndarray:
    """Lloyd's k-means (1982) from the first rows, with those that are far from their own mean left out of it."""
    means = rows[:count]
    for _ in range(_LLOYD_STEPS if count < len(rows) else 0):
        distances, cells = (part[:, 0] for part in nearest(means, rows, 1))
        is_near = distances <= _OUTLYING * np.quantile(distances, 0.8)
        means = mean_by(cells[is_near], rows[is_near], len(means))[np.unique(cells[is_near])]
    return means
