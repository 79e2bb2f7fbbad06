"""Local covariance at one scale: the field that flows follow."""

from dataclasses import dataclass
from itertools import chain

import numpy as np
from scipy.spatial import KDTree

from gamla_core.errors import InputError
from gamla_core.flows.spaces import Space, frechet_mean
from gamla_core.meshes.measures import dot, length
from gamla_core.numerics import limits

_MOST_SAMPLES = 20_000
_PROBES = 40
_MOST_AXES = 24
_LINE_LIKE, _NEARLY = 0.15, 1.2
_VALUES_AT_ONCE, _PLACES_AT_ONCE = 2**16, 64


@dataclass(frozen=True, eq=False)
class Local:
    """The samples round each of B places, as tangent vectors there.

    offsets, weights: (B, K, n) and (B, K); those past a place's count have no weight.
    counts: (B,), and zero where fewer than three samples are in reach, or all are the same.
    variances, axes: (B, A), descending, and (B, A, n).
    """

    offsets: np.ndarray
    weights: np.ndarray
    counts: np.ndarray
    mean: np.ndarray
    variances: np.ndarray
    axes: np.ndarray

    def drift(self, dim: int) -> np.ndarray:
        """(B, n) the way to the middle of the samples, across their `dim` leading axes."""
        return self.mean - along(self.axes[:, :dim], self.mean)

    def roundness(self, dim: int = 1) -> np.ndarray:
        """(B,) the first variance left out over the last one kept: 0 for a perfect line or sheet, 1 for a blob."""
        if dim >= self.variances.shape[1]:
            return np.zeros(len(self.counts))
        return self.variances[:, dim] / self.variances[:, dim - 1]


def along(axes: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """The part of vectors (B, n) in the span of orthonormal axes (B, A, n)."""
    return (axes.mT @ (axes @ vectors[..., None]))[..., 0]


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

    def local(self, at: np.ndarray, scale: float | None = None) -> Local:
        """About one of the `batches` of places (B, n). Weights fall as 1 - (distance / scale)^2."""
        scale = scale or self.scale
        balls = self._tree.query_ball_point(at, self.space.chord(scale), return_sorted=False)
        counts = np.array([len(ball) for ball in balls])
        is_sample = np.arange(max(counts.max(), 1)) < counts[:, None]
        near = np.zeros(is_sample.shape, np.intp)
        near[is_sample] = np.fromiter(chain.from_iterable(balls), np.intp, counts.sum())
        offsets = self.space.log(at[:, None], self.points.take(near, axis=0))
        weights = np.maximum(1 - dot(offsets, offsets) / scale**2, 1e-12) * is_sample
        weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)
        mean = weights[:, None] @ offsets
        variances, axes = self._principal((offsets - mean) * np.sqrt(weights)[..., None])
        counts *= (counts >= 3) & (variances[:, 0] > (1e-9 * self.radius) ** 2)
        return Local(offsets, weights, counts, mean[:, 0], np.maximum(variances, 1e-300), axes)

    def batches(self, places: np.ndarray, scale: float | None = None) -> list[np.ndarray]:
        """The rows in groups. Small balls are quick only side by side, and large ones would outgrow the cache."""
        reach = self.space.chord(scale or self.scale)
        values = self._tree.query_ball_point(self.points[:8], reach, return_length=True).max() * self.points.shape[1]
        size = np.clip(_VALUES_AT_ONCE // values, 1, _PLACES_AT_ONCE)
        return np.array_split(places, -(-len(places) // size))

    def roundness(self, places: np.ndarray, scale: float, dim: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """`Local.roundness` and `Local.counts`, at any number of places."""
        seen = (self.local(batch, scale) for batch in self.batches(places, scale))
        roundness, counts = np.hstack([(local.roundness(dim), local.counts) for local in seen])
        return roundness, counts

    def start(self, dim: int, wanted: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """`wanted`, or else the mean, moved to the middle of the data beside it; and the `dim` leading axes there.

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
            at = self.space.exp(at, self._filled(at, dim).drift(dim)[0])
        axes = self._filled(at, dim).axes[0, :dim]
        return at, axes * np.sign(np.take_along_axis(axes, np.abs(axes).argmax(axis=1)[:, None], axis=1))

    def _filled(self, at: np.ndarray, dim: int) -> Local:
        local = self.local(at[None])
        if min(local.counts[0], local.axes.shape[1]) < dim:
            raise InputError(f"Too few points lie within {self.scale:.3g} of the start. Choose a larger scale.")
        return local

    def _principal(self, spread: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self._sketch is None:
            variances, axes = np.linalg.eigh(spread.mT @ spread)
            return variances[:, ::-1], axes.mT[:, ::-1]
        # In many dimensions, the data's leading axes are enough to find the local ones.
        axes, sizes, _ = np.linalg.svd(spread.mT @ np.linalg.qr(spread @ self._sketch).Q, full_matrices=False)
        return sizes**2, axes.mT

    def _natural_scale(self, dim: int) -> float:
        """The smallest scale at which the data looks like a line (or sheet), or nearly as much so as it ever does."""
        scales, enough, medians = self.radius * np.geomspace(0.03, 2, 16), min(30, len(self.points) // 3), []
        for scale in scales:
            roundness, counts = self.roundness(self.points[:_PROBES], scale, dim)
            medians.append(np.median(np.where(counts >= max(enough, 1), roundness, 1)))
            # The wider scales, which cost the most, can no longer change the choice.
            if _NEARLY * medians[-1] <= _LINE_LIKE:
                break
        return float(f"{scales[np.argmax(np.array(medians) <= max(_LINE_LIKE, _NEARLY * min(medians)))]:.2g}")


def scale_choices(space: Space, points: np.ndarray) -> list[float]:
    """Round scales worth trying on these points, for a slider."""
    radius = Field(space, points[:: len(points) // (5 * _MOST_SAMPLES) + 1], np.inf).radius
    return sorted({float(f"{scale:.2g}") for scale in radius * np.geomspace(0.03, 2, 31)})


def _radius(space: Space, points: np.ndarray, centre: np.ndarray) -> float:
    """The distance from `centre` that holds all but the farthest few points."""
    distances = length(space.log(centre, points))
    return float(np.quantile(distances[distances > 0], 0.98))
