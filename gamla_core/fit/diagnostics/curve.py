"""Diagnostics of a fitted curve."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gamla_core.fit.diagnostics.findings import Finding, coverage_findings, with_findings
from gamla_core.fit.diagnostics.held_out import held_out_report, residual_lengths, with_explained_variance
from gamla_core.fit.task import Task
from gamla_core.geometry.flags import outlier_distance
from gamla_core.model.curve import CurveChart
from gamla_core.model.manifold import Manifold
from gamla_core.model.report import Report
from gamla_core.pointcloud.dimension import Spread

_TOO_MANY_COMPONENTS = 20
# On average, a true curve's components are at least this many times as long as its noise.
_SLENDER = 18


def diagnose_curve(
    task: Task, manifold: Manifold, chart: CurveChart, spread: Spread, noise: float, outlier_share: float
) -> Report:
    """`noise` is in the frame, and `outlier_share` of the seen rows were left out before the fit."""
    task.tell("Checking the fit", 0.93)
    control_mesh, scale, lengths = chart.control_mesh, task.frame.scale, chart.spans.diff()
    residuals = residual_lengths(manifold, task.held.points)
    # A held-out row may lie a few steps past an end.
    step = float(lengths.sum()) / len(task.seen)
    limit = max(outlier_distance(control_mesh, 2 * np.median(residuals)), 2 * control_mesh.spacing, 3 * step)
    report = with_explained_variance(held_out_report(task, manifold, residuals, limit), task, 1)
    speeds = chart.jet(manifold.tensor(control_mesh.coordinates))[1].norm(dim=2)
    report = replace(
        report,
        coverage=min(report.coverage / (1 - outlier_share), 1),
        charts=len(lengths),
        pieces=len(lengths),
        strays=round(task.rows * min(outlier_share, 1 - report.coverage)),
        stretch=float(speeds.log().abs().mean()),
        closed=int(chart.closed.sum()),
        length=float(lengths.sum()) * scale,
    )
    is_thick = float(lengths.mean()) < _SLENDER * noise or report.inlier_p95 / scale > (
        0.5 if spread.evident == 1 else 0.1
    )
    return with_findings(report, _findings(report, is_thick))


def _findings(report: Report, is_thick: bool) -> Iterator[Finding]:
    yield from coverage_findings(report, "curve", enough=0.95)
    if is_thick:
        yield Finding("fills_space", "bad", "The points lie far from any one curve: try a higher dimension.")
    if report.pieces >= _TOO_MANY_COMPONENTS:
        yield Finding(
            "fell_apart",
            "bad",
            f"The curve fell apart into {report.pieces} pieces: the points are too sparse or too scattered, or have "
            "a higher dimension.",
        )
    elif report.pieces > 1:
        yield Finding("several_pieces", "good", f"The curve has {report.pieces} pieces, laid end to end in the chart.")
    if (report.stretch or 0) > 0.01:
        yield Finding(
            "stretched",
            "doubtful",
            "The curve kinks or doubles back, so its arc length is unsure: try a higher dimension.",
        )
