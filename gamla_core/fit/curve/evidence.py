"""Whether traced chains show a curve, or are only a way through a cloud."""

import numpy as np

from gamla_core.fit.curve.tracing import IN_LINE, NO_GAP_IN_RADII, Chain, Costs
from gamla_core.meshes.measures import arc_lengths, length

FEWEST_IN_A_COMPONENT = 8
# A bend is one minus the cosine of a turn. Through a plane's points, the straightest path has twice the first.
_STRAIGHT_BEND, _ORDERED_BEND = 0.03, 0.65
_MOSTLY = 0.82
# The logarithm of one step over the next.
_EVEN = 0.2
_AROUND, _BESIDE, _IN_A_GRID = 12, 3.2, 0.25
_A_GAP, _NARROWER = 0.25, 0.8


def usual_bend(chains: list[Chain], costs: Costs) -> float:
    return float(np.median(np.concatenate([costs.bends(way[:-2], way[1:-1], way[2:]) for way, _ in chains])))


def is_plain(chains: list[Chain], costs: Costs) -> bool:
    """A path can be threaded through any cloud, but there it turns sharply or passes over near points.

    Near points are no objection to a path that is very straight, or whose steps are as even as a turntable's.
    """
    chains = [chain for chain in chains if len(chain.order) >= FEWEST_IN_A_COMPONENT]
    if not chains or (bend := usual_bend(chains, costs)) > _ORDERED_BEND:
        return False
    links = _links(chains)
    steps = costs.distances[tuple(links.T)]
    if costs.are_rows and is_even(chains, costs):
        return not _is_grid(chains, costs, float(np.median(steps)))
    third = costs.distances[links, costs.nearest[links, 2]].min(axis=1)
    return bool(bend < _STRAIGHT_BEND or (steps <= third).mean() > _MOSTLY + bend**2 / 4)


def is_even(chains: list[Chain], costs: Costs) -> bool:
    """Whether most landmarks are linked, each by a step about as long as the last."""
    if sum(len(chain.order) for chain in chains) <= _MOSTLY * len(costs.nearest):
        return False
    return bool(np.median(np.abs(np.diff(np.log(costs.distances[tuple(_links(chains).T)])))) < _EVEN)


def _links(chains: list[Chain]) -> np.ndarray:
    return np.concatenate([np.c_[order[:-1], order[1:]] for order, _ in chains])


def _is_grid(chains: list[Chain], costs: Costs, step: float) -> bool:
    """Whether many landmarks lie in line between two near ones from elsewhere along the chains."""
    order = np.concatenate([chain.order for chain in chains])
    places = np.zeros(len(costs.nearest), dtype=int)
    places[order] = np.arange(len(order))
    own, near = order[:, None], costs.nearest[order, :_AROUND]
    apart = np.abs(places[near] - places[own])
    is_beside = (np.minimum(apart, len(order) - apart) > _BESIDE) & (costs.distances[own, near] < _BESIDE * step)
    first, second = np.triu_indices(near.shape[1], 1)
    in_line = costs.bends(near[:, first], own, near[:, second]) < IN_LINE
    return bool((in_line & is_beside[:, first] & is_beside[:, second]).any(axis=1).mean() > _IN_A_GRID)


def may_jump(chains: list[Chain], costs: Costs) -> bool:
    """Whether a chain doubles back at a gap, or crosses one that is wider than the way to another turn."""
    landmarks = costs.landmarks
    points = landmarks.points[np.concatenate([chain.order for chain in chains])]
    owners = np.repeat(np.arange(len(chains)), [len(chain.order) for chain in chains])
    for number, (order, closed) in enumerate(chains):
        way = np.r_[order, order[:1]] if closed else order
        arcs = arc_lengths(landmarks.points[way])
        is_gap = (costs.emptiness(way[:-1], way[1:]) > _A_GAP) & (np.diff(arcs) > NO_GAP_IN_RADII * landmarks.radius)
        if (costs.bends(way[:-2], way[1:-1], way[2:])[is_gap[:-1] | is_gap[1:]] > 1).any():
            return True
        for gap in np.flatnonzero(is_gap):
            distances, apart = length(points - landmarks.points[way[gap : gap + 2]].mean(axis=0)), np.inf + owners
            along = np.abs(arcs[: len(order)] - arcs[gap : gap + 2].mean())
            apart[owners == number] = np.minimum(along, arcs[-1] - along) if closed else along
            clearance = distances[apart > 3 * distances].min(initial=np.inf)
            # With no clearance at all, it is a crossing.
            if 1.5 * landmarks.radius < clearance < _NARROWER * (arcs[gap + 1] - arcs[gap]):
                return True
    return False
