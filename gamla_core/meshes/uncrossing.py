"""Move vertices until a mesh of triangles or quads no longer passes through itself.

Sheets that cross are drawn apart in the direction that shortens the curve they meet in, after Volino and
Magnenat-Thalmann's intersection contour minimization (2006). What stays tangled is relaxed into a membrane.
"""

import numpy as np
from scipy import sparse

from gamla_core.meshes.crossings import crossing_triangles
from gamla_core.meshes.measures import area_vectors, dot, edge_lengths, tangential, unit, vertex_normals
from gamla_core.meshes.topology import (
    Topology,
    compact,
    component_labels,
    grown,
    laplacian,
    mean_by,
    neighbour_mean,
    touching,
)
from gamla_core.numerics.sparse_solvers import factorize

# For each round, how many rings of vertices round the crossings are relaxed first.
_RELAXED_RINGS = (0, 0, 1, 2, 3, 4, 6, 8, 12, 16)
_FREE_RINGS = 6
_STEPS = 12
# In edge lengths. A guessed vertex steps farther than a measured one.
_STEP, _GUESSED_STEP = 0.07, 0.2
_SMOOTHING = 0.5


def uncrossed(
    vertices: np.ndarray,
    faces: np.ndarray,
    guessed: np.ndarray,
    *,
    only_guessed: bool = False,
    suspects: np.ndarray | None = None,
) -> np.ndarray:
    """The vertices with the fewest crossings found, usually none. The `guessed` ones give way to the others.

    suspects: (V,) marks a vertex of every crossing, if that is known.
    """
    movable = guessed | (not only_guessed)
    pairs = crossing_triangles(vertices, faces, guessed if only_guessed else suspects)
    best, fewest = vertices, len(pairs)
    for relaxed in _RELAXED_RINGS:
        if not movable[pairs].any():
            break
        crossing = np.bincount(pairs.ravel(), minlength=len(vertices)) > 0
        free = grown(crossing, faces, relaxed + _FREE_RINGS - 1)
        used, nearby = compact(faces[touching(free, faces)])
        topology, vertices = Topology(nearby), vertices.copy()
        if relaxed:
            inner = grown(crossing[used], nearby, relaxed - 1) & movable[used] & ~topology.on_boundary
            vertices[used] = _relaxed(vertices[used], topology, inner)
        steps = np.where(guessed[used], _GUESSED_STEP, _STEP)
        vertices[used] = _parted(vertices[used], nearby, (free & movable)[used], steps)
        pairs = crossing_triangles(vertices, faces, guessed if only_guessed else free)
        if len(pairs) < fewest:
            best, fewest = vertices, len(pairs)
    return best


def _relaxed(vertices: np.ndarray, topology: Topology, free: np.ndarray) -> np.ndarray:
    """One long implicit step of Laplacian smoothing (Desbrun and others, 1999) for the `free` vertices."""
    vertices = vertices.copy()
    if free.any():
        rows = laplacian(topology.edges, len(vertices))[free]
        vertices[free] -= factorize(rows[:, free] + 0.02 * sparse.eye_array(free.sum()))(rows @ vertices)
    return vertices


def _parted(vertices: np.ndarray, faces: np.ndarray, free: np.ndarray, steps: np.ndarray) -> np.ndarray:
    edges = Topology(faces).edges
    blur = neighbour_mean(edges, len(vertices), own_weight=2)
    steps = steps * mean_by(edges.ravel(), np.repeat(edge_lengths(vertices, edges), 2), len(vertices))
    for _ in range(_STEPS):
        pairs = crossing_triangles(vertices, faces)
        if not len(pairs):
            break
        signs, is_fold = _ways_out(vertices, pairs)
        moves = (signs * steps)[:, None] * unit(blur @ vertex_normals(vertices, faces))
        smoothing = _SMOOTHING * np.maximum(is_fold, blur @ is_fold)[:, None] * (blur @ vertices - vertices)
        vertices = vertices + ((moves + blur @ moves) / 2 + smoothing) * free[:, None]
    return vertices


def _ways_out(vertices: np.ndarray, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(V,) whether each vertex should go along its normal (1), against it (-1) or stay; and whether it is on a fold."""
    own, other = pairs.reshape(-1, 3), pairs[:, ::-1].reshape(-1, 3)
    sheets = component_labels(Topology(own).sides, len(vertices))
    sheet, centres = sheets[own[:, 0]], (vertices[own] + vertices[other]).mean(axis=1) / 2
    # As a sheet rises along its normal, the curve slides over the other sheet. It should slide towards its middle.
    slides = tangential(unit(area_vectors(vertices, own)), unit(area_vectors(vertices, other)))
    inwards = mean_by(sheet, centres, len(vertices))[sheet] - centres
    votes = np.bincount(sheet, dot(unit(slides), inwards), len(vertices))
    return np.sign(votes)[sheets], np.isin(sheets, sheet[sheet == sheets[other[:, 0]]])
