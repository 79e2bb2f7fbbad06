"""The figures that every kind of model is given, from the rows that its fit did not see."""

from dataclasses import replace

import numpy as np
from torch import Tensor

from gamla_core.fit.task import Task
from gamla_core.geometry import projection
from gamla_core.model.manifold import Manifold
from gamla_core.model.report import Report
from gamla_core.pointcloud.dimension import principal_axes
from gamla_core.pointcloud.noise_estimation import robust_noise


def residual_lengths(manifold: Manifold, points: Tensor) -> np.ndarray:
    return (projection.project(manifold, points) - points).norm(dim=1).cpu().numpy()


def held_out_report(task: Task, manifold: Manifold, residuals: np.ndarray, limit: float) -> Report:
    """With no findings yet, from the residuals of all of `task.held`. Inliers are within `limit`; both in the frame."""
    lengths = residuals * task.frame.scale
    inliers = lengths[residuals <= limit]
    return Report(
        verdict="good",
        findings=(),
        rows=task.rows,
        rms=float(np.sqrt(np.square(lengths).mean())),
        p95=float(np.quantile(lengths, 0.95)),
        maximum=float(lengths.max()),
        inlier_rms=float(np.sqrt(np.square(inliers).mean())),
        inlier_p95=float(np.quantile(inliers, 0.95)),
        noise=robust_noise(inliers, manifold.ambient_dim - manifold.dim),
        coverage=len(inliers) / len(lengths),
        seconds=0.0,
        device=manifold.device.type,
        seed=task.seed,
        recipe=task.settings.recipe,
    )


def with_explained_variance(report: Report, task: Task, dim: int) -> Report:
    held, axes = task.held.points, principal_axes(task.seen.points, dim)[0]
    variance = max(float(held.square().sum(1).mean()), 1e-300)
    return replace(
        report,
        explained=1 - (report.rms / task.frame.scale) ** 2 / variance,
        linear_explained=float((held @ axes.T).square().sum(1).mean()) / variance,
    )
