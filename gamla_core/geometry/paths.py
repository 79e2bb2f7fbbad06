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
from gamla_core.model.manifold import Manifold

_TIGHTENINGS = (17, 33, 65)
_STEPS_EACH = 8


def interpolate(manifold: Manifold, ends: Tensor, steps: int) -> Tensor:
    """Points between the feet of the two `ends`: straight in the chart, or by the shortest way on a control mesh."""
    control_mesh = manifold.control_mesh
    if control_mesh is None:
        start, end = manifold.chart.encode(ends)
        return manifold.chart.decode(torch.lerp(start, end, torch.linspace(0, 1, steps).to(ends)[:, None]))
    path = _along_edges(control_mesh, projection.project(manifold, ends).cpu().numpy())
    path = _shorter_in_chart(manifold, control_mesh, path) if manifold.dim > 1 else path
    for count in _TIGHTENINGS if manifold.dim > 1 else ():
        # Averaging neighbours straightens the path; it must stay fine enough to be put back on the same sheet.
        path = _evenly(path, max(count, int(arc_lengths(path)[-1] / control_mesh.spacing / 2)))
        for _ in range(_STEPS_EACH):
            path[1:-1] = (path[:-2] + path[1:-1] + path[2:]) / 3
            path = projection.project(manifold, manifold.tensor(path)).cpu().numpy()
    return projection.project(manifold, manifold.tensor(_evenly(path, steps)))


def _shorter_in_chart(manifold: Manifold, control_mesh: ControlMesh, path: np.ndarray) -> np.ndarray:
    """The chart's straight line between the ends, if it stays on the data and is the shorter; else the path."""
    ends = manifold.chart.encode(manifold.tensor(path[[0, -1]])).cpu().numpy()
    line = np.linspace(ends[0], ends[1], 4 * len(path))
    if control_mesh.in_chart(line).distance.max() > 0.1 * control_mesh.spacing:
        return path
    straight = projection.decode(manifold, manifold.tensor(line)).cpu().numpy()
    straight[[0, -1]] = path[[0, -1]]
    # The path's chords cut through bends, so it seems a little shorter than it is.
    return straight if arc_lengths(straight)[-1] < 1.01 * arc_lengths(path)[-1] else path


def _along_edges(control_mesh: ControlMesh, feet: np.ndarray) -> np.ndarray:
    """Feet are joined to their cells' corners; edges two steps long let the path cut across the mesh's grain."""
    size, cells = len(control_mesh.vertices), control_mesh.cells[control_mesh.in_space(feet).cell]
    if (cells[0] == cells[1]).all():
        return feet
    vertices = np.r_[control_mesh.vertices, feet]
    sides = control_mesh.topology.sides
    links = link_matrix(np.r_[sides, np.c_[np.repeat([size, size + 1], cells.shape[1]), cells.ravel()]], size + 2)
    graph = (links + links @ links if cells.shape[1] == 3 else links).tocoo()
    graph.data = edge_lengths(vertices, np.c_[graph.row, graph.col]) + 1e-15
    distances, previous = dijkstra(graph, indices=size + 1, return_predecessors=True)
    if np.isinf(distances[size]):
        raise InputError("These two points lie on separate pieces, so no path joins them: pick both on one piece.")
    return vertices[way_back(previous, size)]


def _evenly(path: np.ndarray, count: int) -> np.ndarray:
    arcs = arc_lengths(path)
    return np.stack([np.interp(np.linspace(0, arcs[-1], count), arcs, column) for column in path.T], axis=1)
