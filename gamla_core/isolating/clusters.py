"""Clustering and thinning, both on a voxel grid."""

import numpy as np

from gamla_core.dataset import Dataset
from gamla_core.isolating.checks import length

_ROWS_TRIED = 5_000
_NEIGHBOURS = 8
_VOXELS_PER_GAP = 3


def evenly_thinned(data: Dataset, spacing: float | None = None) -> np.ndarray:
    """One row for each voxel of this side; by default that leaves about a quarter of a scanned surface."""
    side = usual_spacing(data) if spacing is None else length(spacing, "spacing")
    chosen = np.zeros(len(data), bool)
    chosen[_voxels(data.points, side)[0]] = True
    return chosen


def in_largest_cluster(data: Dataset, gap: float | None = None) -> np.ndarray:
    """Euclidean clustering: rows are joined by steps of about `gap` or less, and by a mesh's edges."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import cKDTree

    gap = usual_gap(data) if gap is None else length(gap, "gap")
    # One row stands for each voxel, which bounds the pairs however dense the scan or wide the gap.
    leaders, voxel = _voxels(data.points, gap / _VOXELS_PER_GAP)
    pairs = cKDTree(data.points[leaders], balanced_tree=False).query_pairs(gap, output_type="ndarray")
    if data.faces is not None:
        pairs = np.r_[pairs, voxel[data.faces[:, :2]], voxel[data.faces[:, 1:]]]
    links = coo_array((np.ones(len(pairs), bool), tuple(pairs.T)), shape=(len(leaders),) * 2)
    cluster = connected_components(links, directed=False)[1][voxel]
    return cluster == np.bincount(cluster).argmax()


def usual_spacing(data: Dataset) -> float:
    return 1.5 * _reach(data.points)


def usual_gap(data: Dataset) -> float:
    """A mesh's edges say what is joined, so there the gap only welds repeated vertices."""
    return (2 if data.faces is None else 1e-3) * _reach(data.points)


def _reach(points: np.ndarray) -> float:
    """The median distance to the eighth neighbour, repeated rows aside."""
    from scipy.spatial import cKDTree

    size = float(np.ptp(points, axis=0).max()) or 1.0
    distinct = points[_voxels(points, 1e-9 * size)[0]]
    some = distinct[:: len(distinct) // _ROWS_TRIED + 1]
    distances = cKDTree(distinct, balanced_tree=False).query(some, [min(_NEIGHBOURS + 1, len(distinct))])[0]
    return float(np.median(distances)) or size


def _voxels(points: np.ndarray, side: float) -> tuple[np.ndarray, np.ndarray]:
    """For each filled voxel the row nearest its middle, and for each row its voxel."""
    cells, within = np.divmod((points - points.min(axis=0)) / side, 1)
    order = np.lexsort((np.square(within - 0.5).sum(axis=1), *cells.T))
    starts = np.r_[True, np.diff(cells[order], axis=0).any(axis=1)]
    voxel = np.empty(len(points), np.int64)
    voxel[order] = np.cumsum(starts) - 1
    return order[starts], voxel
