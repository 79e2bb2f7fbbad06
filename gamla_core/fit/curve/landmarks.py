"""Landmarks along a curve: the points themselves where they are sparse, and local means where they are thick."""

from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

from gamla_core.meshes.measures import dot, unit
from gamla_core.meshes.topology import mean_by, sum_by
from gamla_core.numerics.blocks import cores
from gamla_core.pointcloud.thinning import poisson_disc

_MOST_LANDMARKS, _FEWEST_LANDMARKS = 1_500, 24
_SEEDS = 5_000
_MOST_AVERAGED = 200
_RADIUS_IN_NOISE = 2.5
_GROWTH = 1.5
_SMOOTH, _A_LINE = 0.12, 0.8
# Coarser landmarks lose detail and may merge two turns, so they must be this much smoother to be worth it.
_GAIN = 0.8
_STEP_NEIGHBOURS, _STEPS_AVERAGED = 4, 12


class Landmarks(NamedTuple):
    """steps: the mean step between the points round each. roughness: 0 in a straight line, and 2 in a blob."""

    points: np.ndarray
    radius: float
    steps: np.ndarray
    roughness: float


def find_landmarks(points: np.ndarray, thickness: float) -> Landmarks:
    """As fine as the noise of shuffled `points` allows. `thickness` is a guess at their distance from the curve."""
    points, some = points[: 8 * _SEEDS], points[:_MOST_LANDMARKS]
    spacing = float(np.median(cKDTree(some).query(some, 4)[0][:, -1]))
    # This keeps nearly all of a few points, and of many about as many as a dense spanning tree can take.
    best = last = landmarks_at(points, spacing * min(len(points) / _MOST_LANDMARKS / 2, 1), average=False)
    # The guess saves rounds, but takes the close turns of a thin curve for noise.
    least = max(spacing / 3, _RADIUS_IN_NOISE * thickness if best.roughness > _A_LINE else 0)
    while best.roughness > _SMOOTH and len(last.points) > _FEWEST_LANDMARKS:
        last = landmarks_at(points, max(last.radius * _GROWTH, least), average=True)
        has_merged_turns = best.roughness < _A_LINE and last.roughness > _GROWTH * best.roughness
        if has_merged_turns or len(last.points) <= _FEWEST_LANDMARKS / 2:
            break
        is_crowd = best.roughness > _A_LINE and len(best.points) > _MOST_LANDMARKS / 2
        best = last if is_crowd or last.roughness < _GAIN * best.roughness else best
    return best


def landmarks_at(points: np.ndarray, radius: float, average: bool) -> Landmarks:
    """A Poisson-disc sample, after mean shift if `average`."""
    seeds = points[:_SEEDS]
    if average:
        in_reach = np.median(cKDTree(points).query_ball_point(seeds[:200], 1.5 * radius, return_length=True))
        some = points[: int(len(points) * min(1, _MOST_AVERAGED / 4 / in_reach))]
        index, count = cKDTree(some), min(_MOST_AVERAGED // 2, int(4 * in_reach) + 8, len(some))
        for _ in range(3):
            distances, near = index.query(seeds, count, workers=cores())
            weights = np.exp(-np.square(distances / radius) + np.square(distances[:, :1] / radius))
            seeds = np.einsum("sk,skn->sn", weights / weights.sum(axis=1, keepdims=True), some[near])
    index = cKDTree(seeds)
    chosen = poisson_disc(index, radius)[: 2 * _MOST_LANDMARKS]
    landmarks = mean_by(cKDTree(seeds[chosen]).query(seeds)[1], seeds, len(chosen))
    # A wider ball would take in the next turn, so narrow ones are averaged instead.
    count = min(_STEP_NEIGHBOURS, len(seeds) - 1)
    own_steps = 2 * index.query(seeds, count + 1)[0][:, -1] / count
    steps = own_steps[index.query(landmarks, min(_STEPS_AVERAGED, len(seeds)))[1]].mean(axis=1)
    tree = minimum_spanning_tree(cdist(landmarks, landmarks))
    steps = np.maximum(steps, max(np.median(steps), tree.sum() / len(seeds)))
    return Landmarks(landmarks, radius, steps, _roughness(landmarks, np.column_stack(tree.nonzero())))


def _roughness(landmarks: np.ndarray, links: np.ndarray) -> float:
    """Of their minimum spanning tree, which follows a curve once the noise is averaged away (Lee, 2000)."""
    steps = unit(landmarks[links[:, 1]] - landmarks[links[:, 0]])
    # The unit steps away from a landmark cancel on a straight stretch.
    pulls = sum_by(links.T.ravel(), np.r_[steps, -steps], len(landmarks))
    degrees = np.bincount(links.ravel(), minlength=len(landmarks))
    kinks = np.where(degrees == 2, np.minimum(dot(pulls, pulls), 2), 2)
    # Two ends are no flaw.
    return float((kinks.sum() - 4) / max(len(kinks) - 2, 1))
