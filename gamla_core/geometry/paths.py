"""Paths along the manifold, in the model's frame."""

import numpy as np
import torch
from scipy.sparse.csgraph import dijkstra
from torch import Tensor

from gamla_core.errors import InputError
from gamla_core.geometry import projection
from gamla_core.meshes.measures import arc_lengths, edge_lengths
from gamla_core.meshes.topology import link_matrix, way_back
from gamla_core.model.control_mesh import ControlMesh
from gamla_core.model.graph_atlas import GraphAtlas
from gamla_core.model.manifold import Manifold

_TIGHTENINGS = (17, 33, 65)
_STEPS_EACH = 8


def interpolate(manifold: Manifold, ends: Tensor, steps: int) -> Tensor:
    """Points between the feet of the two `ends`: by the shortest way, or for an autoencoder straight in its chart."""
    if manifold.kind == "descended":
        start, end = manifold.chart.encode(ends)
        return manifold.chart.decode(torch.lerp(start, end, torch.linspace(0, 1, steps).to(ends)[:, None]))
    feet = projection.project(manifold, ends).cpu().numpy()
    if atlas := manifold.atlas:
        path, spacing = _between_landmarks(atlas, manifold.chart.encode(ends), feet), float(atlas.reach.median()) / 2
    else:
        path, spacing = _along_edges(manifold.mesh, feet), manifold.mesh.spacing
    path = _shorter_in_chart(manifold, path) if manifold.dim > 1 else path
    for count in _TIGHTENINGS if manifold.dim > 1 else ():
        # Averaging neighbours straightens the path; it must stay fine enough to be put back on the same sheet.
        path = _evenly(path, max(count, int(arc_lengths(path)[-1] / spacing / 2)))
        for _ in range(_STEPS_EACH):
            path[1:-1] = (path[:-2] + path[1:-1] + path[2:]) / 3
            path = projection.project(manifold, manifold.tensor(path)).cpu().numpy()
    return projection.project(manifold, manifold.tensor(_evenly(path, steps)))


def _shorter_in_chart(manifold: Manifold, path: np.ndarray) -> np.ndarray:
    """The chart's straight line between the ends, if it stays on the data and is the shorter; else the path."""
    ends = manifold.chart.encode(manifold.tensor(path[[0, -1]])).cpu().numpy()
    line = np.linspace(ends[0], ends[1], 4 * len(path))
    if not _stays_on_data(manifold, line):
        return path
    straight = projection.decode(manifold, manifold.tensor(line)).cpu().numpy()
    straight[[0, -1]] = path[[0, -1]]
    # The path's chords cut through bends, so it seems a little shorter than it is.
    return straight if arc_lengths(straight)[-1] < 1.01 * arc_lengths(path)[-1] else path


def _stays_on_data(manifold: Manifold, line: np.ndarray) -> bool:
    if manifold.atlas:
        return bool(manifold.atlas.holds(manifold.tensor(line)).all())
    return manifold.mesh.in_chart(line).distance.max() <= 0.1 * manifold.mesh.spacing


def _between_landmarks(atlas: GraphAtlas, coordinates: Tensor, feet: np.ndarray) -> np.ndarray:
    """Found among the atlas's own components, which may be far fewer than the columns."""
    basis, centre, landmarks = (each.cpu().numpy() for each in (atlas.basis, atlas.centre, atlas.points))
    nearest = atlas.landmarks_at(coordinates)[1].cpu().numpy()[:, None]
    return _shortest(landmarks, atlas.edges, (feet - centre) @ basis.T, nearest, skips=True) @ basis + centre


def _along_edges(control_mesh: ControlMesh, feet: np.ndarray) -> np.ndarray:
    cells = control_mesh.cells[control_mesh.in_space(feet).cell]
    return _shortest(control_mesh.vertices, control_mesh.topology.sides, feet, cells, skips=cells.shape[1] == 3)


def _shortest(vertices: np.ndarray, edges: np.ndarray, feet: np.ndarray, joined: np.ndarray, skips: bool) -> np.ndarray:
    """Each foot is `joined` to some vertices. With `skips`, edges two steps long cut across the graph's grain."""
    if (joined[0] == joined[1]).all():
        return feet
    size, vertices = len(vertices), np.r_[vertices, feet]
    links = link_matrix(np.r_[edges, np.c_[np.repeat([size, size + 1], joined.shape[1]), joined.ravel()]], size + 2)
    graph = (links + links @ links if skips else links).tocoo()
    graph.data = edge_lengths(vertices, np.c_[graph.row, graph.col]) + 1e-15
    distances, previous = dijkstra(graph, indices=size + 1, return_predecessors=True)
    if np.isinf(distances[size]):
        raise InputError("These two points lie on separate pieces, so no path joins them: pick both on one piece.")
    return vertices[way_back(previous, size)]


def _evenly(path: np.ndarray, count: int) -> np.ndarray:
    arcs = arc_lengths(path)
    return np.stack([np.interp(np.linspace(0, arcs[-1], count), arcs, column) for column in path.T], axis=1)
