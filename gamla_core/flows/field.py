"""Local covariance at one scale: the field that flows follow."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from gamla_core.errors import InputError
from gamla_core.flows.spaces import Space, frechet_mean
from gamla_core.meshes.measures import length
from gamla_core.numerics import limits

_MOST_SAMPLES = 20_000
_PROBES = 40
_MOST_AXES = 24
_LINE_LIKE = 0.15


@dataclass(frozen=True, eq=False)
class Local:
    """The samples round a point, as tangent vectors there. Variances descend, and `axes` has a row for each."""

    offsets: np.ndarray
    weights: np.ndarray
    mean: np.ndarray
    variances: np.ndarray
    axes: np.ndarray

    def drift(self, dim: int) -> np.ndarray:
        """The way to the middle of the samples, across their `dim` leading axes."""
        return self.mean - self.axes[:dim].T @ (self.axes[:dim] @ self.mean)

    def roundness(self, dim: int = 1) -> float:
        """The first variance left out over the last one kept: 0 for a perfect line or sheet, 1 for a blob."""
        return float(self.variances[dim] / self.variances[dim - 1]) if dim < len(self.variances) else 0.0


class Field:
    """Samples of a space, seen at `scale`; `None` chooses the scale for structure of dimension `dim`."""

    def __init__(self, space: Space, points: np.ndarray, scale: float | None, dim: int = 1) -> None:
        limits.LENGTH.check(scale=None if scale == np.inf else scale)
        # Sorted rows make every later choice independent of the order of the file.
        points = points[np.lexsort(points.T)]
        if (distinct := len(points) - int((points[1:] == points[:-1]).all(axis=1).sum())) < 5:
            raise InputError(f"A flow needs at least 5 different points; found {distinct}.")
        self.space = space
        self.points = points[np.random.default_rng(0).permutation(len(points))[:_MOST_SAMPLES]]
        self._tree = KDTree(self.points)
        self.mean = frechet_mean(space, self.points)
        self.radius = _radius(space, self.points, self.mean)
        self._sketch = None
        if points.shape[1] > _MOST_AXES:
            self._sketch = np.linalg.svd(space.log(self.mean, self.points), full_matrices=False).Vh[:_MOST_AXES].T
        self.scale = self._natural_scale(dim) if scale is None else float(scale)
        self.step = min(self.scale, self.radius / 2) / 10

    def local(self, at: np.ndarray, scale: float | None = None) -> Local | None:
        """Weights fall as 1 - (distance / scale)^2. None if fewer than three different samples are in reach."""
        scale = scale or self.scale
        near = self._tree.query_ball_point(at, self.space.chord(scale))
        if len(near) < 3:
            return None
        offsets = self.space.log(at, self.points[near])
        weights = np.maximum(1 - (length(offsets) / scale) ** 2, 1e-12)
        weights /= weights.sum()
        mean = weights @ offsets
        spread = (offsets - mean) * np.sqrt(weights)[:, None]
        if self._sketch is not None:
            # In many dimensions, the data's leading axes are enough to find the local ones.
            spread = np.linalg.qr(spread @ self._sketch).Q.T @ spread
        _, sizes, axes = np.linalg.svd(spread, full_matrices=False)
        return Local(offsets, weights, mean, sizes**2, axes) if sizes[0] > 1e-9 * self.radius else None

    def start(self, dim: int, wanted: np.ndarray | None = None) -> np.ndarray:
        """`wanted`, or else the mean, moved to the middle of the data beside it.

        The mean of a ring lies off the data; the nearest sample in a well-filled place then stands in for it.
        """
        at = self.mean if wanted is None else wanted
        if self.space.chord(self.scale) < np.inf:
            probes = self.points[:1000]
            filled = self._tree.query_ball_point([at, *probes], self.space.chord(self.scale) / 2, return_length=True)
            enough = np.median(filled[1:]) / 2 if wanted is None else 1
            if filled[0] < enough:
                probes = probes[filled[1:] >= enough]
                at = probes[length(probes - at).argmin()]
        for _ in range(10):
            if (local := self.local(at)) is None or len(local.axes) < dim:
                raise InputError(f"Too few points lie within {self.scale:.3g} of the start. Choose a larger scale.")
            at = self.space.exp(at, local.drift(dim))
        return at

    def _natural_scale(self, dim: int) -> float:
        """The smallest scale at which the data looks like a line (or sheet), or nearly as much so as it ever does."""
        scales = self.radius * np.geomspace(0.03, 2, 16)
        roundness = np.array([self._roundness(scale, dim) for scale in scales])
        return float(f"{scales[np.argmax(roundness <= max(_LINE_LIKE, 1.2 * roundness.min()))]:.2g}")

    def _roundness(self, scale: float, dim: int) -> float:
        enough = min(30, len(self.points) // 3)
        seen = (self.local(probe, scale) for probe in self.points[:_PROBES])
        return float(np.median([near.roundness(dim) if near and len(near.offsets) >= enough else 1 for near in seen]))


def scale_choices(space: Space, points: np.ndarray) -> list[float]:
    """Round scales worth trying on these points, for a slider."""
    radius = Field(space, points, np.inf).radius
    return sorted({float(f"{scale:.2g}") for scale in radius * np.geomspace(0.03, 2, 31)})


def _radius(space: Space, points: np.ndarray, centre: np.ndarray) -> float:
    """The distance from `centre` that holds all but the farthest few points."""
    distances = length(space.log(centre, points))
    return float(np.quantile(distances[distances > 0], 0.98))
