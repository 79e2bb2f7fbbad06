"""From regions to faces.

Corners and edges are made first, on the primitives that meet there. Free-form faces are then fitted to their edges, so
nothing is sewn.
"""

from collections import defaultdict
from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass
from typing import Self

import numpy as np

from gamla_core.cad.borders import Borders, Chain
from gamla_core.cad.curves import onto
from gamla_core.cad.dividing import flat_parts, halved, straightened
from gamla_core.cad.edges import Edge, fitted_edge
from gamla_core.cad.elements import Face
from gamla_core.cad.faces import analytic_face, free_form_face
from gamla_core.cad.target import Target
from gamla_core.geometry.primitives.segmentation import Region
from gamla_core.geometry.primitives.source import SourceMesh
from gamla_core.geometry.primitives.surfaces import Plane, Primitive
from gamla_core.meshes.measures import arc_lengths, length

# A corner moves by at most this share of its shortest edge, which so keeps its direction.
_MOST_MOVE = 0.4
# In tolerances: a primitive this close to the vertices of a design is the designer's, and its borders are true.
_TRUE = 0.02


@dataclass(eq=False)
class Part:
    """A region on its way to a face. `failures` counts those of the regions that it was cut from."""

    members: np.ndarray
    primitive: Primitive | None
    failures: int = 0


class Builder:
    """Holds the parts, and keeps the edges and faces that a change to other parts leaves alone."""

    def __init__(self, target: Target, mesh: SourceMesh, regions: list[Region]) -> None:
        self.target, self.mesh = target, mesh
        self.parts = [part for members, primitive in regions for part in self._parts(members, primitive, 0)]
        self._fixed, self._pinned = np.zeros((2, len(mesh.vertices)), dtype=bool)
        for members, primitive in regions:
            corners = mesh.faces[members].ravel()
            if (
                mesh.is_given
                and primitive
                and np.abs(primitive.distance(mesh.vertices[corners])).max() < _TRUE * target.tolerance
            ):
                self._fixed[corners] = True
        self._edges: dict[object, Edge] = {}
        self._faces: dict[object, Face | None] = {}

    def copy(self) -> Self:
        twin = copy(self)
        twin._fixed, twin._pinned = self._fixed.copy(), self._pinned.copy()
        return twin

    @property
    def labels(self) -> np.ndarray:
        labels = np.empty(len(self.mesh.faces), dtype=np.int64)
        for number, part in enumerate(self.parts):
            labels[part.members] = number
        return labels

    def faces(self) -> list[Face | None]:
        """One for each part; None where none could be made."""
        labels = self.labels
        self.mesh = straightened(self.target, self.mesh, labels, self._fixed | self._pinned)
        borders = Borders.of(self.mesh, labels, self._pinned)
        for chain in borders.chains:
            self._fixed[chain.vertices] = True
        corners = self._corners(borders.chains)
        edges = [self._edge(chain, corners[chain.vertices[[0, -1]]]) for chain in borders.chains]
        faces = []
        for part, loops in zip(self.parts, borders.loops, strict=True):
            key = part, *((edges[use.chain], use.is_forward) for loop in loops for use in loop)
            if key not in self._faces:
                self._faces[key] = (
                    analytic_face(self.mesh, part.members, part.primitive, loops, edges)
                    if part.primitive
                    else free_form_face(self.target, self.mesh, part.members, loops, edges)
                )
            faces.append(self._faces[key])
        return faces

    def divide(self, failed: set[int]) -> None:
        """Replace these parts by smaller ones: the more often they have failed, the smaller, down to triangles."""
        labels, pairs = self.labels, self.mesh.topology.joined_faces
        # A triangle can be no smaller, so the fault lies with its neighbours.
        stuck = [number for number in failed if self._is_triangle(self.parts[number])]
        failed = failed | set(labels[pairs[np.isin(labels[pairs], stuck).any(axis=1)]].ravel().tolist())
        kept = [part for number, part in enumerate(self.parts) if number not in failed]
        for part in (self.parts[number] for number in sorted(failed)):
            pieces = [part.members]
            if len(part.members) <= 4 ** (part.failures + 1):
                self._pinned[self.mesh.faces[part.members]] = True
                kept += [self._triangle(face, part.failures + 1) for face in part.members]
                continue
            for _ in range(part.failures + 1):
                pieces = [half for piece in pieces for half in halved(self.mesh, piece)]
            kept += [new for piece in pieces for new in self._parts(piece, part.primitive, part.failures + 1)]
        self.parts = kept

    def _parts(self, members: np.ndarray, primitive: Primitive | None, failures: int) -> list[Part]:
        return [Part(own, primitive, failures) for own in ([members] if primitive else flat_parts(self.mesh, members))]

    def _is_triangle(self, part: Part) -> bool:
        return len(part.members) == 1 and bool(self._pinned[self.mesh.faces[part.members]].all())

    def _triangle(self, face: int, failures: int) -> Part:
        return Part(np.array([face]), Plane(self.mesh.centres[face], self.mesh.normals[face], np.empty(0)), failures)

    def _primitives(self, regions: Iterable[int]) -> list[Primitive]:
        return list(dict.fromkeys(primitive for region in regions if (primitive := self.parts[region].primitive)))

    def _corners(self, chains: list[Chain]) -> np.ndarray:
        """(V, 3): the vertices, with each corner on the primitives that meet at it."""
        regions: dict[int, dict[int, None]] = defaultdict(dict)
        shortest, corners = np.full(len(self.mesh.vertices), np.inf), self.mesh.vertices.copy()
        for chain in chains:
            ends = chain.vertices[[0, -1]]
            shortest[ends] = np.minimum(shortest[ends], arc_lengths(corners[chain.vertices])[-1])
            for end in ends:
                regions[end] |= dict.fromkeys(chain.regions)
        for corner, own in regions.items():
            if not self._pinned[corner]:
                move = onto(self._primitives(own), corners[corner, None])[0] - corners[corner]
                corners[corner] += move * min(1, _MOST_MOVE * shortest[corner] / (length(move) + 1e-300))
        return corners

    def _edge(self, chain: Chain, ends: np.ndarray) -> Edge:
        vertices, primitives = chain.vertices, self._primitives(chain.regions)
        is_free_form = any(self.parts[region].primitive is None for region in chain.regions)
        is_straight = len(vertices) == 2 and self._pinned[vertices].all()
        key = vertices.tobytes(), ends.round(12).tobytes(), is_free_form, is_straight, frozenset(primitives)
        if key not in self._edges:
            if is_straight:
                primitives = []
            self._edges[key] = fitted_edge(
                self.target,
                vertices,
                self.mesh.vertices[vertices],
                ends,
                primitives,
                is_free_form,
                chain.is_smooth and not is_straight,
            )
        return self._edges[key]
