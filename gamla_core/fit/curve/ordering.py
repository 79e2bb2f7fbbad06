"""Rows in order along the curves that they trace by themselves."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree
from scipy.special import fdtri
from torch import Tensor

from gamla_core.fit.curve.evidence import FEWEST_IN_A_COMPONENT, is_even, is_plain, may_jump, usual_bend
from gamla_core.fit.curve.landmarks import Landmarks, find_landmarks, landmarks_at
from gamla_core.fit.curve.polylines import Polyline, Strand, locate
from gamla_core.fit.curve.tracing import Chain, Costs, trace
from gamla_core.fit.diagnostics.curve import Evidence
from gamla_core.meshes.measures import length
from gamla_core.pointcloud.dimension import principal_axes, signal_rank
from gamla_core.pointcloud.noise_estimation import estimate_dimension, estimate_scales
from gamla_core.pointcloud.outliers import find_outliers

# Up to this many rows, local fits take separate turns for noise and sparse stretches for outliers.
FEW_ROWS = 1_500
_FEWEST_TO_TELL, _MOST_TO_TELL = 20, 4_000
_MOST_AXES, _AXES_OF_LOCAL_FITS = 40, 12
# An axis with this share of the first one's spread does little for the order.
_NEGLIGIBLE = 0.2
# One minus the cosine of the usual turn from row to row. Past this, noise cannot be told from shape.
_RESOLVED_BEND = 0.1
_HOPELESS_ROUGHNESS = 1.5
_AS_SMOOTH = 1.2
# Shares: of the variance on one axis, of the rows at one landmark, and of the landmarks on chains.
_STRAIGHT, _CLUMP, _NEARLY_ALL = 0.95, 0.15, 0.88
# How seldom chance may leave a gap that opens a closed curve; nor does a smaller share of its length or of its rows.
_FALSE_OPENINGS, _NARROWEST_OPENING, _FEWEST_MISSING = 0.003, 0.01, 3


class Order(NamedTuple):
    """is_smooth: noise can be told from shape, because the rows are resolved or were averaged."""

    strands: list[Strand]
    is_smooth: bool = True
    evidence: Evidence = Evidence()


def forms_curve(points: Tensor) -> bool:
    """Whether shuffled, distinct rows lie along a curve that local variances miss: too few, or in too much noise."""
    if len(points) < _FEWEST_TO_TELL:
        return False
    leading = _leading(points[:_MOST_TO_TELL], points.shape[1])
    # Rows near a straight line are more likely a table with one column in a small unit, and local variances see it.
    if leading[:, 0].var() > _STRAIGHT * leading.var(0).sum():
        return False
    if len(points) > FEW_ROWS and (leading.shape[1] == points.shape[1] or estimate_dimension(leading) != 1):
        return False
    rows = leading.cpu().numpy()
    landmarks = find_landmarks(rows, 0)
    if len(landmarks.points) < _FEWEST_TO_TELL or landmarks.roughness > _HOPELESS_ROUGHNESS:
        return False
    # A table's long tails can line up, while most of its rows sit in one clump.
    if np.bincount(cKDTree(landmarks.points).query(rows)[1]).max() > _CLUMP * len(rows):
        return False
    costs, chains = _traced(landmarks, len(rows))
    linked = sum(len(order) for order, _ in chains if len(order) >= FEWEST_IN_A_COMPONENT)
    return linked > _NEARLY_ALL * len(landmarks.points) and is_plain(chains, costs)


def _leading(points: Tensor, columns: int) -> Tensor:
    """Along the principal axes that stand above the noise."""
    if points.shape[1] <= 3:
        return points
    axes, deviations = principal_axes(points, min(_MOST_AXES, len(points) // 2, points.shape[1]))
    return points @ axes[: max(signal_rank(deviations, len(points), columns, _NEGLIGIBLE), 2)].T


def traced_order(points: Tensor, columns: int, seed: int) -> Order:
    """Of shuffled rows that were measured in so many `columns`; the longest strand comes first."""
    leading, rows, thickness = _leading(points, columns), np.arange(len(points)), 0.0
    if len(points) > FEW_ROWS:
        first = leading[:, :_AXES_OF_LOCAL_FITS]
        scales = estimate_scales(first, 1, seed=seed)
        rows = rows[~find_outliers(first, 1, scales=scales, seed=seed).cpu().numpy()]
        thickness = scales.noise * (first.shape[1] - 1) ** 0.5
    kept = leading.cpu().numpy()[rows]
    costs, chains = _traced(find_landmarks(kept, thickness), len(kept))
    if not chains:
        return Order([])
    bend = usual_bend(chains, costs)
    if bend > _RESOLVED_BEND and not costs.are_rows and len(kept) <= FEW_ROWS and points.shape[1] > 3:
        # An object that looks much alike from behind passes for noise, but its own pictures still follow evenly.
        own_costs, own = _traced(landmarks_at(kept, 0, average=False), len(kept))
        if is_even(own, own_costs) and usual_bend(own, own_costs) < _AS_SMOOTH * bend:
            costs, chains = own_costs, own
    lines = [Polyline(costs.landmarks.points[chain.order], chain.closed) for chain in chains]
    # Landmarks are means, so they stop short of the ends.
    lines = [line.extended(1.5 * line.steps[[0, -1]]) for line in lines]
    places = locate(lines, kept)
    is_near = places.distance < 6 * np.median(places.distance) + np.quantile(np.hstack([x.steps for x in lines]), 0.9)
    strands, is_stray = [], ~is_near
    for number, line in enumerate(lines):
        own = is_near & (places.line == number)
        if own.sum() >= max(FEWEST_IN_A_COMPONENT, len(kept) / 500):
            strand = Strand(rows[own], places.along[own], line.length, line.closed)
            strands.append(_opened_at_gap(strand, kept[own]) if line.closed else strand)
        else:
            is_stray |= own
    is_resolved = usual_bend(chains, costs) < _RESOLVED_BEND
    evidence = Evidence(
        outliers=1 - (len(rows) - is_stray.sum()) / len(points),
        is_resolved=is_resolved,
        is_plain=is_plain(chains, costs),
        may_jump=is_resolved and may_jump(chains, costs),
    )
    return Order(sorted(strands, key=lambda strand: -strand.length), is_resolved or not costs.are_rows, evidence)


def _traced(landmarks: Landmarks, rows: int) -> tuple[Costs, list[Chain]]:
    costs = Costs(landmarks, rows)
    return costs, [chain for chain in trace(costs) if len(chain.order) > 2]


def _opened_at_gap(strand: Strand, points: np.ndarray) -> Strand:
    """A loop is cut at a gap between its rows that is too wide for chance.

    Gaps are taken as gamma variates, from exponential for rows at random to equal for a turntable's. One over the
    mean of those beside it then has the F distribution.
    """
    order, count = np.argsort(strand.along), len(points)
    gaps = np.diff(strand.along[order], append=strand.along.min() + 1) + 1e-12
    side = int(np.clip(count // 4, 2, 50))
    means = np.convolve(np.r_[gaps[-side:], gaps, gaps[:side]], np.full(side, 1 / side), "valid")
    ratios = gaps / np.maximum(means[:count], means[side + 1 :])
    widest = int(np.argmax(ratios * (gaps > _NARROWEST_OPENING)))
    others = np.roll(gaps, -widest)[1:]
    shape = np.clip((1 / (np.square(np.diff(others) / (others[1:] + others[:-1])).mean() + 1e-3) - 1) / 2, 0.7, None)
    ends = points[order[[widest, (widest + 1) % count]]]
    missing = min((length(points - end) < length(ends[0] - ends[1])).sum() - 1 for end in ends)
    by_chance = fdtri(2 * shape, 4 * side * shape, 1 - _FALSE_OPENINGS / count)
    # Pictures may change fast for a few steps, but not for one alone.
    least = max(_NARROWEST_OPENING, 2 * others[0], 2 * others[-1])
    if gaps[widest] <= least or ratios[widest] < by_chance or missing < _FEWEST_MISSING:
        return strand
    along = (strand.along - strand.along[order[widest]] - gaps[widest] / 2) % 1
    return Strand(strand.rows, (along - along.min()) / np.ptp(along), strand.length * np.ptp(along), False)
