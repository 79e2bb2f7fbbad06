"""Single-cell clustering by manifold fitting, after scAMF (Yao, Li, Lu and Yau)."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.metrics import pairwise_distances_argmin

from gamla_core.cells.candidates import Candidate, ranked_candidates
from gamla_core.cells.counts import Counts, as_counts
from gamla_core.cells.fitting import fit_cells
from gamla_core.cells.markers import marker_genes
from gamla_core.cells.ordering import fingerprints
from gamla_core.cells.result import CellClusters
from gamla_core.cells.transforms import (
    informative_genes,
    log_expression,
    looks_logged,
    principal_components,
    rank_expression,
)
from gamla_core.errors import InputError
from gamla_core.numerics import limits
from gamla_core.numerics.threads import one_blas_thread
from gamla_core.progress import OnStep, Step, ignore_step, shows_progress

_NEIGHBOURS = 15
_LANDMARKS = 3000
_FEWEST_CELLS = 10


@one_blas_thread()
@shows_progress
def cluster_cells(
    counts: Any,
    n_clusters: int | None = None,
    *,
    compare: bool = False,
    random_state: int = 0,
    on_step: OnStep = ignore_step,
) -> CellClusters:
    """Cluster the rows of a non-negative cells-by-genes matrix: an array, sparse matrix, DataFrame or AnnData.

    `n_clusters=None` estimates the number. `compare=True` also clusters without fitting. The result does not
    depend on the order of cells or genes.

    >>> import numpy as np
    >>> from gamla_core import cluster_cells
    >>> rng = np.random.default_rng(0)
    >>> two_types = rng.gamma(1, 3, (2, 100))
    >>> counts = rng.poisson(two_types.repeat([40, 20], axis=0))
    >>> np.bincount(cluster_cells(counts, 2).labels).tolist()
    [40, 20]
    """
    limits.GROUPS.check(n_clusters=n_clusters)
    limits.SEED.check(random_state=random_state)
    data = as_counts(counts)
    on_step(Step("Ordering cells and genes", 0.02))
    cell_keys, gene_keys = fingerprints(data.matrix)
    present = np.flatnonzero(np.diff(data.matrix.indptr))
    _, first, twin = np.unique(cell_keys[present], return_index=True, return_inverse=True)
    _check_sizes(len(first), data.matrix, n_clusters)
    transforms = _transforms(data.matrix, present[first], np.argsort(gene_keys))

    unfitted, fitted = {}, {}
    neighbours = int(np.clip(len(first) // max(n_clusters or 0, 6), 2, _NEIGHBOURS))
    for done, (name, values) in enumerate(transforms.items()):
        on_step(Step(f"Fitting the {name} transform", 0.1 + 0.2 * done))
        unfitted[name] = principal_components(values, max(n_clusters or 0, 5), random_state)
        fitted[name] = fit_cells(unfitted[name], neighbours)

    def in_input_order(values: np.ndarray, blank: float) -> np.ndarray:
        placed = np.full((len(data.cells), *values.shape[1:]), blank, dtype=values.dtype)
        placed[present] = values[twin]
        return placed

    on_step(Step("Clustering", 0.7))
    labels, ranking = _cluster(fitted, unfitted["log"], n_clusters, random_state)
    best = ranking[0]
    plain = None
    if compare:
        on_step(Step("Clustering without fitting", 0.82))
        plain = in_input_order(_cluster(unfitted, unfitted["log"], labels.max() + 1, random_state)[0], -1)
    on_step(Step("Finding marker genes", 0.95))
    labels = in_input_order(labels, -1)
    return CellClusters(
        labels=labels,
        fitted=in_input_order(fitted[best.transform], np.nan),
        unfitted=in_input_order(unfitted[best.transform], np.nan),
        cells=data.cells,
        annotations=data.annotations,
        candidates=pd.DataFrame(
            [(row.transform, row.clusterer, row.silhouette, row.specks) for row in ranking],
            columns=["transform", "clusterer", "silhouette", "tiny_clusters"],
        ),
        markers=marker_genes(log_expression(data.matrix), labels, data.genes),
        labels_without_fitting=plain,
        notes=_notes(data, labels, estimated=n_clusters is None),
        settings={"clusters": int(n_clusters) if n_clusters else "estimated", "seed": str(random_state)},
    )


def _check_sizes(cells: int, matrix: sparse.csr_array, n_clusters: int | None) -> None:
    genes = np.count_nonzero(matrix.sum(axis=0))
    if cells < _FEWEST_CELLS or genes < 3:
        raise InputError(
            f"Clustering needs {_FEWEST_CELLS} different cells with counts and 3 detected genes; "
            f"found {cells:,} and {genes:,}. Check whether the cells are the rows or the columns."
        )
    if n_clusters is not None and n_clusters > cells // 2:
        raise InputError(f"The number of clusters must be a whole number from 1 to {cells // 2}, not {n_clusters}.")


def _transforms(matrix: sparse.csr_array, cells: np.ndarray, genes: np.ndarray) -> dict[str, sparse.csr_array]:
    """The paper's unit transform, x / |x|, is the counts themselves once cells are compared by correlation."""
    ordered = matrix[cells]
    logged = log_expression(ordered)
    chosen = informative_genes(logged, genes)
    logged, values = logged[:, chosen].sorted_indices(), ordered[:, chosen].sorted_indices()
    return {"log": logged, "rank": rank_expression(values), "unit": values}


def _cluster(
    points: Mapping[str, np.ndarray], judge: np.ndarray, n_clusters: int | None, random_state: int
) -> tuple[np.ndarray, list[Candidate]]:
    """Linkage is quadratic, so it runs on a sample; each other cell joins its nearest sampled cell."""
    sample = np.random.default_rng(random_state).permutation(len(judge))[:_LANDMARKS]
    ranking = ranked_candidates({name: rows[sample] for name, rows in points.items()}, judge[sample], n_clusters)
    best, chosen = ranking[0], points[ranking[0].transform]
    labels = best.labels[pairwise_distances_argmin(chosen, chosen[sample])]
    labels[sample] = best.labels
    by_size = np.argsort(-np.bincount(labels), kind="stable")
    return np.argsort(by_size)[labels], ranking


def _notes(data: Counts, labels: np.ndarray, estimated: bool) -> tuple[str, ...]:
    notes = list(data.notes)
    if len(empty := data.cells[labels < 0]):
        notes.append(f"Empty cells, with no counts: {len(empty):,} (first: '{empty[0]}'). Their cluster is -1.")
    if looks_logged(data.matrix):
        notes.append("The values are fractions below 20, so they were taken to be log-normalised already.")
    if estimated and labels.max() == 0:
        notes.append("No distinct groups were found. Give a number of clusters to divide the cells anyway.")
    return tuple(notes)
