"""Direct solvers for the sparse, positive definite systems that meshes and grids give."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.linalg import solveh_banded
from scipy.sparse.linalg import splu


def factorize(matrix: sparse.sparray) -> Callable[[np.ndarray], np.ndarray]:
    """A function that solves with `matrix`. Without pivoting the symmetric ordering holds, which is much faster."""
    # A surface's supernodes are small, and SuperLU's defaults are for wide ones.
    small = {"relax": 1, "panel_size": 4}
    return splu(matrix.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}, **small).solve


def solve_banded(matrix: sparse.sparray, right: np.ndarray) -> np.ndarray:
    lower = sparse.tril(matrix, format="coo")
    bands = np.zeros(((lower.row - lower.col).max() + 1, matrix.shape[0]), order="F")
    bands[lower.row - lower.col, lower.col] = lower.data
    return solveh_banded(bands, right, overwrite_ab=True, lower=True, check_finite=False)
