"""Clustering and thinning, both on a voxel grid."""

import numpy as np
import pandas as pd
import scipy

from gamla_core.dataset import Dataset
from gamla_core.isolating.checks import length
from gamla_core.meshes.topology import component_labels

_ROWS_TRIED = 5_000
_NEIGHBOURS = 8
# Voxels to a gap. A coarse one's diagonal is the gap, so its rows are all joined.
_COARSE, _FINE = 3**0.5, 3
# Odd and unrelated, so that two voxels share a key only by a chance of one in 2**64.
_MIX = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9], dtype=np.uint64)


def evenly_thinned(data: Dataset, spacing: float | None = None) -> np.ndarray:
    """One row for each voxel of this side; by default that leaves about a quarter of a scanned surface."""
    side = usual_spacing(data) if spacing is None else length(spacing, "spacing")
    chosen = np.zeros(len(data), bool)
    chosen[_voxels(data.points, side)[0]] = True
    return chosen


def in_largest_cluster(data: Dataset, gap: float | None = None) -> np.ndarray:
    """Euclidean clustering: rows are joined by steps of about `gap` or less, and by a mesh's edges."""
    points, gap = data.points, usual_gap(data) if gap is None else length(gap, "gap")
    # A coarse grid makes nearly all the joins. Only where its clusters come close is a fine one needed.
    parts = component_labels(_links(points, gap, _COARSE), len(points))
    (close,) = np.nonzero(_beside_another(points, parts, gap))
    pairs = close[_links(points[close], gap, _FINE)] if len(close) else np.empty((0, 2), dtype=np.int64)
    if data.faces is not None:
        pairs = np.r_[pairs, data.faces[:, :2], data.faces[:, 1:]]
    cluster = component_labels(parts[pairs], parts.max() + 1)[parts]
    return cluster == np.bincount(cluster).argmax()


def usual_spacing(data: Dataset) -> float:
    return 1.5 * _reach(data.points)


def usual_gap(data: Dataset) -> float:
    """A mesh's edges say what is joined, so there the gap only welds repeated vertices."""
    return (2 if data.faces is None else 1e-3) * _reach(data.points)


def _links(points: np.ndarray, gap: float, divisions: float) -> np.ndarray:
    """Pairs of rows. One row stands for each voxel, which bounds them however dense the scan or wide the gap."""
    leaders, voxel = _voxels(points, gap / divisions)
    pairs = _tree(points[leaders]).query_pairs(gap, output_type="ndarray")
    return np.r_[leaders[pairs], np.c_[np.arange(len(points)), leaders[voxel]]]


def _beside_another(points: np.ndarray, labels: np.ndarray, side: float) -> np.ndarray:
    """(N,) the rows whose voxel of this side holds or touches a row with another label."""
    leaders, voxel = _voxels(points, side)
    is_mixed = np.bincount(voxel, labels != labels[leaders][voxel]) > 0
    pairs = _tree((points[leaders] - points.min(axis=0)) // side).query_pairs(1, np.inf, output_type="ndarray")
    is_mixed[pairs[is_mixed[pairs].any(axis=1) | np.not_equal(*labels[leaders[pairs.T]])]] = True
    return is_mixed[voxel]


def _reach(points: np.ndarray) -> float:
    """The median distance to the eighth neighbour, repeated rows aside."""
    keys = sum(column * weight for column, weight in zip(points.T, _MIX / 2.0**64, strict=False))
    distinct = points[~pd.Index(keys).duplicated()]
    some = np.random.default_rng(0).choice(distinct, min(len(distinct), _ROWS_TRIED), replace=False)
    return float(np.median(_tree(distinct).query(some, [min(_NEIGHBOURS + 1, len(distinct))])[0])) or 1.0


def _tree(points: np.ndarray) -> "scipy.spatial.cKDTree":
    return scipy.spatial.cKDTree(points, balanced_tree=False, compact_nodes=False)


def _voxels(points: np.ndarray, side: float) -> tuple[np.ndarray, np.ndarray]:
    """For each filled voxel the row nearest its middle, and for each row its voxel. Hashing spares a sort."""
    keys, offsets = np.zeros(len(points), dtype=np.uint64), np.zeros(len(points))
    for column, mix in zip(points.T, _MIX, strict=False):
        places = np.minimum((column - column.min()) / side, 2.0**62)
        cells = places.astype(np.int64)
        keys += cells.view(np.uint64) * mix
        offsets += np.square(places - cells - 0.5)
    voxel, filled = pd.factorize(keys)
    least, leaders = np.full(len(filled), np.inf), np.full(len(filled), len(points))
    np.minimum.at(least, voxel, offsets)
    (nearest,) = np.nonzero(offsets == least[voxel])
    np.minimum.at(leaders, voxel[nearest], nearest)
    return leaders, voxel
