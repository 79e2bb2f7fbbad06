"""From a data set to a manifold with its report, by whichever recipe suits."""

import time
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from gamla_core.anomalies.calibration import calibrated
from gamla_core.dataset import COLOR_NAMES, Dataset
from gamla_core.errors import InputError, counted
from gamla_core.fit.autoencoder import fit_autoencoder
from gamla_core.fit.conditioning import Conditioned, RawScan, condition
from gamla_core.fit.curve import fit_curve, forms_curve
from gamla_core.fit.diagnostics.findings import Finding, with_findings
from gamla_core.fit.diagnostics.surface import diagnose_mesh, diagnose_surface
from gamla_core.fit.diagnostics.table import diagnose_table, with_extreme_values
from gamla_core.fit.graph import fit_atlas
from gamla_core.fit.mesh import fit_mesh, repaired
from gamla_core.fit.paper import fit_paper, teachers_task
from gamla_core.fit.preparation import WIDE, hold_out, prepare
from gamla_core.fit.settings import Settings
from gamla_core.fit.surface import fit_smooth_surface, fit_surface
from gamla_core.fit.surface.walls import find_walls
from gamla_core.fit.task import Task
from gamla_core.geometry.applicability import require
from gamla_core.geometry.pieces import piece_of_points
from gamla_core.model.manifold import Manifold
from gamla_core.model.report import Report
from gamla_core.model.scan import Scan
from gamla_core.numerics.devices import gpu_memory_errors
from gamla_core.pointcloud.dimension import Spread, local_spread, principal_axes
from gamla_core.pointcloud.given_normals import flaw_of_normals, one_side
from gamla_core.pointcloud.noise_estimation import estimate_scales
from gamla_core.pointcloud.outliers import find_outliers, missing_returns
from gamla_core.pointcloud.samples import Samples
from gamla_core.progress import OnStep, Step
from gamla_core.wording import percent

_FEWEST_FOR_A_CURVE, _FEWEST_FOR_A_SURFACE = 40, 100
_INLIERS_OF_TABLES, _INLIERS_OF_WIDE_ROWS = 6_000, 2_000
_FLAT = 1e-6
_FLAWS = {
    "missing": "many of them are zero or missing",
    "nonsense": "they do not stand at right angles to the surface",
    "unoriented": "they do not all point to the same side",
}


def fit_manifold(data: Dataset, settings: Settings, on_step: OnStep) -> Manifold:
    started, settings = time.perf_counter(), settings.resolved(data)
    if settings.keep_pieces is None:
        manifold = _fit_rows(data, settings, on_step)
    else:
        manifold = _fit_kept_pieces(data, settings, on_step)
    assert manifold.report is not None
    report = replace(manifold.report, seconds=time.perf_counter() - started, dim_estimated=settings.dim is None)
    on_step(Step("Done", 1.0, report.rms))
    return replace(manifold, report=report)


def _fit_kept_pieces(data: Dataset, settings: Settings, on_step: OnStep) -> Manifold:
    """The whole is fitted to number its pieces, and then the rows of the kept ones, which get all of the detail."""

    def half(start: float) -> OnStep:
        return lambda step: on_step(replace(step, fraction=start + step.fraction / 2))

    whole, kept = _fit_rows(data, replace(settings, keep_pieces=None), half(0)), settings.kept_pieces
    assert whole.report is not None and kept
    require(whole, "pieces")
    if kept[-1] >= whole.report.pieces:
        raise InputError(
            f"Piece {kept[-1]} cannot be kept: the surface has {counted(whole.report.pieces, 'piece')}, numbered "
            "from 0. Fit it whole to list them."
        )
    is_kept = data.valid.copy()
    is_kept[data.valid] = np.isin(piece_of_points(whole, whole.frame.enter(data.points[data.valid])), kept)
    manifold = _fit_rows(data.take(is_kept), replace(settings, dim=2), half(0.5))
    assert manifold.report is not None
    text = (
        f"{len(kept)} of {counted(whole.report.pieces, 'piece')} {'was' if len(kept) == 1 else 'were'} kept, with "
        f"{percent(is_kept.sum() / data.valid.sum())} of the points. The figures are of those points."
    )
    return replace(manifold, report=with_findings(manifold.report, [Finding("kept_pieces", "good", text)]))


def _fit_rows(data: Dataset, settings: Settings, on_step: OnStep) -> Manifold:
    on_step(Step("Looking at the data", 0.02))
    with gpu_memory_errors():
        is_in_space = data.points.shape[1] == 3 and not settings.standardize
        may_be_surface, is_cloud = is_in_space and settings.dim in (None, 2), data.faces is None
        mesh, findings = repaired(data) if may_be_surface and not is_cloud and settings.recipe == "auto" else (None, [])
        is_missing = missing_returns(data.points) if is_in_space and is_cloud else np.zeros(0, dtype=bool)
        samples, frame, rows = prepare(data.take(~is_missing) if is_missing.any() else mesh or data, settings)
        task = Task(*hold_out(samples, True), frame, len(rows), settings, on_step, data.unit)
        if mesh is None:
            manifold, task = _fit_points(task, samples, may_be_scan=may_be_surface and is_cloud)
        else:
            manifold = _fit_mesh(task, mesh)
        count = _INLIERS_OF_WIDE_ROWS if rows.shape[1] > WIDE else _INLIERS_OF_TABLES
        some = rows[np.random.default_rng(task.seed).choice(len(rows), min(count, len(rows)), replace=False)]
        manifold = calibrated(manifold, task.held.points, manifold.tensor(frame.enter(some)))
    assert manifold.report is not None
    report = _with_missing_returns(with_findings(manifold.report, findings), int(is_missing.sum()))
    if not manifold.is_shape and data.faces is None and data.image_shape is None:
        report = with_extreme_values(report, rows, int(data.valid.sum()) - len(rows), data.column_names)
    has_colours = manifold.is_shape and manifold.dim == 2 and set(COLOR_NAMES) <= set(data.attributes)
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


def _fit_points(task: Task, samples: Samples, *, may_be_scan: bool) -> tuple[Manifold, Task]:
    """Also the task as it was fitted, since a table holds out other rows than a shape."""
    scan = RawScan.of(task) if may_be_scan and _could_be_surface(*samples.points.shape) else RawScan.plain(task)
    is_surface = samples.rows is None or bool(scan.lines and scan.lines.is_surface)
    sheets = samples.points[~scan.is_clutter] if scan.is_clutter.any() else samples.points
    dim, is_shape, spread = _dimension(sheets, task.settings, is_surface)
    if is_shape and dim == 2:
        return _fit_surface(task, scan), task
    seen, held = hold_out(samples, is_shape)
    task = replace(task, seen=seen, held=held)
    return _fit_other(task, dim, is_shape, spread), task


def _with_missing_returns(report: Report, count: int) -> Report:
    if not count:
        return report
    text = f"{counted(count, 'row')} of zeros or other codes, written where a scanner saw nothing, count as strays."
    report = replace(report, rows=report.rows + count, strays=report.strays + count)
    return with_findings(report, [Finding("missing_returns", "good", text)])


def _dimension(points: Tensor, settings: Settings, is_surface: bool) -> tuple[int, bool, Spread | None]:
    """The dimension; whether to fit a curve or surface rather than an autoencoder; and the spread, if it was needed."""
    size = points.shape[1]
    is_geometry, could_be_surface = size <= 3 and not settings.standardize, _could_be_surface(*points.shape)
    if is_geometry and could_be_surface and (settings.dim or 2 * is_surface) == 2:
        _spanned(points, 2, settings)
        return 2, True, None
    spread = local_spread(points, settings.seed)
    may_be_curve = not is_geometry and settings.dim in (None, 1) and settings.recipe == "auto"
    if settings.guide is not None or (may_be_curve and forms_curve(points)):
        return 1, True, spread
    dim = _spanned(points, settings.dim or spread.best_guess(size), settings)
    could_be_curve = len(points) >= _FEWEST_FOR_A_CURVE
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


def _fit_other(task: Task, dim: int, is_shape: bool, spread: Spread | None) -> Manifold:
    assert spread is not None
    if task.settings.smoothness is not None:
        raise InputError(
            "smoothness is for surfaces in space, and these points form none: leave it out, or give dim=2."
        )
    is_paper = task.settings.recipe == "paper"
    own = teachers_task(task) if is_paper else task
    curve = fit_curve(own) if is_shape else None
    if curve and not is_paper:
        return curve
    manifold = curve or fit_atlas(own) or fit_autoencoder(own, dim, spread)
    manifold = fit_paper(task, manifold) if is_paper else manifold
    return replace(manifold, report=diagnose_table(task, manifold, spread))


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


def _fit_surface(task: Task, scan: RawScan) -> Manifold:
    task, findings = _with_sound_normals(task)
    walls = None if scan.lines or task.settings.smoothness else find_walls(task.seen)
    points = condition(task, scan) if walls is None else _with_walls(task)
    inliers = replace(task, seen=points.samples)
    if task.settings.recipe == "paper":
        manifold = fit_paper(inliers, fit_smooth_surface(teachers_task(inliers), points.scales))
    else:
        manifold = fit_surface(inliers, points.scales, walls)
    report = diagnose_surface(task, manifold, points.noise, points.suspects, points.loudest)
    return replace(manifold, report=with_findings(report, [*findings, *points.findings]))


def _with_walls(task: Task) -> Conditioned:
    """The two sides of a thin wall would pass for noise, so it is measured on one."""
    scales = replace(estimate_scales(one_side(task.seen), 2, seed=task.seed), wall=True)
    suspects = find_outliers(torch.cat([task.seen.points, task.held.points]), 2, scales=scales, seed=task.seed)
    return Conditioned(task.seen[~suspects[: len(task.seen)]], scales, suspects, scales.noise)
