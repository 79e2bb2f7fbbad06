"""Row-wise tensor work in blocks, which bounds memory and keeps a processor's cache warm."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

_GPU_FACTOR = 32


def columns(table: Tensor, indices: Tensor) -> Tensor:
    """(C, *indices.shape) from a table (C, P). `gather` is several times faster at this than indexing."""
    return table.gather(1, indices.reshape(1, -1).expand(len(table), -1)).unflatten(1, indices.shape)


def contract(terms: Sequence[Tensor] | Tensor, factors: Tensor) -> Tensor:
    """The sum of terms[i] * factors[i], without holding all the products at once."""
    pairs = zip(terms, factors, strict=True)
    total = torch.mul(*next(pairs))
    for term, factor in pairs:
        total.addcmul_(term, factor)
    return total


def in_blocks(work: Callable[..., tuple[Tensor, ...]], *rows: Tensor, size: int) -> tuple[Tensor, ...]:
    """Apply `work` to `size` rows of each input at a time, and join each of its outputs."""
    size *= _GPU_FACTOR if rows[0].is_cuda else 1
    if len(rows[0]) <= size:
        return work(*rows)
    parts = [work(*block) for block in zip(*(tensor.split(size) for tensor in rows), strict=True)]
    return tuple(torch.cat(outputs) for outputs in zip(*parts, strict=True))
