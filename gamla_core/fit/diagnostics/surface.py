"""Diagnostics of a fitted surface."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist
from torch import Tensor

from gamla_core.fit.diagnostics.findings import Finding, coverage_findings, with_findings
from gamla_core.fit.diagnostics.held_out import held_out_report, residual_lengths
from gamla_core.fit.diagnostics.missing import missing_findings
from gamla_core.fit.diagnostics.network import network_findings
from gamla_core.fit.surface import meshing
from gamla_core.fit.task import Task
from gamla_core.geometry import differential, projection
from gamla_core.geometry.flags import is_sharp, outlier_distance
from gamla_core.geometry.newton import project_to_level
from gamla_core.geometry.quantities import quantities
from gamla_core.meshes.measures import area_vectors, dot, edge_lengths, face_areas, mean_stretch, signed_areas, unit
from gamla_core.meshes.topology import link_matrix
from gamla_core.model.control_mesh import ControlMesh
from gamla_core.model.manifold import Manifold
from gamla_core.model.report import Report
from gamla_core.numerics.blocks import together
from gamla_core.pointcloud.noise_estimation import layered_share

# The width is in spacings.
_CRACK_PROBES, _CRACK_WIDTH, _CRACKED_SHARE = 100, 1.5, 0.3
_SHAPE_PROBES = 1_500
_THICKEST = 0.2
# The 95th percentile of the residuals over their median; 2.9 for normal noise.
_WIDEST_TAIL = 6
# In spacings of the control mesh.
_NEGLIGIBLE = 0.015
_SOME_LAYERED = 0.25
_TOO_MANY_COMPONENTS, _MAIN_PIECES = 60, 3
# A share of the largest.
_SMALL_PIECE = 0.05


def diagnose_surface(task: Task, manifold: Manifold, noise: float, suspects: Tensor, loudest: float) -> Report:
    """`suspects` marks the seen rows, and then the held ones, that looked like outliers.

    `noise` is the usual one and `loudest` the greatest, if it varies; both are in the frame.
    """
    task.tell("Checking the fit", 0.93)
    control_mesh, points = manifold.control_mesh, torch.cat([task.seen.points, task.held.points])
    assert control_mesh is not None
    residuals, suspect = residual_lengths(manifold, task.held.points), suspects[len(task.seen) :].cpu().numpy()
    usual = residuals if suspect.all() else residuals[~suspect]
    # Where over 5% of the rows were missed, the 95th percentile is one of theirs; the median is not.
    limit = outlier_distance(control_mesh, min(np.quantile(usual, 0.95), _WIDEST_TAIL * np.median(usual)))
    limit = max(limit, _WIDEST_TAIL * loudest)
    report, is_inlier = held_out_report(task, manifold, residuals, limit), residuals <= limit
    outliers = (residual_lengths(manifold, points[suspects]) > limit).sum()
    report = replace(
        report,
        noise=min(noise * task.frame.scale, report.inlier_rms),
        coverage=float(is_inlier[is_inlier | ~suspect].mean()),
        strays=round(outliers * task.rows / len(points)),
    )
    p95 = max(report.inlier_p95 / task.frame.scale, 2 * loudest)
    report, missing = together(
        partial(_with_shape, report, manifold, control_mesh),
        partial(list, missing_findings(manifold, points, limit, p95)),
    )
    findings = (
        *_misfit_findings(report, manifold, control_mesh),
        *_shape_findings(report, control_mesh),
        *(network_findings(report, manifold) if report.recipe == "paper" else ()),
    )
    # Given normals have kept the two sides of a wall apart.
    is_parted = control_mesh.graded and task.seen.normals is not None
    layers = () if loudest or is_parted else _layer_findings(task, residuals[is_inlier], noise, control_mesh.spacing)
    return with_findings(report, [*findings, *layers, *missing])


def diagnose_mesh(task: Task, manifold: Manifold) -> Report:
    """A mesh is its own model, so only the charts can be at fault."""
    task.tell("Checking the fit", 0.93)
    residuals = residual_lengths(manifold, task.held.points)
    report = held_out_report(task, manifold, residuals, outlier_distance(manifold.mesh, 0.0))
    report = _with_shape(replace(report, noise=0.0), manifold, manifold.mesh)
    return with_findings(report, _chart_findings(report))


def _with_shape(report: Report, manifold: Manifold, control_mesh: ControlMesh) -> Report:
    topology, some = control_mesh.topology, slice(None, None, len(control_mesh.cells) // _SHAPE_PROBES + 1)
    middles = manifold.tensor(control_mesh.vertices[control_mesh.cells[some]].mean(axis=1))
    feet = project_to_level(manifold.equation, middles, control_mesh.spacing).points
    at = projection.ClosestPoints(feet, manifold.equation.normals(feet))
    curvatures = differential.principal_curvatures(manifold.equation, at)[0].cpu().numpy()
    coordinates = manifold.tensor(control_mesh.coordinates[control_mesh.corners[some]].mean(axis=1))
    areas = face_areas(control_mesh.vertices, control_mesh.cells[some])
    return replace(
        report,
        charts=int(control_mesh.charts.max()) + 1,
        pieces=int(topology.components.max()) + 1,
        stretch=mean_stretch(differential.chart_scales(manifold, coordinates), areas),
        folds=int((signed_areas(control_mesh.coordinates, control_mesh.corners) <= 0).sum()),
        genus=int(topology.genus) if control_mesh.orientable else None,
        rims=len(topology.loops),
        creases=float(edge_lengths(control_mesh.vertices, control_mesh.creases).sum()) * manifold.frame.scale,
        sided=control_mesh.orientable,
        **(quantities(manifold)._asdict() if manifold.is_shape else {}),
        rounded_share=float(is_sharp(manifold, curvatures).mean()),
    )


def _layer_findings(task: Task, residuals: np.ndarray, noise: float, spacing: float) -> Iterator[Finding]:
    """A fit that keeps two close sheets apart misses them by no more than their own noise."""
    error = float(np.sqrt(np.square(residuals).mean()))
    # Two sheets may have passed for noise, but noise gives residuals of every size.
    is_noise = error < 1.3 * noise and np.quantile(residuals, 0.25) < 0.45 * np.quantile(residuals, 0.75)
    if error > _NEGLIGIBLE * spacing and not is_noise and layered_share(task.seen.points, error / 2) > _SOME_LAYERED:
        yield Finding(
            "two_sheets",
            "doubtful",
            "The points lie on two sheets, too close to keep apart, and the fit strays between them: scan more "
            "densely, give normals, or crop to one side.",
        )


def _misfit_findings(report: Report, manifold: Manifold, control_mesh: ControlMesh) -> Iterator[Finding]:
    yield from coverage_findings(report, "surface", enough=0.97)
    thickness = report.inlier_p95 / manifold.frame.scale
    if thickness > _THICKEST or (report.recipe == "auto" and thickness > 4 * control_mesh.spacing):
        yield Finding(
            "fills_space",
            "bad",
            "The points lie far from any one surface: they may fill a volume, so check the columns, or try another "
            "dimension.",
        )
    is_broken = _is_cracked(control_mesh) or _is_pinched_off(control_mesh)
    if is_broken or (not control_mesh.graded and _is_unresolved(manifold, control_mesh)):
        yield Finding(
            "unresolved",
            "doubtful",
            "Some parts are thinner or sharper than the spacing of the points, so the number of holes and handles "
            "may be wrong: scan them more densely.",
        )


def _chart_findings(report: Report) -> Iterator[Finding]:
    remedy = "recipe='auto'" if report.recipe == "paper" else "charts='auto'"
    stretch = report.stretch or 0
    if report.pieces >= meshing.MOST_COMPONENTS and report.coverage < 1:
        yield Finding(
            "too_many_pieces",
            "doubtful",
            f"A surface can have at most {report.pieces} pieces, so the smallest were left out: crop the points, "
            "and fit each part by itself.",
        )
    if report.folds:
        text = f"The charts fold at {report.folds} cells, where coordinates are not unique: try {remedy}."
        yield Finding("folded", "doubtful", text)
    if stretch > 0.15:
        yield Finding("stretched", "doubtful", f"The charts stretch lengths by {stretch:.0%} on average: try {remedy}.")


def _shape_findings(report: Report, control_mesh: ControlMesh) -> Iterator[Finding]:
    rounded = report.rounded_share or 0
    areas = np.sort(
        np.bincount(control_mesh.topology.components, face_areas(control_mesh.vertices, control_mesh.cells))
    )
    is_many, main = (
        min(report.pieces, report.rims or 0) >= _TOO_MANY_COMPONENTS,
        areas[-_MAIN_PIECES:].sum() / areas.sum(),
    )
    if is_many and main > 0.5:
        yield Finding(
            "many_pieces",
            "doubtful",
            f"The scene has {report.pieces} pieces, and the {_MAIN_PIECES} largest hold {main:.0%} of its area. The "
            "small ones may be clutter: keep the largest, or those that you choose from the list of pieces.",
        )
    elif is_many:
        yield Finding(
            "fell_apart",
            "bad",
            f"The surface fell apart into {report.pieces} pieces: the points are too sparse or too scattered, so "
            "crop away clutter or scan more densely.",
        )
    yield from _chart_findings(report)
    if rounded > 0.25:
        yield Finding(
            "rough",
            "doubtful",
            "The surface is rough at the scale of the points' spacing, so it may be following noise, or two sheets "
            "at once: denoise it first, or crop to one sheet.",
        )
    if report.sided is False:
        yield Finding("one_sided", "good", "The surface has no sides, like a Möbius strip: distances are unsigned.")
    if rounded > 0.005:
        yield Finding(
            "rounded_edges",
            "good",
            f"Sharp edges and tight bends were rounded on {rounded:.1%} of the surface: colour by 'sharp' to see "
            "where.",
        )


def _is_cracked(control_mesh: ControlMesh) -> bool:
    """Whether much of the boundary lies beside other boundary that is far away along the surface."""
    vertices, edges, near = control_mesh.vertices, control_mesh.topology.edges, _CRACK_WIDTH * control_mesh.spacing
    boundary = np.flatnonzero(control_mesh.on_boundary)
    if not len(boundary):
        return False
    probes = boundary[:: len(boundary) // _CRACK_PROBES + 1]
    graph = link_matrix(edges, len(vertices), edge_lengths(vertices, edges) + 1e-12)
    is_far = np.isinf(dijkstra(graph, indices=probes, limit=3 * near)[:, boundary])
    share = (is_far & (cdist(vertices[probes], vertices[boundary]) < near)).any(axis=1).mean()
    return bool(share > _CRACKED_SHARE)


def _is_pinched_off(control_mesh: ControlMesh) -> bool:
    """Whether a small closed piece lies within an edge of the rest, as a bore does that was sealed at its mouth."""
    vertices, pieces = control_mesh.vertices, control_mesh.topology.vertex_components
    sizes, is_closed = np.bincount(pieces), np.bincount(pieces, control_mesh.on_boundary) == 0
    is_small = (is_closed & (sizes < _SMALL_PIECE * sizes.max()))[pieces]
    if not is_small.any():
        return False
    return bool(cKDTree(vertices[~is_small]).query(vertices[is_small])[0].min() < control_mesh.spacing)


def _is_unresolved(manifold: Manifold, control_mesh: ControlMesh) -> bool:
    """Whether the control mesh has many thin places, or often faces another way than R."""
    vertices, faces = control_mesh.vertices, control_mesh.cells
    slopes = manifold.equation.linearize(manifold.tensor(vertices[faces].mean(axis=1)))[1][:, 0].cpu().numpy()
    agreement = dot(unit(slopes), unit(area_vectors(vertices, faces)))
    turned = ((agreement if control_mesh.orientable else np.abs(agreement)) < 0).sum()
    return bool(
        max(turned, meshing.thin_places(meshing.Mesh(vertices, faces, control_mesh.spacing)))
        > meshing.THIN_PLACES_ALLOWED
    )
