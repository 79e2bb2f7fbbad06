"""Where to open a mesh so that it lies flat. A cut is a mask over a topology's joins."""

import numpy as np
from scipy.sparse.csgraph import dijkstra, minimum_spanning_tree

from gamla_core.meshes.measures import area_vectors, edge_lengths, unit
from gamla_core.meshes.topology import Topology, joins_along, link_matrix, neighbour_mean, way_back


def shortest_path(
    vertices: np.ndarray, topology: Topology, sources: np.ndarray, targets: np.ndarray, costs: np.ndarray | float = 1.0
) -> np.ndarray:
    """(E, 2) edges of Dijkstra's path from any source to any target; `costs` multiply the edges' lengths."""
    graph = link_matrix(topology.edges, len(vertices), edge_lengths(vertices, topology.edges) * costs + 1e-12)
    distances, previous, _ = dijkstra(graph, indices=sources, min_only=True, return_predecessors=True)
    path = way_back(previous, targets[distances[targets].argmin()])
    return np.array([path[:-1], path[1:]], dtype=np.int64).T


def cut_to_disc(vertices: np.ndarray, topology: Topology) -> np.ndarray:
    """Open every handle and join every boundary, by short paths.

    The cut is what a tree-cotree decomposition (Eppstein, 2003) leaves over; a tree of shortest paths makes its loops
    short (Erickson and Whittlesey, 2005).
    """
    edges, size = topology.edges, len(vertices)
    lengths = edge_lengths(vertices, edges) + 1e-12
    # Boundaries cost nothing to follow, as they are open already.
    lengths[topology.side_edge[topology.open_sides]] = 1e-12
    root = topology.boundary[0, 0] if len(topology.boundary) else 0
    distances, previous = dijkstra(link_matrix(edges, size, lengths), indices=root, return_predecessors=True)
    start, end = topology.sides[topology.joins[:, 0]].T
    in_tree = (previous[start] == end) | (previous[end] == start)
    closeness = np.where(in_tree, 2, 1 / (1 + distances[start] + distances[end]))
    tree = minimum_spanning_tree(link_matrix(topology.joined_faces, len(topology.faces), closeness))
    cut = np.asarray((tree + tree.T).tocsr()[*topology.joined_faces.T]).ravel() == 0
    while True:
        loose = np.bincount(np.r_[start[cut], end[cut], topology.boundary.ravel()], minlength=size) == 1
        dangling = cut & (loose[start] | loose[end])
        if not dangling.any():
            break
        cut &= ~dangling
    if cut.any() or len(topology.boundary):
        return cut
    far = np.array([distances.argmax()])
    return joins_along(topology, shortest_path(vertices, topology, np.array([root]), far))


def halves(vertices: np.ndarray, topology: Topology) -> np.ndarray:
    """(F,) which of two parts each face falls in: the geodesic Voronoi cells of the mesh's two farthest faces."""
    faces, pairs = topology.faces, topology.joined_faces
    middles, normals = vertices[faces].mean(axis=1), unit(area_vectors(vertices, faces))
    steps = edge_lengths(middles, pairs) + 1e-12
    # Bends count as distance, so the parts tend to meet along ridges and necks.
    bends = np.where(topology.inconsistent, 0, edge_lengths(normals, pairs))
    graph = link_matrix(pairs, len(faces), steps + 2 * steps.mean() * bends)
    first = dijkstra(graph, indices=dijkstra(graph, indices=0).argmax())
    second = dijkstra(graph, indices=first.argmax())
    lean, average = first - second, neighbour_mean(pairs, len(faces), own_weight=1)
    for _ in range(10):
        lean = average @ lean
    side, joined = lean > np.clip(0, *np.quantile(lean, [0.25, 0.75])), link_matrix(pairs, len(faces))
    # A face with two neighbours across the border is a tooth in it.
    for owner in (True, False, True, False):
        tidied = np.where(joined @ (side == owner) >= 2, owner, side)
        side = tidied if 0 < tidied.mean() < 1 else side
    return side if 0 < side.mean() < 1 else first == 0
