"""One chart of rows that lie flat at no scale, as pictures and genes do, to lead an autoencoder.

There the quick changes (edges in a picture, stripes of a gene) make rows from distant places neighbours. So distances
are measured in the spread among neighbours, in which slow changes count most: slow feature analysis (Wiskott and
Sejnowski, 2002) on the graph. That gives a better graph, and so on while the chart gains.
"""

import numpy as np
from scipy.linalg import eigh

from gamla_core.fit.graph.layout import isomap, majorized, pivot_paths, square_axes, straightened
from gamla_core.fit.graph.neighbourhoods import NEIGHBOURS_A_DIMENSION, Graph, mutual_edges, nearest
from gamla_core.meshes.measures import edge_lengths

# The graph's factorization fills in the faster, the more dimensions it has.
_ROWS_TIMES_DIMENSION = 6_000
_MOST_DIMENSIONS, _ROWS_A_DIMENSION = 6, 60
_COMPONENTS = 64
_ROUNDS = 5
_STEPS = 8
_RIDGE = 1e-6
_ARCH = 4
_PREDICTING = 6
_LEAST_GAIN = 0.97
_MOST_UNEXPLAINED = 0.3


def graph_chart(rows: np.ndarray, dim: int) -> np.ndarray | None:
    """Coordinates, at no set scale, for the first of some shuffled principal components; None if they form no sheet."""
    if dim > _MOST_DIMENSIONS or len(rows) < _ROWS_A_DIMENSION * dim:
        return None
    rows = features = np.ascontiguousarray(rows[: _ROWS_TIMES_DIMENSION // dim, : min(_COMPONENTS, len(rows) // 6)])
    best, least = None, np.inf
    for round_ in range(_ROUNDS):
        edges = mutual_edges(features, NEIGHBOURS_A_DIMENSION * dim)
        graph = Graph(len(rows), edges, edge_lengths(features, edges) + 1e-12)
        if graph.components.any():
            break
        # Such distances have no true scale. The factors are taken as evenly sampled (de Silva and Tenenbaum, 2003).
        graph = Graph(len(rows), edges, graph.lengths / np.sqrt(graph.reach[edges].prod(axis=1)))
        paths = pivot_paths(graph)
        places = majorized(graph, graph.sides(straightened(graph, isomap(paths, dim), paths)), _STEPS)
        unexplained = _unexplained(places, rows)
        has_gained = unexplained < _LEAST_GAIN * least
        best, least = (places, unexplained) if has_gained else (best, least)
        if not has_gained and round_ > 1:
            break
        features = _slow_features(rows, edges)
    return _detrended(best, rows) if best is not None and least < _MOST_UNEXPLAINED else None


def _slow_features(rows: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Each in its own spread among neighbours, and faded by the share of it that is no smoother than noise."""
    steps = rows[edges[:, 0]] - rows[edges[:, 1]]
    ridge = _RIDGE * rows[:, 0].var() * np.eye(rows.shape[1])
    roughness, axes = eigh(steps.T @ steps / len(steps) / 2 + ridge, rows.T @ rows / len(rows) + ridge)
    return rows @ axes * np.sqrt(np.maximum(1 / roughness - 1, 0))


def _detrended(places: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Centred, and with the arch taken out of a long chart by a shear, as Hill and Gauch (1980) do."""
    places = places - places.mean(axis=0)
    places = places @ square_axes(places, rows)
    powers = np.vander(places[:, 0] / places[:, 0].std(), _ARCH + 1)
    places[:, 1:] -= powers @ np.linalg.lstsq(powers, places[:, 1:])[0]
    return places


def _unexplained(places: np.ndarray, rows: np.ndarray) -> float:
    """The share of the rows' variance that their neighbours in the chart do not predict."""
    predicted = rows[nearest(places, places, _PREDICTING + 1)[1][:, 1:]].mean(axis=1)
    return float(np.square(rows - predicted).sum() / np.square(rows).sum())
