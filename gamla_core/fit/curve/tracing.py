"""Put points in order: polylines through a cloud that lies near one or more curves.

A minimum spanning tree of evenly spaced landmarks follows the curves (as in Lee, 2000), but also jumps gaps, grows
spurs in noise, turns at crossings and never closes. So it is cut into chains, whose ends are then joined wherever
they face each other.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

from gamla_core.meshes.measures import dot, length, unit
from gamla_core.meshes.topology import component_labels, link_matrix, mean_by, sum_by
from gamla_core.pointcloud.thinning import poisson_disc

_MOST_LANDMARKS = 1_500
_SEEDS = 5_000
_MOST_AVERAGED = 200
_RADIUS_IN_NOISE = 2.5
_GROWTH = 1.5
_SMOOTH = 0.1
_FEWEST_LANDMARKS = 24
_STEP_NEIGHBOURS = 12
# A gap this many mean steps beyond the widest that chance leaves, log N, is a real one.
_GAP_MARGIN = 7.0
_LONGEST_SPUR = 3
# In landmark radii.
_ADJACENT = 3.0
_IN_LINE = 5.5
_JUNCTION = 3.0
_FACING = 0.7


@dataclass(frozen=True, eq=False)
class Polyline:
    """Vertices in order; a closed one does not repeat its first."""

    vertices: np.ndarray
    closed: bool


class _Tree(NamedTuple):
    """widest: the longest gap at each landmark that chance explains. roughness: 0 where the tree runs straight."""

    landmarks: np.ndarray
    links: np.ndarray
    widest: np.ndarray
    radius: float
    roughness: float


def trace(points: np.ndarray, thickness: float) -> list[Polyline]:
    """The curves near shuffled `points`, longest first. `thickness` is a guess at the typical distance from them."""
    points = points[: 8 * _SEEDS]
    finest = _finest_radius(points[:_SEEDS])
    # The guess needs many points; with few, separate turns of a curve pass for noise.
    radius = max(finest, _RADIUS_IN_NOISE * thickness if len(points) > 1_000 else 0)
    trees = [_tree(points, radius, average=radius > finest)]
    while trees[-1].roughness > _SMOOTH and len(trees[-1].landmarks) > _FEWEST_LANDMARKS:
        trees.append(_tree(points, trees[-1].radius * _GROWTH, average=True))
    landmarks, links, widest, radius, _ = min(trees, key=lambda tree: tree.roughness)
    links, junctions = _without_junctions(_without_spurs(links, len(landmarks)), landmarks, radius)
    chains, widest = _chains(links, len(landmarks)), np.maximum(widest, _IN_LINE * radius)
    if len(junctions):
        widest = widest + 2 * (_JUNCTION + 2) * radius * (cdist(landmarks, junctions).min(1) < (_JUNCTION + 3) * radius)
    lines = _joined(chains, landmarks, widest, radius) if chains else []
    return sorted(lines, key=lambda line: -length(np.diff(line.vertices, axis=0)).sum())


def _tree(points: np.ndarray, radius: float, average: bool) -> _Tree:
    landmarks, mean_steps = _landmarks(points, radius, average)
    widest = np.maximum((np.log(len(points)) + _GAP_MARGIN) * mean_steps, _ADJACENT * radius)
    distances = cdist(landmarks, landmarks)
    links = np.column_stack(
        minimum_spanning_tree(distances * (distances < np.minimum(widest, widest[:, None]))).nonzero()
    )
    steps = unit(landmarks[links[:, 1]] - landmarks[links[:, 0]])
    # The unit steps away from a landmark cancel on a straight stretch.
    pulls = sum_by(links.T.ravel(), np.r_[steps, -steps], len(landmarks))
    degrees = np.bincount(links.ravel(), minlength=len(landmarks))
    kinks = np.where(degrees == 2, np.minimum(dot(pulls, pulls), 1), 1)
    return _Tree(landmarks, links, widest, radius, float(kinks.mean()))


def _finest_radius(seeds: np.ndarray) -> float:
    """The radius that leaves about as many landmarks as a dense spanning tree can take."""
    some = seeds[:_MOST_LANDMARKS]
    return float(np.median(cKDTree(some).query(some, 4)[0][:, -1])) * len(some) / _MOST_LANDMARKS


def _landmarks(points: np.ndarray, radius: float, average: bool) -> tuple[np.ndarray, np.ndarray]:
    """A Poisson-disc sample, after mean shift if `average`, and the mean step between the points round each."""
    seeds = points[:_SEEDS]
    if average:
        in_reach = np.median(cKDTree(points).query_ball_point(seeds[:200], 1.5 * radius, return_length=True))
        some = points[: int(len(points) * min(1, _MOST_AVERAGED / 4 / in_reach))]
        index = cKDTree(some)
        for _ in range(3):
            distances, near = index.query(seeds, min(_MOST_AVERAGED // 2, len(some)))
            weights = np.exp(-np.square(distances / radius) + np.square(distances[:, :1] / radius))
            seeds = np.einsum("sk,skn->sn", weights / weights.sum(axis=1, keepdims=True), some[near])
    index = cKDTree(seeds)
    chosen = poisson_disc(index, radius)[: 2 * _MOST_LANDMARKS]
    landmarks = mean_by(cKDTree(seeds[chosen]).query(seeds)[1], seeds, len(chosen))
    count = min(_STEP_NEIGHBOURS, len(seeds) // 4)
    mean_steps = 2 * index.query(landmarks, count + 1)[0][:, -1] / count
    return landmarks, np.maximum(mean_steps, np.median(mean_steps))


def _without_spurs(links: np.ndarray, size: int) -> np.ndarray:
    """Drop the short dead ends that leave a junction."""
    for longest in range(1, _LONGEST_SPUR + 1):
        degrees = np.bincount(links.ravel(), minlength=size)
        is_plain = degrees < 3
        labels = component_labels(links[is_plain[links].all(axis=1)], size)
        is_spur = (np.bincount(labels) <= longest) & (np.bincount(labels, degrees == 1) == 1)
        links = links[~is_spur[labels][links].any(axis=1)]
    return links


def _without_junctions(links: np.ndarray, landmarks: np.ndarray, radius: float) -> tuple[np.ndarray, np.ndarray]:
    """Cut the tree round each fork, and return the forks too."""
    junctions = landmarks[np.bincount(links.ravel(), minlength=len(landmarks)) > 2]
    is_clear = cdist(landmarks, junctions).min(axis=1, initial=np.inf) > _JUNCTION * radius
    return links[is_clear[links].all(axis=1)], junctions


def _chains(links: np.ndarray, size: int) -> list[np.ndarray]:
    graph, labels = link_matrix(links, size), component_labels(links, size)
    ends = np.flatnonzero(np.bincount(links.ravel(), minlength=size) == 1)
    firsts = ends[np.unique(labels[ends], return_index=True)[1]]
    return [breadth_first_order(graph, first, return_predecessors=False) for first in firsts]


def _joined(chains: list[np.ndarray], landmarks: np.ndarray, widest: np.ndarray, radius: float) -> list[Polyline]:
    """Ends 2i and 2i + 1 are the head and the tail of chain i."""
    # The very last landmark of a chain often veers off, so ends are judged and joined without it.
    ways = [way for chain in chains for way in (chain, chain[::-1])]
    spare = [int(len(way) > 5) for way in ways]
    tips = np.array([way[skip] for way, skip in zip(ways, spare, strict=True)])
    behind = np.array([way[min(skip + 2, len(way) - 1)] for way, skip in zip(ways, spare, strict=True)])
    slack = length(landmarks[tips] - landmarks[[way[0] for way in ways]])
    outward = unit(landmarks[tips] - landmarks[behind])
    first, second = np.triu_indices(len(tips), 1)
    gaps = cdist(landmarks[tips], landmarks[tips])[first, second]
    is_long_enough = (first // 2 != second // 2) | (np.array([len(chain) for chain in chains])[first // 2] > 5)
    near = (
        gaps - slack[first] - slack[second] < np.maximum(widest[tips[first]], widest[tips[second]])
    ) & is_long_enough
    first, second, gaps = first[near], second[near], gaps[near]
    across = unit(landmarks[tips[second]] - landmarks[tips[first]])
    facing = np.minimum(dot(across, outward[first]), -dot(across, outward[second]))
    # Where the tree broke a closed outline at one of its corners, the ends are close but need not face each other.
    steps = np.median(np.concatenate([length(np.diff(landmarks[chain], axis=0)) for chain in chains]))
    allowed = (facing > _FACING) | (
        (gaps - slack[first] - slack[second] < max(_ADJACENT * radius, 3 * steps)) & (facing > -0.3)
    )
    partners = np.full(len(tips), -1)
    for pair in np.flatnonzero(allowed)[np.argsort((gaps * (1 + 10 * (1 - facing)))[allowed])]:
        if partners[first[pair]] < 0 and partners[second[pair]] < 0:
            partners[first[pair]], partners[second[pair]] = second[pair], first[pair]
    lines, is_used = [], np.zeros(len(chains), dtype=bool)
    for start in np.argsort(partners >= 0, kind="stable"):
        order, end = [], start
        while end >= 0 and not is_used[end // 2]:
            is_used[end // 2] = True
            head, tail = (spare[each] * (partners[each] >= 0) for each in (end, end ^ 1))
            order.append(ways[end][head : len(ways[end]) - tail])
            end = partners[end ^ 1]
        if order:
            lines.append(Polyline(landmarks[np.concatenate(order)], closed=bool(end >= 0)))
    return lines
