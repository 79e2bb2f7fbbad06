"""Deep noise told from thickness, by the shape of the residuals' distribution at a few hundred probes.

At each probe the residuals are normal noise added to one of three profiles, of any depth: two sheets, a uniform one (a
bar or an edge), or a normal one (detail, or louder noise). How often each occurs is estimated by nonparametric maximum
likelihood (Kiefer and Wolfowitz, 1956) for each candidate noise. Less noise always fits as well, unless walls show
its depth, so the estimate leans to the most that the residuals allow.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from gamla_core.numerics.neighbours import NeighbourIndex
from gamla_core.pointcloud.local_fits import LeastSquares, quadric_terms
from gamla_core.pointcloud.probes import ball_planes, in_cylinder, probe_balls

_PROBES, _SUBSETS, _BALL_SIZES, _CYLINDER_SHARE, _FEWEST = 600, 8, (96, 280), 0.15, 32
# Lengths are in the guessed deviation of the residuals.
_REACH, _BIN, _BINS = 4.4, 0.1, 60
_NOISES = torch.linspace(-1.1, 0.2, 25).exp()
_DEPTHS = torch.cat([torch.zeros(1), 0.25 * 1.17 ** torch.arange(15)])
_SPREAD = (torch.arange(8) + 0.5) / 8 * 3**0.5
_STEPS = 30
# Of a point's log likelihood: what the profiles' crudeness may cost.
_MISFIT = 4e-4
# A profile this deep, in the noise's deviations, is thick.
_THICK = 0.6
# The noise is uneven if this share of the probes is plane, thick and normal, and more than are walls.
_UNEVEN = 0.15
_LOWEST_PEAK, _PEAKED, _ALL_WALLS = 0.8, 1.7, 0.85


class Mixture(NamedTuple):
    """noise, bound: its deviation, and the most that may be.

    single, double, plates: the shares of the probes that show one sheet, two, and any plane part with sharp sides.
    """

    noise: float
    bound: float
    single: float
    double: float
    plates: float


def noise_mixture(rows: Tensor, guess: float, spacing: float) -> Mixture | None:
    """For a surface's shuffled rows (N, 3). None if the noise is uneven, when its loud parts would pass for walls."""
    residuals, is_plane, distinct = _residuals(rows, guess, spacing)
    size = residuals.shape[1]
    bins = (residuals.abs() / _BIN).long().clamp(0, _BINS - 1)
    counts = residuals.new_zeros(len(residuals), _BINS).scatter_add_(1, bins, torch.ones_like(residuals))
    # Part of a profile's depth leaks into the fitted quadric, and comes back as normal error.
    leak = quadric_terms(2) / (size - quadric_terms(2))
    offsets = torch.stack([0 * _SPREAD, 0 * _SPREAD + 1, _SPREAD])[:, None] * _DEPTHS[:, None]
    variances = _NOISES[:, None, None] ** 2 + torch.tensor([[1], [leak], [leak]]) * _DEPTHS**2
    logs = _log_chances(offsets, variances).flatten(1, 2) @ counts.T
    peaks = logs.amax((0, 1))
    likelihoods = (logs - peaks).clamp_min(-40).exp()
    weights = torch.ones_like(likelihoods[..., :1])
    for _ in range(_STEPS):
        weights = weights * (likelihoods @ (weights.mT @ likelihoods).reciprocal().mT) / len(counts)
    mixed = weights.mT @ likelihoods
    fits = mixed[:, 0].log() + peaks
    tolerance = _MISFIT + 1 / distinct
    profile = fits.mean(1) / size
    slack = profile - profile.max() + tolerance
    best = min(int((slack > 0).nonzero().max()), len(_NOISES) - 2)
    noise = _NOISES[best].lerp(_NOISES[best + 1], (slack[best] / (slack[best] - slack[best + 1])).abs().clamp(0, 1))
    shares = (weights[best] * likelihoods[best] / mixed[best]).unflatten(0, (3, -1))
    normal, double, uniform = shares[:, _THICK * noise <= _DEPTHS].sum(1)
    single = 1 - float((normal + double + uniform).mean())
    if not best or (normal * is_plane).mean() > max(_UNEVEN, float((double * is_plane).mean())):
        return None
    # Only walls give the likelihood a peak. The bound is loose where they are mixed with other parts.
    walls = float(double.mean())
    looseness = min(1, _PEAKED * walls) if walls < _ALL_WALLS else 0
    peak = (_NOISES[profile.argmax()] / noise).clamp(_LOWEST_PEAK, 1) ** looseness
    plates = float(((double + uniform) * is_plane).mean())
    return Mixture(float(noise * peak) * guess, float(noise) * guess, single, walls, plates)


def _residuals(rows: Tensor, guess: float, spacing: float) -> tuple[Tensor, Tensor, float]:
    """Studentized, (S, k) on the host; (S,) which probes are plane; and about how many of the points are distinct."""
    wanted = math.pi * (_REACH * guess / spacing) ** 2
    step = max(1, round(wanted / _BALL_SIZES[1]))
    size, subsets = min(max(_BALL_SIZES[0], round(wanted / step)), len(rows) // step), min(step, _SUBSETS)
    indexes = (NeighbourIndex(rows[start::step]) for start in range(subsets))
    around = torch.cat(
        [probe_balls(index, max(_PROBES // subsets, _PROBES // 4), size, centred=True)[1] for index in indexes]
    )
    planes = ball_planes(((around - around[..., :1]) / guess).float(), 2)
    bends = LeastSquares(planes.terms, torch.ones_like(planes.terms[:, 0])).coefficients(planes.heights)[:, 0, 3:]
    depth, breadth = planes.heights[:, 0].square().mean(1), planes.terms[:, 2].square().mean(1)
    is_plane = (bends.square().sum(1) < (0.06 * size + bends.shape[1]) * depth) & (breadth > 0.15)
    is_plane &= depth < 0.09 * planes.radii.flatten().square()
    fits, heights = in_cylinder(planes, max(_FEWEST, round(_CYLINDER_SHARE * size)))
    residuals = (fits.residuals(heights)[:, 0] * (1 - fits.leverage()).clamp_min(0.01).rsqrt()).nan_to_num()
    return residuals.cpu(), is_plane.cpu(), 0.8 * min(residuals.numel(), len(rows) * subsets / step)


def _log_chances(offsets: Tensor, variances: Tensor) -> Tensor:
    """(..., bins) of a residual's size, under normal laws of `variances` (...) at plus and minus `offsets` (..., m)."""
    sizes, offsets = (torch.arange(_BINS) + 0.5) * _BIN, torch.cat([offsets, -offsets], -1)[..., None]
    chances = ((sizes - offsets).square() / (-2 * variances[..., None, None])).clamp_min(-30).exp().sum(-2)
    return (chances / chances.sum(-1, keepdim=True) + 2e-5).log()
