"""An order of cells and genes that depends on the values alone.

Neighbour searches, linkages and random starts all break ties by position. Run on this order, they give the
same answer however the file was sorted.
"""

import numpy as np
from scipy import sparse

from gamla_core.cells.counts import row_blocks


def fingerprints(matrix: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """A 64-bit key for each cell and each gene, unchanged by permuting either; equal cells have equal keys.

    Each key sums hashes of (value, key on the other axis), and sums of integers are exact in any order.
    """
    cells = np.zeros(matrix.shape[0], dtype=np.uint64)
    genes = np.zeros(matrix.shape[1], dtype=np.uint64)
    for _ in range(3):
        cell_salt, gene_salt = _scramble(cells + np.uint64(1)), _scramble(genes + np.uint64(2))
        genes = np.zeros_like(genes)
        for rows in row_blocks(matrix.shape):
            block = matrix[rows]
            salt = np.repeat(cell_salt[rows], np.diff(block.indptr)) + gene_salt[block.indices]
            hashes = sparse.csr_array(
                (_scramble(salt + block.data.view(np.uint32)), block.indices, block.indptr), block.shape
            )
            cells[rows] = hashes @ np.ones_like(genes)
            genes += np.ones(block.shape[0], dtype=np.uint64) @ hashes
    return cells, genes


def _scramble(keys: np.ndarray) -> np.ndarray:
    """The finaliser of Steele, Lea and Flood's SplitMix64."""
    keys = (keys ^ (keys >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return keys ^ (keys >> np.uint64(31))
