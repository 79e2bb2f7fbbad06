"""The paper's studies: the dimension test (Fig. 9), and how structure and noise bear on round one (Fig. 11).

Runs go through joblib, so `n_jobs` or a `joblib.parallel_config` with a Dask or Ray back end spreads them.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import torch
from joblib import Parallel, delayed, effective_n_jobs

from gamla_core.errors import InputError
from gamla_core.fit.autoencoder import reconstruction_errors, train_autoencoder
from gamla_core.fit.paper import round_one_errors
from gamla_core.fit.preparation import hold_out, prepare
from gamla_core.fit.settings import Settings
from gamla_core.fit.task import Task
from gamla_core.numerics.devices import gpu_memory_errors
from gamla_core.pointcloud.dimension import Spread, local_spread, principal_axes
from gamla_core.pointcloud.samples import Samples
from gamla_core.progress import OnStep, Step, ignore_step
from gamla_core.rows import Rows, as_dataset

DEPTHS = (1, 2, 3, 4)
WIDTHS = (6, 12, 18, 36)
NOISE_SHARES = (0.0, 0.01, 0.02, 0.04, 0.08, 0.16)
_MOST_DIMS = 9
_MOST_ROWS = 20_000


def dimension_test(
    X: Rows,
    dims: Sequence[int] | None = None,
    repeats: int = 3,
    *,
    steps: int = 600,
    n_jobs: int | None = None,
    on_step: OnStep = ignore_step,
    **settings: Any,
) -> pd.DataFrame:
    """Held-out RMS `error` of round one for each `dim` and `repeat`, beside `pca_error`; `elbow` marks one dim.

    By default the dimensions run to about twice the quick estimate. Other keywords: `standardize`, `device` and
    `random_state`, as for `Gamla`.
    """
    _check_counts(repeats=[repeats], steps=[steps], dims=[1] if dims is None else dims)
    task = _task(X, max(dims) if dims else None, settings)
    spread, size = local_spread(task.seen.points, task.seed), task.seen.points.shape[1]
    highest = min(2 * spread.best_guess(size) + 3, size - 1)
    dims = sorted(set(dims or np.linspace(1, highest, _MOST_DIMS).round().astype(int).tolist()))
    runs = list(product(dims, range(repeats)))
    errors = _spread_out(partial(_held_out_error, task, spread, steps), runs, "Dimension {}", n_jobs, on_step)
    table = pd.DataFrame(runs, columns=["dim", "repeat"]).assign(error=errors)
    total = float(task.held.points.square().sum(1).mean())
    kept = (task.held.points @ principal_axes(task.seen.points, dims[-1])[0].T).square().mean(0).cumsum(0).cpu().numpy()
    table["pca_error"] = np.sqrt(np.maximum(total - kept[table["dim"] - 1], 0)) * task.frame.scale
    means = table.groupby("dim")["error"].mean() / task.frame.scale
    return table.assign(elbow=table["dim"] == _elbow(means, total**0.5, size))


def structure_study(
    X: Rows,
    depths: Sequence[int] = DEPTHS,
    widths: Sequence[int] = WIDTHS,
    repeats: int = 5,
    *,
    dim: int | None = None,
    steps: int = 4_000,
    n_jobs: int | None = None,
    on_step: OnStep = ignore_step,
    **settings: Any,
) -> pd.DataFrame:
    """Mean held-out `error` of the paper's round one, with `depth` layers of `width` each side of the bottleneck."""
    _check_counts(depths=depths, widths=widths, repeats=[repeats], steps=[steps])
    task, runs = _with_dimension(_task(X, dim, settings)), list(product(depths, widths))
    work = partial(_paper_errors, task, repeats, steps, 0.0)
    results = _spread_out(work, runs, "Depth {}, width {}", n_jobs, on_step)
    return _by_repeat(pd.DataFrame(runs, columns=["depth", "width"]), "error", [mean for mean, _ in results])


def noise_study(
    X: Rows,
    levels: Sequence[float] | None = None,
    repeats: int = 5,
    *,
    depth: int = 3,
    width: int = 18,
    dim: int | None = None,
    steps: int = 4_000,
    n_jobs: int | None = None,
    on_step: OnStep = ignore_step,
    **settings: Any,
) -> pd.DataFrame:
    """Mean `squared_error` on untouched held-out rows, after training the paper's round one with `noise` added.

    `levels` are standard deviations in the data's units; by default up to 16% of the rows' distance from their centre.
    """
    _check_counts(depth=[depth], width=[width], repeats=[repeats], steps=[steps])
    task = _with_dimension(_task(X, dim, settings))
    levels = [share * task.frame.scale for share in NOISE_SHARES] if levels is None else levels
    if not len(levels) or not all(0 <= level < np.inf for level in levels):
        raise InputError("Give at least one noise level, and none below zero.")
    work = partial(_paper_errors, task, repeats, steps)
    results = _spread_out(work, [(level, depth, width) for level in levels], "Noise {:.3g}", n_jobs, on_step)
    return _by_repeat(pd.DataFrame({"noise": levels}), "squared_error", [squared for _, squared in results])


def _task(X: Rows, dim: int | None, given: dict[str, Any]) -> Task:
    data = as_dataset(X)
    settings = Settings(dim, **given).resolved(data.points.shape[1])
    samples, frame, rows = prepare(data, settings)
    # Copies, since a view would carry all the rows to each worker.
    seen, held = (Samples(part.points[:_MOST_ROWS].clone()) for part in hold_out(samples, is_shape=False))
    return Task(seen, held, frame, len(rows), settings, ignore_step)


def _with_dimension(task: Task) -> Task:
    dim = task.settings.dim or local_spread(task.seen.points, task.seed).best_guess(len(task.frame.centre))
    return replace(task, settings=replace(task.settings, dim=dim))


def _check_counts(**lists: Sequence[int]) -> None:
    for name, values in lists.items():
        if not len(values) or not all(isinstance(value, int | np.integer) and value >= 1 for value in values):
            raise InputError(f"Give {name} in whole numbers from 1, not {list(values)}.")


def _spread_out(work: Callable[..., Any], runs: list, stage: str, n_jobs: int | None, on_step: OnStep) -> list:
    """In rounds, since not every back end can hand over results as they come."""
    if n_jobs == 0:
        raise InputError("n_jobs=0 would run nothing: give a number of processes, or -1 for one a core.")
    results: list = []
    with Parallel(n_jobs) as parallel, gpu_memory_errors():
        size = 2 * effective_n_jobs(n_jobs) - 1
        for start in range(0, len(runs), size):
            on_step(Step(stage.format(*runs[start]), start / len(runs)))
            results += parallel(delayed(work)(*run) for run in runs[start : start + size])
    return results


def _held_out_error(task: Task, spread: Spread, steps: int, dim: int, repeat: int) -> float:
    settings = replace(task.settings, random_state=(task.seed + repeat) % 2**32)
    chart = train_autoencoder(replace(task, settings=settings), dim, spread, steps)
    return float(np.sqrt(np.square(reconstruction_errors(chart, task.held.points)).mean())) * task.frame.scale


def _paper_errors(task: Task, repeats: int, steps: int, noise: float, depth: int, width: int) -> tuple[Any, Any]:
    size, scale = task.seen.points.shape[1], task.frame.scale
    added = torch.randn(task.seen.points.shape, generator=torch.Generator().manual_seed(task.seed)).to(task.seen.points)
    layers = (size, *[width] * depth, task.settings.dim or 1, *[width] * depth, size)
    mean, squared = round_one_errors(
        task.seen.points + added * noise / scale, task.held.points, layers, repeats, steps, task.seed
    )
    return mean * scale, squared * scale**2


def _by_repeat(runs: pd.DataFrame, name: str, values: list[np.ndarray]) -> pd.DataFrame:
    table = runs.merge(pd.DataFrame({"repeat": range(len(values[0]))}), how="cross")
    return table.assign(**{name: np.concatenate(values)})


def _elbow(errors: pd.Series, at_zero: float, size: int) -> int:
    """Where the curve lies farthest below its chord. With no coordinates all is missed, and with all of them none."""
    dims, values = np.r_[0, errors.index], np.r_[at_zero, errors]
    end = (size, 0.0) if dims[-1] == size - 1 else (dims[-1], values[-1])
    return int(dims[1:][(np.interp(dims, [0, end[0]], [at_zero, end[1]]) - values)[1:].argmax()])
