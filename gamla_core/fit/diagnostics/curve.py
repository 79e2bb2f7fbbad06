"""Diagnostics of a fitted curve."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gamla_core.fit.diagnostics.findings import Finding, coverage_findings, with_findings
from gamla_core.fit.diagnostics.held_out import held_out_report, with_explained_variance
from gamla_core.fit.task import Task
from gamla_core.geometry.flags import outlier_distance
from gamla_core.model.curve import CurveChart
from gamla_core.model.manifold import Manifold
from gamla_core.model.report import Report

_TOO_MANY_COMPONENTS = 20
# On average, a true curve's components are at least this many times as long as its noise.
_SLENDER = 18
# In the frame, and in noise.
_FAR, _BAND = 0.1, 4


class Evidence(NamedTuple):
    """What putting the rows in order showed. The defaults are for an order that a guide gave.

    outliers: the share of the rows that lie on no curve, alone or in specks.
    is_resolved: the rows are close enough for the curve to turn little from one to the next.
    is_plain: they lie along lines, and not beside one another. may_jump: the way across some gap is a guess.
    """

    outliers: float = 0.0
    is_resolved: bool = True
    is_plain: bool = True
    may_jump: bool = False


def diagnose_curve(
    task: Task, manifold: Manifold, chart: CurveChart, residuals: np.ndarray, noise: float, evidence: Evidence
) -> Report:
    """`residuals` are of rows that the curve was not fitted to, and `noise` of one coordinate; both in the frame."""
    control_mesh, scale, lengths = chart.control_mesh, task.frame.scale, chart.spans.diff()
    # A held-out row may lie a few steps past an end.
    step = float(lengths.sum()) / len(task.seen)
    limit = max(outlier_distance(control_mesh, 2 * np.median(residuals)), 2 * control_mesh.spacing, 3 * step)
    is_guided = task.settings.guide is not None
    if is_guided:
        # Most rows may belong to something else, so their median says nothing.
        limit = max(min(limit, _BAND * noise * manifold.ambient_dim**0.5), 3 * step, residuals.min())
    report = with_explained_variance(held_out_report(task, manifold, residuals, limit), task, 1)
    speeds = chart.jet(manifold.tensor(control_mesh.coordinates))[1].norm(dim=2)
    report = replace(
        report,
        coverage=min(report.coverage / (1 - evidence.outliers), 1),
        charts=len(lengths),
        pieces=len(lengths),
        strays=round(task.rows * min(evidence.outliers, 1 - report.coverage)),
        stretch=float(speeds.log().abs().mean()),
        closed=int(chart.closed.sum()),
        length=float(lengths.sum()) * scale,
    )
    if is_guided:
        return with_findings(report, [*_guided_findings(report), *_chart_findings(report, evidence)])
    is_far = not evidence.is_plain and report.inlier_p95 / scale > _FAR
    is_thick = is_far or float(lengths.mean()) < _SLENDER * noise
    return with_findings(report, [*_order_findings(report, evidence, is_thick), *_chart_findings(report, evidence)])


def _guided_findings(report: Report) -> Iterator[Finding]:
    if report.coverage < 0.95:
        yield Finding(
            "off_the_guide",
            "doubtful",
            f"{1 - report.coverage:.0%} of the points lie away from the guide, so their coordinates mean little: "
            "carry the guide through them, or crop them.",
        )


def _order_findings(report: Report, evidence: Evidence, is_thick: bool) -> Iterator[Finding]:
    yield from coverage_findings(report, "curve", enough=0.95)
    if is_thick or not (evidence.is_plain or evidence.is_resolved):
        yield Finding(
            "fills_space", "bad", "The points lie along no one curve: try a higher dimension, or give a guide."
        )
    elif evidence.may_jump or not evidence.is_plain:
        yield Finding(
            "unsure_order",
            "doubtful",
            "The points leave gaps as wide as the way between the curve's turns, so it may jump from one to another: "
            "look at it, and give a guide if it does.",
        )


def _chart_findings(report: Report, evidence: Evidence) -> Iterator[Finding]:
    if report.pieces >= _TOO_MANY_COMPONENTS:
        yield Finding(
            "fell_apart",
            "bad",
            f"The curve fell apart into {report.pieces} pieces: the points are too sparse or too scattered, or have "
            "a higher dimension.",
        )
    elif report.pieces > 1:
        yield Finding("several_pieces", "good", f"The curve has {report.pieces} pieces, laid end to end in the chart.")
    # A curve through distant rows turns at each of them.
    if (report.stretch or 0) > (0.01 if evidence.is_resolved else 0.05):
        yield Finding(
            "stretched",
            "doubtful",
            "The curve kinks or doubles back, so its arc length is unsure: try a higher dimension.",
        )
