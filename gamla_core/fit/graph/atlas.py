"""Cut a graph into few large charts: open its loops where that is enough, and else halve it until each part is flat."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse.csgraph import dijkstra

from gamla_core.fit.graph.landmarks import Landmarks
from gamla_core.fit.graph.layout import majorized, pivot_paths, straightened, strains
from gamla_core.fit.graph.neighbourhoods import Graph, nearest
from gamla_core.meshes.measures import length
from gamla_core.meshes.topology import groups, link_matrix

MOST_CHARTS = 64
_FEWEST_A_DIMENSION = 8
_TRIAL_STEPS, _FINAL_STEPS = 15, 200
_MOST_STRETCH, _MOST_STRETCH_WHEN_CUT = 0.06, 0.04
_CRUSHED, _MOST_FLAWED = 0.4, 0.004
# In the lengths of the edges there.
_APART = 2.0
# Paths that run side by side may part by this share of their length.
_DRIFT = 0.2


@dataclass(frozen=True, eq=False)
class Sheet:
    """Some of the landmarks (`members`), their own `graph` without the edges that were cut, and their `places`."""

    members: np.ndarray
    graph: Graph
    places: np.ndarray

    @property
    def stretch(self) -> float:
        return float(strains(self.graph, self.places).mean())

    def is_flat(self, points: np.ndarray, most_stretch: float) -> bool:
        graph, points = self.graph, points[self.members]
        gaps, beside = (part[:, 1] for part in nearest(self.places, self.places, 2))
        is_overlaid = length(points[beside] - points) > gaps + _APART * np.maximum(graph.reach, graph.reach[beside])
        is_flawed = is_overlaid | (graph.at_nodes(strains(graph, self.places)) > _CRUSHED)
        return self.stretch < most_stretch and is_flawed.mean() < _MOST_FLAWED

    def finished(self) -> "Sheet":
        places = straightened(self.graph, self.places, pivot_paths(self.graph))
        return replace(self, places=majorized(self.graph, self.graph.sides(places), _FINAL_STEPS))


def cut_into_sheets(landmarks: Landmarks, whole: bool) -> list[Sheet]:
    """Largest first; none if too many are needed. With `whole`, each component is one at any cost."""
    graph, fewest, sheets = landmarks.graph, _FEWEST_A_DIMENSION * landmarks.dim, list[Sheet]()
    pending = [members for members in groups(np.arange(graph.size), graph.components) if len(members) >= fewest]
    while pending:
        if len(sheets) + len(pending) > MOST_CHARTS:
            return []
        members = pending.pop()
        part = graph.part(members)
        sheet = _developed(members, part, landmarks)
        most_stretch = _MOST_STRETCH if len(sheet.graph.edges) == len(part.edges) else _MOST_STRETCH_WHEN_CUT
        halves = [] if whole or sheet.is_flat(landmarks.points, most_stretch) else groups(members, _halves(part))
        if halves and min(map(len, halves)) >= fewest:
            pending += halves
        else:
            sheets.append(sheet)
    return sorted((sheet.finished() for sheet in sheets), key=lambda sheet: -len(sheet.members))


def _developed(members: np.ndarray, graph: Graph, landmarks: Landmarks) -> Sheet:
    """Laid flat from its middle, and cut where paths meet that went opposite ways round a loop."""
    points = landmarks.points[members]
    places, frames = _exponential_map(graph, points, landmarks.tangents[members])
    sides = (frames[graph.edges].mean(axis=1) @ graph.sides(points)[..., None])[..., 0]
    allowed = np.maximum(_APART * graph.reach, _DRIFT * length(places))[graph.edges].max(axis=1)
    is_kept = length(graph.sides(places) - sides) < allowed
    opened = graph.with_edges(is_kept)
    return Sheet(members, opened, majorized(opened, sides[is_kept], _TRIAL_STEPS))


def _exponential_map(graph: Graph, points: np.ndarray, tangents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Places (V, m), and the tangents turned to their axes (Schmidt, Grimm and Wyvill, 2006).

    Each tangent plane is rolled onto the one before it on the shortest path, which avoids planes that disagree.
    """
    middle = np.square(pivot_paths(graph)).sum(axis=1).argmin()
    agreement = np.abs(np.linalg.det(tangents[graph.edges[:, 0]] @ tangents[graph.edges[:, 1]].mT))
    costs = link_matrix(graph.edges, graph.size, graph.lengths / (agreement**2 + 1e-9))
    parents = dijkstra(costs, indices=middle, return_predecessors=True)[1]
    parents[middle] = middle
    left, _, right = np.linalg.svd(tangents[parents] @ tangents.mT)
    turns = left @ right
    places = (tangents[parents] + turns @ tangents) @ (points - points[parents])[..., None] / 2
    while (parents != middle).any():
        places, turns, parents = places[parents] + turns[parents] @ places, turns[parents] @ turns, parents[parents]
    return places[..., 0], turns @ tangents


def _halves(graph: Graph) -> np.ndarray:
    """(size,) the geodesic Voronoi cells of two nodes that lie as far apart as any."""
    first = graph.distances(graph.distances(0).argmax())
    return (first > graph.distances(first.argmax())).astype(int)
