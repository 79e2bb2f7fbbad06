"""scAMF's three transforms of a cell, kept sparse, and their principal components."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator, svds
from sklearn.utils.sparsefuncs import mean_variance_axis

from gamla_core.cells.counts import row_blocks

_MOST_VALUES = 8_000_000
_FEWEST_GENES = 2000
_COMPONENTS = 50
_ABOVE_NOISE = 1.2


def looks_logged(matrix: sparse.csr_array) -> bool:
    """Fractions that never reach 20: no count, TPM or RPKM matrix is like that."""
    return bool(1 < matrix.data.max() < 20 and (matrix.data % 1).any())


def log_expression(matrix: sparse.csr_array) -> sparse.csr_array:
    """ln(1 + x) after scaling each cell to the median total; data that is logged already stays as it is."""
    if looks_logged(matrix):
        return matrix
    detected = np.diff(matrix.indptr)
    totals = np.concatenate([matrix[rows].astype(np.float64).sum(axis=1) for rows in row_blocks(matrix.shape)])
    # Proportions total 1, where the logarithm would do nothing.
    target = max(np.median(totals[detected > 0]), np.median(detected))
    values = np.repeat((target / np.where(detected > 0, totals, 1)).astype(np.float32), detected)
    values *= matrix.data
    return _with_values(matrix, np.log1p(values, out=values))


def rank_expression(matrix: sparse.csr_array) -> sparse.csr_array:
    """sqrt(rank / genes) with tied ranks averaged, less the value that a cell's zeros share.

    Correlation ignores that shift, and it keeps the zeros zero.
    """
    genes = matrix.shape[1]
    detected = np.diff(matrix.indptr)
    cell = np.repeat(np.arange(len(detected)), detected)
    # Positive floats sort as their bits do, so one integer key orders by cell and then by value.
    _, tie, sizes = np.unique(cell << 32 | matrix.data.view(np.int32), return_inverse=True, return_counts=True)
    zeros = (genes - detected)[cell]
    ranks = (np.cumsum(sizes) - (sizes - 1) / 2)[tie] - matrix.indptr[cell] + zeros
    return _with_values(matrix, (np.sqrt(ranks / genes) - np.sqrt((zeros + 1) / 2 / genes)).astype(np.float32))


def informative_genes(logged: sparse.csr_array, order: np.ndarray) -> np.ndarray:
    """Every detected gene or, in a large matrix, those that vary most among genes of like mean; in that `order`."""
    mean, variance = mean_variance_axis(logged, axis=0)
    present = order[mean[order] > 0]
    if logged.nnz <= _MOST_VALUES or len(present) <= _FEWEST_GENES:
        return present
    dispersion = variance[present] / mean[present]
    for band in np.array_split(np.argsort(mean[present], kind="stable"), 40):
        dispersion[band] /= max(np.median(dispersion[band]), 1e-12)
    ranked = present[np.argsort(-dispersion, kind="stable")]
    detected = np.zeros(logged.shape[1], dtype=np.int64)
    for rows in row_blocks(logged.shape):
        detected += np.bincount(logged[rows].indices, minlength=len(detected))
    affordable = int(np.searchsorted(np.cumsum(detected[ranked]), _MOST_VALUES))
    return order[np.isin(order, ranked[: max(affordable, _FEWEST_GENES)])]


def principal_components(values: sparse.csr_array, at_least: int, random_state: int) -> np.ndarray:
    """(cells, d) scores whose squared distances approximate 2 (1 - correlation), without the noise.

    Components are kept while they stand above the flat tail of the spectrum.
    """
    cells, genes = values.shape
    values = values.astype(np.float64)
    level = values.mean(axis=1)
    spread = np.sqrt(np.maximum(values.power(2).sum(axis=1) - genes * level**2, 0))
    weight = np.divide(1, spread, out=np.zeros(cells), where=spread > 1e-6 * np.abs(level))
    values.data *= np.repeat(weight, np.diff(values.indptr))
    level *= weight
    # Centring the rows and the columns is a term of rank two, so the matrix need not be made dense.
    left = np.column_stack([level, np.ones(cells)])
    right = np.vstack([np.ones(genes), values.mean(axis=0) - level.mean()])
    centred = aslinearoperator(values) - aslinearoperator(left) @ aslinearoperator(right)
    count = min(max(_COMPONENTS, 2 * at_least), max(min(cells, genes) // 2, at_least), min(cells, genes) - 1)
    if np.linalg.norm(centred @ np.random.default_rng(random_state).normal(size=genes)) < 1e-9:
        return np.zeros((cells, 1))
    # Components above the noise converge long before the tail does, of which only the level is needed.
    vectors, sizes, _ = svds(centred, k=count, tol=0.1, return_singular_vectors="u", rng=random_state)
    kept = max(int((sizes > _ABOVE_NOISE * sizes.min()).sum()), at_least)
    return (vectors * sizes)[:, np.argsort(-sizes)[:kept]]


def _with_values(matrix: sparse.csr_array, values: np.ndarray) -> sparse.csr_array:
    return sparse.csr_array((values, matrix.indices, matrix.indptr), matrix.shape)
