"""The neighbour graph that charts in many columns are laid out from."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import dijkstra, minimum_spanning_tree

from gamla_core.meshes.topology import component_labels, link_matrix, mean_by
from gamla_core.numerics.neighbours import NeighbourIndex

NEIGHBOURS_A_DIMENSION = 5


@dataclass(frozen=True, eq=False)
class Graph:
    """`edges` (E, 2) between `size` nodes, which are in random order, with their `lengths` along the manifold."""

    size: int
    edges: np.ndarray
    lengths: np.ndarray

    @cached_property
    def links(self) -> sparse.csr_array:
        return link_matrix(self.edges, self.size, self.lengths)

    @cached_property
    def components(self) -> np.ndarray:
        return component_labels(self.edges, self.size)

    @cached_property
    def reach(self) -> np.ndarray:
        """(size,) the mean length of each node's edges."""
        return self.at_nodes(self.lengths)

    def at_nodes(self, values: np.ndarray) -> np.ndarray:
        return mean_by(self.edges.ravel(), np.repeat(values, 2), self.size)

    def sides(self, places: np.ndarray) -> np.ndarray:
        """(E, m): each edge as a vector."""
        return places[self.edges[:, 0]] - places[self.edges[:, 1]]

    def distances(self, sources: ArrayLike) -> np.ndarray:
        return dijkstra(self.links, indices=sources)

    def with_edges(self, is_kept: np.ndarray) -> Self:
        return type(self)(self.size, self.edges[is_kept], self.lengths[is_kept])

    def part(self, members: np.ndarray) -> Self:
        numbers = np.full(self.size, -1)
        numbers[members] = np.arange(len(members))
        inside = (numbers[self.edges] >= 0).all(axis=1)
        return type(self)(len(members), numbers[self.edges[inside]], self.lengths[inside])


def nearest(points: np.ndarray, queries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Distances and indices, each (Q, count)."""
    distances, indices = NeighbourIndex(torch.from_numpy(points)).query(torch.from_numpy(queries), count)
    return distances.numpy(), indices.numpy()


def mutual_edges(points: np.ndarray, count: int) -> np.ndarray:
    """Pairs whose ranks among each other's neighbours have a geometric mean of `count` at most.

    A row in a sparse place has far neighbours, which do not return the favour; plain nearest neighbours make shortcuts
    of those. A spanning tree of the best-ranked pairs keeps such a row attached.
    """
    near = nearest(points, points, 2 * count + 1)[1][:, 1:]
    size, most = near.shape
    starts = np.arange(0, near.size + 1, most)
    # One that is not among the other's neighbours at all ranks twice as far as the last of them.
    closeness = sparse.csr_array((np.tile(np.log(2 * most / np.arange(1, most + 1)), size), near.ravel(), starts))
    closeness.resize(size, size)
    ranks = sparse.triu(closeness + closeness.T, 1, format="csr")
    ranks.data = 2 * most * np.exp(-ranks.data / 2)
    tree = minimum_spanning_tree(ranks)
    ranks.data[ranks.data > count + 1e-9] = 0
    return np.column_stack((ranks + sparse.triu(tree + tree.T)).nonzero()).astype(np.int64)
