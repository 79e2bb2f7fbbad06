"""Orders and subsets of rows."""

import torch
from torch import Tensor


def distinct_rows(rows: Tensor) -> tuple[Tensor, Tensor]:
    """The first copy of each row, and which of those each row is. A copy is no new evidence of where the shape lies."""
    mix = torch.randn(rows.shape[1], generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    keys, copies = (rows * mix.to(rows.device)).sum(1).unique(return_inverse=True)
    numbers = torch.arange(len(rows), device=rows.device)
    return numbers.new_zeros(len(keys)).scatter_reduce(0, copies, numbers, "amin", include_self=False), copies


def without_repeats(rows: Tensor) -> Tensor:
    """The first copy of each row, in their order."""
    return rows[distinct_rows(rows)[0].sort().values]


def morton_order(rows: Tensor, bits: int = 16) -> Tensor:
    """Along the Z-order curve (Morton, 1966) of the three widest axes, on a grid of 2**bits cells each way.

    Every so-manyth point of it makes an even sample, and neighbours are close in memory.
    """
    low, high = rows.aminmax(dim=0)
    widest = (high - low).argsort(descending=True, stable=True)[:3].tolist()
    cells, digits = torch.arange(2**bits, device=rows.device), torch.arange(bits, device=rows.device)
    spaced = ((cells[:, None] >> digits & 1) << (digits * len(widest))).sum(1)
    code = torch.zeros(len(rows), dtype=torch.long, device=rows.device)
    for place, axis in enumerate(widest):
        along = (rows[:, axis] - low[axis]) / (high - low).max().clamp_min(1e-30)
        code |= spaced.index_select(0, (along.nan_to_num() * (2**bits - 1)).long()) << place
    return code.argsort(stable=True)


def shuffled(count: int, seed: int, device: torch.device, most: int | None = None) -> Tensor:
    """Up to `most` row numbers in an order that is the same on every device."""
    generator = torch.Generator().manual_seed(seed)
    if most is None or count <= 4 * most:
        return torch.randperm(count, generator=generator)[:most].to(device)
    drawn = torch.randint(count, (most,), generator=generator).unique()
    return drawn[torch.randperm(len(drawn), generator=generator)].to(device)
