"""The nearest point of a mesh of segments or triangles, in any dimension."""

import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from gamla_core.meshes.measures import along_segments, dot, edge_lengths, face_areas, length

_CANDIDATES = 8
# Searches that follow each other in space are over twice as quick. Fewer are not worth sorting.
_SORTED_FROM, _SORTED_BITS = 2_000, 7
# The longest sides squared, over the area. Below this, cutting slivers costs more than it saves.
_SLIVERS = 80
_STRIP_ASPECT, _MOST_STRIPS = 4, 10_000


class Location(NamedTuple):
    cell: np.ndarray
    weights: np.ndarray
    distance: np.ndarray

    def blend(self, values: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """Per-vertex `values` at the located points."""
        return np.einsum("qk,qk...->q...", self.weights, values.take(cells.take(self.cell, axis=0), axis=0))


class Locator:
    """Exact for cells of about one size; it compares only those whose centres are nearest."""

    _TOGETHER = 8_192

    def __init__(self, vertices: np.ndarray, cells: np.ndarray) -> None:
        self._corners = vertices[cells]
        self._tree = cKDTree(self._corners.mean(axis=1), balanced_tree=False)

    def __call__(self, points: np.ndarray) -> Location:
        parts = [self._locate(block) for block in np.array_split(points, len(points) // self._TOGETHER + 1)]
        return Location(*map(np.concatenate, zip(*parts, strict=True)))

    def _locate(self, points: np.ndarray) -> Location:
        cell = self._tree.query(points, 1)[1].ravel()
        weights, distance = nearest_in_cells(points, self._corners[cell])
        outside = np.flatnonzero((weights <= 0).any(axis=1))
        count = min(_CANDIDATES, len(self._corners))
        candidates = self._tree.query(points[outside], count)[1].ravel()
        rivals, gaps = nearest_in_cells(np.repeat(points[outside], count, axis=0), self._corners[candidates])
        best = gaps.reshape(-1, count).argmin(axis=1) + count * np.arange(len(outside))
        cell[outside], weights[outside], distance[outside] = candidates[best], rivals[best], gaps[best]
        return Location(cell, weights, distance)


class ExactLocator(Locator):
    """For triangles of any size and shape, in two or three dimensions."""

    # libigl holds the interpreter's lock, and shares a search between the cores only from 10,000 points.
    _TOGETHER = 262_144

    def __init__(self, vertices: np.ndarray, cells: np.ndarray) -> None:
        self._vertices, self._cells = vertices, cells
        self._nearest_cells = triangle_search(vertices, cells)

    def __reduce__(self) -> tuple[type, tuple[np.ndarray, np.ndarray]]:
        return type(self), (self._vertices, self._cells)

    def _locate(self, points: np.ndarray) -> Location:
        cell = self._nearest_cells(points)
        return Location(cell, *nearest_in_cells(points, self._vertices.take(self._cells.take(cell, axis=0), axis=0)))


def triangle_search(vertices: np.ndarray, cells: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """A function from points to their nearest triangles, by libigl's bounding volume hierarchy."""
    import igl
    import torch

    from gamla_core.numerics.ordering import morton_order

    def in_space(points: np.ndarray) -> np.ndarray:
        return np.c_[points, np.zeros((len(points), 3 - points.shape[1]))]

    def nearest(tree: Any, points: np.ndarray) -> np.ndarray:
        points, found = in_space(points), np.empty(len(points), dtype=np.int64)
        is_few = len(points) < _SORTED_FROM
        order = np.arange(len(points)) if is_few else morton_order(torch.from_numpy(points), _SORTED_BITS).numpy()
        found[order] = tree.squared_distance(vertices, cells, points.take(order, axis=0))[1]
        return owners[found]

    (vertices, cells, owners), tree = _in_strips(in_space(vertices), np.ascontiguousarray(cells, np.int64)), igl.AABB()
    tree.init(vertices, cells)
    return _searching(tree, nearest)


def _in_strips(vertices: np.ndarray, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Vertices and triangles that cover the same surface, and the cell that each triangle came from.

    Where a design is mostly long slivers their boxes overlap by the hundred, so they are cut across, as in early split
    clipping (Ernst and Greiner, 2007).
    """
    lengths = np.column_stack([edge_lengths(vertices, cells[:, [side, side - 2]]) for side in range(3)])
    longest, areas = lengths.max(axis=1), face_areas(vertices, cells)
    if longest @ longest <= _SLIVERS * areas.sum():
        return vertices, cells, np.arange(len(cells))
    steps = np.maximum(_STRIP_ASPECT * 2 * areas / np.maximum(longest, 1e-300), longest.sum() / _MOST_STRIPS)
    corners, is_cut = vertices[cells], longest > 3 * steps
    owners = np.flatnonzero(is_cut)
    start, end, apex = (corners[owners, (lengths[owners].argmax(axis=1) + turn) % 3] for turn in range(3))
    # The altitude parts a sliver into two needles, each from a tip to that altitude.
    foot = start + along_segments(apex, start, end)[:, None] * (end - start)
    tips, feet, apexes, owners = np.r_[start, end], np.r_[foot, foot], np.r_[apex, apex], np.r_[owners, owners]
    counts = np.ceil(length(feet - tips) / steps[owners]).astype(int)
    needle = np.repeat(np.arange(len(tips)), counts)
    strip = np.arange(len(needle)) - (np.cumsum(counts) - counts)[needle]
    shares = (np.stack([strip, strip + 1]) / counts[needle])[..., None]
    (a, b), (d, c) = (tips[needle] + shares * (far - tips)[needle] for far in (feet, apexes))
    pieces = np.r_[corners[~is_cut], np.stack([a, b, c], axis=1), np.stack([a, c, d], axis=1)[strip > 0]]
    owners = np.r_[np.flatnonzero(~is_cut), owners[needle], owners[needle][strip > 0]]
    return pieces.reshape(-1, 3), np.arange(3 * len(pieces)).reshape(-1, 3), owners


def winding_search(vertices: np.ndarray, faces: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """A function from points to a mesh's winding numbers there, by libigl's hierarchy (Barill and others, 2018)."""
    import igl

    tree = igl.FastWindingNumberBVH()
    tree.init(vertices, faces)
    return _searching(tree, igl.FastWindingNumberBVH.winding_number)


def _searching(tree: Any, ask: Callable[[Any, np.ndarray], np.ndarray]) -> Callable[[np.ndarray], np.ndarray]:
    """The tree is let go at exit at the latest: libigl's bindings print pages about any that is still held then."""
    held = [tree]

    def search(points: np.ndarray) -> np.ndarray:
        return ask(held[0], points)

    weakref.finalize(search, held.clear)
    return search


def nearest_in_cells(points: np.ndarray, corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if corners.shape[1] == 2:
        share = along_segments(points, corners[:, 0], corners[:, 1])
        weights = np.c_[1 - share, share]
    else:
        weights = _triangle_weights(points, corners)
    return weights, length(np.einsum("qk,qkn->qn", weights, corners) - points)


def _triangle_weights(points: np.ndarray, corners: np.ndarray) -> np.ndarray:
    first, second, offset = corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0], points - corners[:, 0]
    a, b, c, d, e = dot(first, first), dot(first, second), dot(second, second), dot(offset, first), dot(offset, second)
    determinant = np.maximum(a * c - b * b, 1e-300)
    u, v = (c * d - b * e) / determinant, (a * e - b * d) / determinant
    # Outside, the nearest point is on one of the three sides.
    inside = (u >= 0) & (v >= 0) & (u + v <= 1)
    far_side = np.clip((e - d + a - b) / np.maximum(a - 2 * b + c, 1e-300), 0, 1)
    zero = np.zeros_like(u)
    us = np.stack([np.clip(d / np.maximum(a, 1e-300), 0, 1), zero, 1 - far_side])
    vs = np.stack([zero, np.clip(e / np.maximum(c, 1e-300), 0, 1), far_side])
    side = (us * (a * us + 2 * b * vs - 2 * d) + vs * (c * vs - 2 * e)).argmin(axis=0), np.arange(len(u))
    u, v = np.where(inside, u, us[side]), np.where(inside, v, vs[side])
    return np.c_[np.where(inside | (side[0] < 2), 1 - u - v, 0), u, v]
