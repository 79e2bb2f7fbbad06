"""Lay a connected graph flat in any number of dimensions, with its edges at their true lengths."""

from itertools import combinations

import numpy as np
from scipy import sparse

from gamla_core.fit.graph.neighbourhoods import Graph
from gamla_core.meshes.measures import edge_lengths, length, unit
from gamla_core.numerics.sparse_solvers import factorize

_PIVOTS = 40
_PIVOT_STEPS = 12
_MOMENTUM = 0.9
_CONVERGED = 3e-5
_ANGLES = np.radians(np.arange(-45, 45, 0.5))
_SWEEPS = 4


def pivot_paths(graph: Graph) -> np.ndarray:
    """(size, P): the lengths of the shortest paths to the first few nodes."""
    return graph.distances(np.arange(min(_PIVOTS, graph.size))).T


def isomap(paths: np.ndarray, dim: int) -> np.ndarray:
    """Landmark Isomap (de Silva and Tenenbaum, 2003), from `pivot_paths`."""
    count = paths.shape[1]
    squares = np.square(paths) - np.square(paths[:count]).mean(axis=0)
    products = (squares.mean(axis=1, keepdims=True) - squares) / 2
    variances, axes = (part[..., : -dim - 1 : -1] for part in np.linalg.eigh(products[:count]))
    return products @ axes / np.sqrt(np.maximum(variances, 1e-9 * variances[0]))


def straightened(graph: Graph, places: np.ndarray, paths: np.ndarray) -> np.ndarray:
    """Sparse stress (Ortmann, Klimenta and Brandes, 2016). Edges alone hardly resist the bending of a long chart."""
    pairs = np.argwhere(paths > 0)
    both = Graph(graph.size, np.r_[graph.edges, pairs], np.r_[graph.lengths, paths[*pairs.T]])
    return majorized(both, both.sides(places), _PIVOT_STEPS)


def majorized(graph: Graph, sides: np.ndarray, steps: int) -> np.ndarray:
    """Stress majorization (de Leeuw, 1977) on the edges' relative errors, from a guess at their `sides`."""
    count = len(graph.edges)
    entries = np.tile([1.0, -1.0], count) / np.repeat(graph.lengths, 2)
    relative = sparse.csr_array((entries, graph.edges.ravel(), np.arange(0, 2 * count + 1, 2)), (count, graph.size))
    pull = relative.T.tocsr()
    solve = factorize(pull @ relative + sparse.eye_array(graph.size) * 1e-9 / np.median(graph.lengths) ** 2)
    places = solve(pull @ unit(sides))
    ahead, size = places, length(places).mean()
    for step in range(steps):
        places, before = solve(pull @ unit(relative @ ahead)), places
        if length(places - before).mean() < _CONVERGED * size:
            break
        # Nesterov's momentum.
        ahead = places + min(step / (step + 3), _MOMENTUM) * (places - before)
    return places


def strains(graph: Graph, places: np.ndarray) -> np.ndarray:
    """(E,) |log| of each edge's length in the chart over its true one."""
    return np.abs(np.log(edge_lengths(places, graph.edges) / graph.lengths + 1e-12))


def square_axes(places: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The rotation (m, m) that sets the axes along the sides of centred `places`, the longest first.

    Factors that vary independently over a range fill a box, whose own axes have the least fourth moments (Cardoso,
    1999). Principal axes would be arbitrary where two sides are about as long. Each grows with the column of `points`
    that it follows most.
    """
    axes, turns = np.linalg.eigh(places.T @ places).eigenvectors, np.exp(1j * _ANGLES)
    for pair in list(combinations(range(places.shape[1]), 2)) * _SWEEPS:
        plane = axes[:, pair] @ [1, 1j]
        second, fourth, mixed = _moments(places @ plane)
        # Of the real and imaginary parts after each turn, by the binomial theorem.
        even, odd = 3 * second + (fourth * turns**4).real, 4 * (mixed * turns**2).real
        plane = plane * turns[((even + odd) * (even - odd)).argmin()]
        axes[:, pair] = np.c_[plane.real, plane.imag]
    axes = axes[:, np.argsort(-(places @ axes).std(axis=0))]
    trends = (places @ axes).T @ points
    return axes * np.where(trends.max(axis=1) < -trends.min(axis=1), -1, 1)


def _moments(flat: np.ndarray) -> tuple[float, complex, complex]:
    squares = np.abs(flat) ** 2
    return np.mean(squares**2), np.mean(flat**4), np.mean(squares * flat**2)
