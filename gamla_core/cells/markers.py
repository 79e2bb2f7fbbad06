"""The genes that set each cluster apart."""

import numpy as np
import pandas as pd
from scipy import sparse

from gamla_core.cells.counts import row_blocks

MARKER_COLUMNS = ["cluster", "gene", "score", "log2_fold_change", "share_inside", "share_outside"]


def marker_genes(logged: sparse.csr_array, labels: np.ndarray, genes: np.ndarray, each: int = 25) -> pd.DataFrame:
    """Up to `each` genes a cluster, by Welch's t of log expression against all other clustered cells.

    There are no p-values: the clusters were found in the same data, so any would be far too small.
    """
    members = (labels == np.arange(labels.max() + 1)[:, None]).astype(np.float64)
    if len(members) == 1:
        return pd.DataFrame(columns=MARKER_COLUMNS)
    sums = np.zeros((3, len(members), len(genes)))
    for rows in row_blocks(logged.shape):
        block = logged[rows].astype(np.float64)
        sums += [members[:, rows] @ power for power in (block.sign(), block, block.power(2))]
    inside = members.sum(axis=1, keepdims=True)
    share, mean, square = sums / inside
    other_share, other_mean, other_square = (sums.sum(axis=1, keepdims=True) - sums) / (inside.sum() - inside)
    # Both variances are divided by the cluster's size, which keeps barely detected genes off the top.
    variance = np.maximum(square - mean**2 + other_square - other_mean**2, 1e-6)
    score = (mean - other_mean) / np.sqrt(variance / inside)
    fold = np.log2((np.expm1(mean) + 0.01) / (np.expm1(other_mean) + 0.01))
    best = np.argsort(-score, axis=1, kind="stable")[:, :each]
    cluster, gene = np.repeat(np.arange(len(members)), best.shape[1]), best.ravel()
    columns = [cluster, genes[gene], *(values[cluster, gene] for values in (score, fold, share, other_share))]
    table = pd.DataFrame(dict(zip(MARKER_COLUMNS, columns, strict=True)))
    return table[table["score"] > 0].reset_index(drop=True)
