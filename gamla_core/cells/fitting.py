"""Manifold fitting by shared nearest neighbours (scAMF, steps 2 and 3)."""

import numpy as np
from scipy import sparse
from sklearn.neighbors import NearestNeighbors


def nearest(points: np.ndarray, count: int) -> np.ndarray:
    """(N, count) indices of each point's nearest points, itself first."""
    itself = np.arange(len(points))[:, None]
    if count == 1:
        return itself
    search = NearestNeighbors(n_neighbors=min(count, len(points)) - 1, algorithm="brute").fit(points)
    return np.hstack([itself, search.kneighbors(return_distance=False)])


def membership(members: np.ndarray) -> sparse.csr_array:
    """The (N, N) matrix with a one at each (row, member of that row)."""
    rows, width = members.shape
    return sparse.csr_array((np.ones(members.size), members.flatten(), np.arange(rows + 1) * width), (rows, rows))


def fit_cells(points: np.ndarray, neighbours: int) -> np.ndarray:
    """Move each cell to the mean of the cells that share most of its nearest neighbours.

    They are sought among its 10 * `neighbours` nearest, and the nearer cell wins a tie.
    """
    pool = nearest(points, 10 * neighbours)
    close = membership(pool[:, :neighbours])
    shared = (close @ close.T).sorted_indices()
    overlap = shared[np.repeat(np.arange(len(pool)), pool.shape[1]), pool.ravel()].reshape(pool.shape)
    chosen = np.take_along_axis(pool, np.argsort(-overlap, axis=1, kind="stable")[:, :neighbours], axis=1)
    return membership(chosen) @ points / neighbours
