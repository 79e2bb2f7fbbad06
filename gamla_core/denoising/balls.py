"""Neighbours within a radius, in blocks of bounded size."""

from collections.abc import Callable

import torch
from torch import Tensor

from gamla_core.numerics.blocks import in_blocks
from gamla_core.numerics.neighbours import NeighbourIndex
from gamla_core.numerics.ordering import shuffled
from gamla_core.pointcloud.local_fits import gather

_PROBES = 128
_VALUES_AT_ONCE = 2**20

Work = Callable[[Tensor, Tensor, Tensor], tuple[Tensor, ...]]
"""Takes offsets from each query (Q, n, k), their lengths (Q, k), nearest first, and the neighbours' indices."""


def counts_within(points: Tensor, radius: float, seed: int = 0) -> Tensor:
    """How many points lie within `radius` of each of a few of them, itself included."""
    probes = points[shuffled(len(points), seed, points.device, _PROBES)]
    return sum(((torch.cdist(probes, block) < radius).sum(1) for block in points.split(2**15)), torch.tensor(0))


def thinned(points: Tensor, radius: float, most: int, seed: int) -> Tensor:
    """A random part whose typical ball holds at most `most` points, so that the work grows only as the queries do."""
    share = most / float(counts_within(points, radius, seed).median())
    return points if share >= 1 else points[shuffled(len(points), seed, points.device, round(share * len(points)))]


class Balls:
    """Each ball comes with at least `least` points, so some of them may lie beyond the radius."""

    def __init__(self, points: Tensor, radius: float, least: int = 1) -> None:
        self.points, self.radius, self._index = points, radius, NeighbourIndex(points)
        self._size = max(least, round(1.2 * float(counts_within(points, radius).double().quantile(0.8))) + 2)

    def map(self, work: Work, queries: Tensor, size: int | None = None) -> tuple[Tensor, ...]:
        """`work`'s results, a row for each query."""
        size = min(size or self._size, len(self.points))

        def in_block(block: Tensor) -> tuple[Tensor, ...]:
            distances, indices = self._index.query(block, size)
            results = work(gather(self.points, indices) - block[..., None], distances, indices)
            crowded = (distances[:, -1] < self.radius).nonzero()[:, 0]
            if len(crowded) and size < min(len(self.points), 16 * self._size):
                for result, whole in zip(results, self.map(work, block[crowded], 2 * size), strict=True):
                    result[crowded] = whole
            return results

        return in_blocks(in_block, queries, size=max(1, _VALUES_AT_ONCE // (size * queries.shape[1])))
