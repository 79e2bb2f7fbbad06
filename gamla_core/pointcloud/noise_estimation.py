"""Noise and bandwidth estimation: local quadrics at a few hundred probes, in a time that does not grow with N."""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.special import chdtri
from torch import Tensor

from gamla_core.numerics.neighbours import NeighbourIndex
from gamla_core.numerics.ordering import shuffled, without_repeats
from gamla_core.pointcloud.deconvolution import SHALLOWEST, noise_ratio
from gamla_core.pointcloud.local_fits import (
    LeastSquares,
    Planes,
    ball_volume,
    depth_in_ball,
    fewest_neighbours,
    gather,
    unit_frame,
)
from gamla_core.pointcloud.noise_mixture import Mixture, noise_mixture
from gamla_core.pointcloud.probes import ball_planes, in_cylinder, probe_balls

_PROBES = 256
_MOST_POINTS = 64_000
_QUICKER = 8
# In point spacings: more points than make the noise this deep tell little more about it.
_AMPLE_DEPTH = 1.5
# The thickness that the mixture is told to expect is at most this many times the noise.
_WALL_EXCESS = 1.9
_THIN_PARTS = 1.15
_SOME_SINGLE, _MOSTLY_SINGLE, _ALL_SINGLE, _NO_WALL = 0.05, 0.6, 0.9, 1.07
_WIDEST = 1024
# A neighbourhood shows the manifold, not a blob of noise, once it reaches this many standard deviations.
_RESOLVED = 3.3
_FEWEST_RESOLVING = 40
_NEGLIGIBLE = 1e-3
_SOME_DOUBLE = 0.15
_CLEAR_GAP = 0.15
_FAIR_GAP = 0.25
_FAINT_GAP = 0.5


@dataclass(frozen=True)
class Scales:
    """Lengths are in the points' units.

    noise: standard deviation of one coordinate; zero for a clean cloud.
    spacing: side of the cube of manifold that holds one point, where the density is typical.
    neighbours: the size of the local fit that best predicts held-out points.
    resolving: the smallest neighbourhood that is much wider than the noise is thick.
    wall: the cloud is mostly a thin wall seen from both sides, whose thickness is not noise.
    thickness: like the noise, but with the thickness of any wall.
    unevenness: how many times the misfit in the loud parts exceeds that in the quiet ones.
    correlation: how many times its noise the error weighs, because neighbours share it.
    smoothed: the points are not as measured, but were smoothed or interpolated, which rounded their creases.
    is_normal: the noise on a surface in space is deep, even and about normal, so that it can be deconvolved.
    """

    noise: float
    spacing: float
    neighbours: int
    resolving: int
    wall: bool = False
    thickness: float = 0.0
    unevenness: float = 1.0
    correlation: float = 1.0
    smoothed: bool = False
    is_normal: bool = False

    @property
    def is_mostly_thin(self) -> bool:
        """Whether deep noise hides thin parts over much of the surface."""
        return self.is_normal and self.thickness > _THIN_PARTS * self.noise

    def thinned(self, step: int) -> "Scales":
        """Of one in `step` of a surface's points."""
        resolving = max(self.resolving // step, min(self.resolving, _FEWEST_RESOLVING))
        # An even sample favours the fringe of the noise, which is then no longer normal.
        spacing, is_normal = self.spacing * step**0.5, self.is_normal and step == 1
        return replace(
            self, spacing=spacing, neighbours=self.neighbours // step, resolving=resolving, is_normal=is_normal
        )


def robust_noise(lengths: np.ndarray, freedom: int, quantile: float = 0.5) -> float:
    """The standard deviation of normal noise whose lengths, over `freedom` directions, have the same quantile."""
    return float(np.quantile(lengths, quantile) / chdtri(freedom, 1 - quantile) ** 0.5)


def _some_rows(points: Tensor, seed: int, most: int = _MOST_POINTS) -> tuple[Tensor, float, float]:
    """Distinct rows in random order and in the unit frame; the frame's length; the points that each stands for."""
    some = points[shuffled(len(points), seed, points.device, most)].double()
    centre, length = unit_frame(some)
    rows = (some - centre) / length
    return without_repeats(rows), length, len(points) / len(some)


def estimate_dimension(points: Tensor, *, seed: int = 0) -> int | None:
    """The first clear gap in local variances as neighbourhoods outgrow the noise; None if the points fill space.

    This is multiscale local PCA, after Little, Maggioni and Rosasco (2017).
    """
    rows = _some_rows(points, seed)[0]
    size = min(len(rows), max(24, min(4 * rows.shape[1], 96, len(rows) // 24)))
    probes, best, dimension = rows[:_PROBES], _FAINT_GAP, None
    fair: list[int] = []
    while rows.shape[1] > 1 and size >= 4:
        around = gather(rows, NeighbourIndex(rows).query(probes, size)[1])
        variances = torch.linalg.svdvals(around - around.mean(2, keepdim=True)).square()[:, : size // 4 + 1]
        floor = 1e-8 * variances[:, :1] + 1e-30
        gaps = ((variances[:, 1:] + floor) / (variances[:, :-1] + floor)).median(0).values.tolist()
        # A curve that winds before it outgrows its noise shows a fair gap, and only then the clear one of its plane.
        fair += [dim for dim, gap in enumerate(gaps, 1) if gap < _FAIR_GAP]
        if min(gaps) < _CLEAR_GAP:
            return min(fair)
        if min(gaps) < best:
            best, dimension = min(gaps), 1 + gaps.index(min(gaps))
        if len(rows) < 8 * size:
            break
        rows = rows[: len(rows) // 2]
    return dimension


def estimate_scales(points: Tensor, dim: int, *, seed: int = 0, quick: bool = False, deconvolve: bool = True) -> Scales:
    """Measure points (N, n) near a manifold of dimension `dim`.

    quick: look at fewer places, and for no thin parts.
    deconvolve: under deep noise, tell the noise of a surface in space from the thickness of its thin parts.
    """
    count = _PROBES // _QUICKER if quick else _PROBES
    rows, length, stands_for = _some_rows(points, seed, _MOST_POINTS * count // _PROBES)
    fewest = min(fewest_neighbours(dim), len(rows))
    size = min(4 * fewest, max(fewest, len(rows) // 8))
    resolved, halvings = _thin_until_resolved(rows, dim, size, max(count // 2, 32))
    distances, around = probe_balls(resolved, 3 * count, size, centred=halvings > 0)
    variances = _misfits(around, dim, 3 * size // 8)
    variance = _noise_variance(*variances)
    radius = float(distances[:, -1].median())
    if radius**2 > 64 * variance:
        # Noise leaves the same residual at every scale; the shape's own detail leaves more as the scale grows.
        fine = _noise_variance(*_misfits(around[..., : size // 2], dim, size // 4))
        growth = _noise_variance(*_misfits(around, dim, size // 2)) / max(fine, 1e-30)
        variance = fine * min(1.0, max(0.0, 1 - (growth - 1) / 1.5))
    radius = math.sqrt(max(radius**2 - variance * (rows.shape[1] - dim), radius**2 / 2))
    spacing = max(radius * (ball_volume(dim) / (size * stands_for * 2**halvings)) ** (1 / dim), 1e-12)
    quiet, loud = np.quantile(variances[0].cpu().numpy(), [0.1, 0.85]) ** 0.5
    total, thickness, wall = variance, variance, False
    if not quick and rows.shape[1] == dim + 1 and radius**2 < 400 * variance and len(rows) >= 8 * size:
        # What looks like noise may be a thin wall, seen from both sides.
        finer = [NeighbourIndex(rows[: len(rows) >> fewer]) for fewer in range(halvings)[-2:]] or [resolved]
        double, apart = max(_variance_of_two_sheets(index, dim, 2 * size) for index in finer)
        if double > _SOME_DOUBLE and apart < variance:
            variance, thickness, wall = apart, apart**0.6 * variance**0.4, double > 0.5
        elif radius**2 < 64 * variance and (close := _variance_in_a_wall(resolved, dim, 3 * size)) < variance:
            variance, wall = close, True
    guess, deep = math.sqrt(min(total, _WALL_EXCESS**2 * variance)), None
    if deconvolve and not quick and (dim, rows.shape[1]) == (2, 3) and len(rows) >= 8 * size:
        deep = _deep_noise(points, guess * length, spacing * length, wall, seed)
    if deep:
        # Too little noise would split each side of a plain wall again, and a little too much does it no harm.
        likely = max(1.15 * variance, (deep.bound / length) ** 2) if wall else (deep.noise / length) ** 2
        variance = thickness = min(likely, 1.4 * variance)
        wall |= deep.double > 0.5
    resolving = 1.5 * fewest + ball_volume(dim) * (5 * math.sqrt(thickness) / spacing) ** dim
    # Under deep noise a part of the points tells as much, in smaller neighbourhoods.
    dropped = max(0, halvings - 1)
    first = max(fewest, round((resolving - 1.5 * fewest) * 0.7 / (stands_for * 2**dropped)))
    index = NeighbourIndex(rows[: len(rows) >> dropped]) if halvings else resolved
    probes = around[:count, :, : max(1, size // 4)].mean(2)
    best = _best_size(index, probes, dim, min(first, len(index.points))) * 2**dropped
    if variance < (_NEGLIGIBLE * spacing) ** 2:
        variance = 0.0
    return Scales(
        noise=math.sqrt(variance) * length,
        spacing=spacing * length,
        neighbours=min(len(points), round(best * (stands_for ** (0.6 if quick else 1) if variance else 1))),
        resolving=round(min(resolving, max(fewest, len(points) / 8))),
        wall=wall,
        thickness=math.sqrt(total) * length,
        unevenness=float(loud / max(quiet, 0.03 * spacing)),
        is_normal=deep is not None and variance > (SHALLOWEST * spacing) ** 2,
    )


def _deep_noise(points: Tensor, guess: float, spacing: float, is_wall: bool, seed: int) -> Mixture | None:
    """Of a surface in space. None if it has no thin parts, or the noise is shallow, uneven or bounded."""
    if guess < SHALLOWEST * spacing:
        return None
    ample = round(len(points) * (_AMPLE_DEPTH * spacing / guess) ** 2)
    rows, length, stands_for = _some_rows(points, seed, min(max(ample, _MOST_POINTS), 4 * _MOST_POINTS))
    spacing = spacing * stands_for**0.5 / length
    mixture = noise_mixture(rows, guess / length, spacing)
    if mixture is None or mixture.single > _ALL_SINGLE:
        return None
    noise = mixture.noise
    # Where few places show one plain sheet, the mixture is unsure, and the shape prior gives a second opinion.
    if mixture.single < _MOSTLY_SINGLE and not is_wall:
        ratio = noise_ratio(rows, mixture.bound)
        # A sheet under uniform noise looks like a wall all over. The prior, which sees no rims to it, says otherwise.
        if mixture.single < _SOME_SINGLE and ratio > _NO_WALL and max(mixture.double, mixture.plates) > _SOME_DOUBLE:
            return None
        noise = ratio * mixture.bound if ratio > _NO_WALL else math.sqrt(noise * ratio * mixture.bound)
    return mixture._replace(noise=noise * length, bound=mixture.bound * length)


def layered_share(points: Tensor, noise: float) -> float:
    """Of a surface's shuffled points, the share that lie in two layers, each with less than this noise."""
    double, variance = _variance_of_two_sheets(NeighbourIndex(points[:_MOST_POINTS]), 2, 8 * fewest_neighbours(2))
    return double if variance < noise**2 else 0.0


def _thin_until_resolved(rows: Tensor, dim: int, size: int, count: int) -> tuple[NeighbourIndex, int]:
    """Halve the cloud until a ball of `size` points reaches well beyond the noise; also how often that took."""
    tried: list[tuple[float, int, NeighbourIndex]] = []
    while not tried or (tried[-1][0] < _RESOLVED**2 and len(rows) >= 4 * size):
        index = NeighbourIndex(rows)
        distances, around = probe_balls(index, count, size, centred=bool(tried))
        variance = max(_noise_variance(*_misfits(around, dim, 3 * size // 8)), 1e-30)
        tried.append((float(distances[:, -1].median()) ** 2 / variance - (rows.shape[1] - dim), len(tried), index))
        rows = rows[: len(rows) // 2]
    _, halvings, index = max(tried)
    return index, halvings


def _variance_of_two_sheets(index: NeighbourIndex, dim: int, size: int) -> tuple[float, float]:
    """The share of places where the points plainly form two parallel sheets, and the variance about those."""
    fits, heights = in_cylinder(ball_planes(probe_balls(index, _PROBES, size, centred=True)[1], dim), size // 2)
    residuals, sides = fits.residuals(heights), heights.sign()
    for _ in range(6):
        steps = fits.residuals(sides)
        half = (residuals * steps).sum(2, keepdim=True) / steps.square().sum(2, keepdim=True).clamp_min(1e-9)
        errors = residuals - half * steps
        sides = (errors + half * sides).sign()
    variances = fits.misfit(errors[:, 0].square())
    # Cutting one sheet's noise in two puts the halves under 4 of their own deviations apart.
    double = (2 * half[:, 0, 0].abs() > 4.2 * variances.sqrt()) & (sides.mean((1, 2)).abs() < 0.6)
    return float(double.double().mean()), float(variances[double].quantile(0.3)) if double.any() else math.inf


def _misfits(around: Tensor, dim: int, count: int) -> tuple[Tensor, int]:
    """Each ball's variance about its quadric, and the degrees of freedom of that."""
    fits, heights = in_cylinder(ball_planes(around, dim), count)
    freedom = max(1, heights.shape[2] - fits.basis.shape[1]) * heights.shape[1]
    return fits.misfit(fits.residuals(heights).square().mean(1)), freedom


def _noise_variance(misfits: Tensor, freedom: int) -> float:
    # A low quantile passes over creases and thin parts.
    return robust_noise((misfits * freedom).sqrt().cpu().numpy(), freedom, 0.4) ** 2


def _variance_in_a_wall(index: NeighbourIndex, dim: int, size: int) -> float:
    """The noise's, if the sides are too close to tell apart but their middle is emptier; else infinite."""
    around = probe_balls(index, _PROBES // 2, size, centred=True)[1]
    planes = ball_planes(around, dim)
    residuals = LeastSquares(planes.terms, torch.ones_like(around[:, 0])).residuals(planes.heights)[:, 0]
    variances = residuals.square().mean(1, keepdim=True)
    residuals = residuals / variances.sqrt().clamp_min(1e-30)
    residuals = residuals[planes.terms[:, 1 : 1 + dim].square().sum(1) < 0.6].abs()
    middle, flanks = (residuals < 0.35).sum(), ((residuals - 0.85).abs() < 0.175).sum()
    if middle >= 0.9 * flanks - 3 * flanks.sqrt():
        return math.inf
    # Two sheets at +-t have a fourth cumulant of -2 t^4.
    kurtosis = float(residuals.pow(4).mean() / residuals.square().mean() ** 2)
    return float(variances.median()) * max(0.03, 1 - 1.02 * math.sqrt(max(0.0, 3 - kurtosis) / 2))


def _best_size(index: NeighbourIndex, probes: Tensor, dim: int, first: int) -> float:
    """Bandwidth by leave-one-out cross-validation, through the leverages (Allen's PRESS, 1974), over doubling sizes."""
    rows = index.points
    widest = max(first, min(_WIDEST, len(rows) // 4))
    distances, indices = index.query(probes, min(widest, 16 * first))
    size, scores = first, []
    while size <= widest:
        if size > indices.shape[1]:
            distances, indices = index.query(probes, widest)
        around, weights = gather(rows, indices[:, :size]), depth_in_ball(distances[:, :size]).sqrt()
        planes = Planes(around, weights, dim)
        terms, heights = planes.terms, planes.heights
        if size == first:
            inner = terms[:, 1 : 1 + dim].square().sum(1).topk(max(1, size // 2), largest=False).indices
        fits = LeastSquares(terms, weights)
        errors = fits.residuals(heights).square().mean(1) / (1 - fits.leverage()).square()
        scores.append(float(errors.gather(1, inner).nan_to_num(1.0).mean(1).clamp_min(1e-13).log().mean()))
        if scores[-1] > min(scores) + 0.05:
            break
        size *= 2
    best = scores.index(min(scores))
    if 0 < best < len(scores) - 1:
        before, at, after = scores[best - 1 : best + 2]
        return first * 2 ** (best + (before - after) / (2 * (before - 2 * at + after)))
    return first * 2**best
