"""Denoising by rounds of moving least squares, at the bandwidths that suit each place."""

import math
from typing import Literal

import torch
from torch import Tensor

from gamla_core.numerics.blocks import in_blocks
from gamla_core.numerics.neighbours import NeighbourIndex
from gamla_core.numerics.ordering import distinct_rows, morton_order
from gamla_core.pointcloud.deconvolution import deconvolved
from gamla_core.pointcloud.local_fits import fewest_neighbours, gather, unit_frame
from gamla_core.pointcloud.moving_least_squares import Estimate, Problem, better_estimate, first_estimate
from gamla_core.pointcloud.noise_estimation import Scales, estimate_scales
from gamla_core.pointcloud.thinning import Voxels
from gamla_core.progress import OnStep, Step, ignore_step

# Patch sizes as multiples of the estimated best: quadrics first, then richer polynomials over more points.
_QUADRIC_SIZES = (0.8, 2.2)
_RICH_SIZES = (1.2, 2.4, 4.8)
_RICH_DEGREES = {1: 4, 2: 4, 3: 3}
_OVERLAP = 9
_BOUNDARY_NEIGHBOURS = 24
_VOXELS_A_WAVE = 10

Effort = Literal["full", "half", "rough"]


def smooth(
    points: Tensor,
    dim: int,
    *,
    scales: Scales | None = None,
    effort: Effort = "full",
    trim: bool = True,
    seed: int = 0,
    on_step: OnStep = ignore_step,
) -> Estimate:
    """The points (N, n) moved onto the manifold that they lie near. Remove outliers first; copies count once.

    effort: "half" uses half as many patches. "rough" also stops after one round of quadrics.
    trim: bring back the points that noise carried past a boundary.
    """
    scales = scales or estimate_scales(points, dim, seed=seed)
    centre, length = unit_frame(points.double())
    measured = (points - centre) / length
    first, copies = distinct_rows(measured)
    order = morton_order(measured[first])
    exact = measured[first[order]]
    noise = max(scales.noise, 1e-3 * scales.spacing) / length
    rows = exact.float() if float(exact.abs().max()) < 3e5 * noise else exact
    problem = Problem(rows, dim, noise * scales.correlation, noise, scales.spacing / length, scales.resolving)
    estimate = _estimate(problem, scales, effort, on_step)
    if trim and scales.noise > 0.3 * scales.spacing:
        estimate = _trimmed(problem, estimate)
    if scales.is_normal:
        on_step(Step("Parting thin walls and limbs", 0.7))
        estimate = deconvolved(problem, estimate, not scales.is_mostly_thin)
    source = order.argsort()[copies]
    return Estimate(points + (estimate.points - rows)[source].to(points) * length, estimate.normals[source].to(points))


def smooth_away(points: Tensor, wavelength: float, spacing: float) -> Tensor:
    """Fewer points of a surface, from which ripples up to this long are gone. Those thrice as long stay nearly whole.

    Means of voxels make the density even, so that a count of neighbours is a length.
    """
    side = wavelength / _VOXELS_A_WAVE
    means = Voxels.of(points, side).means
    # A surface that runs askew passes through more voxels than one along their faces.
    spacing = (spacing**2 + side**2 / 1.5) ** 0.5
    size = min(max(round(math.pi * (1.15 * wavelength / spacing) ** 2), fewest_neighbours(2)), len(means))
    problem = Problem(means[morton_order(means)], 2, wavelength / 2, 0.0, spacing, size)
    rough = first_estimate(problem, size, _OVERLAP)
    return rough.points[torch.randperm(len(means), generator=torch.Generator().manual_seed(0))]


def _estimate(problem: Problem, scales: Scales, effort: Effort, on_step: OnStep) -> Estimate:
    count, fewest = len(problem.rows), fewest_neighbours(problem.dim)

    def sizes(*factors: float) -> list[int]:
        return sorted(
            {min(count, max(fewest, min(count // 4, round(scales.neighbours * factor)))) for factor in factors}
        )

    on_step(Step("Finding the shape under the noise", 0.0))
    if not scales.noise:
        return first_estimate(problem, min(count, fewest), 4)._replace(points=problem.rows)
    # Where wide patches fit well there are no thin parts or creases to resolve, and fewer patches do.
    is_wide = scales.neighbours > max(2 * scales.resolving, 20 * fewest)
    overlap = 4 if effort != "full" else 5 if is_wide else _OVERLAP
    estimate = first_estimate(problem, min(count, scales.resolving), max(4, overlap - 2))
    on_step(Step("Fitting patches", 0.25))
    if overlap == _OVERLAP and problem.noise > 0.7 * problem.spacing:
        # Under deep noise, thin parts and creases take one more round to resolve.
        estimate = better_estimate(problem, estimate, sizes(0.85), 6, 2)
    quadrics = sizes(1.0) if is_wide or effort == "rough" else sizes(*_QUADRIC_SIZES)
    estimate = better_estimate(problem, estimate, quadrics, overlap, 2)
    if effort == "rough":
        return estimate
    on_step(Step("Fitting detail", 0.5))
    return better_estimate(problem, estimate, sizes(*_RICH_SIZES[is_wide:]), overlap, _RICH_DEGREES.get(problem.dim, 2))


def _trimmed(problem: Problem, estimate: Estimate) -> Estimate:
    """Noise carries points past a boundary. A mean-shift step takes back those whose neighbours lie to one side."""
    noise = problem.noise
    index = NeighbourIndex(estimate.points[:: max(1, round((noise / problem.spacing) ** problem.dim))])
    # Where the points are few or the dimension is low, chance alone shifts a mean by more.
    slack = noise * (0.45 if problem.dim > 1 else 0.6)

    def bring_back(points: Tensor, normals: Tensor) -> tuple[Tensor]:
        distances, near = index.query(points, _BOUNDARY_NEIGHBOURS)
        shares = torch.softmax(-(distances / (1.5 * noise)).square() / 2, 1)
        shift = (gather(index.points, near) * shares[:, None]).sum(2) - points
        shift = shift - normals * (shift * normals).sum(1, keepdim=True)
        size = shift.norm(dim=1, keepdim=True).clamp_min(1e-20)
        return (points + shift / size * (1.5 * (size - slack)).clamp(0, 3 * noise),)

    return estimate._replace(points=in_blocks(bring_back, estimate.points, estimate.normals, size=16_384)[0])
