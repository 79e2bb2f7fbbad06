"""A mesh with creases moved along its normals: rounded where a crease opens, and mitred where it closes."""

import numpy as np
from scipy import sparse

from gamla_core.meshes.measures import area_vectors, dot, length, pseudonormals, tangential, unit
from gamla_core.meshes.topology import Topology, joins_along, laplacian, sum_by
from gamla_core.numerics.sparse_solvers import factorize

# Strips of faces from either side of an opened crease to its middle.
_STRIPS = 2
_LONGEST_MITRE = 4.0


def offset(
    vertices: np.ndarray, faces: np.ndarray, creases: np.ndarray, distance: float, spacing: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The vertex that each new one came from, the new vertices, and their faces."""
    topology = Topology(faces)
    sharp = joins_along(topology, creases)
    apexes = vertices[faces.ravel()[topology.next_corner(topology.joins, 2)]]
    is_convex = dot(area_vectors(vertices, faces)[topology.joined_faces[:, 0]], apexes[:, 1] - apexes[:, 0]) < 0
    opened = sharp & (is_convex == (distance > 0))
    sources, cut = topology.split(opened)
    moves = _mitred(vertices[sources], cut, topology.fans(sharp), abs(distance) / spacing)
    sides = topology.joins[opened].ravel()
    ring, gap = np.unique(np.c_[cut.ravel()[sides], cut.ravel()[topology.next_corner(sides)]], return_inverse=True)
    ridge, owner = np.unique(sources[ring], return_inverse=True)
    start, middle = moves[ring], unit(sum_by(owner, moves[ring], len(ridge)))
    all_sources, all_moves, all_faces, inner = [sources], [moves], [cut], ring
    for strip in range(1, _STRIPS + 1):
        is_last = strip == _STRIPS
        outer = sum(map(len, all_sources)) + (owner if is_last else np.arange(len(ring)))
        all_sources.append(ridge if is_last else sources[ring])
        all_moves.append(middle if is_last else unit(start + strip / _STRIPS * (middle[owner] - start)))
        (first, second), (far_first, far_second) = inner[gap.reshape(-1, 2).T], outer[gap.reshape(-1, 2).T]
        all_faces += [np.c_[second, first, far_first], np.c_[second, far_first, far_second]]
        inner = outer
    sources = np.concatenate(all_sources)
    return sources, vertices[sources] + distance * np.concatenate(all_moves), np.concatenate(all_faces)


def _mitred(vertices: np.ndarray, faces: np.ndarray, wedges: np.ndarray, cells: float) -> np.ndarray:
    """Moves that rise by one over each wedge of a vertex. Within `cells` of a crease, the others make way for it."""
    owners = np.empty(wedges.max() + 1, dtype=np.int64)
    owners[wedges] = faces
    own, normals = pseudonormals(vertices[owners], wedges), pseudonormals(vertices, faces)
    gram = sum_by(owners, (own[:, :, None] * own[:, None]).reshape(-1, 9), len(vertices)).reshape(-1, 3, 3)
    moves = np.linalg.solve(gram + 1e-4 * np.eye(3), sum_by(owners, own, len(vertices))[..., None])[..., 0]
    moves *= np.minimum(1, _LONGEST_MITRE / (length(moves) + 1e-300))[:, None]
    on_crease, topology = np.bincount(owners, minlength=len(vertices)) > 1, Topology(wedges)
    holding = np.where(on_crease[owners], 1e6, 0.3 / (0.1 + cells) ** 2)
    system = laplacian(topology.edges, len(owners)) + sparse.diags_array(holding)
    slides = factorize(system)((holding * on_crease[owners])[:, None] * (moves[owners] - own))
    return np.where(on_crease[:, None], moves, normals + tangential(sum_by(owners, slides, len(vertices)), normals))
