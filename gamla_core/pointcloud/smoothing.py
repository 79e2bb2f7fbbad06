"""Move noisy points onto local polynomial fits, at the scales that suit each place."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from gamla_core.numerics.blocks import in_blocks
from gamla_core.numerics.neighbours import NeighbourIndex
from gamla_core.numerics.ordering import curve_order, distinct_rows
from gamla_core.pointcloud.local_fits import (
    LeastSquares,
    Planes,
    depth_in_ball,
    fewest_neighbours,
    gather,
    normals_of,
    projection_step,
    unit_frame,
)
from gamla_core.pointcloud.moving_least_squares import Estimate, Problem, better_estimate, first_estimate
from gamla_core.pointcloud.noise_estimation import Scales, estimate_scales
from gamla_core.progress import OnStep, Step, ignore_step

# Patch sizes as multiples of the estimated best: quadrics first, then richer polynomials over more points.
_QUADRIC_SIZES = (0.8, 2.2)
_RICH_SIZES = (1.2, 2.4, 4.8)
_RICH_DEGREES = {1: 4, 2: 4, 3: 3}
_OVERLAP = 9
_BOUNDARY_NEIGHBOURS = 24


@dataclass(frozen=True)
class Smoothed:
    """points (Q, n); normals (Q, n), unit and of either sign; errors (Q,), the standard error across the manifold."""

    points: Tensor
    normals: Tensor
    errors: Tensor


def smooth(
    points: Tensor,
    dim: int,
    *,
    queries: Tensor | None = None,
    scales: Scales | None = None,
    rough: bool = False,
    presmoothed: bool = False,
    seed: int = 0,
    on_step: OnStep = ignore_step,
) -> Smoothed:
    """The points (N, n), or the queries, moved onto the manifold that the points lie near. Remove outliers first.

    Queries are served with half as many patches, and from the points near them alone. `rough` stops after one
    round of quadrics, for a caller that goes on to fit the measured points itself. `presmoothed` queries have been
    smoothed before, and need not be brought back over a boundary.
    """
    scales = scales or estimate_scales(points, dim, seed=seed)
    centre, length = unit_frame(points.double())
    measured = (points - centre) / length
    asked = None if queries is None else (queries - centre) / length
    if asked is not None:
        measured = _near(measured, asked, round(_RICH_SIZES[-1] * max(scales.neighbours, scales.resolving)))
    first, copies = distinct_rows(measured)
    order = curve_order(measured[first])
    exact = measured[first[order]]
    noise = max(scales.noise, 1e-3 * scales.spacing) / length
    rows = exact.float() if float(exact.abs().max()) < 3e5 * noise else exact
    problem = Problem(rows, dim, noise, scales.spacing / length, scales.resolving)
    estimate = _estimate(problem, scales, _OVERLAP if asked is None else _OVERLAP // 2, rough, on_step)
    if scales.noise > 0.3 * scales.spacing and not (rough or presmoothed):
        estimate = _return_spill(problem, estimate)
    moves = estimate.points - rows
    if asked is None:
        source = order.argsort()[copies]
        moves, normals = moves[source], estimate.normals[source]
    else:
        moves, normals, source = _carry(problem, estimate, asked.to(rows))
    start = points if queries is None else queries
    errors = estimate.variances[source].sqrt() * scales.noise
    return Smoothed(start + moves.to(start) * length, normals.to(start), errors.to(start))


def _estimate(problem: Problem, scales: Scales, overlap: int, rough: bool, on_step: OnStep) -> Estimate:
    count, fewest = len(problem.rows), fewest_neighbours(problem.dim)

    def sizes(*factors: float) -> list[int]:
        return sorted(
            {min(count, max(fewest, min(count // 4, round(scales.neighbours * factor)))) for factor in factors}
        )

    on_step(Step("Finding the shape under the noise", 0.0))
    if not scales.noise:
        return replace(first_estimate(problem, min(count, fewest), 4), points=problem.rows)
    # Where wide patches fit well there are no thin parts or creases to settle, and fewer patches do.
    plain = scales.neighbours > max(2 * scales.resolving, 20 * fewest)
    overlap = min(overlap, 5) if plain else overlap
    estimate = first_estimate(problem, min(count, scales.resolving), max(4, overlap - 2))
    if rough:
        return better_estimate(problem, estimate, sizes(1.0), 4, 2)
    on_step(Step("Fitting patches", 0.25))
    if not plain and overlap == _OVERLAP and problem.noise > 0.7 * problem.spacing:
        # Under deep noise, thin parts and creases take one more round to settle.
        estimate = better_estimate(problem, estimate, sizes(0.85), 6, 2)
    estimate = better_estimate(problem, estimate, sizes(1.0) if plain else sizes(*_QUADRIC_SIZES), overlap, 2)
    on_step(Step("Fitting detail", 0.5))
    rich = sizes(*_RICH_SIZES[plain:])
    return better_estimate(problem, estimate, rich, overlap, _RICH_DEGREES.get(problem.dim, 2))


def _return_spill(problem: Problem, estimate: Estimate) -> Estimate:
    """Noise also carries points past a boundary. Those with all their neighbours to one side go back to it."""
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

    return replace(estimate, points=in_blocks(bring_back, estimate.points, estimate.normals, size=16_384)[0])


def _near(points: Tensor, queries: Tensor, size: int) -> Tensor:
    if len(queries) * size > len(points) or not len(queries):
        return points
    return points[NeighbourIndex(points).query(queries, size)[1].unique()]


def _carry(problem: Problem, estimate: Estimate, queries: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each query's move and normal, and the point nearest to it. One that is no measured point lands between them."""
    gaps, nearest = (part[:, 0] for part in NeighbourIndex(problem.rows).query(queries, 1))
    moves, normals = estimate.points[nearest] - problem.rows[nearest], estimate.normals[nearest]
    index = NeighbourIndex(estimate.points)

    def project_to_level(points: Tensor) -> tuple[Tensor, Tensor]:
        middles = estimate.points[index.query(points, 1)[1][:, 0]]
        distances, near = index.query(middles, 2 * fewest_neighbours(problem.dim))
        weights = depth_in_ball(distances)
        planes = Planes(gather(estimate.points, near), weights, problem.dim)
        fits = LeastSquares(planes.terms, weights)
        coefficients = fits.coefficients(planes.heights) @ fits.to_monomials
        projected = points[..., None]
        for _ in range(2):
            terms, heights = planes.place(projected)
            gradients = planes.slopes(coefficients, terms)
            projected = projected + planes.frames.mT @ projection_step(heights - coefficients @ terms, gradients)
        return projected[..., 0] - points, normals_of(gradients, planes.frames)[..., 0]

    new = (gaps > 0).nonzero()[:, 0]
    if len(new):
        moves[new], normals[new] = in_blocks(project_to_level, queries[new], size=8_192)
    return moves, normals, nearest
