"""Row-wise tensor work in blocks, which bounds memory and keeps a processor's cache warm."""

from collections.abc import Callable

import torch
from torch import Tensor

_GPU_FACTOR = 32


def in_blocks(work: Callable[..., tuple[Tensor, ...]], *rows: Tensor, size: int) -> tuple[Tensor, ...]:
    """Apply `work` to `size` rows of each input at a time, and join each of its outputs."""
    size *= _GPU_FACTOR if rows[0].is_cuda else 1
    if len(rows[0]) <= size:
        return work(*rows)
    parts = [work(*block) for block in zip(*(tensor.split(size) for tensor in rows), strict=True)]
    return tuple(torch.cat(outputs) for outputs in zip(*parts, strict=True))
