"""Judge a curve, a table or a set of images on rows that the fit did not see."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import chdtri
from torch import Tensor

from gamla_core.dataset import listing
from gamla_core.fit.preparation import usual_ranges
from gamla_core.fit.task import Task
from gamla_core.geometry import projection
from gamla_core.model.manifold import Manifold
from gamla_core.model.report import Report
from gamla_core.pointcloud.dimension import Spread, principal_axes

_FEW_ROWS = 50
_ROWS_A_DIMENSION = 10
# In the model's frame, a residual this small is no fault, whatever the others are.
_NEGLIGIBLE = 0.02


def measure(task: Task, manifold: Manifold, rows: int) -> Report:
    """The held-out figures, with no verdict yet."""
    task.tell("Checking the fit", 0.93)
    held = task.held
    residuals = residual_lengths(manifold, held)
    axes = principal_axes(task.seen, manifold.dim)[0]
    variance = max(float(held.square().sum(1).mean()), 1e-300)
    noise, limit = noise_of(residuals, manifold.ambient_dim - manifold.dim), max(5 * np.median(residuals), _NEGLIGIBLE)
    return replace(
        held_out_report(task, manifold, rows, residuals, noise, limit),
        explained=1 - float(np.square(residuals).mean()) / variance,
        linear_explained=float((held @ axes.T).square().sum(1).mean()) / variance,
    )


def residual_lengths(manifold: Manifold, points: Tensor) -> np.ndarray:
    return (projection.project(manifold, points) - points).norm(dim=1).cpu().numpy()


def held_out_report(
    task: Task, manifold: Manifold, rows: int, residuals: np.ndarray, noise: float, limit: float
) -> Report:
    """Lengths are given in the model's frame. Rows that miss by more than `limit` count as not covered."""
    scale = task.frame.scale
    return Report(
        verdict="good",
        findings=(),
        rows=rows,
        rms=float(np.sqrt(np.square(residuals).mean())) * scale,
        p95=float(np.quantile(residuals, 0.95)) * scale,
        maximum=float(residuals.max()) * scale,
        noise=noise * scale,
        coverage=float((residuals <= limit).mean()),
        seconds=0.0,
        device=manifold.device.type,
        seed=task.seed,
        recipe=task.recipe,
    )


def noise_of(residuals: np.ndarray, directions: int) -> float:
    """The standard deviation in each of so many directions that gives the median of these lengths."""
    return float(np.median(residuals) / chdtri(directions, 0.5) ** 0.5)


def diagnose_autoencoder(task: Task, manifold: Manifold, rows: int, spread: Spread) -> Report:
    report, dim, size = measure(task, manifold, rows), manifold.dim, manifold.ambient_dim
    assert report.explained is not None
    is_loose = report.p95 / task.frame.scale > _NEGLIGIBLE
    kept = f"The model keeps only {max(report.explained, 0):.0%} of the held-out rows' variance"
    faults = {
        f"The rows spread in all {size} directions, so they lie near no thinner manifold: anomaly scores still hold, "
        "but the chart and the equation say little.": spread.fills(size) and is_loose,
        f"{kept}: raise the dimension.": report.explained < 0.3,
    }
    doubts = {
        f"{kept}: try a higher dimension, or run the dimension test.": 0.3 <= report.explained < 0.7,
        f"The rows spread in {spread.evident} directions locally, not {dim}: try dim={spread.evident}.": (
            spread.evident not in (None, dim)
        ),
        f"{len(task.seen) + len(task.held)} distinct rows are few for dimension {dim}, so every figure here is "
        "rough: add rows.": len(task.seen) < max(_FEW_ROWS, _ROWS_A_DIMENSION * dim),
        f"{1 - report.coverage:.0%} of the held-out rows are reproduced far worse than the rest: colour by distance "
        "to see them.": report.coverage < 0.9,
    }
    remarks = {
        f"The rows show no sharp dimension, so {dim} is a rough estimate: the dimension test gives a second "
        "opinion.": task.dim is None and spread.evident is None,
        f"Few rows were held out ({len(task.held)}), so the threshold for {100 * task.false_alarm_rate:g}% "
        "false alarms is rough.": len(task.held) + 1 < max(1 / task.false_alarm_rate, _FEW_ROWS),
    }
    return with_findings(report, faults, doubts, remarks)


def with_wild_values(report: Report, rows: np.ndarray, left_out: int, names: Sequence[str]) -> Report:
    """The report with word of columns whose spread comes from a few extreme values."""
    widths = usual_ranges(rows)[1]
    swollen = [
        repr(names[column]) for column in np.flatnonzero((widths > 0) & (rows.std(axis=0) > 3 * widths)).tolist()
    ]
    doubts = {
        f"A few extreme values make up most of the spread of {listing(swollen)}, so ordinary differences there count "
        "for little: check them, or take logarithms.": bool(swollen)
    }
    remarks = {f"Rows with absurdly large values were left out: {left_out:,}.": left_out > 0}
    return with_findings(replace(report, strays=report.strays + left_out), {}, doubts, remarks)


def with_findings(
    report: Report, faults: Mapping[str, bool], doubts: Mapping[str, bool], remarks: Mapping[str, bool]
) -> Report:
    """The report with the sentences that apply added, and a verdict no better than they allow."""
    findings = report.findings + tuple(text for text, applies in {**faults, **doubts, **remarks}.items() if applies)
    if report.verdict == "bad" or any(faults.values()):
        return replace(report, verdict="bad", findings=findings)
    return replace(report, verdict="doubtful" if any(doubts.values()) else report.verdict, findings=findings)
