"""The causes of unusual rows, and the types that their deviations fall into (GAMLA sections 3.3 and 4.2)."""

from dataclasses import dataclass

import numpy as np
from scipy.cluster import vq
from torch import Tensor

from gamla_core.anomalies import scoring
from gamla_core.anomalies.expectation import expected_points
from gamla_core.dataset import Columns, default_names
from gamla_core.geometry import projection
from gamla_core.meshes.measures import dot, length, unit
from gamla_core.model.manifold import Manifold
from gamla_core.numerics import limits

_ROWS_A_TYPE = 5
_MOST_GROUPED = 5_000


@dataclass(frozen=True, eq=False)
class Deviations:
    """scores (N,); expected (N, n), the nearest normal point; directions (N, k), unit, by which types are told."""

    scores: np.ndarray
    expected: np.ndarray
    directions: np.ndarray


def deviations(manifold: Manifold, points: Tensor) -> Deviations:
    feet, normals = projection.nearest(manifold, points)
    scores, rows = scoring.scores(manifold, points, feet)[0], points.cpu().numpy()
    expected = expected_points(manifold, points, feet, scores)
    if manifold.control_mesh is None or manifold.ambient_dim - manifold.dim > 1:
        return Deviations(scores, expected, unit(rows - expected))
    # The normal turns from place to place, so on a shape the direction is taken in its own frame: across and beyond.
    normals = manifold.equation.normals(feet) if normals is None else normals
    across = dot(rows - expected, normals.cpu().numpy())
    beyond = np.sqrt(np.maximum(np.square(length(rows - expected)) - across**2, 0))
    return Deviations(
        scores, expected, unit(np.c_[across if manifold.control_mesh.orientable else np.abs(across), beyond])
    )


def types(deviations: Deviations, limit: float, count: int) -> np.ndarray:
    """(N,) from 1 to `count`. The rows that score above `limit` define the types, and every row gets the nearest."""
    limits.GROUPS.check(n_types=count)
    flagged = int((deviations.scores > limit).sum())
    chosen = np.argsort(-deviations.scores)[: flagged if flagged >= count else _ROWS_A_TYPE * count]
    directions = deviations.directions[chosen[:: len(chosen) // _MOST_GROUPED + 1]]
    count = min(count, len(np.unique(directions.round(6), axis=0)))
    if count <= 1:
        return np.ones(len(deviations.scores), dtype=np.int64)
    centres = unit(_k_means(directions, count))
    # Numbered by the column that leads each type, a rise before a fall, so that another fit gives the same numbers.
    leading = np.abs(centres).argmax(axis=1)
    order = np.lexsort((-centres[np.arange(len(centres)), leading], leading))
    return (deviations.directions @ centres[order].T).argmax(axis=1) + 1


def _k_means(rows: np.ndarray, count: int) -> np.ndarray:
    """The best centres from ten k-means++ starts. scikit-learn's would take longer to import than a command to run."""
    starts = (vq.kmeans2(rows, count, iter=1, minit="++", rng=seed)[0] for seed in range(10))
    return min((vq.kmeans(rows, start)[0] for start in starts), key=lambda own: np.square(vq.vq(rows, own)[1]).sum())


def has_causes(manifold: Manifold) -> bool:
    """Whether single columns mean something, as a table's do and a picture's or a shape's do not."""
    return manifold.image_shape is None and not manifold.is_shape


def causes(manifold: Manifold, points: np.ndarray, expected: np.ndarray, count: int) -> Columns:
    """The `count` columns of each row that are most off, with what was expected and the excess, in their own units."""
    names = np.array(manifold.names or default_names(manifold.ambient_dim), dtype=object)
    order, rows = np.argsort(-np.abs(points - expected), axis=1)[:, :count], np.arange(len(points))
    points, expected = manifold.frame.leave(points), manifold.frame.leave(expected)
    columns = {}
    for rank, column in enumerate(order.T, 1):
        prefix = f"cause{rank}" if rank > 1 else "cause"
        columns[prefix] = names[column]
        columns[f"{prefix}_expected"] = expected[rows, column]
        columns[f"{prefix}_excess"] = (points - expected)[rows, column]
    return columns
