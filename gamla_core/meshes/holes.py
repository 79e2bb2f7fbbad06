"""Tell holes from outer boundaries, and span them."""

from collections import Counter

import numpy as np
from scipy import sparse

from gamla_core.meshes.editing import close_gaps, flip_to_delaunay, split_long_edges
from gamla_core.meshes.measures import angle_gaps, cotangent_weights, edge_lengths, face_areas, vertex_areas
from gamla_core.meshes.topology import Topology, laplacian
from gamla_core.numerics.sparse_solvers import factorize

# An opening whose length squared is under this share of its component's area is a hole, whatever its shape.
_SMALL_OPENING = 0.5
# The same ratio for an only opening. It is 4π or more for a sheet, 2π for a hemisphere, and 3.2 for a cube less a side.
_BASE = 5.0
# A base is measured as a polygon of so many sides, since a scan ends raggedly.
_COARSE_SIDES = 32


def hole_vertices(vertices: np.ndarray, topology: Topology) -> np.ndarray:
    """By total geodesic curvature: a hole curls away from the surface, an outer edge towards it, a tube's end not."""
    curl = np.pi - angle_gaps(vertices, topology.faces)
    areas = np.empty(len(vertices))
    areas[topology.faces] = np.bincount(topology.components, face_areas(vertices, topology.faces))[
        topology.components, None
    ]
    in_hole = np.zeros(len(vertices), dtype=bool)
    for loop in topology.loops:
        in_hole[loop] = curl[loop].sum() > np.pi or _perimeter(vertices, loop) ** 2 < _SMALL_OPENING * areas[loop[0]]
    return in_hole


def openings(vertices: np.ndarray, topology: Topology) -> np.ndarray:
    """(V,) on a loop that filling closes: a hole, or the one outer edge of a component that is nearly a solid.

    That is the base of a statue, which no scanner sees. The edge of a sheet and the two ends of a tube stay open.
    """
    closed, components = hole_vertices(vertices, topology), topology.vertex_components
    areas = np.bincount(topology.components, face_areas(vertices, topology.faces))
    outer = [loop for loop in topology.loops if not closed[loop[0]]]
    counts = Counter(components[loop[0]] for loop in outer)
    for loop in outer:
        own, coarse = components[loop[0]], loop[:: len(loop) // _COARSE_SIDES + 1]
        closed[loop] = counts[own] == 1 and _perimeter(vertices, coarse) ** 2 < _BASE * areas[own]
    return closed


def _perimeter(vertices: np.ndarray, loop: np.ndarray) -> float:
    return edge_lengths(vertices, np.c_[loop, np.roll(loop, 1)]).sum()


def spanned(
    values: np.ndarray, faces: np.ndarray, in_hole: np.ndarray, spacing: float
) -> tuple[np.ndarray, np.ndarray]:
    """Close the holes with triangles of the usual size, bent like a thin plate. `values` begin with positions."""
    measured, holes = len(values), [loop for loop in Topology(faces).loops if in_hole[loop].all()]
    if not holes:
        return values, faces
    spans = close_gaps(values[:, :3], faces, holes, np.full(measured, np.inf), np.inf)
    # Only the faces round a hole bear on its span.
    nearby = in_hole[faces].any(axis=1)
    faces, others = faces[nearby], faces[~nearby]
    taken = Topology(faces).edges
    spans = flip_to_delaunay(values[:, :3], spans, passes=30, taken=taken)
    longest = max(2 * spacing, edge_lengths(values[:, :3], Topology(spans).boundary).max(initial=0))
    # Halving by stages, with the triangles evened out between, keeps them well shaped.
    while (widest := edge_lengths(values[:, :3], Topology(spans).edges).max(initial=0)) > longest:
        values, spans = split_long_edges(values, spans, max(widest / 1.6, longest))
        spans = flip_to_delaunay(values[:, :3], spans, taken=taken)
        if widest < 1.6 * longest:
            break
        values = _minimizing(values, laplacian(Topology(spans).edges, len(values)), measured)
    faces = np.r_[faces, spans]
    if len(values) == measured:
        return values, np.r_[others, faces]
    topology = Topology(faces)
    membrane = laplacian(topology.edges, len(values), cotangent_weights(values[:, :3], topology))
    return _minimizing(values, (membrane / vertex_areas(values[:, :3], faces)) @ membrane, measured), np.r_[
        others, faces
    ]


def _minimizing(values: np.ndarray, energy: sparse.sparray, fixed: int) -> np.ndarray:
    """The values that minimize `energy` while the first `fixed` rows stay."""
    rows = energy.tocsr()[fixed:]
    return np.r_[values[:fixed], factorize(rows[:, fixed:])(-rows[:, :fixed] @ values[:fixed])]
