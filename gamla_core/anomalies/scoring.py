"""How unusual rows are, in the model's frame.

A curve or surface ends where its data does, so the distance to it says everything. Other manifolds go on past the
data, and many anomalies lie on that extension, so their score also counts the way from the foot to normal rows.
"""

import numpy as np
import torch
from torch import Tensor

from gamla_core.model.baseline import Baseline, Inliers, Nearby
from gamla_core.model.manifold import Manifold

_TAIL_SHARE = 0.1
_TAIL_ROWS = (3, 50)
_TINY = 1e-12
_RARITY = 0.75
# In control mesh spacings.
OFF_THE_CHART = 0.5


def baseline_of(manifold: Manifold) -> Baseline:
    assert manifold.baseline is not None
    return manifold.baseline


def scores(manifold: Manifold, points: Tensor, feet: Tensor) -> tuple[np.ndarray, Nearby | None]:
    """(N,), higher for more unusual rows, and what lies near their feet if the model has no control mesh."""
    residuals, inliers = (points - feet).norm(dim=1).cpu().numpy(), baseline_of(manifold).inliers
    if inliers is None:
        return residuals * manifold.frame.scale, None
    nearby = inliers.near(feet.cpu().numpy())
    # On thin data a broken relation is far smaller than the gaps between rows, so an unusual residual counts alone.
    # So does an extreme value, which the odd normal row out there would excuse.
    alone = residuals / inliers.usual_residual
    if inliers.usual_extreme:
        alone = np.maximum(alone, extremes(points) / inliers.usual_extreme)
    # Ordinary ones say little, and the cube keeps them out of the ranking.
    alone = alone * alone.clip(max=1) ** 2
    return np.maximum(remoteness(inliers, points, feet, nearby) / inliers.usual_score, alone), nearby


def extremes(points: Tensor) -> np.ndarray:
    """How far each row's farthest value lies from its column's mean."""
    return points.abs().amax(dim=1).cpu().numpy()


def remoteness(inliers: Inliers, points: Tensor, feet: Tensor, nearby: Nearby) -> np.ndarray:
    """The way to normal rows, off the manifold and along it; it weighs more where they are dense or values are rare."""
    offsets = points - feet
    if inliers.slack is not None:
        offsets = offsets - offsets @ inliers.slack.T @ inliers.slack
    way = np.hypot(offsets.norm(dim=1).cpu().numpy(), nearby.gap)
    return way * _rarity(inliers.quantiles, points) ** _RARITY / np.sqrt(nearby.usual_gap)


def relative_gaps(nearby: Nearby) -> np.ndarray:
    return nearby.gap / np.sqrt(nearby.usual_gap)


def supports(manifold: Manifold, coordinates: np.ndarray) -> np.ndarray:
    """(N,) whether chart coordinates lie on the data."""
    if control_mesh := manifold.control_mesh:
        return control_mesh.in_chart(coordinates).distance < OFF_THE_CHART * control_mesh.spacing
    inliers = baseline_of(manifold).inliers
    assert inliers is not None
    places = manifold.tensor(coordinates)
    is_near = relative_gaps(inliers.near(manifold.chart.decode(places).cpu().numpy())) <= inliers.widest
    # Past a seam, a chart's decoder goes on over the rows of the next.
    return is_near & manifold.atlas.holds(places) if manifold.atlas else is_near


def p_values(baseline: Baseline, scores: np.ndarray) -> np.ndarray:
    """The share of normal rows that score at least as high. Past the last held-out row it falls as a power law."""
    known, shares, power = _survival(baseline)
    return np.interp(scores, known, shares) * (known[-1] / np.maximum(scores, known[-1])) ** power


def threshold(baseline: Baseline, rate: float) -> float:
    """The score whose p-value is `rate`."""
    known, shares, power = _survival(baseline)
    return float(np.interp(rate, shares[::-1], known[::-1]) * max(shares[-1] / rate, 1) ** (1 / power))


def _survival(baseline: Baseline) -> tuple[np.ndarray, np.ndarray, float]:
    known = np.maximum(baseline.scores, _TINY)
    tail = np.log(known[-1 - int(np.clip(_TAIL_SHARE * len(known), *_TAIL_ROWS)) :])
    hill = (tail[1:] - tail[0]).mean() if len(tail) > 1 else 1.0
    shares = np.arange(len(known) + 1, 0, -1) / (len(known) + 1)
    return np.r_[0, known], shares, 1 / float(np.clip(hill, 0.05, 2))


def _rarity(quantiles: Tensor, points: Tensor) -> np.ndarray:
    """The mean over columns of -log(the share of normal values that are as extreme)."""
    count, total = quantiles.shape[1], []
    for block in points.split(2_000_000 // points.shape[1] + 1):
        columns = block.T.contiguous()
        at_most = torch.searchsorted(quantiles, columns + _TINY)
        at_least = count - torch.searchsorted(quantiles, columns - _TINY)
        total.append(-((at_most.minimum(at_least) + 1).to(points) / (count + 2)).log().mean(0))
    return torch.cat(total).cpu().numpy()
