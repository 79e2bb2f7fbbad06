"""Measure what is normal for a fitted manifold, on rows that it did not see."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from gamla_core.anomalies import scoring
from gamla_core.anomalies.expectation import MOST_COMPARED
from gamla_core.geometry import projection
from gamla_core.geometry.flags import outlier_distance
from gamla_core.model.baseline import Baseline, Inliers
from gamla_core.model.manifold import Manifold
from gamla_core.model.protocols import Chart
from gamla_core.pointcloud.dimension import principal_axes

_QUANTILES = 200_000
_MOST_QUANTILES = 1_000
_SUPPORT_MARGIN = 1.25
_USUAL_SCORES, _USUAL_RESIDUALS, _ORDINARY_RESIDUALS = 0.99, 0.995, 0.95
_MOST_SLACK = 16
# In standard deviations. In bounded columns every row comes near the ends, and none is extreme.
_LEAST_EXTREME = 5.0
# Below this, in the model's frame, a residual is the rounding of a stored number.
_ROUNDING = 1e-6


def calibrated(manifold: Manifold, held: Tensor, sample: Tensor, residuals: np.ndarray | None = None) -> Manifold:
    """The manifold with its baseline, unless it has one. `sample` is drawn from all the rows, repeats included.

    residuals: cross-validated ones, if the fit did see the `held` rows.
    """
    if manifold.baseline is not None:
        return manifold
    feet, control_mesh = projection.project(manifold, held), manifold.control_mesh
    residuals = (held - feet).norm(dim=1).cpu().numpy() if residuals is None else residuals
    if control_mesh is not None:
        assert manifold.report is not None
        # Outliers were left out of the fit, and are not normal either.
        limit = max(outlier_distance(control_mesh, manifold.report.inlier_p95 / manifold.frame.scale), residuals.min())
        kept = residuals <= limit
        # Where the noise is loudest, it reaches past that limit.
        placed = np.c_[feet.cpu().numpy(), residuals][residuals <= 2 * limit] if manifold.is_shape else None
        # A mesh has no residuals at all, but its own vertices are still normal once they were welded or rounded.
        least = _ROUNDING / 1_000 if manifold.equation.resolution(control_mesh.spacing) else 50 * _ROUNDING
        scores = np.sort(np.maximum(residuals[kept], least)) * manifold.frame.scale
        known = None if manifold.is_shape else projection.project(manifold, sample[:MOST_COMPARED]).cpu().numpy()
        return replace(
            manifold, baseline=Baseline(scores, _ranges(control_mesh.coordinates), feet=known, residuals=placed)
        )
    inliers = _inliers(manifold.chart, sample)
    inliers = replace(inliers, slack=_slack(held - feet, float(np.median(inliers.gaps))))
    remoteness = scoring.remoteness(inliers, held, feet, inliers.near(feet.cpu().numpy()))
    inliers = replace(
        inliers,
        usual_score=max(float(np.quantile(remoteness, _USUAL_SCORES)), 1e-12),
        usual_residual=max(float(np.quantile(residuals, _USUAL_RESIDUALS)), _ROUNDING),
        usual_extreme=_usual_extreme(manifold, sample),
    )
    baseline = Baseline(np.empty(0), _ranges(inliers.coordinates.cpu().numpy()), inliers)
    scores = np.sort(scoring.scores(replace(manifold, baseline=baseline), held, feet)[0])
    return replace(manifold, baseline=replace(baseline, scores=scores))


def _slack(offsets: Tensor, gap: float) -> Tensor | None:
    """A chart with too few dimensions leaves normal variation in the residuals, which would drown all else.

    So they are whitened, as in a Mahalanobis distance, but only down to the `gap` between normal rows.
    """
    lengths = offsets.norm(dim=1)
    axes, deviations = principal_axes(offsets[lengths <= lengths.quantile(_ORDINARY_RESIDUALS)], _MOST_SLACK)
    is_wide = deviations > gap
    return axes[is_wide] * (1 - gap / deviations[is_wide, None]).sqrt() if is_wide.any() else None


def _usual_extreme(manifold: Manifold, sample: Tensor) -> float | None:
    """Only standardized columns can be compared."""
    if (manifold.frame.spread == 1).all():
        return None
    return max(float(np.quantile(scoring.extremes(sample), _USUAL_RESIDUALS)), _LEAST_EXTREME / manifold.frame.scale)


def _inliers(chart: Chart, sample: Tensor) -> Inliers:
    count = min(len(sample), _MOST_QUANTILES, _QUANTILES // sample.shape[1] + 20)
    places = torch.linspace(0, len(sample) - 1, count, device=sample.device).round().long()
    inliers = Inliers(
        chart, chart.encode(sample), np.ones(len(sample)), sample.sort(dim=0).values[places].T.contiguous()
    )
    nearby = inliers.near(inliers.feet)
    # Repeated rows have no gaps, and would make their surroundings seem infinitely dense.
    gaps = np.maximum(nearby.gap, 0.05 * nearby.gap.mean() + _ROUNDING)
    relative = scoring.relative_gaps(replace(nearby, gap=gaps, usual_gap=gaps[nearby.neighbours].mean(axis=1)))
    return replace(inliers, gaps=gaps, widest=_SUPPORT_MARGIN * float(np.quantile(relative, 0.99)))


def _ranges(coordinates: np.ndarray) -> np.ndarray:
    return np.c_[coordinates.min(axis=0), coordinates.max(axis=0)]
