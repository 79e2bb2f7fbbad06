"""The paper's studies: the dimension test (Fig. 9), and how structure and noise bear on round one (Fig. 11).

Runs go through joblib, so `n_jobs` or a `joblib.parallel_config` with a Dask or Ray back end spreads them. Each
table ends with columns that hold its settings.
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

from gamla_core.dataset import Dataset
from gamla_core.errors import InputError
from gamla_core.fit.autoencoder import reconstruction_errors, train_autoencoder
from gamla_core.fit.preparation import hold_out, prepare
from gamla_core.fit.settings import Settings
from gamla_core.fit.task import Task
from gamla_core.numerics import limits
from gamla_core.numerics.devices import gpu_memory_errors
from gamla_core.numerics.threads import one_blas_thread
from gamla_core.pointcloud.dimension import Spread, local_spread, principal_axes
from gamla_core.pointcloud.samples import Samples
from gamla_core.progress import OnStep, Step, ignore_step
from gamla_core.rows import Rows, as_dataset
from gamla_core.studies.round_one import round_one_errors

DEPTHS = (1, 2, 3, 4)
WIDTHS = (6, 12, 18, 36)
NOISE_SHARES = (0.0, 0.01, 0.02, 0.04, 0.08, 0.16)
_MOST_DIMS = 9
_MOST_ROWS = 20_000
# On clean data the error goes on falling past the true dimension, but below this share of the spread it says nothing.
_NEGLIGIBLE = 0.05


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
    limits.DIMENSION.check_each(dims=dims)
    _check_effort(repeats, steps, n_jobs)
    data, dims = as_dataset(X), None if dims is None else list(dims)
    task = _task(data, max(dims) if dims else None, settings)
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
    table["elbow"] = table["dim"] == _elbow(means, total**0.5, size)
    return _with_settings(table, data, task, steps=steps)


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
    limits.DEPTH.check_each(depths=depths)
    limits.WIDTH.check_each(widths=widths)
    _check_effort(repeats, steps, n_jobs)
    data = as_dataset(X)
    task, runs = _with_dimension(_task(data, dim, settings)), list(product(depths, widths))
    limits.check_networks(_layers(task, max(depths), max(widths)), repeats)
    work = partial(_paper_errors, task, repeats, steps, 0.0)
    results = _spread_out(work, runs, "Depth {}, width {}", n_jobs, on_step)
    table = _by_repeat(pd.DataFrame(runs, columns=["depth", "width"]), "error", [mean for mean, _ in results])
    return _with_settings(table, data, task, dim=task.settings.dim, steps=steps)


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
    limits.LENGTH_OR_ZERO.check_each(levels=levels)
    limits.DEPTH.check(depth=depth)
    limits.WIDTH.check(width=width)
    _check_effort(repeats, steps, n_jobs)
    data = as_dataset(X)
    task = _with_dimension(_task(data, dim, settings))
    limits.check_networks(_layers(task, depth, width), repeats)
    levels = [share * task.frame.scale for share in NOISE_SHARES] if levels is None else levels
    work = partial(_paper_errors, task, repeats, steps)
    results = _spread_out(work, [(level, depth, width) for level in levels], "Noise {:.3g}", n_jobs, on_step)
    table = _by_repeat(pd.DataFrame({"noise": levels}), "squared_error", [squared for _, squared in results])
    return _with_settings(table, data, task, depth=depth, width=width, dim=task.settings.dim, steps=steps)


def _check_effort(repeats: int, steps: int, n_jobs: int | None) -> None:
    limits.REPEATS.check(repeats=repeats)
    limits.TRAINING_STEPS.check(steps=steps)
    limits.JOBS.check(n_jobs=n_jobs)
    if n_jobs == 0:
        raise InputError("n_jobs=0 would run nothing: give a number of processes, or -1 for one a core.")


def _task(data: Dataset, dim: int | None, given: dict[str, Any]) -> Task:
    settings = Settings(dim, **given).resolved(data)
    samples, frame, rows = prepare(data, settings)
    # Copies, since a view would carry all the rows to each worker.
    seen, held = (Samples(part.points[:_MOST_ROWS].clone()) for part in hold_out(samples, is_shape=False))
    return Task(seen, held, frame, len(rows), settings, ignore_step)


def _with_dimension(task: Task) -> Task:
    dim = task.settings.dim or local_spread(task.seen.points, task.seed).best_guess(len(task.frame.centre))
    return replace(task, settings=replace(task.settings, dim=dim))


def _with_settings(table: pd.DataFrame, data: Dataset, task: Task, **given: Any) -> pd.DataFrame:
    """A column for each setting, so that a saved table says how it was made."""
    standardized = bool(task.settings.standardize)
    unit = {"unit": data.unit} if data.unit and not standardized else {}
    return table.assign(**given, standardized=standardized, seed=task.seed, **unit)


@one_blas_thread()
def _spread_out(work: Callable[..., Any], runs: list, stage: str, n_jobs: int | None, on_step: OnStep) -> list:
    """In rounds, since not every back end can hand over results as they come."""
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
    scale, layers = task.frame.scale, _layers(task, depth, width)
    added = torch.randn(task.seen.points.shape, generator=torch.Generator().manual_seed(task.seed)).to(task.seen.points)
    mean, squared = round_one_errors(
        task.seen.points + added * noise / scale, task.held.points, layers, repeats, steps, task.seed
    )
    return mean * scale, squared * scale**2


def _layers(task: Task, depth: int, width: int) -> tuple[int, ...]:
    side = (len(task.frame.centre), *[width] * depth)
    return (*side, task.settings.dim or 1, *reversed(side))


def _by_repeat(runs: pd.DataFrame, name: str, values: list[np.ndarray]) -> pd.DataFrame:
    table = runs.merge(pd.DataFrame({"repeat": range(len(values[0]))}), how="cross")
    return table.assign(**{name: np.concatenate(values)})


def _elbow(errors: pd.Series, at_zero: float, size: int) -> int:
    """Where the error for each direction left out lies farthest below its chord, on a log scale.

    Past the true dimension that error is the noise, and level, so the curve is continued level for one more step.
    """
    dims = np.r_[0, errors.index]
    each = np.r_[at_zero, errors] / np.sqrt(size - dims)
    heights = np.log(each + _NEGLIGIBLE * each[0])
    chord = np.interp(dims, [0, 2 * dims[-1] - dims[-2]], heights[[0, -1]])
    return int(dims[1:][(chord - heights)[1:].argmax()])
