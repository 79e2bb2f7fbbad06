"""What stands in for torch and for search trees in an exported module. See `numerics.backend`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gamla_core.meshes.locate import nearest_in_cells

xp = np
_PAIRS_AT_ONCE = 2_000_000


def host(values: np.ndarray) -> np.ndarray:
    return values


def like(example: np.ndarray, values: Any) -> np.ndarray:
    return np.asarray(values, example.dtype)


def indices(example: np.ndarray, values: Any) -> np.ndarray:
    return np.asarray(values).astype(np.int64)


def take(rows: np.ndarray, which: np.ndarray) -> np.ndarray:
    return rows[which]


def transposed(matrix: np.ndarray) -> np.ndarray:
    return matrix.T.copy()


def columns(table: np.ndarray, which: np.ndarray) -> np.ndarray:
    return table.take(which, axis=1)


def multiply_add(base: np.ndarray, first: np.ndarray, second: np.ndarray, scale: float = 1.0) -> np.ndarray:
    return base + scale * first * second


def contract(terms: np.ndarray, factors: np.ndarray) -> Any:
    return sum(term * factor for term, factor in zip(terms, factors, strict=True))


def norm(rows: np.ndarray) -> np.ndarray:
    return np.linalg.norm(rows, axis=-1)


def silu(values: np.ndarray) -> np.ndarray:
    return values * (1 + np.tanh(values / 2)) / 2


def solve(matrices: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.linalg.solve(matrices, right)


def whitened(gram: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return np.linalg.solve(np.linalg.cholesky(gram), rows)


def in_blocks(work: Callable[..., tuple], *rows: np.ndarray, size: int) -> tuple:
    blocks = zip(*(np.array_split(each, len(each) // size + 1) for each in rows), strict=True)
    return tuple(map(np.concatenate, zip(*(work(*block) for block in blocks), strict=True)))


def nearby_together(work: Callable[..., tuple], points: np.ndarray) -> tuple:
    return in_blocks(work, points, size=32_768)


class NeighbourIndex:
    """Compares each query with every point."""

    def __init__(self, points: np.ndarray) -> None:
        self.points = points

    def query(self, queries: np.ndarray, k: int) -> tuple:
        k, squares = min(k, len(self.points)), np.square(self.points).sum(axis=1)

        def nearest(block: np.ndarray) -> tuple:
            near = np.argpartition(squares - 2 * block @ self.points.T, k - 1, axis=1)[:, :k]
            distances = norm(self.points[near] - block[:, None])
            return np.sort(distances, axis=1), np.take_along_axis(near, distances.argsort(axis=1), 1)

        return in_blocks(nearest, queries, size=_PAIRS_AT_ONCE // len(self.points) + 1)


class cKDTree(NeighbourIndex):
    def __init__(self, points: np.ndarray, **options: Any) -> None:
        super().__init__(points)


def triangle_search(vertices: np.ndarray, cells: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Measures the triangles whose bounding spheres are no farther than the nearest centre."""
    corners = vertices[cells]
    centres = corners.mean(axis=1)
    radii = norm(corners - centres[:, None]).max(axis=1) + 1e-7

    def nearest(block: np.ndarray) -> tuple:
        gaps = np.sqrt(abs(norm(block)[:, None] ** 2 + norm(centres) ** 2 - 2 * block @ centres.T))
        row, cell = np.nonzero(gaps - radii <= gaps.min(axis=1, keepdims=True))
        order = np.lexsort((nearest_in_cells(block[row], corners[cell])[1], row))
        return (cell[order[np.searchsorted(row, np.arange(len(block)))]],)

    return lambda points: in_blocks(nearest, points, size=_PAIRS_AT_ONCE // len(cells) + 1)[0]


def winding_search(vertices: np.ndarray, faces: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Adds up the solid angles of all faces (van Oosterom and Strackee, 1983)."""

    def winding(block: np.ndarray) -> tuple:
        rays = vertices[faces.T][:, None] - block[:, None]
        a, b, c = rays / norm(rays)[..., None]
        angles = np.arctan2((a * np.cross(b, c)).sum(axis=2), 1 + (a * b + b * c + c * a).sum(axis=2))
        return (angles.sum(axis=1) / (2 * np.pi),)

    return lambda points: in_blocks(winding, points, size=_PAIRS_AT_ONCE // 8 // len(faces) + 1)[0]
