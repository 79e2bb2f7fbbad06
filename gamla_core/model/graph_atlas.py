"""Round one in many columns: a spline for each chart, and landmarks that tell G which one to invert, and where."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from torch import Tensor

from gamla_core.model.protocols import Chart
from gamla_core.model.spline import Spline
from gamla_core.numerics.backend import host, indices, norm, take, xp
from gamla_core.numerics.blocks import in_blocks
from gamla_core.numerics.neighbours import NeighbourIndex

# How far the manifold goes on from a landmark, in its reach.
FARTHEST = 1.5
_ENCODED_TOGETHER = 16_384


@dataclass(frozen=True, eq=False)
class GraphAtlas(Chart):
    """The `decoders` give components along the orthonormal rows of `basis` (k, n), from `centre` (n,).

    points: (V, k) landmarks on the manifold, with their `coordinates` (V, m), `charts` (V,) and `pieces` (V,).
    edges: (E, 2) join neighbouring landmarks, across seams too. reach: (V,) their mean length at each.
    """

    basis: Tensor
    centre: Tensor
    decoders: tuple[Spline, ...]
    points: Tensor
    coordinates: Tensor
    charts: np.ndarray
    pieces: np.ndarray
    edges: np.ndarray
    reach: Tensor
    orientable: bool = True

    @cached_property
    def _in_space(self) -> NeighbourIndex:
        return NeighbourIndex(self.points)

    @cached_property
    def _in_chart(self) -> NeighbourIndex:
        return NeighbourIndex(self.coordinates)

    def landmarks_at(self, coordinates: Tensor) -> tuple[Tensor, Tensor]:
        """(N,) each: the distance in the chart to the nearest landmark, in its reach, and its index."""
        gaps, landmarks = self._in_chart.query(coordinates, 1)
        return gaps[:, 0] / self.reach[landmarks[:, 0]], landmarks[:, 0]

    def holds(self, coordinates: Tensor) -> np.ndarray:
        """(N,) whether they lie on a chart."""
        return host(self.landmarks_at(coordinates)[0] <= 1)

    def encode(self, points: Tensor) -> Tensor:
        return in_blocks(self._encode, points, size=_ENCODED_TOGETHER)[0]

    def decode(self, coordinates: Tensor) -> Tensor:
        return self._decoded(coordinates, Spline.__call__) + self.centre

    def jet(self, coordinates: Tensor) -> tuple[Tensor, Tensor]:
        both = self._decoded(coordinates, Spline.value_and_slopes)
        return both[:, 0] + self.centre, both[:, 1:]

    def _encode(self, points: Tensor) -> tuple[Tensor]:
        components = (points - self.centre) @ self.basis.T
        landmarks = self._in_space.query(components, 1)[1][:, 0]
        coordinates = self._by_chart(landmarks, Spline.invert, components, take(self.coordinates, landmarks))
        return (self._within_reach(coordinates, landmarks),)

    def _decoded(self, coordinates: Tensor, evaluate: Callable[[Spline, Tensor], Tensor]) -> Tensor:
        landmarks = self.landmarks_at(coordinates)[1]
        return self._by_chart(landmarks, evaluate, self._within_reach(coordinates, landmarks)) @ self.basis

    def _within_reach(self, coordinates: Tensor, landmarks: Tensor) -> Tensor:
        """A spline means nothing far from its data."""
        starts, limit = take(self.coordinates, landmarks), FARTHEST * take(self.reach, landmarks)
        return starts + (coordinates - starts) * (limit / xp.maximum(norm(coordinates - starts), limit))[:, None]

    def _by_chart(self, landmarks: Tensor, work: Callable[..., Tensor], *rows: Tensor) -> Tensor:
        charts = self.charts[host(landmarks)]
        members = {chart: np.flatnonzero(charts == chart) for chart in np.unique(charts).tolist() or [0]}
        parts = [
            work(self.decoders[chart], *(take(each, indices(landmarks, own)) for each in rows))
            for chart, own in members.items()
        ]
        return take(xp.concat(parts), indices(landmarks, np.concatenate(list(members.values())).argsort()))
