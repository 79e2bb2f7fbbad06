"""The clusterers, and the choice among their answers without labels."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import linkage
from scipy.linalg import eigh, qr, svd
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist, pdist

from gamla_core.cells.fitting import membership, nearest

_LINKAGES = ("average", "ward", "centroid", "single")
_GRAPH_NEIGHBOURS = 15
_MOST_CLUSTERS = 40
# The halves of one Gaussian are 2.7 standard deviations apart, and those of an even continuum 3.5.
_DISTINCT = 3.6


@dataclass(frozen=True, eq=False)
class Candidate:
    """One clusterer's answer on one transform. `specks` counts clusters of a few stray cells."""

    transform: str
    clusterer: str
    labels: np.ndarray
    specks: int
    silhouette: float


class _Unscored(NamedTuple):
    """A candidate before its silhouette, which is costly and needed for few."""

    transform: str
    clusterer: str
    labels: np.ndarray
    specks: int


def ranked_candidates(fitted: Mapping[str, np.ndarray], judge: np.ndarray, size: int | None) -> list[Candidate]:
    """Every answer with `size` clusters, the best first.

    All are scored on `judge`, the unfitted cells, because fitting makes clumps even in pure noise. Without
    `size`, it is the largest for which the best answer's clusters are all distinct, or else 1.
    """
    sizes = [size] if size else range(1, int(np.clip(len(judge) // 6, 2, _MOST_CLUSTERS)) + 1)
    fewest_cells = np.clip(len(judge) // 100, 2, 5) if size else np.clip(len(judge) // 6, 2, 5)
    distances = cdist(judge, judge).astype(np.float32)
    by_size: dict[int, list[_Unscored]] = {}
    for transform, points in fitted.items():
        for clusterer, labels in partitions(points, sizes):
            members = np.bincount(labels)
            specks = int((members < fewest_cells).sum())
            by_size.setdefault(len(members), []).append(_Unscored(transform, clusterer, labels, specks))

    def ranked(answers: list[_Unscored]) -> list[Candidate]:
        scored = (Candidate(*answer, silhouette(distances, answer.labels)) for answer in answers)
        return sorted(scored, key=lambda candidate: (candidate.specks, -candidate.silhouette))

    def is_distinct(size: int) -> bool:
        whole = ranked([answer for answer in by_size[size] if not answer.specks])
        return bool(whole) and separation(judge, whole[0].labels) >= _DISTINCT

    return ranked(by_size[size or next(filter(is_distinct, reversed(sizes)))])


def partitions(points: np.ndarray, sizes: Sequence[int]) -> Iterator[tuple[str, np.ndarray]]:
    """(clusterer, labels) for each clusterer and each number of clusters in `sizes`."""
    distances = pdist(points)
    for method in _LINKAGES:
        tree = linkage(distances, method)
        for size in sizes:
            yield f"{method} linkage", _undo_merges(tree, size)
    vectors = _graph_eigenvectors(points, max(sizes))
    for size in sizes:
        labels = _pivoted_labels(vectors[:, :size])
        if len(np.unique(labels)) == size:
            yield "spectral", labels


def silhouette(distances: np.ndarray, labels: np.ndarray) -> float:
    """Rousseeuw's mean silhouette, by one sparse product, since hundreds of candidates are scored."""
    sizes = np.bincount(labels)
    if len(sizes) == 1:
        return 0.0
    each = np.arange(len(labels))
    sums = sparse.csr_array((np.ones(len(labels), dtype=distances.dtype), (labels, each))) @ distances
    own = sums[labels, each] / np.maximum(sizes[labels] - 1, 1)
    sums[labels, each] = np.inf
    other = (sums / sizes[:, None]).min(axis=0)
    widths = (other - own) / np.maximum(np.maximum(own, other), 1e-30)
    return float(np.where(sizes[labels] > 1, widths, 0).mean())


def separation(points: np.ndarray, labels: np.ndarray) -> float:
    """The least gap between two clusters' means, in their standard deviations along the line that joins them.

    Each gap is lowered by three standard errors, since a few cells can look like a tight group by chance.
    """
    members = np.eye(labels.max() + 1)[labels]
    sizes = members.sum(axis=0)[:, None]
    means = members.T @ points / sizes
    along = (points - means[labels]) @ means.T
    along -= along[np.arange(len(labels)), labels][:, None]
    # Both the variances and the squared gaps carry a factor of the gap, which cancels.
    variance = members.T @ along**2 / np.maximum(sizes - 1, 1)
    gaps = cdist(means, means, "sqeuclidean")
    np.fill_diagonal(gaps, np.inf)
    discount = np.maximum(1 - 3 * np.sqrt((1 / sizes + 1 / sizes.T) / 8), 0.1)
    return float((discount * gaps / np.sqrt((variance + variance.T) / 2 + 1e-30)).min())


def _undo_merges(tree: np.ndarray, size: int) -> np.ndarray:
    """Centroid trees have inversions, so cutting at a height would not give `size` clusters."""
    leaves = len(tree) + 1
    children = tree[: leaves - size, :2].astype(np.int64).ravel()
    parents = leaves + np.arange(len(children)) // 2
    links = sparse.coo_array((np.ones(len(children)), (children, parents)), (2 * leaves - size,) * 2)
    return connected_components(links, directed=False)[1][:leaves]


def _graph_eigenvectors(points: np.ndarray, count: int) -> np.ndarray:
    near = membership(nearest(points, min(_GRAPH_NEIGHBOURS, max(2, len(points) // 6))))
    # A faint link between all cells makes the graph connected, and so the eigenvectors definite.
    graph = near.maximum(near.T).astype(np.float32).toarray() + np.float32(1e-2 / len(points))
    scale = graph.sum(axis=1) ** -0.5
    graph *= scale[:, None] * scale
    return eigh(graph, subset_by_index=(len(points) - count, len(points) - 1), overwrite_a=True)[1][:, ::-1]


def _pivoted_labels(vectors: np.ndarray) -> np.ndarray:
    """Clusters from eigenvectors by pivoted QR (Damle, Minden and Ying), which needs no random start."""
    pivots = qr(vectors.T, mode="r", pivoting=True)[1][: vectors.shape[1]]
    left, _, right = svd(vectors[pivots].T)
    return np.abs(vectors @ left @ right).argmax(axis=1)
