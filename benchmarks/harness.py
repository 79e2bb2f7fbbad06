"""What the groups share: their options, their tables and their child processes. It imports nothing heavy."""

import multiprocessing
import os
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Options:
    quick: bool = False
    data: Path | None = None

    def size(self, full: T, quick: T) -> T:
        return quick if self.quick else full


@dataclass
class Table:
    title: str
    about: str
    columns: list[str]
    rows: list[list[str]] = field(default_factory=list)

    def add(self, *cells: str) -> None:
        self.rows.append([*cells, *[""] * (len(self.columns) - len(cells))])

    def __str__(self) -> str:
        lines = [self.columns, ["---"] * len(self.columns), *self.rows]
        grid = "\n".join(f"| {' | '.join(cell.replace('|', '/') for cell in line)} |" for line in lines)
        return f"## {self.title}\n\n{self.about}" + (f"\n\n{grid}" if self.rows else "")


def timed(work: Callable[..., T], *arguments: Any) -> tuple[T, float]:
    start = time.perf_counter()
    return work(*arguments), time.perf_counter() - start


def seconds(value: float) -> str:
    return f"{value:.{3 if value < 0.1 else 2 if value < 10 else 1}f} s"


def failed(error: BaseException) -> str:
    return f"FAILED: {type(error).__name__}: {' '.join(str(error).split())[:200]}"


def run_group(name: str, options: Options) -> list[Table]:
    return import_module(f"benchmarks.{name}").run(options)


def in_child(work: Callable[..., T], *arguments: Any, cores: int | None = None) -> T:
    """Call `work` in a new process, which is held to this many cores."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _hold_to, (cores,)) as child:
        return child.submit(work, *arguments).result()


def _hold_to(cores: int | None) -> None:
    if cores:
        os.environ.update({f"{library}_NUM_THREADS": str(cores) for library in ("OMP", "MKL", "OPENBLAS")})
        if hasattr(os, "sched_setaffinity"):
            os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
