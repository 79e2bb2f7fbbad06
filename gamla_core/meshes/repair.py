"""Make a mesh as files hold it into a manifold that is wound one way, with no change of shape.

Lengths are in a frame in which the mesh is about one unit across.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from gamla_core.meshes.editing import flip_edges
from gamla_core.meshes.locate import Locator
from gamla_core.meshes.measures import (
    along_segments,
    dihedral_angles,
    dot,
    edge_lengths,
    face_areas,
    length,
    tangent_frames,
    unit,
)
from gamla_core.meshes.solids import united
from gamla_core.meshes.topology import Topology, compact, component_labels, reverse_faces

# Well above the rounding of 32-bit coordinates, and of the six digits that text files often have.
_WELD = 2e-5
_FLAT = 2e-6
# A face lies back on its neighbour if it turns by this much, and comes no farther from it than this.
_FOLDED, _FOLD_THICKNESS = np.radians(165), 1e-3
_ROUNDS = 12
_COINCIDENT = 1e-4
# A crack is a pair of open edges this close. With this many times the root of its area, a mesh was never joined up.
_CRACK_WIDTH, _CRACK_LENGTH = 2e-3, 3.0


class Repaired(NamedTuple):
    """`repairs` says what was done, each as the end of a sentence that begins "The mesh was repaired:"."""

    vertices: np.ndarray
    faces: np.ndarray
    repairs: tuple[str, ...]


class BeyondRepairError(Exception):
    """Its text ends a sentence that begins "The mesh could not be used as it is, because"."""


@dataclass(frozen=True, eq=False)
class _Paired(Topology):
    """Faces that count as joined only at the given pairs of sides."""

    pairs: np.ndarray

    @property
    def joins(self) -> np.ndarray:  # type: ignore[override]
        return self.pairs


def repair(vertices: np.ndarray, faces: np.ndarray) -> Repaired:
    used, faces = compact(faces)
    vertices = vertices[used]
    faces, welded = _welded(vertices, faces)
    faces, repeated = _without_repeats(faces)
    if not len(faces):
        raise BeyondRepairError("its faces have no width")
    faces, stitched = _stitched(vertices, faces)
    faces, turned = _wound(faces, _two_faced(Topology(faces)))
    vertices, faces, shared = _separated(vertices, faces)
    topology = Topology(faces)
    if np.bincount(topology.side_edge).max() > 2:
        raise BeyondRepairError("three or more faces meet at some edges")
    faces, more = _wound(faces, topology.joins)
    topology = Topology(faces)
    if topology.inconsistent.any():
        raise BeyondRepairError("its faces cannot all be wound one way")
    if _crack_length(vertices, topology) > _CRACK_LENGTH * face_areas(vertices, faces).sum() ** 0.5:
        raise BeyondRepairError("there are cracks between its faces")
    vertices, faces, inside_out, merged = united(vertices, _without_caps(vertices, faces))
    counts = {
        "vertices that coincided were joined": welded,
        "repeated faces were removed": repeated,
        "vertices that lay on an open edge were stitched in": stitched,
        "faces were turned to agree with their neighbours": turned + more,
        "edges with over two faces were separated": shared,
        "shells were turned inside out": inside_out,
        "solids that touch or overlap were united": merged,
    }
    return Repaired(vertices, faces, tuple(f"{text} ({count:,})" for text, count in counts.items() if count))


def _welded(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, int]:
    """Vertices are joined along open edges only, so that solids which merely touch stay manifold."""
    topology = Topology(faces)
    lengths, loose = edge_lengths(vertices, topology.edges), np.unique(topology.boundary)
    within = min(_WELD, 0.02 * float(np.median(lengths)))
    pairs = loose[cKDTree(vertices[loose]).query_pairs(within, output_type="ndarray")]
    labels = component_labels(np.r_[pairs, topology.edges[lengths <= within / 2]], len(vertices))
    kept = np.unique(labels, return_index=True)[1]
    faces = kept[labels[faces]]
    return faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)], len(vertices) - len(kept)


def _without_repeats(faces: np.ndarray) -> tuple[np.ndarray, int]:
    """One of each repeated face stays; or none of those that lie back to back, if they are walls between solids."""
    ordered = np.sort(faces, axis=1)
    order = np.lexsort(ordered.T)
    is_first = np.r_[True, (np.diff(ordered[order], axis=0) != 0).any(axis=1)][: len(faces)]
    if is_first.all():
        return faces, 0
    rising = np.where((faces < np.roll(faces, -1, axis=1)).sum(axis=1) == 2, 1, -1)
    balance = np.bincount(np.cumsum(is_first) - 1, rising[order])
    choices = (faces[np.sort(each)] for each in (order[is_first], order[is_first][balance != 0]) if len(each))
    kept = min(choices, key=lambda each: np.count_nonzero(np.bincount(Topology(each).side_edge) != 2))
    return kept, len(faces) - len(kept)


def _stitched(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, int]:
    """T-junctions closed: an open edge is split at the vertices of other open edges that lie on it."""
    before = len(faces)
    for _ in range(_ROUNDS):
        topology = Topology(faces)
        if not len(topology.boundary):
            break
        loose, (starts, ends) = np.unique(topology.boundary), vertices[topology.boundary.T]
        near = loose[cKDTree(vertices[loose]).query((starts + ends) / 2, range(1, min(8, len(loose)) + 1))[1]].T
        share = along_segments(vertices[near], starts, ends)
        is_on = length(starts + share[..., None] * (ends - starts) - vertices[near]) < _WELD
        is_on &= (np.abs(share - 0.5) < 0.5) & (near[..., None] != faces[topology.open_sides // 3]).all(axis=2)
        split = np.flatnonzero(is_on.any(axis=0))
        split = split[np.unique(topology.open_sides[split] // 3, return_index=True)[1]]
        if not len(split):
            break
        sides, middle = topology.open_sides[split], near[is_on.argmax(axis=0)[split], split]
        start, end, apex = (faces.ravel()[topology.next_corner(sides, steps)] for steps in range(3))
        faces = np.r_[np.delete(faces, sides // 3, axis=0), np.c_[start, middle, apex], np.c_[middle, end, apex]]
    return faces, len(faces) - before


def _two_faced(topology: Topology) -> np.ndarray:
    """The joins at edges that have just two faces."""
    return topology.joins[np.bincount(topology.side_edge)[topology.side_edge[topology.joins[:, 0]]] == 2]


def _wound(faces: np.ndarray, joins: np.ndarray) -> tuple[np.ndarray, int]:
    """Each component wound as most of its faces are."""
    topology = _Paired(faces, joins)
    if not topology.inconsistent.any():
        return faces, 0
    turned = topology.turned_faces()
    turned ^= (np.bincount(topology.components, turned - 0.5) > 0)[topology.components]
    return reverse_faces(faces, turned), int(turned.sum())


def _separated(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    """Non-manifold vertices and edges cut apart. Round an edge, two faces stay joined if material lies between them."""
    topology = Topology(faces)
    uses = np.bincount(topology.side_edge)
    sides = np.flatnonzero(uses[topology.side_edge] > 2)
    edge = topology.side_edge[sides]
    start, end = topology.edges[edge].T
    first, second = tangent_frames(unit(vertices[end] - vertices[start]))
    spoke = vertices[faces.ravel()[topology.next_corner(sides, 2)]] - vertices[start]
    closes = topology.sides[sides, 0] == start
    # Faces that lie on each other are each taken as a little inside their own solid.
    angles = (np.arctan2(dot(spoke, second), dot(spoke, first)) + np.where(closes, -_COINCIDENT, _COINCIDENT)) % (
        2 * np.pi
    )
    order = np.lexsort((angles, edge))
    sides, edge, closes = sides[order], edge[order], closes[order]
    group = np.searchsorted(edge, edge)
    following = group + (np.arange(len(edge)) + 1 - group) % uses[edge]
    pairs = np.c_[sides, sides[following]][~closes & closes[following]]
    sources, faces = _Paired(faces, np.r_[_two_faced(topology), pairs]).split()
    return vertices[sources], faces, int((uses > 2).sum())


def _crack_length(vertices: np.ndarray, topology: Topology) -> float:
    """Of the open edges that have another close beside them, on the side away from their own face."""
    edges = topology.boundary
    if not len(edges):
        return 0.0
    starts, ends = vertices[edges.T]
    inward = vertices[topology.faces.ravel()[topology.next_corner(topology.open_sides, 2)]] - starts
    along, lengths = unit(ends - starts), length(ends - starts)
    outward = -unit(inward - dot(inward, along)[:, None] * along)
    other = Locator(vertices, edges)((starts + ends) / 2 + outward * np.minimum(_CRACK_WIDTH, lengths / 8)[:, None])
    return float(lengths[dot(along, along[other.cell]) < -0.9].sum())


def _without_caps(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """A triangle with its corners in line has no normal, and one whose apex has crossed that line has a wrong one.

    Flipping its longest edge shares out its neighbour instead.
    """
    for _ in range(_ROUNDS):
        topology, lengths = Topology(faces), length(vertices[np.roll(faces, -1, axis=1)] - vertices[faces])
        bends, longest = np.zeros(faces.size), 3 * np.arange(len(faces)) + lengths.argmax(axis=1)
        bends[topology.joins] = dihedral_angles(vertices, topology)[:, None]
        heights = 2 * face_areas(vertices, faces) / (lengths.max(axis=1) + 1e-300)
        # The side of a true blade runs on smoothly into some neighbour, or has thickness.
        is_folded = (bends[longest] > _FOLDED) & (heights * np.sin(bends[longest]) < _FOLD_THICKNESS)
        is_folded &= bends.reshape(-1, 3).min(axis=1) > np.pi - _FOLDED
        caps = longest[is_folded | (heights < _FLAT)]
        flipped = flip_edges(faces, topology.joins[np.isin(topology.joins, caps).any(axis=1)], topology.edges)
        if np.array_equal(flipped, faces):
            break
        faces = flipped
    return faces
