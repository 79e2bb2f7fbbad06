"""The normal row that an unusual one should have been, in the model's frame.

The nearest point of the manifold will not do for a table. One wrong column drags it along the manifold, which spreads
the fault over the other columns, or hides it if a few normal rows happen to lie out there. So the search starts among
the row's peers, the normal rows that agree with most of its columns, and leaves out the columns that disagree.
"""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from gamla_core.anomalies import scoring
from gamla_core.geometry import projection
from gamla_core.meshes.measures import length
from gamla_core.model.manifold import Manifold
from gamla_core.model.protocols import Chart
from gamla_core.numerics.blocks import in_blocks

MOST_COMPARED = 1_500
_COMPARISONS_AT_ONCE, _TANGENTS_AT_ONCE = 2_000_000, 4_096
_PEERS = 20
# The scale of Cauchy's loss between rows, in standard deviations of a typical column.
_AGREEMENT = 0.5
_CHOOSING_STEPS, _REWEIGHTING_STEPS = 3, 3
# How far the expected row may lie from the middle of the normal rows round it, in their own spread.
_LEEWAY = 1.5
# Between these p-values a row passes from being unusual to needing no explanation.
_UNUSUAL, _ORDINARY = 0.1, 0.2


def expected_points(manifold: Manifold, points: Tensor, feet: Tensor, scores: np.ndarray) -> np.ndarray:
    """(N, n), from the points' nearest `feet` and their `scores`. For a shape it is the feet."""
    baseline = scoring.baseline_of(manifold)
    is_table = len(points) and not manifold.is_shape and manifold.image_shape is None
    expected, inliers = (_robust_feet(manifold, points) if is_table else feet).cpu().numpy(), baseline.inliers
    if inliers is None:
        return expected
    # An autoencoder's manifold goes on past the data, so its points are drawn back to the normal rows near them.
    nearby = inliers.near(expected)
    middle = sum(inliers.feet[column] for column in nearby.neighbours.T) / nearby.neighbours.shape[1]
    outwards = expected - middle
    outwards *= np.minimum(_LEEWAY * nearby.usual_gap / np.maximum(length(outwards), 1e-300), 1)[:, None]
    # An unusual row that this all but reproduces is unusual for where it lies, and is drawn back all the way.
    left = (length(points.cpu().numpy() - middle - outwards) / inliers.usual_residual).clip(max=1)
    unusual = np.interp(scoring.p_values(baseline, scores), [_UNUSUAL, _ORDINARY], [1, 0])
    return middle + (1 - unusual * (1 - left**2))[:, None] * outwards


def _robust_feet(manifold: Manifold, points: Tensor) -> Tensor:
    assert manifold.report is not None
    baseline, noise = scoring.baseline_of(manifold), max(manifold.report.noise / manifold.frame.scale, 1e-6)
    # Models of format 1 kept no feet of a curve's or a surface's rows.
    known = baseline.inliers.feet if baseline.inliers else baseline.feet
    known = manifold.control_mesh.vertices if known is None and manifold.control_mesh else known
    assert known is not None
    normal = manifold.tensor(known[:: (len(known) - 1) // MOST_COMPARED + 1])
    middle, radius = in_blocks(partial(_peers, normal), points, size=_COMPARISONS_AT_ONCE // normal.numel() + 1)
    radius, starts = radius.clamp(min=noise), projection.encode(manifold, middle)
    solve, size = partial(_robust_coordinates, manifold.chart, noise), _TANGENTS_AT_ONCE // manifold.dim + 1
    return projection.decode(manifold, in_blocks(solve, points, starts, radius[:, None], size=size)[0])


def _peers(normal: Tensor, points: Tensor) -> tuple[Tensor, Tensor]:
    """The median of the nearest `normal` rows by Cauchy's loss, which no one column can rule; and their radius."""
    # In the model's frame the columns' variances add up to one.
    own, others = ((rows.T * rows.shape[1] ** 0.5 / _AGREEMENT).float() for rows in (points, normal))
    losses = (own[..., None] - others[:, None]).clamp_(-1e6, 1e6).square_().add_(1).log_().sum(0)
    count = min(_PEERS, len(normal) // 4 + 1)
    peers = normal[losses.topk(count, largest=False).indices]
    middle = peers.sort(dim=1).values[:, count // 2]
    return middle, (peers - middle[:, None]).norm(dim=2).sort(dim=1).values[:, 3 * count // 4]


def _robust_coordinates(chart: Chart, noise: float, points: Tensor, starts: Tensor, radius: Tensor) -> tuple[Tensor]:
    """Gauss-Newton towards the points, with a Gaussian prior of this `radius` about the `starts`.

    The first steps leave out the column with the largest studentized residual: its plain residual may be small, as it
    drags the foot along. The others reweight all columns by Cauchy's loss (IRLS), in case several are wrong.
    """
    dim, coordinates = starts.shape[1], starts
    ridge = (dim * (noise / radius).square()).clamp(min=1e-6)[..., None] * torch.eye(dim).to(points)
    for step in range(_CHOOSING_STEPS + _REWEIGHTING_STEPS):
        feet, tangents = chart.jet(coordinates)
        offsets = points - feet + ((coordinates - starts)[:, None] @ tangents)[:, 0]
        if step < _CHOOSING_STEPS:
            pulls = torch.linalg.solve_ex(tangents @ tangents.mT + ridge, tangents).result
            residuals = offsets - ((pulls @ offsets[..., None]).mT @ tangents)[:, 0]
            leverage = (tangents * pulls).sum(1)
            worst = (residuals.square() / (1 - leverage).clamp(min=1e-9)).argmax(1, keepdim=True)
            weights = torch.ones_like(points).scatter(1, worst, 0.0)
        else:
            usual = (points - feet).abs().median(1, keepdim=True).values.clamp(min=2 * noise)
            weights = 1 / (1 + ((points - feet) / usual).square())
        weighted = tangents * weights[:, None]
        moves = torch.linalg.solve_ex(weighted @ tangents.mT + ridge, weighted @ offsets[..., None]).result[..., 0]
        coordinates = starts + moves * (_LEEWAY * radius / moves.norm(dim=1, keepdim=True)).clamp(max=1)
    return (coordinates,)
