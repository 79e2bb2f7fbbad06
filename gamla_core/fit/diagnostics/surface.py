"""Judge a fitted surface on rows that it did not see, and say in words what is wrong with it."""

from dataclasses import replace

import numpy as np
from torch import Tensor

from gamla_core.fit.diagnostics.findings import held_out_report, residual_lengths, with_findings
from gamla_core.fit.surface.meshing import THIN_PLACES_ALLOWED, thin_places
from gamla_core.fit.task import Task
from gamla_core.geometry import differential, projection
from gamla_core.geometry.flags import is_sharp, outlier_distance
from gamla_core.meshes.measures import area_vectors, dot, face_areas, mean_stretch, signed_areas, unit
from gamla_core.model.control_mesh import ControlMesh
from gamla_core.model.manifold import Manifold
from gamla_core.model.report import Report

_SHAPE_PROBES = 1_500
_THICKEST = 0.2
_TOO_MANY_COMPONENTS = 60


def diagnose_surface(
    task: Task, manifold: Manifold, rows: int, noise: float, points: Tensor, suspects: Tensor
) -> Report:
    """`points` are the seen rows, then the held ones; `suspects` marks those that were left out as outliers."""
    task.tell("Checking the fit", 0.93)
    control_mesh, scale = manifold.control_mesh, task.frame.scale
    assert control_mesh is not None
    residuals, suspect = residual_lengths(manifold, task.held), suspects[len(task.seen) :].cpu().numpy()
    limit = outlier_distance(control_mesh, np.quantile(residuals if suspect.all() else residuals[~suspect], 0.95))
    residuals = residuals[~suspect | (residuals <= limit) | suspect.all()]
    outliers = (residual_lengths(manifold, points[suspects]) > limit).sum()
    noise = min(noise, float(np.sqrt(np.square(residuals).mean())))
    report = held_out_report(task, manifold, rows, residuals, noise, limit)
    report = replace(report, charts=int(control_mesh.charts.max()) + 1, strays=round(outliers * rows / len(points)))
    report = _with_shape(report, manifold, control_mesh)
    return with_findings(
        report,
        _faults(report, control_mesh, scale),
        _doubts(report, manifold, control_mesh, residuals),
        _remarks(report),
    )


def _with_shape(report: Report, manifold: Manifold, control_mesh: ControlMesh) -> Report:
    topology, some = control_mesh.topology, slice(None, None, len(control_mesh.cells) // _SHAPE_PROBES + 1)
    middles = manifold.tensor(control_mesh.vertices[control_mesh.cells[some]].mean(axis=1))
    feet = projection.project_to_level(manifold.equation, middles, control_mesh.spacing)
    at = projection.ClosestPoints(feet, projection.normals(manifold.equation, feet))
    curvatures = differential.principal_curvatures(manifold.equation, at)[0].cpu().numpy()
    coordinates = manifold.tensor(control_mesh.coordinates[control_mesh.corners[some]].mean(axis=1))
    areas = face_areas(control_mesh.vertices, control_mesh.cells[some])
    return replace(
        report,
        pieces=int(topology.components.max()) + 1,
        stretch=mean_stretch(differential.chart_scales(manifold, coordinates), areas),
        folds=int((signed_areas(control_mesh.coordinates, control_mesh.corners) <= 0).sum()),
        genus=int(topology.genus) if control_mesh.orientable else None,
        rims=len(topology.loops),
        sided=control_mesh.orientable,
        rounded_share=float(is_sharp(manifold, curvatures).mean()),
    )


def _faults(report: Report, control_mesh: ControlMesh, scale: float) -> dict[str, bool]:
    is_thick = report.p95 / scale > _THICKEST or (
        report.recipe == "auto" and report.p95 / scale > 4 * control_mesh.spacing
    )
    return {
        f"Only {report.coverage:.0%} of the points lie on the fitted surface: crop away clutter, or check that the "
        "points form a surface.": report.coverage < 0.8,
        "The points lie far from any one surface: they may fill a volume, so check the columns, or try another "
        "dimension.": is_thick,
        f"The surface fell apart into {report.pieces} pieces: the points are too sparse or too scattered, so crop "
        "away clutter or scan more densely.": min(report.pieces, report.rims or 0) >= _TOO_MANY_COMPONENTS,
    }


def _doubts(report: Report, manifold: Manifold, control_mesh: ControlMesh, residuals: np.ndarray) -> dict[str, bool]:
    remedy = "recipe='auto'" if report.recipe == "paper" else "charts='auto'"
    # Noise gives residuals of every size; two sheets taken for one give nearly the same residual everywhere.
    is_double = len(residuals) >= 100 and np.quantile(residuals, 0.25) > max(0.7 * np.quantile(residuals, 0.75), 1e-6)
    return {
        f"{1 - report.coverage:.0%} of the points lie off the fitted surface, on parts too small or too sparse to "
        "follow: colour by error to see them.": 0.8 <= report.coverage < 0.97,
        f"The charts fold at {report.folds} cells, where coordinates are not unique: try {remedy}.": bool(report.folds),
        f"The charts stretch lengths by {report.stretch or 0:.0%} on average: try {remedy}.": (report.stretch or 0)
        > 0.15,
        "Some parts are thinner or sharper than the spacing of the points, so the number of holes and handles may be "
        "wrong: scan them more densely.": _is_unresolved(manifold, control_mesh),
        "The surface is rough at the scale of the points' spacing, so it may be following noise, or two sheets at "
        "once: denoise it first, or crop to one sheet.": (report.rounded_share or 0) > 0.25,
        "The points seem to lie on two sheets, too close to tell apart, and the fit runs between them: scan more "
        "densely, or crop to one side.": bool(is_double),
    }


def _is_unresolved(manifold: Manifold, control_mesh: ControlMesh) -> bool:
    """Whether the control mesh is crowded by thin parts, or often faces another way than R."""
    vertices, faces = control_mesh.vertices, control_mesh.cells
    slopes = manifold.equation.linearize(manifold.tensor(vertices[faces].mean(axis=1)))[1][:, 0].cpu().numpy()
    agreement = dot(unit(slopes), unit(area_vectors(vertices, faces)))
    turned = ((agreement if control_mesh.orientable else np.abs(agreement)) < 0).sum()
    return bool(max(turned, thin_places(vertices, faces, control_mesh.spacing)) > THIN_PLACES_ALLOWED)


def _remarks(report: Report) -> dict[str, bool]:
    return {
        "The surface has no sides, like a Möbius strip: distances are unsigned.": report.sided is False,
        f"{report.strays:,} stray points were left out.": report.strays > 1,
        f"Sharp edges and tight bends were rounded on {report.rounded_share or 0:.1%} of the surface: colour by "
        "'sharp' to see where.": (report.rounded_share or 0) > 0.005,
    }
