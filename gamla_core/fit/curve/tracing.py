"""Put landmarks in order: the paths and loops through them that take the shortest steps and turn the least.

Each landmark is passed between two others, ends a path, or is left out. That is a 2-matching with the costs of the
angular-metric travelling salesman, and its linear programme is solved at once for all of them. So a path goes straight
through a crossing or over a gap, however near another turn is, and never forks.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import DisjointSet
from scipy.optimize import LinearConstraint, milp
from scipy.sparse.csgraph import depth_first_order
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

from gamla_core.fit.curve.landmarks import Landmarks
from gamla_core.meshes.topology import component_labels, link_matrix

# Costs are minus the logarithms of heavy-tailed likelihoods, so that one gap or one corner is affordable.
# Twice the step quarters the bend that noise gives; if a step cost less, two paths would share one line's points.
_STEP_COST, _TURN_COST, _END_COST, _SKIP_COST = 3.0, 1.5, 8.0, 4.0
# A bend is one minus the cosine of a turn.
_LEAST_USUAL_BEND = 0.02
IN_LINE, _DOUBLING_BACK = 0.3, 1.2
_EMPTY = 0.5
_NEAREST, _SEARCHED, _ONWARD, _PASSES_KEPT = 5, 128, 3, 12
# A gap this many mean steps beyond the widest that chance leaves, log N, is a real one.
_GAP_MARGIN = 7.0
# Sampling is seldom as even as chance, so a somewhat wider one is bridged if it lacks only this share of the rows.
_MISSING = 0.04
NO_GAP_IN_RADII = 5.5
_NEARLY_ALL = 0.8
_SHORTEST_LOOP = 8
_TIP, _MOST_ENDS = 4, 24


class Costs:
    """Of the ways through landmarks that stand for `rows` rows. All follow from distances, in any dimension.

    nearest: each one's others, nearest first. are_rows: whether nearly every row is a landmark of its own.
    """

    def __init__(self, landmarks: Landmarks, rows: int) -> None:
        self.distances = cdist(landmarks.points, landmarks.points)
        self.nearest = self.distances.argsort(axis=1)[:, 1 : _SEARCHED + 1]
        self.landmarks, self._chance = landmarks, np.log(rows) + _GAP_MARGIN
        self.are_rows = len(landmarks.points) > _NEARLY_ALL * rows
        self._bridged = np.clip(_MISSING * rows, self._chance, 3 * self._chance)
        self._reach = np.take_along_axis(self.distances, self.nearest, axis=1)
        self._scales = np.maximum(self._reach[:, :4].mean(axis=1) / 1.5, landmarks.steps)
        first, second = np.triu_indices(min(3, self.nearest.shape[1]), 1)
        own = np.arange(len(self.nearest))[:, None]
        straightest = self.bends(self.nearest[:, first], own, self.nearest[:, second]).min(axis=1)
        self._usual_bend = max(float(np.median(straightest)), _LEAST_USUAL_BEND)

    def bends(self, before: np.ndarray, at: np.ndarray, after: np.ndarray) -> np.ndarray:
        back, on, across = self.distances[before, at], self.distances[at, after], self.distances[before, after]
        return np.clip(1 + (back**2 + on**2 - across**2) / (2 * back * on), 0, 2)

    def steps(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return _STEP_COST * np.log(self.distances[first, second] / np.sqrt(self._scales[first] * self._scales[second]))

    def turns(self, before: np.ndarray, at: np.ndarray, after: np.ndarray) -> np.ndarray:
        """Dearer beside empty space, where a path may not double back at all, nor turn much on a leap."""
        bends, emptiness = self.bends(before, at, after), self.emptiness(before, at) + self.emptiness(at, after)
        is_leap = self._is_leap(before, at) | self._is_leap(at, after)
        is_barred = (is_leap & (bends > IN_LINE)) | ((emptiness > _EMPTY) & (bends > _DOUBLING_BACK))
        return np.where(is_barred, 4 * _END_COST, _TURN_COST * (1 + emptiness / 2) * np.log1p(bends / self._usual_bend))

    def passes(self, before: np.ndarray, at: np.ndarray, after: np.ndarray) -> np.ndarray:
        """A landmark's whole share: its turn and half of each step. It is an end where `before` is `after`."""
        halves = self.steps(before, at) / 2, self.steps(at, after) / 2
        return halves[0] + np.where(before == after, _END_COST, halves[1] + self.turns(before, at, after))

    def may_link(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Not across more empty space than chance leaves. At a crossing the other branch has taken the landmarks."""
        points, radius, steps, _ = self.landmarks
        widest = np.maximum(self._bridged * np.maximum(steps[first], steps[second]), NO_GAP_IN_RADII * radius)
        is_over_data = cKDTree(points).query((points[first] + points[second]) / 2)[0] < 1.5 * radius
        return self.distances[first, second] < widest * np.where(is_over_data, 3, 1)

    def emptiness(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """A step's length, as a share of the widest gap that chance leaves."""
        steps = np.maximum(self.landmarks.steps, self.landmarks.radius)
        return np.minimum(self.distances[first, second] / (self._chance * np.maximum(steps[first], steps[second])), 1)

    def _is_leap(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Whether a step passes over more landmarks than chance explains."""
        reach = self._reach[:, : int(self._chance)][:, -1]
        return self.distances[first, second] > np.maximum(reach[first], reach[second])


class Chain(NamedTuple):
    """Indices of landmarks, in order."""

    order: np.ndarray
    closed: bool


def trace(costs: Costs) -> list[Chain]:
    links = _candidate_links(costs)
    if not len(links):
        return []
    chains = _cheapest(links, costs)
    # Noise at a tip may hide the way on from it, so ends get a second chance to meet.
    tips = [way[:_TIP] for order, closed in chains if not closed for way in (order, order[::-1])]
    if not tips or len(tips) > _MOST_ENDS:
        return chains
    ends = np.unique(np.concatenate(tips))
    more = ends[np.column_stack(np.triu_indices(len(ends), 1))]
    is_across = ~np.any([np.isin(more, tip).all(axis=1) for tip in tips], axis=0)
    more = more[is_across & costs.may_link(*more.T)]
    return _cheapest(np.unique(np.r_[links, more], axis=0), costs) if len(more) else chains


def _cheapest(links: np.ndarray, costs: Costs) -> list[Chain]:
    return _chains(_rounded(links, _shares(links, costs), costs), len(costs.nearest))


def _candidate_links(costs: Costs) -> np.ndarray:
    """(L, 2): from each landmark to its nearest, and to those that best carry on the way from them."""
    nearest, own = costs.nearest, np.arange(len(costs.nearest))[:, None]
    others, steps = [nearest[:, :_NEAREST]], costs.steps(own, nearest)
    for behind in nearest.T[:2, :, None]:
        others.append(
            np.take_along_axis(nearest, (steps + costs.turns(behind, own, nearest)).argsort()[:, :_ONWARD], 1)
        )
    pairs = np.stack(np.broadcast_arrays(own, np.hstack(others)), axis=2).reshape(-1, 2)
    links = np.unique(np.sort(pairs), axis=0)
    return links[costs.may_link(*links.T)]


def _shares(links: np.ndarray, costs: Costs) -> np.ndarray:
    """How far the cheapest choice uses each link, from 0 to 1; only noise leaves values between."""
    size, count = len(costs.nearest), len(links)
    # A half-link leaves `sources` for `targets`, and a pass is two of them that leave one landmark.
    sources, targets = links.T.ravel(), links[:, ::-1].T.ravel()
    leaving = sparse.csr_array((np.ones(2 * count), (np.arange(2 * count), sources)), shape=(2 * count, size))
    first, second = sparse.triu(leaving @ leaving.T).nonzero()
    prices, is_end = costs.passes(targets[first], sources[first], targets[second]), first == second
    order = np.lexsort((np.where(is_end, np.inf, prices), sources[first]))
    ranks = np.arange(len(order)) - np.searchsorted(sources[first][order], sources[first][order])
    kept = order[(ranks < _PASSES_KEPT) | is_end[order]]
    first, second, choices = first[kept], second[kept], np.arange(len(kept))
    uses = sparse.csr_array(
        (np.r_[np.ones(len(kept)), ~is_end[kept]], (np.r_[first, second], np.r_[choices, choices])),
        shape=(2 * count, len(kept)),
    )
    taken = sparse.csr_array((np.ones(len(kept)), (sources[first], choices)), shape=(size, len(kept)))
    rules = [LinearConstraint(taken, ub=1), LinearConstraint(uses[:count] - uses[count:], 0, 0)]
    return uses[:count] @ milp(prices[kept] - _SKIP_COST, constraints=rules).x


def _rounded(links: np.ndarray, shares: np.ndarray, costs: Costs) -> np.ndarray:
    """The links that are used most, with no forks and no small loops; then those that join the ends left by that."""
    size = len(costs.nearest)
    pieces, beside, chosen = DisjointSet(range(size)), [list[int]() for _ in range(size)], []
    steps = costs.steps(*links.T)
    for link in np.lexsort((steps, -shares.round(2))):
        first, second = links[link]
        if len(beside[first]) == 2 or len(beside[second]) == 2:
            continue
        if pieces.connected(first, second) and pieces.subset_size(first) < min(_SHORTEST_LOOP, size):
            continue
        if shares[link] < 0.01:
            if not (beside[first] and beside[second]):
                continue
            turns = costs.turns(np.r_[beside[first], beside[second]], links[link], links[link, ::-1])
            if steps[link] + turns.sum() > 2 * _END_COST:
                continue
        pieces.merge(first, second)
        beside[first].append(second)
        beside[second].append(first)
        chosen.append(link)
    return links[chosen]


def _chains(links: np.ndarray, size: int) -> list[Chain]:
    graph, labels, degrees = link_matrix(links, size), component_labels(links, size), np.bincount(links.ravel())
    ends_first = np.r_[np.flatnonzero(degrees == 1), np.flatnonzero(degrees == 2)]
    starts = ends_first[np.unique(labels[ends_first], return_index=True)[1]]
    return [Chain(depth_first_order(graph, start, return_predecessors=False), degrees[start] == 2) for start in starts]
