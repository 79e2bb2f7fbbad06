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


def in_rows(labels: Tensor, width: int) -> tuple[Tensor, Tensor]:
    """Items (G, width) of one label to a row, so that uneven groups can be worked on in batches.

    Also each item's place in those rows, flattened. The last row of a label is filled up with its first item.
    """
    counts, order = labels.bincount(), labels.argsort(stable=True)
    filling = -counts % width
    places = torch.empty_like(order)
    places[order] = torch.arange(len(order), device=order.device) + (filling.cumsum(0) - filling)[labels[order]]
    items = order.new_full([len(order) + int(filling.sum())], -1).index_copy_(0, places[order], order).view(-1, width)
    return torch.where(items < 0, items[:, :1], items), places


def compact_groups(rows: Tensor, most: int) -> tuple[Tensor, Tensor]:
    """Members (G, Q) of the leaves of a balanced k-d tree, with Q at most `most`; and each row's place among them.

    A few rows are taken twice, so that the leaves are of one size.
    """
    levels = ((len(rows) - 1) // most).bit_length()
    count = -(-len(rows) // 2**levels) * 2**levels
    members = (torch.arange(count, device=rows.device) * len(rows) // count)[None]
    for _ in range(levels):
        places = rows[members]
        widest = (places.amax(1) - places.amin(1)).argmax(1)
        order = places.take_along_dim(widest[:, None, None], 2)[..., 0].argsort(stable=True)
        members = members.gather(1, order).view(2 * len(members), -1)
    slots = torch.arange(count, device=rows.device)
    return members, slots.new_zeros(len(rows)).scatter_reduce_(0, members.flatten(), slots, "amax")
