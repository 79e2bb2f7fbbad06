"""Diagnostics of an atlas or an autoencoder, fitted to a table or a set of images."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from gamla_core.dataset import listing
from gamla_core.fit.diagnostics.chart import NEGLIGIBLE, judge_chart
from gamla_core.fit.diagnostics.findings import Finding, with_findings
from gamla_core.fit.diagnostics.held_out import held_out_report, residual_lengths, with_explained_variance
from gamla_core.fit.task import Task
from gamla_core.model.manifold import Manifold
from gamla_core.model.report import Report
from gamla_core.pointcloud.dimension import Spread
from gamla_core.pointcloud.outliers import usual_ranges

_FEW_ROWS = 50
_ROWS_A_DIMENSION = 10


def diagnose_table(task: Task, manifold: Manifold, spread: Spread) -> Report:
    task.tell("Checking the fit", 0.93)
    residuals = residual_lengths(manifold, task.held.points)
    report = held_out_report(task, manifold, residuals, max(5 * np.median(residuals), NEGLIGIBLE))
    report = with_explained_variance(report, task, manifold.dim)
    if atlas := manifold.atlas:
        sided = atlas.orientable if manifold.ambient_dim == manifold.dim + 1 else None
        report = replace(report, charts=len(atlas.decoders), pieces=int(atlas.pieces.max()) + 1, sided=sided)
        # The landmarks lie flat in this dimension, which is better evidence than a few probes give.
        spread = replace(spread, gap=manifold.dim, growth=manifold.dim)
    report, findings = judge_chart(report, task, manifold)
    return with_findings(report, [*_findings(report, task, manifold.dim, spread), *findings])


def _findings(report: Report, task: Task, dim: int, spread: Spread) -> Iterator[Finding]:
    assert report.explained is not None
    size, rate = len(task.frame.centre), task.settings.false_alarm_rate
    kept = f"The model keeps only {max(report.explained, 0):.0%} of the held-out rows' variance"
    if spread.fills(size) and report.p95 / task.frame.scale > NEGLIGIBLE:
        yield Finding(
            "fills_space",
            "bad",
            f"The rows spread in all {size} directions, so they lie near no thinner manifold: anomaly scores still "
            "hold, but the chart and the equation say little.",
        )
    if report.explained < 0.3:
        yield Finding("little_explained", "bad", f"{kept}: raise the dimension.")
    elif report.explained < 0.7:
        yield Finding("little_explained", "doubtful", f"{kept}: try a higher dimension, or run the dimension test.")
    if spread.evident not in (None, dim):
        yield Finding(
            "other_dimension",
            "doubtful",
            f"The rows spread in {spread.evident} directions locally, not {dim}: try dim={spread.evident}.",
        )
    if len(task.seen) < max(_FEW_ROWS, _ROWS_A_DIMENSION * dim):
        yield Finding(
            "few_rows",
            "doubtful",
            f"{len(task.seen) + len(task.held)} distinct rows are few for dimension {dim}, so every figure here is "
            "rough: add rows.",
        )
    if report.coverage < 0.9:
        yield Finding(
            "partial_coverage",
            "doubtful",
            f"{1 - report.coverage:.0%} of the held-out rows are reproduced far worse than the rest: colour by "
            "distance to see them.",
        )
    if task.settings.dim is None and spread.evident is None:
        yield Finding(
            "rough_dimension",
            "good",
            f"The rows show no sharp dimension, so {dim} is a rough estimate: the dimension test gives a second "
            "opinion.",
        )
    if len(task.held) + 1 < max(1 / rate, _FEW_ROWS):
        yield Finding(
            "rough_threshold",
            "good",
            f"Few rows were held out ({len(task.held)}), so the threshold for {100 * rate:g}% false alarms is rough.",
        )


def with_extreme_values(report: Report, rows: np.ndarray, left_out: int, names: Sequence[str]) -> Report:
    """The report with word of columns whose spread comes from a few extreme values."""
    widths, findings = usual_ranges(rows)[1], []
    if swollen := np.flatnonzero((widths > 0) & (rows.std(axis=0) > 3 * widths)).tolist():
        text = (
            f"A few extreme values make up most of the spread of {listing(repr(names[each]) for each in swollen)}, "
            "so ordinary differences there count for little: check them, or take logarithms."
        )
        findings.append(Finding("extreme_values", "doubtful", text))
    if left_out:
        text = f"Rows with absurdly large values were left out, also from the held-out figures: {left_out:,}."
        findings.append(Finding("absurd_values", "good", text))
    return with_findings(replace(report, strays=report.strays + left_out), findings)
