"""Curves, open or closed, in any number of components and of dimensions.

The rows are put in order, by themselves or along a guide, smoothed, and given one cubic spline by arc length.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from gamla_core.anomalies.calibration import calibrated
from gamla_core.fit.curve.chart import by_arc_length, normal_offsets, oriented
from gamla_core.fit.curve.guided import follow, guide_line
from gamla_core.fit.curve.ordering import FEW_ROWS, Order, forms_curve, traced_order
from gamla_core.fit.curve.polylines import Polyline, Strand
from gamla_core.fit.curve.smoothing import cross_validated, interpolated, noise_across, smoothed
from gamla_core.fit.diagnostics.curve import diagnose_curve
from gamla_core.fit.diagnostics.held_out import residual_lengths
from gamla_core.fit.task import Task
from gamla_core.model.manifold import Manifold

__all__ = ["fit_curve", "forms_curve"]

_MOST_NUMBERS = 10_000_000
_SEGMENTS, _SEGMENTS_A_ROW, _MOST_SEGMENTS = 600, 5, 5_000
_GUIDED_ROUNDS = 2
_GAPS_IN_A_GUIDE = 300


def fit_curve(task: Task) -> Manifold | None:
    """The manifold with its report, or None if the points trace no curve."""
    most = max(_MOST_NUMBERS // max(task.seen.points.shape[1], 25), FEW_ROWS)
    # Holding rows out of a sparse curve would leave gaps that it does not have, so they count for the order.
    rows = torch.cat([task.seen.points[:most], task.held.points])[:most]
    points, basis = _in_row_space(rows)
    task.tell("Putting the points in order", 0.2)
    if task.settings.guide is None:
        order = traced_order(points, rows.shape[1], task.seed)
        if not order.strands:
            return None
        task.tell("Round one: the decoder", 0.5)
        noise = noise_across(points.cpu().numpy(), order.strands)
        lines = [oriented(_line(task, points, strand, noise, order.is_smooth), basis) for strand in order.strands]
    else:
        guide = task.frame.enter(np.asarray(task.settings.guide))
        line, strand, noise = _along_guide(task, points, guide if basis is None else guide @ basis.T)
        order, lines = Order([strand]), [line]
    segments = _SEGMENTS if order.is_smooth else min(_SEGMENTS_A_ROW * len(points), _MOST_SEGMENTS)
    chart = by_arc_length(lines, segments, basis, points.device)
    task.tell("Round two: the equation", 0.85)
    manifold = Manifold("curve", task.frame, 1, chart, normal_offsets(chart), chart.control_mesh, device=points.device)
    # The row space crowds the same noise into fewer coordinates.
    noise *= ((points.shape[1] - 1) / (rows.shape[1] - 1)) ** 0.5
    task.tell("Checking the fit", 0.93)
    residuals = residual_lengths(manifold, task.held.points if order.is_smooth else rows)
    # An interpolated curve runs through the held-out rows too, so each row is left out in turn instead.
    for own, along, _, closed in () if order.is_smooth else order.strands:
        residuals[own] = cross_validated(points.cpu().numpy()[own], along, closed)
    manifold = replace(manifold, report=diagnose_curve(task, manifold, chart, residuals, noise, order.evidence))
    return manifold if order.is_smooth else calibrated(manifold, rows, rows, residuals)


def _in_row_space(rows: Tensor) -> tuple[Tensor, np.ndarray | None]:
    """Rows that are fewer than their columns, as pictures are, in a basis of their own span; and that basis."""
    if len(rows) >= rows.shape[1]:
        return rows, None
    basis, coordinates = torch.linalg.qr(rows.T)
    return coordinates.T, basis.T.cpu().numpy()


def _line(task: Task, points: Tensor, strand: Strand, noise: float, is_smooth: bool) -> Polyline:
    if not is_smooth:
        return interpolated(points.cpu().numpy()[strand.rows], strand.along, strand.closed)
    is_seen = strand.rows < len(task.seen)
    return smoothed(points, strand._replace(rows=strand.rows[is_seen], along=strand.along[is_seen]), noise)


def _along_guide(task: Task, points: Tensor, guide: np.ndarray) -> tuple[Polyline, Strand, float]:
    """A principal curve (Hastie and Stuetzle, 1989) that starts as the guide; its rows; and their noise."""
    line, seen = guide_line(guide), points[: len(task.seen)].cpu().numpy()
    for done in range(_GUIDED_ROUNDS):
        strand, line = follow(line, seen, extend=not done)
        noise = noise_across(seen, [strand])
        # Where it crosses empty space, the guide stands in for rows.
        stations = np.linspace(0, 1, _GAPS_IN_A_GUIDE)
        ordered = np.sort(np.r_[strand.along, [0, 1] if strand.closed else []])
        after = np.searchsorted(ordered, stations).clip(1, len(ordered) - 1)
        room = np.minimum(stations - ordered[after - 1], ordered[after] - stations)
        empty = stations[room > max(1 / _GAPS_IN_A_GUIDE, 3 / len(ordered))]
        targets = points.new_tensor(np.r_[seen[strand.rows], line.at(empty)])
        line = smoothed(targets, strand._replace(rows=np.arange(len(targets)), along=np.r_[strand.along, empty]), noise)
    return line, strand, noise
