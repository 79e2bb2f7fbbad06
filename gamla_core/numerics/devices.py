"""Choosing where tensors live."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from gamla_core.errors import GamlaError, InputError


def choose_device(name: str) -> torch.device:
    """`name` is "auto", "cpu", "cuda" or "cuda:N". Apple's GPU is never chosen: it has no float64."""
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    gpus = [f"cuda:{number}" for number in range(torch.cuda.device_count())]
    if not gpus or name not in ("auto", "cuda", *gpus):
        raise InputError(f"device={name!r} is not available here: choose one of {', '.join(['auto', 'cpu', *gpus])}.")
    device = torch.device("cuda" if name == "auto" else name)
    try:
        # A card that this torch was not built for counts as available, until the first kernel fails.
        torch.ones(1, dtype=torch.float64, device=device).sqrt().item()
    except RuntimeError as error:
        if name == "auto":
            return torch.device("cpu")
        cause = str(error).partition("\n")[0]
        raise InputError(f"device={name!r} does not work with this torch ({cause}): choose cpu.") from error
    return device


@contextmanager
def gpu_memory_errors() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise GamlaError('The GPU ran out of memory: close other programs that use it, or set device="cpu".') from error
    except RuntimeError as error:
        if "DefaultCPUAllocator" in str(error):  # torch has no class for this
            raise MemoryError(str(error)) from error
        raise
