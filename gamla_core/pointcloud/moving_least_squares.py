"""Moving least squares (Levin, 2003; Alexa and others, 2003), with the projections of overlapping patches blended.

A patch is a polynomial fitted at a seed. Seeds are thinned in step with the patches' size, so that every size costs
the same. Heights are always fitted to the measured points; an earlier estimate says who is whose neighbour, and which
terms are worth keeping. A risk is variance plus squared bias; all three are in units of the noise's variance.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from gamla_core.numerics.neighbours import NeighbourIndex
from gamla_core.pointcloud.local_fits import (
    LeastSquares,
    Planes,
    depth_in_ball,
    fewest_neighbours,
    gather,
    normals_of,
    projection_step,
)

# A patch whose misfit exceeds the noise by this factor may straddle the two sides of a thin part.
_THICK = 1.3
_SPLITTING_STEPS = 5
_LOOSE = 0.05
_LEAST_STRIDE = 4
_LEAST_TRUST = 1e-25


@dataclass(frozen=True)
class Problem:
    """Measured points (N, n), in an order that keeps neighbours together, with their scales.

    `noise` is what independent errors would need to weigh as much as the true ones, whose deviation is `scatter`.
    """

    rows: Tensor
    dim: int
    noise: float
    scatter: float
    spacing: float
    resolving: int

    @property
    def two_sided(self) -> bool:
        return self.rows.shape[1] == self.dim + 1


class Estimate(NamedTuple):
    """Where the points are now thought to belong, and unit normals of either sign; both (N, n)."""

    points: Tensor
    normals: Tensor


class _PatchFits(NamedTuple):
    """For S patches of k points: moves from the measured points and normals are (S, n, k), the rest (S, k).

    `hold` says how firmly a point belongs to the patch, and `trust` the weight of its projection.
    """

    members: Tensor
    moves: Tensor
    normals: Tensor
    risks: Tensor
    hold: Tensor
    trust: Tensor


class _Sheet(NamedTuple):
    """A quadric through each patch: steps onto it, its gradients, squared distances, variances, and misfit (S, 1)."""

    steps: Tensor
    gradients: Tensor
    squares: Tensor
    variances: Tensor
    misfit: Tensor


def first_estimate(problem: Problem, size: int, overlap: int) -> Estimate:
    """From the measured points alone, with patches of `size` points, about `overlap` of which hold each point."""
    # Deep noise must be thinned even where the patches fit badly, or later passes have nothing to stand on.
    tolerance = 1 + (problem.noise / (0.15 * problem.spacing)) ** 2
    fit_patches = partial(_first_fits, problem, NeighbourIndex(problem.rows))
    return _blend(problem.rows, fit_patches, [size], size, overlap, tolerance, None)


def better_estimate(problem: Problem, last: Estimate, sizes: Sequence[int], overlap: int, degree: int) -> Estimate:
    """With neighbourhoods drawn on the last estimate, which noise no longer blurs."""
    smallest = max(problem.resolving // 2, 2 * fewest_neighbours(problem.dim))
    fit_patches = partial(_later_fits, problem, last, NeighbourIndex(last.points), degree)
    return _blend(problem.rows, fit_patches, sizes, smallest, overlap, 1.0, last.normals)


def _blend(
    rows: Tensor,
    fit_patches: Callable[[Tensor, int], _PatchFits],
    sizes: Sequence[int],
    smallest: int,
    overlap: int,
    tolerance: float,
    sides: Tensor | None,
) -> Estimate:
    """Average the patches' projections by trust. A point stays where it is if their risk is beyond `tolerance`."""
    count, width = rows.shape
    sums, held = rows.new_zeros(2 * width + 2, count), rows.new_zeros(count)
    # Normals have no sign, so each is turned to agree with one that its point already has.
    reference = torch.zeros_like(rows) if sides is None else sides
    pairs_at_once = (2**26 if rows.is_cuda else 2**19) // width

    def add(seeds: Tensor, size: int) -> None:
        for block in seeds.split(max(1, pairs_at_once // size)) if len(seeds) else ():
            patch_fits = fit_patches(block, size)
            if sides is None:
                _fill_gaps(reference, patch_fits)
            trust = patch_fits.trust[:, None]
            signed = trust.copysign((patch_fits.normals * gather(reference, patch_fits.members)).sum(1, keepdim=True))
            parts = torch.cat(
                [patch_fits.moves * trust, patch_fits.normals * signed, patch_fits.risks[:, None] * trust, trust], 1
            )
            sums.index_add_(1, patch_fits.members.flatten(), parts.transpose(0, 1).flatten(1))
            held.index_add_(0, patch_fits.members.flatten(), patch_fits.hold.flatten())

    def spread(size: int) -> Tensor:
        stride = max(_LEAST_STRIDE, size // overlap)
        return torch.arange(size % stride, count, stride, device=rows.device)

    for size in sizes:
        add(spread(size), size)
    # Points that no patch holds become seeds, a few at first.
    for stride in (max(1, sizes[0] // 8), max(1, sizes[0] // 64), 1):
        add((held < _LOOSE).nonzero()[::stride, 0], sizes[0])
    # Smaller patches only where they could do better, as at the edges of a shape that is mostly flat.
    size = sizes[0] * 2 // 5
    while size >= smallest:
        seeds = spread(size)
        add(seeds[sums[-2, seeds] > 6 / size * sums[-1, seeds]], size)
        size = size * 2 // 5
    moves, normals, risks = (sums[:-1] / sums[-1]).T.split(width, 1)
    moves = moves / (1 + (risks / tolerance) ** 3)
    return Estimate(rows + moves, torch.nn.functional.normalize(normals, dim=1))


def _fill_gaps(reference: Tensor, patch_fits: _PatchFits) -> None:
    """Give each point that has no normal yet the most trusted of these."""
    members, trust, size = patch_fits.members.flatten(), patch_fits.trust.flatten(), patch_fits.members.shape[1]
    best = trust.new_zeros(len(reference)).scatter_reduce_(0, members, trust, "amax")
    chosen = (trust == best[members]).nonzero()[:, 0]
    held = reference[members[chosen]]
    offered = patch_fits.normals[chosen // size, :, chosen % size]
    reference[members[chosen]] = torch.where(held.any(1, keepdim=True), held, offered)


def _patches(index: NeighbourIndex, middles: Tensor, seeds: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """Members (S, k), always with the seed among them, and their depth in the ball."""
    distances, members = index.query(middles, size)
    members[:, -1] = torch.where((members == seeds[:, None]).any(1), members[:, -1], seeds)
    return members, depth_in_ball(distances)


def _first_fits(problem: Problem, index: NeighbourIndex, seeds: Tensor, size: int) -> _PatchFits:
    rows, dim, noise = problem.rows, problem.dim, problem.noise
    # A ball about a noisy point is off centre, and would cut the noise on one side.
    middles = gather(rows, index.query(rows[seeds], max(1, size // 4))[1]).mean(2)
    members, depth = _patches(index, middles, seeds, size)
    around, weights = gather(rows, members), 1 - (1 - depth).square().square()
    planes = Planes(around, weights, dim)
    sheet = _fit_sheet(planes, weights, noise)
    if problem.two_sided and size >= 5 * planes.terms.shape[1]:
        thick = (sheet.misfit[:, 0] > _THICK).nonzero()[:, 0]
        single = _Sheet(*(part[thick] for part in sheet))
        split = _split_sheets(Planes(around[thick], weights[thick], dim), weights[thick], noise, single)
        for whole, part in zip(sheet, split, strict=True):
            whole[thick] = part
    risks = sheet.variances + 0.2 * (sheet.misfit - 1).clamp_min(0) + 0.02
    trust = (depth / risks).square() * torch.exp(-sheet.squares.clamp_max(40) / 4) + _LEAST_TRUST
    normals = normals_of(sheet.gradients, planes.frames)
    return _PatchFits(members, planes.frames.mT @ sheet.steps, normals, risks, depth, trust)


def _fit_sheet(planes: Planes, weights: Tensor, noise: float) -> _Sheet:
    fits = LeastSquares(planes.terms, weights)
    coefficients = fits.coefficients(planes.heights)
    gradients = planes.slopes(coefficients @ fits.to_monomials, planes.terms)
    steps = projection_step(planes.heights - coefficients @ fits.basis, gradients)
    squares = steps.square().sum(1) / (planes.heights.shape[1] * noise**2)
    return _Sheet(steps, gradients, squares, fits.variance(), fits.misfit(squares)[:, None])


def _split_sheets(planes: Planes, weights: Tensor, noise: float, single: _Sheet) -> _Sheet:
    """A mixture of two quadrics by expectation-maximisation, where it explains a patch better than one does."""
    share = torch.sigmoid(-2 * single.steps[:, -1] / noise * (single.misfit - 1).sqrt())
    for _ in range(_SPLITTING_STEPS):
        upper, lower = (_fit_sheet(planes, weights * part + 1e-3, noise) for part in (share, 1 - share))
        share = torch.sigmoid((lower.squares - upper.squares) / 2)
    terms, support = planes.terms.shape[1], weights.sum(1, keepdim=True)
    likelihood = torch.logaddexp(-upper.squares / 2, -lower.squares / 2) - math.log(2)
    gain = (weights * likelihood).sum(1, keepdim=True) + support * (single.misfit.log() + 1) / 2
    misfit = (weights * lower.squares.lerp(upper.squares, share)).sum(1, keepdim=True) / (support - 2 * terms)
    sides = (_choose(share > 0.5, *pair) for pair in zip(upper[:-1], lower[:-1], strict=True))
    return _Sheet(*(_choose(gain > 1.25 * terms, *pair) for pair in zip((*sides, misfit), single, strict=True)))


def _choose(where: Tensor, these: Tensor, others: Tensor) -> Tensor:
    """By a mask over the first and last axes."""
    return torch.where(where.view(len(where), *[1] * (these.ndim - 2), where.shape[1]), these, others)


def _later_fits(
    problem: Problem, last: Estimate, index: NeighbourIndex, degree: int, seeds: Tensor, size: int
) -> _PatchFits:
    dim, noise = problem.dim, problem.noise
    members, depth = _patches(index, last.points[seeds], seeds, size)
    anchors, normals, same_side = gather(last.points, members), None, torch.ones_like(depth)
    if problem.two_sided:
        normals = gather(last.normals, members)
        same_side = _same_side(problem, anchors - last.points[seeds, :, None], last.normals[seeds, None], normals)
    weights = depth**0.35 * same_side
    # Along and across a ridge, few terms are needed to describe it.
    planes = Planes(anchors, weights, dim, degree, normals if degree > 2 and dim > 1 else None)
    fits = LeastSquares(planes.terms, weights)
    shape = fits.coefficients(planes.heights)
    gradients = planes.slopes(shape @ fits.to_monomials, planes.terms)
    offsets = planes.frames @ (gather(problem.rows, members) - anchors)
    measured = planes.heights + offsets[:, dim:] - (gradients * offsets[:, None, :dim]).sum(2)
    # The last estimate has little noise. So it shows which terms matter (a Wiener filter), and what the patch misses.
    signal = shape.square().mean(1, keepdim=True) / noise**2
    kept = signal / (signal + fits.noise + 1e-12) if degree > 2 else torch.ones_like(signal)
    kept[..., : 1 + dim] = 1
    coefficients = fits.coefficients(measured) * kept
    stretch = 1 + gradients.square().sum(2)
    bias = fits.mean(((planes.heights - shape @ fits.basis).square() / stretch).mean(1))[:, None] / noise**2
    variances = fits.variance(kept)
    # Noise about a bend lies more outside than inside it. A patch that is too wide errs the other way by itself.
    outward = problem.scatter**2 * planes.bending(coefficients @ fits.to_monomials) / stretch
    outward = outward.clamp(-noise / 2, noise / 2) / (1 + (bias[..., None] / 0.008).square())
    steps = projection_step(measured - coefficients @ fits.basis - outward, gradients)
    risks = variances + 0.6 * bias + 1e-5
    hold = depth * same_side
    trust = hold / (risks * risks * risks * risks.sqrt()) + _LEAST_TRUST
    return _PatchFits(members, planes.frames.mT @ steps, normals_of(gradients, planes.frames), risks, hold, trust)


def _same_side(problem: Problem, chords: Tensor, own: Tensor, theirs: Tensor) -> Tensor:
    """Weights (S, k). A chord of one sheet is square to the mean of its ends' normals; one across a gap is not."""
    rise = ((own @ chords)[:, 0] + (theirs * chords).sum(1) * (own @ theirs)[:, 0].sign()) / 2
    return torch.exp(-(rise / max(1.5 * problem.noise, 0.8 * problem.spacing)).square().square().clamp_max(14))
