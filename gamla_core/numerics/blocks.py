"""Row-wise tensor work in blocks, which bounds memory, keeps a processor's cache warm and shares out its cores."""

import math
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

import numpy as np
import torch
from threadpoolctl import ThreadpoolController
from torch import Tensor

_GPU_FACTOR = 32
# More than this would queue for the interpreter; further cores go to each worker's own operations.
_MOST_WORKERS = 4
_ALWAYS_SHARED = 32_768
_ARRAY_BLOCK = 32_768
_WORKER = "gamla-blocks"

Job = TypeVar("Job")
Result = TypeVar("Result")


def in_blocks(work: Callable[..., tuple[Tensor, ...]], *rows: Tensor, size: int) -> tuple[Tensor, ...]:
    """Apply `work` to `size` rows of each input at a time, and join each of its outputs."""
    size *= _GPU_FACTOR if rows[0].is_cuda else 1
    if len(rows[0]) <= size:
        return work(*rows)
    blocks = zip(*(tensor.tensor_split(math.ceil(len(tensor) / size)) for tensor in rows), strict=True)
    # Starting threads costs about what they would save on two small blocks.
    alone = rows[0].is_cuda or len(rows[0]) < min(2 * size, _ALWAYS_SHARED)
    parts = (map if alone else side_by_side)(lambda block: work(*block), blocks)
    return tuple(torch.cat(outputs) for outputs in zip(*parts, strict=True))


def by_rows(work: Callable[..., np.ndarray], *rows: np.ndarray) -> np.ndarray:
    """As `in_blocks`, for arrays and one output."""
    count = math.ceil(len(rows[0]) / _ARRAY_BLOCK)
    if count < 2:
        return work(*rows)
    blocks = zip(*(np.array_split(array, count) for array in rows), strict=True)
    return np.concatenate(side_by_side(lambda block: work(*block), blocks))


def cores() -> int:
    """How many this thread may use: torch's setting, which follows OMP_NUM_THREADS, or a worker's share of it."""
    return torch.get_num_threads()


def together(*calls: Callable[[], Any]) -> list[Any]:
    """The results of independent calls, which run at once if there are cores for them."""
    return side_by_side(lambda call: call(), calls)


def side_by_side(work: Callable[[Job], Result], jobs: Iterable[Job]) -> list[Result]:
    """Like `map`, with the cores shared between the jobs. torch alone keeps operations of a cache's size on one."""
    threads, tracking, jobs = cores(), torch.is_grad_enabled(), list(jobs)
    workers = min(threads, _MOST_WORKERS, len(jobs))
    if workers <= 1 or threading.current_thread().name.startswith(_WORKER):
        return [work(job) for job in jobs]

    def begin() -> None:
        torch.set_grad_enabled(tracking)
        # torch sets a thread's share on first use. Unlike its own setter, OpenMP's touches this thread alone.
        torch.get_num_threads()
        _openmp().limit(limits=threads // workers)

    with ThreadPoolExecutor(workers, _WORKER, begin) as pool:
        return list(pool.map(work, jobs))


@cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")
