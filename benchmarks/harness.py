"""What the groups share: their options, their tables and their child processes. It imports nothing heavy."""

import gc
import multiprocessing
import os
import re
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
Case = tuple[str, str, Callable[[], Any]]
"""What is done, to how much input, and the call that does it."""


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


def peak_memory(process: int | str = "self") -> float:
    """Resident bytes at their highest, as Linux records them; NaN elsewhere."""
    status = Path(f"/proc/{process}/status")
    found = re.search(r"VmHWM:\s*(\d+) kB", status.read_text()) if status.exists() else None
    return 1024 * int(found[1]) if found else float("nan")


def mebibytes(value: float) -> str:
    return f"{value / 2**20:,.0f} MiB"


def measured(work: Callable[[], T]) -> tuple[T, float]:
    """As `timed`; afterwards `peak_memory()` is this call's peak, with whatever the process already held."""
    gc.collect()
    if (marks := Path("/proc/self/clear_refs")).exists():
        marks.write_text("5")
    return timed(work)


def by_size(
    title: str,
    about: str,
    cases: Callable[[T], Iterable[Case]],
    sizes: Sequence[T],
    memory: Callable[[Any], float] = lambda result: peak_memory(),
) -> Table:
    """A row for each case, and three columns for each size. What `cases` does between its yields is not timed."""
    rows: dict[str, list[str]] = {}
    for number, size in enumerate(sizes):
        try:
            for name, amount, work in cases(size):
                try:
                    result, taken = measured(work)
                    cells = [amount, seconds(taken), mebibytes(memory(result))]
                    del result
                except Exception as error:  # the other rows are still wanted
                    cells = [amount, failed(error), ""]
                rows.setdefault(name, [""] * 3 * len(sizes))[3 * number : 3 * number + 3] = cells
        except Exception as error:
            rows[failed(error)] = [""] * 3 * len(sizes)
    headings = [heading for size in ("Small", "Large")[: len(sizes)] for heading in (size, "Time", "Peak memory")]
    return Table(title, about, ["Work", *headings], [[name, *cells] for name, cells in rows.items()])


def run_group(name: str, options: Options) -> list[Table]:
    # Compiled peers print their progress, and standard output is for the tables.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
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
