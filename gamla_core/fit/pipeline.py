"""From a data set to a manifold with its report, by whichever recipe suits."""

import time
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gamla_core.anomalies.calibration import calibrated
from gamla_core.dataset import Dataset
from gamla_core.errors import InputError
from gamla_core.fit.autoencoder import fit_autoencoder
from gamla_core.fit.curve import fit_curve
from gamla_core.fit.diagnostics.findings import diagnose_autoencoder, with_wild_values
from gamla_core.fit.diagnostics.surface import diagnose_surface
from gamla_core.fit.paper import fit_paper
from gamla_core.fit.preparation import frame_for, held_count, is_wild, shuffled_points, training_rows
from gamla_core.fit.settings import asked_dimension, check_settings
from gamla_core.fit.surface import find_control_mesh, fit_surface
from gamla_core.fit.task import Task
from gamla_core.model.manifold import Manifold
from gamla_core.numerics.devices import choose_device, gpu_memory_errors
from gamla_core.pointcloud.dimension import Spread, local_spread, principal_axes
from gamla_core.pointcloud.noise_estimation import estimate_scales
from gamla_core.pointcloud.outliers import find_outliers
from gamla_core.progress import OnStep, Step

_FEWEST_ROWS = 5
_FEWEST_FOR_A_CURVE, _FEWEST_FOR_A_SURFACE = 40, 100
_MOST_CURVES = 8
# A table's false alarms are set on its held-out rows, so it spares more of them; images need theirs to learn from.
_HELD_OF_SHAPES, _HELD_OF_TABLES, _HELD_OF_WIDE_ROWS = 0.04, 0.25, 0.08
_WIDE = 64
_INLIERS_OF_TABLES, _INLIERS_OF_WIDE_ROWS = 6_000, 2_000
_FLAT = 1e-6


def fit_manifold(data: Dataset, on_step: OnStep, **settings: Any) -> Manifold:
    """The keywords are `Gamla`'s settings."""
    started = time.perf_counter()
    on_step(Step("Looking at the data", 0.02))
    with gpu_memory_errors():
        task, rows = prepare(data, on_step, **settings)
        manifold = _solve(task, len(rows), settings["standardize"], is_mesh=data.faces is not None)
        count = _INLIERS_OF_WIDE_ROWS if rows.shape[1] > _WIDE else _INLIERS_OF_TABLES
        sample = rows[np.random.default_rng(task.seed).choice(len(rows), min(count, len(rows)), replace=False)]
        manifold = calibrated(manifold, _held_by(manifold, task), manifold.tensor(task.frame.enter(sample)))
    assert manifold.report is not None
    report = manifold.report
    if not manifold.is_shape and data.faces is None and data.image_shape is None:
        report = with_wild_values(report, rows, int(data.valid.sum()) - len(rows), data.column_names)
    report = replace(report, seconds=time.perf_counter() - started, dim_estimated=task.dim is None)
    on_step(Step("Done", 1.0, report.rms))
    return replace(manifold, report=report, names=data.names, image_shape=data.image_shape, unit=data.unit)


def prepare(data: Dataset, on_step: OnStep, **settings: Any) -> tuple[Task, np.ndarray]:
    """The checked task, with a table's share of rows held out, and the usable rows that it was drawn from."""
    check_settings(settings)
    standardize, device, seed = (settings.pop(name) for name in ("standardize", "device", "random_state"))
    settings["dim"] = asked_dimension(settings["dim"], settings["recipe"], settings["layers"], data.points.shape[1])
    seed = int(np.random.default_rng().integers(2**32) if seed is None else seed)
    rng = np.random.default_rng(seed)
    rows = training_rows(data, rng)
    _check_count(len(rows), "complete", settings["dim"])
    usable = rows[~is_wild(rows, standardize)] if standardize or rows.shape[1] > 3 else rows
    frame = frame_for(usable, standardize)
    points = shuffled_points(usable, frame, choose_device(device), rng)
    _check_count(len(points), "distinct", settings["dim"])
    held = held_count(len(points), _HELD_OF_WIDE_ROWS if points.shape[1] > _WIDE else _HELD_OF_TABLES)
    return Task(points[:-held], points[-held:], frame, seed=seed, on_step=on_step, **settings), usable


def _solve(task: Task, rows: int, standardized: bool, is_mesh: bool) -> Manifold:
    size, count = task.seen.shape[1], len(task.seen) + len(task.held)
    is_geometry, could_be_surface = size <= 3 and not standardized, size == 3 and count >= _FEWEST_FOR_A_SURFACE
    if is_geometry and could_be_surface and (task.dim or 2 * is_mesh) == 2:
        _checked_dimension(task, 2)
        return _solve_surface(_as_shape(task), rows)
    spread = local_spread(task.seen, task.seed)
    dim = _checked_dimension(task, task.dim or spread.best_guess(size))
    is_shape = is_geometry or spread.evident == dim
    if is_shape and dim == 2 and could_be_surface:
        return _solve_surface(_as_shape(task), rows)
    could_be_curve = is_shape and dim == 1 and count >= _FEWEST_FOR_A_CURVE and task.recipe == "auto"
    curve = fit_curve(_as_shape(task), rows, spread) if could_be_curve else None
    if curve is None:
        return _train(task, rows, dim, spread)
    is_tangled = curve.report and (curve.report.pieces > _MOST_CURVES or curve.report.verdict != "good")
    if task.dim is None and could_be_surface and is_tangled:
        # A line scanner covers a surface with many separate profiles.
        with suppress(InputError):
            surface = _solve_surface(_as_shape(task), rows)
            return surface if surface.report and surface.report.verdict == "good" else curve
    return curve


def _solve_surface(task: Task, rows: int) -> Manifold:
    both = torch.cat([task.seen, task.held])
    scales = estimate_scales(both, 2, seed=task.seed)
    suspects = find_outliers(both, 2, scales=scales, seed=task.seed)
    points = task.seen[~suspects[: len(task.seen)]]
    if task.recipe == "paper":
        manifold = fit_paper(
            replace(task, seen=points), 2, find_control_mesh(replace(task, charts=1), points, scales)[1]
        )
    else:
        manifold = fit_surface(task, points, scales)
    return replace(manifold, report=diagnose_surface(task, manifold, rows, scales.noise, both, suspects))


def _train(task: Task, rows: int, dim: int, spread: Spread) -> Manifold:
    manifold = fit_paper(task, dim) if task.recipe == "paper" else fit_autoencoder(task, dim, spread)
    return replace(manifold, report=diagnose_autoencoder(task, manifold, rows, spread))


def _as_shape(task: Task) -> Task:
    """The task with fewer rows held out."""
    points = torch.cat([task.seen, task.held])
    held = held_count(len(points), _HELD_OF_SHAPES)
    return replace(task, seen=points[:-held], held=points[-held:])


def _held_by(manifold: Manifold, task: Task) -> Tensor:
    count = held_count(len(task.seen) + len(task.held), _HELD_OF_SHAPES)
    return task.held if manifold.control_mesh is None else task.held[-count:]


def _check_count(count: int, which: str, dim: int | None) -> None:
    least = _FEWEST_ROWS + 2 * ((dim or 1) - 1)
    if count < least:
        counted = f"{count} sample{'s' * (count != 1)}"
        asked = f" of dimension {dim}" if dim else ""
        raise InputError(f"A manifold{asked} needs at least {least} {which} rows, but the data has only {counted}.")


def _checked_dimension(task: Task, dim: int) -> int:
    """`dim`, if the rows span that many directions; an estimate is lowered to those that they do."""
    spreads = principal_axes(task.seen - task.seen[0], dim)[1]
    spanned = int((spreads > _FLAT * spreads[0]).sum())
    if spanned < dim and task.dim is not None:
        place = {1: "on one line", 2: "in one plane"}.get(spanned, f"in a flat space of dimension {spanned}")
        raise InputError(f"The points all lie {place}, so they form nothing of dimension {dim}: use dim={spanned}.")
    return min(dim, spanned)
