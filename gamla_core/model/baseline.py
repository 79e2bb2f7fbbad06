"""What normal rows look like to a model, in its frame: the yardsticks for anomalies and for support."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from torch import Tensor

from gamla_core.model.protocols import Chart

_CLOSEST = 5
_AROUND = 20
_SAME = 1e-6


@dataclass(frozen=True, eq=False)
class Nearby:
    """For each foot: its mean distance to the closest normal feet, the same among those round it, and their mean."""

    gap: np.ndarray
    usual_gap: np.ndarray
    neighbours: np.ndarray


@dataclass(frozen=True, eq=False)
class Inliers:
    """Where normal rows lie on a manifold that has no control mesh.

    coordinates: (K, m) of a sample of them. gaps: (K,) from each one's foot to the closest others.
    quantiles: (n, Q) evenly spaced quantiles of each column.
    widest: the largest relative gap that still counts as on the data.
    usual_score, usual_residual, usual_extreme: the units of the score's parts, which few normal rows exceed. The last
        is None where single values do not count.
    slack: (k, n) orthogonal directions in which normal rows leave the manifold by more than their gaps. The squared
        length of each is the share of a residual along it that is forgiven.
    """

    chart: Chart
    coordinates: Tensor
    gaps: np.ndarray
    quantiles: Tensor
    widest: float = 1.0
    usual_score: float = 1.0
    usual_residual: float = 1.0
    usual_extreme: float | None = None
    slack: Tensor | None = None

    @cached_property
    def feet(self) -> np.ndarray:
        return self.chart.decode(self.coordinates).cpu().numpy()

    @cached_property
    def _index(self) -> Any:
        # Unlike a k-d tree alone, this stays quick for images.
        from sklearn.neighbors import NearestNeighbors

        return NearestNeighbors(n_neighbors=min(_AROUND + 1, len(self.feet))).fit(self.feet)

    def near(self, feet: np.ndarray) -> Nearby:
        """A foot that is itself in the sample does not count as its own neighbour."""
        if not len(feet):
            return Nearby(np.empty(0), np.empty(0), np.empty((0, 1), dtype=np.int64))
        distances, indices = self._index.kneighbors(feet)
        is_own = distances[:, :1] < _SAME
        distances, indices = (np.where(is_own, part[:, 1:], part[:, :-1]) for part in (distances, indices))
        return Nearby(distances[:, :_CLOSEST].mean(axis=1), self.gaps[indices].mean(axis=1), indices)


@dataclass(frozen=True, eq=False)
class Baseline:
    """scores: sorted, of held-out rows. ranges: (m, 2), the ends of each coordinate over the data.

    feet: (K, n) of some normal rows, for a table that was fitted as a curve or a surface.
    residuals: (H, n + 1) feet of held-out rows on a curve or surface in space, each with its distance.
    """

    scores: np.ndarray
    ranges: np.ndarray
    inliers: Inliers | None = None
    feet: np.ndarray | None = None
    residuals: np.ndarray | None = None
