"""Surfaces in space under deep noise: the noise's own depth, and the thin parts that it hides.

Local fits average the two sides of a wall, or all sides of a limb, and take their thickness for noise. The learned
shape prior tells them apart. It is asked only where the fits are in doubt, and heeded as far as it differs from them by
more than its own error. Lengths here are in deviations of the noise.
"""

import math

import torch
from torch import Tensor

from gamla_core.numerics.blocks import in_blocks
from gamla_core.numerics.neighbours import NeighbourIndex
from gamla_core.numerics.ordering import distinct_rows, in_rows
from gamla_core.pointcloud.density_patches import REACH, Patches, density_patches
from gamla_core.pointcloud.local_fits import gather, principal_frames
from gamla_core.pointcloud.moving_least_squares import Estimate, Problem
from gamla_core.pointcloud.shape_prior import feet_on, noise_likelihood, trained_prior

SHALLOWEST = 0.4
"""In point spacings. The prior was not trained on less noise, which local fits see through."""
_NORMAL_MEDIAN = 0.6745
_TILE, _POINTS_AT_ONCE = 48.0, 100_000
_PROBED_TILES, _PROBES, _USUAL_RATIO = 8, 384, 0.9
# Variances that put a place in doubt: across it, and over its breadth as a share of that along it.
_DOUBTFUL, _NARROW = 0.2, 0.15
_AREA_A_SITE, _AREA_LOOKED_AT, _AMPLE_DENSITY = 8.0, 64, 0.8
_AREA_A_SEED, _PATCHES_A_POINT, _BLEND, _ROUNDS, _ROW = 3.0, 7, 2.0, 4, 24
# The prior's share where the two estimates agree; and squared differences that are clear, in its errors, and wide.
_LEAST_SAY, _CLEAR, _APART = 0.3, 1.5, 0.8


def noise_ratio(points: Tensor, guess: float) -> float:
    """The deviation of deep noise on a surface's shuffled points that the prior finds likeliest, over a `guess`."""
    points = points / (_USUAL_RATIO * guess)
    probes = points[: 32 * _PROBES]
    tiles = sorted(_tiles(probes), key=lambda tile: int(tile[0]))[:_PROBED_TILES]
    share = _PROBES / sum(map(len, tiles))
    probes = probes[torch.cat([tile[: math.ceil(share * len(tile))] for tile in tiles])]
    beliefs = trained_prior(points.device)(_patches(points, probes).densities, is_known=False)[1]
    log_ratios = torch.linspace(-0.35, 0.35, 71, device=points.device)
    return _USUAL_RATIO * math.exp(log_ratios[noise_likelihood(beliefs, log_ratios[None]).sum(0).argmax()])


def deconvolved(problem: Problem, estimate: Estimate, is_mostly_plain: bool) -> Estimate:
    """The estimate of local fits, mended in thin parts."""
    noise = problem.noise
    if is_mostly_plain:
        # Too little noise would split plain sheets, whose residuals measure it better than the probes did.
        residuals = ((problem.rows - estimate.points) * estimate.normals).sum(1)
        noise = max(noise, float(residuals.abs().median()) / _NORMAL_MEDIAN)
    rows, points, normals = problem.rows / noise, estimate.points / noise, estimate.normals
    density = (noise / problem.spacing) ** 2
    doubted = _in_doubt(rows, Estimate(points, normals), density).nonzero()[:, 0]
    if not len(doubted):
        return estimate
    seeds = NeighbourIndex(rows[:: max(1, round(density * _AREA_A_SEED))])
    mended = Estimate(estimate.points.clone(), normals.clone())
    for part in doubted.split(_POINTS_AT_ONCE):
        moved, mended.normals[part] = _mended(rows, seeds, rows[part], Estimate(points[part], normals[part]))
        mended.points[part] = moved * noise
    return mended


def _in_doubt(rows: Tensor, estimate: Estimate, density: float) -> Tensor:
    """(N,) where the estimate is far from flat, is a narrow strip, or leaves more residual than the noise explains."""
    step = max(1, round(density))
    residuals = ((rows - estimate.points) * estimate.normals).sum(1).square()
    residuals = torch.nn.functional.avg_pool1d(residuals[None], step, ceil_mode=True)[0]
    index = NeighbourIndex(estimate.points[::step])
    sites = NeighbourIndex(estimate.points[:: max(1, round(density * _AREA_A_SITE))])
    size = max(32, round(_AREA_LOOKED_AT * density / step))
    # Where points are sparse beside the noise, local fits follow a bend as well as the prior does.
    bend_weight = min(1, density / _AMPLE_DENSITY) ** 2

    def doubt(block: Tensor) -> tuple[Tensor]:
        near = index.query(block, size)[1]
        along, breadth, across = principal_frames(gather(index.points, near), torch.ones_like(residuals[near]))[1].T
        excess = residuals[near].mean(1) - 1 - 2 * (2 / (size * step)) ** 0.5
        # In the sparse parts of a scan the noise is shallow, and the prior sees too few points.
        is_dense = size * step / (2 * math.pi * (along + breadth)) > SHALLOWEST**2 / 1.5
        return (is_dense & ((across * bend_weight + excess.clamp_min(0) > _DOUBTFUL) | (breadth < _NARROW * along)),)

    is_doubtful = in_blocks(doubt, sites.points, size=4_096)[0]
    return (
        is_doubtful[sites.query(estimate.points, 1)[1][:, 0]] if is_doubtful.any() else is_doubtful.new_zeros(len(rows))
    )


def _mended(rows: Tensor, seeds: NeighbourIndex, points: Tensor, estimate: Estimate) -> Estimate:
    """Some of the rows, projected onto the surfels of the patches round each, and blended with their estimate."""
    distances, near = seeds.query(points, _PATCHES_A_POINT)
    used, near = near.unique(return_inverse=True)
    centres, frames, densities = _patches(rows, seeds.points[used])
    prior = trained_prior(rows.device)
    surfels = in_blocks(lambda block: prior(block, is_known=True), densities, size=1_024)[0]
    pairs, places = in_rows(near.flatten(), _ROW)
    owners, members = near.flatten()[pairs[:, 0]], pairs // near.shape[1]

    def feet(own: Tensor, members: Tensor) -> tuple[Tensor, ...]:
        steps, normals, errors = feet_on(surfels[own], (points[members] - centres[own, None]).float() @ frames[own].mT)
        return steps @ frames[own], normals @ frames[own], errors

    # A point between two likely sheets is drawn to both, and takes a few rounds to settle on one.
    for _ in range(_ROUNDS):
        parts = in_blocks(feet, owners, members, size=512)
        steps, normals, errors = (part.flatten(0, 1)[places].unflatten(0, near.shape) for part in parts)
        weights = torch.softmax(-errors - (distances.float() / _BLEND).square() / 2, 1)
        points = points + (weights[..., None] * steps).sum(1)
    normals = normals * (normals * normals[:, :1]).sum(2, keepdim=True).sign()
    normals = torch.nn.functional.normalize((weights[..., None] * normals).sum(1), dim=1).to(points)
    say = _say(points - estimate.points, estimate.normals, (weights * errors).sum(1).exp(), weights, near)[:, None]
    return Estimate(estimate.points.lerp(points, say.to(points)), torch.where(say > 0.5, normals, estimate.normals))


def _say(changes: Tensor, normals: Tensor, errors: Tensor, weights: Tensor, near: Tensor) -> Tensor:
    """(N,) the prior's share: all, where its patches differ from the local fits by more than its squared `errors`."""
    own = (changes * normals).sum(1).square().float()
    sums = near.flatten().bincount((weights * own.clamp_max(_APART)[:, None]).flatten())
    nearby = (weights * (sums / near.flatten().bincount(weights.flatten()).clamp_min(1e-30))[near]).sum(1)
    odds = (nearby / (_CLEAR * errors)) ** 3
    say = 1 - (1 - _LEAST_SAY) / (1 + odds)
    # Where the two chose different sheets, a blend would lie on neither.
    return torch.where(own > _APART, say.round(), say)


def _patches(points: Tensor, seeds: Tensor) -> Patches:
    """A tile at a time, in single precision about its corner."""
    tiles, (across, order) = _tiles(seeds), points[:, 0].sort()
    points = points[order]

    def of_tile(tile: Tensor) -> Patches:
        low, high = seeds[tile].aminmax(dim=0)
        start, end = torch.searchsorted(across, torch.stack([low[0] - REACH, high[0] + REACH])).tolist()
        patches = density_patches((points[start:end] - low).float(), (seeds[tile] - low).float())
        return patches._replace(centres=patches.centres + low)

    def of_tiles(numbers: Tensor) -> tuple[Tensor, ...]:
        return tuple(map(torch.cat, zip(*(of_tile(tiles[number]) for number in numbers.tolist()), strict=True)))

    back = torch.cat(tiles).argsort()
    return Patches(*(part[back] for part in in_blocks(of_tiles, torch.arange(len(tiles)), size=1)))


def _tiles(places: Tensor) -> list[Tensor]:
    """The numbers of the places in each box of a coarse grid, which bounds the size of a grid of densities."""
    low, high = places.aminmax(dim=0)
    extent = high - low + 1
    labels = distinct_rows(((places - low) / extent * (extent / _TILE).ceil()).floor())[1]
    return list(labels.argsort(stable=True).split(labels.bincount().tolist()))
