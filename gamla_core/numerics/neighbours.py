"""Nearest neighbours of tensors, found on the device that holds them."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import torch
from scipy.spatial import cKDTree
from torch import Tensor

from gamla_core.numerics.blocks import cores, in_blocks
from gamla_core.numerics.ordering import morton_order

# Larger blocks put closer points in a row, but each core needs a few.
_BLOCK, _LARGEST_BLOCK = 32_768, 131_072
_PAIRS_AT_ONCE = {"cuda": 2**28, "cpu": 2**20}
_WIDEST_TREE = 16
# A GPU compares this many pairs in about the time that a tree on the host takes for one neighbour.
_PAIRS_PER_TREE_STEP = 2_000
# Below this many answers, starting threads costs more than it saves.
_THREADED_FROM = 8_000
_SORTED_FROM = 30_000
_CACHE_BITS = 7


def nearby_together(work: Callable[[Tensor], tuple[Tensor, ...]], points: Tensor) -> tuple[Tensor, ...]:
    """`work` on blocks of points in up to three dimensions, each sorted to keep look-ups in the cache."""

    def in_order(block: Tensor) -> tuple[Tensor, ...]:
        if block.is_cuda or len(block) < _BLOCK // 4:
            return work(block)
        order = morton_order(block.detach(), _CACHE_BITS)
        back = torch.empty_like(order).scatter_(0, order, torch.arange(len(order)))
        return tuple(part.index_select(0, back) for part in work(block.index_select(0, order)))

    return in_blocks(in_order, points, size=int(np.clip(len(points) // (2 * cores()) + 1, _BLOCK, _LARGEST_BLOCK)))


class NeighbourIndex:
    """A k-d tree on the host, or plain comparison where that is quicker: on a GPU, and in many columns."""

    def __init__(self, points: Tensor) -> None:
        self.points = points

    @cached_property
    def _tree(self) -> cKDTree:
        return cKDTree(self.points.cpu().numpy(), balanced_tree=False, leafsize=16)

    def query(self, queries: Tensor, k: int) -> tuple[Tensor, Tensor]:
        """Distances and indices, each (Q, k), nearest first; k is cut to the number of points."""
        k = min(k, len(self.points))
        is_few = self.points.is_cuda and len(self.points) < _PAIRS_PER_TREE_STEP * (k + 8)
        if len(queries) and (is_few or self.points.shape[1] > _WIDEST_TREE):
            return self._compare(queries, k)
        workers = cores() if len(queries) * k >= _THREADED_FROM else 1
        rows = queries.detach().cpu().numpy()
        if len(rows) < _SORTED_FROM or len(self.points) < _SORTED_FROM or rows.shape[1] > 3:
            distances, indices = self._tree.query(rows, k, workers=workers)
        else:
            # A large tree outgrows the cache, unless each query lies near the one before.
            order = morton_order(torch.from_numpy(rows), _CACHE_BITS).numpy()
            distances, indices = np.empty((len(rows), k)), np.empty((len(rows), k), dtype=np.int64)
            distances[order], indices[order] = (
                part.reshape(-1, k) for part in self._tree.query(rows[order], k, workers=workers)
            )
        return (
            torch.from_numpy(distances.reshape(-1, k)).to(queries),
            torch.from_numpy(indices.reshape(-1, k)).to(queries.device),
        )

    def _compare(self, queries: Tensor, k: int) -> tuple[Tensor, Tensor]:
        points = self.points.double()
        blocks = queries.detach().double().split(max(1, _PAIRS_AT_ONCE[points.device.type] // len(points)))
        nearest = [torch.cdist(block, points).topk(k, largest=False) for block in blocks]
        return torch.cat([f.values for f in nearest]).to(queries), torch.cat([f.indices for f in nearest])
