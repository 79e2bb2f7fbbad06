"""Parts of a cloud that each have about one noise, so that every estimator can go on assuming one.

Zones overlap, and their results are blended by a partition of unity.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from gamla_core.numerics.blocks import in_blocks
from gamla_core.numerics.neighbours import NeighbourIndex
from gamla_core.numerics.ordering import shuffled, without_repeats
from gamla_core.pointcloud.local_fits import depth_in_ball, fewest_neighbours, quadric_misfits
from gamla_core.pointcloud.noise_estimation import Scales, estimate_scales
from gamla_core.pointcloud.outliers import find_outliers
from gamla_core.pointcloud.rounding import ROUNDING_ERROR, rounding_steps
from gamla_core.pointcloud.smoothing import Effort, smooth
from gamla_core.progress import OnStep, Step, ignore_step

_MOST_POINTS, _MOST_SITES, _POINTS_A_SITE = 400_000, 4_000, 10
_FEWEST_POINTS, _SMALLEST_SHARE = 1_000, 0.08
_SITES_POOLED, _SITES_BLENDED = 16, 12
# Ratios of noise: within one zone, and between the quietest and the loudest if there are to be several.
_ZONE_WIDTH, _UNEVEN = 2.3, 3.0
# In point spacings.
_NEGLIGIBLE, _DEEP = 0.01, 0.4
_STRUCTURED_SIZE, _WIDEST = 64, 8_192
# A quadric's misfit grows 2.8 times with each doubling of its points if shape causes it, and hardly if error does.
_PLATEAU = 1.3
_INDEPENDENT_ERRORS = 16


@dataclass(frozen=True, eq=False)
class Zone:
    """rows: (M,) its points. weights: (M,) its say at each. step: of its rounded depths or coordinates, if any."""

    rows: Tensor
    weights: Tensor
    scales: Scales
    step: float = 0.0

    @property
    def core(self) -> Tensor:
        """The rows that it shares least with others."""
        return self.rows[self.weights >= min(0.8, float(self.weights.median()))]


def find_zones(points: Tensor, dim: int, scales: Scales, seed: int, index: NeighbourIndex | None = None) -> list[Zone]:
    """From the quietest to the loudest; none if the `scales` of the whole suit all of it.

    `index` holds a shuffled sample of the distinct points, if one is at hand.
    """
    count, width = points.shape
    if width > 3 or count < 2 * _FEWEST_POINTS:
        return []
    index = index or NeighbourIndex(without_repeats(points[shuffled(count, seed, points.device, _MOST_POINTS)]))
    steps = rounding_steps(index) if dim == 2 else None
    if steps is None and scales.unevenness < _UNEVEN:
        return []
    sites = NeighbourIndex(index.points[: min(_MOST_SITES, len(index.points) // _POINTS_A_SITE)])
    levels = _levels(index, sites, dim) if steps is None else ROUNDING_ERROR * steps[: len(sites.points)]
    labels = _labels(levels.clamp_min(_NEGLIGIBLE * scales.spacing), len(index.points))
    if steps is None and not labels.any():
        return []
    zones = []
    for label, weights in enumerate(_weights(sites, labels, points).T):
        rows = weights.nonzero()[:, 0]
        zone = Zone(rows, weights[rows], replace(scales, is_normal=False))
        core = points[zone.core]
        zone = replace(zone, scales=estimate_scales(core, dim, seed=seed, deconvolve=False)) if labels.any() else zone
        if steps is not None:
            step = float(levels[labels == label].median()) / ROUNDING_ERROR
            zone = replace(zone, scales=structured(core, zone.scales, ROUNDING_ERROR * step, seed), step=step)
        elif zone.scales.noise > _DEEP * zone.scales.spacing:
            # Patches must be wide enough for the zone's loudest points, which the sites tell apart poorly.
            resolving = round(zone.scales.resolving * _ZONE_WIDTH)
            zone = replace(zone, scales=replace(zone.scales, resolving=resolving, correlation=_ZONE_WIDTH**0.5))
        zones.append(zone)
    if len(zones) == 1:
        return zones if zones[0].scales.neighbours > 2 * scales.neighbours else []
    # Detail and creases leave a misfit too, but a zone's own estimate sees through them.
    loudest = zones[-1].scales
    is_uneven = loudest.thickness > _UNEVEN * max(zones[0].scales.noise, _NEGLIGIBLE * loudest.spacing)
    return zones if steps is not None or (is_uneven and loudest.noise) else []


def _levels(index: NeighbourIndex, sites: NeighbourIndex, dim: int) -> Tensor:
    """The noise at each site: a low quantile of the misfits round it, which passes over creases."""
    misfits = quadric_misfits(index.points, index.query(sites.points, fewest_neighbours(dim))[1], dim)
    return misfits[sites.query(sites.points, _SITES_POOLED)[1]].quantile(0.35, dim=1)


def _labels(levels: Tensor, count: int) -> Tensor:
    """Zones are equal steps on a log scale; one that is too small joins the next."""
    least = max(_SMALLEST_SHARE, _FEWEST_POINTS / count)
    low, high = levels.log().quantile(levels.new_tensor([least / 2, 1 - least / 2]))
    steps = round(float((high - low) / levels.new_tensor(_ZONE_WIDTH).log()))
    labels, below = torch.zeros_like(levels, dtype=torch.long), 0.0
    for step in range(1, steps):
        is_above = levels.log() > low + (high - low) * step / steps
        share = 1 - float(is_above.double().mean())
        if min(share - below, 1 - share) >= least:
            labels, below = labels + is_above, share
    return labels


def _weights(sites: NeighbourIndex, labels: Tensor, points: Tensor) -> Tensor:
    """(N, zones), each row adding up to one."""
    marks = torch.nn.functional.one_hot(labels).to(points)

    def blend(block: Tensor) -> tuple[Tensor]:
        distances, near = sites.query(block, _SITES_BLENDED)
        weights = (depth_in_ball(distances)[:, None] @ marks[near])[:, 0].square()
        return (weights / weights.sum(1, keepdim=True),)

    return in_blocks(blend, points, size=65_536)[0] if labels.any() else torch.ones_like(points[:, :1])


def structured(points: Tensor, scales: Scales, error: float, seed: int) -> Scales:
    """Of a surface whose points share an `error` with their neighbours, which cross-validation takes for shape.

    By the discrepancy principle (Morozov, 1966), patches widen while that error explains their misfit.
    """
    rows = points[shuffled(len(points), seed, points.device)]
    size, noise = _STRUCTURED_SIZE // 2, error
    while size < min(_WIDEST, len(rows) / 8):
        some = rows[: len(rows) * _STRUCTURED_SIZE // (2 * size)]
        near = NeighbourIndex(some).query(rows[:128], _STRUCTURED_SIZE)[1]
        misfit = float(quadric_misfits(some, near, 2).quantile(0.4))
        if size >= _STRUCTURED_SIZE and misfit > min(_PLATEAU * noise, 4 * error):
            break
        size, noise = 2 * size, max(misfit, error)
    neighbours = max(size // 2, scales.neighbours)
    return replace(
        scales,
        noise=noise,
        neighbours=neighbours,
        resolving=max(scales.resolving, neighbours // 8),
        correlation=max(1, neighbours / _INDEPENDENT_ERRORS) ** 0.5,
        wall=False,
    )


def usual_noise(zones: list[Zone]) -> float:
    """The median over the rows."""
    noises, counts = zip(*((zone.scales.noise, float(zone.weights.sum())) for zone in zones), strict=True)
    return float(np.quantile(noises, 0.5, weights=counts, method="inverted_cdf"))


def remark(zones: list[Zone], worded: Callable[[float], str]) -> str:
    """A sentence on why the cloud has zones. `worded` writes a length."""
    values = [zone.step or zone.scales.noise for zone in zones]
    span = " to ".join(dict.fromkeys(map(worded, (min(values), max(values)))))
    if zones[0].step:
        return f"Depths or coordinates were rounded to steps of about {span}, which were smoothed away."
    return f"The noise varies from about {span}, and each part was smoothed to suit."


def outliers_by_zone(points: Tensor, dim: int, zones: list[Zone], seed: int) -> Tensor:
    """(N,) bool."""
    votes = torch.zeros_like(points[:, 0])
    for zone in zones:
        loudest = replace(zone.scales, noise=zone.scales.noise * _ZONE_WIDTH)
        votes[zone.rows] += zone.weights * find_outliers(points[zone.rows], dim, scales=loudest, seed=seed)
    return votes > 0.5


def smooth_by_zone(
    points: Tensor, dim: int, zones: list[Zone], is_outlier: Tensor, effort: Effort, on_step: OnStep = ignore_step
) -> Tensor:
    """(N, n). Outliers stay where they are."""
    moved = points.clone()
    for done, zone in enumerate(zones):
        on_step(Step("Smoothing by the local noise", done / len(zones)))
        rows, weights = (part[~is_outlier[zone.rows]] for part in (zone.rows, zone.weights))
        # A zone's edge is no boundary, so nothing is trimmed.
        smoothed = smooth(points[rows], dim, scales=zone.scales, effort=effort, trim=False).points
        moved[rows] += weights[:, None] * (smoothed - points[rows])
    return moved
