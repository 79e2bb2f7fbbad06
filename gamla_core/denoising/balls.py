"""Neighbours within a radius, in blocks of bounded size."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from gamla_core.numerics.blocks import in_blocks
from gamla_core.numerics.neighbours import NeighbourIndex
from gamla_core.numerics.ordering import compact_groups, shuffled

_PROBES = 128
_VALUES_AT_ONCE = 2**20
_GROUP_SIZES, _MOST_BALLS = (8, 160), 8
# How far a query may move, as a share of the radius, before its group is likely to need more samples.
_ROOM = 0.1


class Groups(NamedTuple):
    """Nearby queries (G, Q, n) and the samples (G, C, n) that they share, both from the group's middle.

    lifted: (G, n + 2, C) each sample, a one, and its squared length.
    """

    queries: Tensor
    samples: Tensor
    indices: Tensor
    lifted: Tensor

    def squares(self, places: Tensor, scale: float = 1.0, shift: float = 0.0) -> Tensor:
        """(G, Q, C) squared distances from places (G, Q, n) to the samples, times `scale`, plus `shift`."""
        own = places.square().sum(2, keepdim=True)
        rows = torch.cat([-2 * scale * places, scale * own + shift, torch.full_like(own, scale)], 2)
        return rows @ self.lifted


Work = Callable[[Groups], tuple[Tensor, Tensor]]
"""Gives a result (G, Q, ...) for each query, and the farthest place (G, Q, n) about which it took a ball."""


def counts_within(points: Tensor, radius: float, seed: int = 0) -> Tensor:
    """How many points lie within `radius` of each of a few of them, itself included."""
    probes = points[shuffled(len(points), seed, points.device, _PROBES)]
    return sum(((torch.cdist(probes, block) < radius).sum(1) for block in points.split(2**15)), torch.tensor(0))


def thinned(points: Tensor, radius: float, most: int, seed: int) -> Tensor:
    """A random part whose typical ball holds at most `most` points, so that the work grows only as the queries do."""
    share = most / float(counts_within(points, radius, seed).median())
    return points if share >= 1 else points[shuffled(len(points), seed, points.device, round(share * len(points)))]


class Balls:
    """Nearby queries share one search, and their sums over a ball become matrix products.

    The samples hold each query's ball, and its `least` nearest points.
    """

    def __init__(self, points: Tensor, radius: float, least: int = 1) -> None:
        self.points, self.radius, self._least, self._index = points, radius, least, NeighbourIndex(points)

    def map(self, work: Work, queries: Tensor) -> Tensor:
        """`work`'s result, a row for each query."""
        in_ball = self._ample_count(queries, torch.full_like(queries[:, 0], self.radius))
        width = min(max(in_ball // 2, _GROUP_SIZES[0]), _GROUP_SIZES[1])
        most = _MOST_BALLS * max(in_ball, width)
        while True:
            members, places = compact_groups(queries, width)
            grouped = queries[members]
            middles = grouped.mean(1)
            spans = (grouped - middles[:, None]).norm(dim=2).amax(1)
            size = self._ample_count(middles, (1 + _ROOM) * self.radius + spans)
            # In many dimensions a group's ball holds far more than a query's.
            if size <= most or width == 1:
                break
            width = max(1, width // 4)
        return self._mapped(work, grouped, size, 16 * size).flatten(0, 1)[places]

    def _ample_count(self, middles: Tensor, radii: Tensor) -> int:
        """A number of samples that few of these balls exceed."""
        step, size, count = len(middles) // 32 + 1, 32, 32
        while count == size:
            size *= 4
            counts = (self._index.query(middles[::step], size)[0] < radii[::step, None]).sum(1)
            count = int(counts.double().quantile(0.85))
        return round(1.05 * count) + 2 * self._least

    def _mapped(self, work: Work, grouped: Tensor, size: int, most: int) -> Tensor:
        def in_block(block: Tensor) -> tuple[Tensor, Tensor]:
            middles = block.mean(1, keepdim=True)
            distances, indices = self._index.query(middles[:, 0], size)
            samples, squares = self.points[indices] - middles, distances.square()[:, None]
            lifted = torch.cat([samples.mT, torch.ones_like(squares), squares], 1)
            results, farthest = work(Groups(block - middles, samples, indices, lifted))
            span = farthest.norm(dim=2).amax(1)
            reach = (distances[:, : self._least][:, -1] + span).clamp_min(self.radius) + span
            return results, distances[:, -1] < reach

        values = min(size, len(self.points)) * (grouped.shape[1] + grouped.shape[2] ** 2)
        results, is_crowded = in_blocks(in_block, grouped, size=max(1, _VALUES_AT_ONCE // values))
        if is_crowded.any() and size < min(len(self.points), most):
            results[is_crowded] = self._mapped(work, grouped[is_crowded], 2 * size, most)
        return results


def within(squares: Tensor, radius: float, count: int) -> Tensor:
    """Ones (G, Q, C) for the samples in each ball, and for the `count` nearest where it holds fewer."""
    is_inside = torch.lt(squares, radius**2, out=torch.empty_like(squares))
    is_short = is_inside.sum(2) < count
    nearest = squares[is_short].topk(min(count, squares.shape[2]), largest=False).indices
    return is_inside.index_put_((is_short,), is_inside[is_short].scatter(1, nearest, 1))
