"""The array operations that a model is evaluated with.

Evaluators use these, and only what torch and NumPy spell alike. So the NumPy export can carry their own source, with
`export/standalone/numpy_backend.py` in place of this module.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

xp: Any = torch


def host(values: Tensor) -> np.ndarray:
    return values.detach().cpu().numpy()


def like(example: Tensor, values: Any) -> Tensor:
    """`values` with the type and on the device of `example`."""
    return torch.as_tensor(values, dtype=example.dtype, device=example.device)


def indices(example: Tensor, values: Any) -> Tensor:
    """`values` as integers, on the device of `example`."""
    return torch.as_tensor(values, dtype=torch.long, device=example.device)


def take(rows: Tensor, which: Tensor) -> Tensor:
    return rows.index_select(0, which)


def transposed(matrix: Tensor) -> Tensor:
    """As a copy. Element-wise work is fastest with the points along the last axis."""
    return matrix.T.contiguous()


def columns(table: Tensor, which: Tensor) -> Tensor:
    """(C, *which.shape) from a table (C, P). `gather` is several times faster at this than indexing."""
    return table.gather(1, which.reshape(1, -1).expand(len(table), -1)).unflatten(1, which.shape)


def multiply_add(base: Tensor, first: Tensor, second: Tensor, scale: float = 1.0) -> Tensor:
    """base + scale * first * second, in one pass."""
    return torch.addcmul(base, first, second, value=scale)


def contract(terms: Sequence[Tensor] | Tensor, factors: Sequence[Tensor] | Tensor) -> Tensor:
    """The sum of terms[i] * factors[i], without holding all the products at once."""
    pairs = zip(terms, factors, strict=True)
    total = torch.mul(*next(pairs))
    for term, factor in pairs:
        total.addcmul_(term, factor)
    return total


def norm(rows: Tensor) -> Tensor:
    return torch.linalg.vector_norm(rows, dim=-1)


def silu(values: Tensor) -> Tensor:
    return torch.nn.functional.silu(values)


def solve(matrices: Tensor, right: Tensor) -> Tensor:
    """Unchecked, so that a GPU need not wait for the host."""
    return torch.linalg.solve_ex(matrices, right).result


def whitened(gram: Tensor, rows: Tensor) -> Tensor:
    """L^-1 rows, where L is the Cholesky factor of `gram`."""
    return torch.linalg.solve_triangular(torch.linalg.cholesky_ex(gram).L, rows, upper=False)
