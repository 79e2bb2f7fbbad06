"""From a data set to a manifold with its report, by whichever recipe suits."""

import time
from contextlib import suppress
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from gamla_core.anomalies.calibration import calibrated
from gamla_core.dataset import COLOR_NAMES, Dataset
from gamla_core.errors import InputError
from gamla_core.fit.autoencoder import fit_autoencoder
from gamla_core.fit.curve import fit_curve
from gamla_core.fit.diagnostics.findings import Finding, with_findings
from gamla_core.fit.diagnostics.surface import diagnose_mesh, diagnose_surface
from gamla_core.fit.diagnostics.table import diagnose_autoencoder, with_extreme_values
from gamla_core.fit.mesh import fit_mesh, repaired
from gamla_core.fit.paper import fit_paper
from gamla_core.fit.preparation import WIDE, hold_out, prepare
from gamla_core.fit.settings import Settings
from gamla_core.fit.surface import find_control_mesh, fit_surface
from gamla_core.fit.surface.walls import find_walls
from gamla_core.fit.task import Task
from gamla_core.model.manifold import Manifold
from gamla_core.model.scan import Scan
from gamla_core.numerics.devices import gpu_memory_errors
from gamla_core.pointcloud.dimension import Spread, local_spread, principal_axes
from gamla_core.pointcloud.given_normals import flaw_of_normals, one_side
from gamla_core.pointcloud.noise_estimation import estimate_scales
from gamla_core.pointcloud.outliers import find_outliers
from gamla_core.progress import OnStep, Step

_FEWEST_FOR_A_CURVE, _FEWEST_FOR_A_SURFACE = 40, 100
_MOST_CURVES = 8
_INLIERS_OF_TABLES, _INLIERS_OF_WIDE_ROWS = 6_000, 2_000
_FLAT = 1e-6
_FLAWS = {
    "missing": "many of them are zero or missing",
    "nonsense": "they do not stand at right angles to the surface",
    "unoriented": "they do not all point to the same side",
}


def fit_manifold(data: Dataset, settings: Settings, on_step: OnStep) -> Manifold:
    started = time.perf_counter()
    on_step(Step("Looking at the data", 0.02))
    with gpu_memory_errors():
        settings = settings.resolved(data)
        is_mesh = data.faces is not None and data.points.shape[1] == 3
        is_solved = settings.recipe == "auto" and settings.dim in (None, 2) and not settings.standardize
        mesh, findings = repaired(data) if is_mesh and is_solved else (None, [])
        samples, frame, rows = prepare(data if mesh is None else mesh, settings)
        dim, is_shape, spread = _dimension(samples.points, settings, is_mesh=samples.rows is None)
        task = Task(*hold_out(samples, is_shape), frame, len(rows), settings, on_step)
        manifold = _fit(task, dim, is_shape, spread) if mesh is None else _fit_mesh(task, mesh)
        count = _INLIERS_OF_WIDE_ROWS if rows.shape[1] > WIDE else _INLIERS_OF_TABLES
        some = rows[np.random.default_rng(task.seed).choice(len(rows), min(count, len(rows)), replace=False)]
        manifold = calibrated(manifold, task.held.points, manifold.tensor(frame.enter(some)))
    assert manifold.report is not None
    report = with_findings(manifold.report, findings)
    if not manifold.is_shape and data.faces is None and data.image_shape is None:
        report = with_extreme_values(report, rows, int(data.valid.sum()) - len(rows), data.column_names)
    report = replace(report, seconds=time.perf_counter() - started, dim_estimated=settings.dim is None)
    has_colours = manifold.is_shape and manifold.dim == 2 and set(COLOR_NAMES) <= set(data.attributes)
    on_step(Step("Done", 1.0, report.rms))
    return replace(
        manifold,
        report=report,
        names=data.names,
        image_shape=data.image_shape,
        unit=data.unit,
        crs=data.crs,
        source=data.source,
        scan=Scan.of(data, frame.enter(data.points)).to_keep() if has_colours else None,
    )


def _dimension(points: Tensor, settings: Settings, is_mesh: bool) -> tuple[int, bool, Spread | None]:
    """The dimension; whether to fit a curve or surface rather than an autoencoder; and the spread, if it was needed."""
    size = points.shape[1]
    is_geometry, could_be_surface = size <= 3 and not settings.standardize, _could_be_surface(*points.shape)
    if is_geometry and could_be_surface and (settings.dim or 2 * is_mesh) == 2:
        _spanned(points, 2, settings)
        return 2, True, None
    spread = local_spread(points, settings.seed)
    dim = _spanned(points, settings.dim or spread.best_guess(size), settings)
    could_be_curve = len(points) >= _FEWEST_FOR_A_CURVE and settings.recipe == "auto"
    has_recipe = (dim == 1 and could_be_curve) or (dim == 2 and could_be_surface)
    return dim, has_recipe and (is_geometry or spread.evident == dim), spread


def _could_be_surface(count: int, size: int) -> bool:
    return size == 3 and count >= _FEWEST_FOR_A_SURFACE


def _spanned(points: Tensor, dim: int, settings: Settings) -> int:
    """`dim`, if the points span that many directions; an estimate is lowered to those that they do."""
    spreads = principal_axes(points - points[0], dim)[1]
    spanned = int((spreads > _FLAT * spreads[0]).sum())
    if spanned < dim and settings.dim is not None:
        place = {1: "on one line", 2: "in one plane"}.get(spanned, f"in a flat space of dimension {spanned}")
        raise InputError(f"The points all lie {place}, so they form nothing of dimension {dim}: use dim={spanned}.")
    return min(dim, spanned)


def _fit(task: Task, dim: int, is_shape: bool, spread: Spread | None) -> Manifold:
    if is_shape and dim == 2:
        return _fit_surface(task)
    assert spread is not None
    curve = fit_curve(task, spread) if is_shape else None
    if curve is None:
        manifold = fit_paper(task, dim) if task.settings.recipe == "paper" else fit_autoencoder(task, dim, spread)
        return replace(manifold, report=diagnose_autoencoder(task, manifold, spread))
    is_tangled = curve.report and (curve.report.pieces > _MOST_CURVES or curve.report.verdict != "good")
    could_be_surface = _could_be_surface(len(task.seen) + len(task.held), curve.ambient_dim)
    if task.settings.dim is None and could_be_surface and is_tangled:
        # A line scanner covers a surface with many separate profiles.
        with suppress(InputError):
            surface = _fit_surface(task)
            return surface if surface.report and surface.report.verdict == "good" else curve
    return curve


def _fit_mesh(task: Task, mesh: Dataset) -> Manifold:
    manifold = fit_mesh(task, mesh)
    return replace(manifold, report=diagnose_mesh(task, manifold))


def _with_sound_normals(task: Task) -> tuple[Task, list[Finding]]:
    """The task, without its normals if they cannot be trusted; and what to say of that."""
    flaw = None if task.seen.normals is None else flaw_of_normals(task.seen)
    if flaw is None:
        return task, []
    text = f"The normals that came with the points were set aside, because {_FLAWS[flaw]}."
    seen, held = (replace(part, normals=None) for part in (task.seen, task.held))
    return replace(task, seen=seen, held=held), [Finding(f"normals_{flaw}", "good", text)]


def _fit_surface(task: Task) -> Manifold:
    task, findings = _with_sound_normals(task)
    both, walls = torch.cat([task.seen.points, task.held.points]), find_walls(task.seen)
    scales = estimate_scales(both if walls is None else one_side(task.seen), 2, seed=task.seed)
    scales = replace(scales, wall=scales.wall or walls is not None)
    suspects = find_outliers(both, 2, scales=scales, seed=task.seed)
    inliers = replace(task, seen=task.seen[~suspects[: len(task.seen)]])
    if task.settings.recipe == "paper":
        whole = replace(inliers, settings=replace(task.settings, charts=1))
        manifold = fit_paper(inliers, 2, find_control_mesh(whole, scales))
    else:
        manifold = fit_surface(inliers, scales, walls)
    return replace(manifold, report=with_findings(diagnose_surface(task, manifold, scales.noise, suspects), findings))
