"""From regions to faces.

Corners and edges are made first, on the primitives that meet there. Free-form faces are then fitted to their edges, so
nothing is sewn.
"""

from collections import defaultdict
from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np

from gamla_core.cad.borders import Borders, Chain, Use
from gamla_core.cad.crossings import crossing_edges
from gamla_core.cad.curves import onto
from gamla_core.cad.dividing import flat_parts, halved, straightened
from gamla_core.cad.edges import Course, Edge, fitted_edges
from gamla_core.cad.elements import Face
from gamla_core.cad.faces import analytic_face, free_form_face
from gamla_core.cad.target import Target
from gamla_core.geometry.primitives.partition import residuals
from gamla_core.geometry.primitives.segmentation import Region
from gamla_core.geometry.primitives.source import SourceMesh
from gamla_core.geometry.primitives.surfaces import Plane, Primitive
from gamla_core.meshes.measures import arc_lengths, length

# A corner moves by at most this share of its shortest edge, which so keeps its direction.
_MOST_MOVE = 0.4
# In tolerances: a primitive this close to the vertices of a design is the designer's, and its borders are true.
_TRUE = 0.02


class _State(IntEnum):
    """How closely edges keep to a vertex of the mesh. It only ever rises."""

    LOOSE = 0
    STRAIGHTENED = 1  # the vertex moves no more, but a corner or an edge may leave it for the primitives
    HELD = 2  # they may not
    PINNED = 3  # and it is a corner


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
        self._states = np.full(len(mesh.vertices), _State.LOOSE)
        for members, primitive in regions:
            if mesh.is_given and primitive and residuals(primitive, mesh, members).max() < _TRUE * target.tolerance:
                self._raise(mesh.faces[members], _State.STRAIGHTENED)
        self._edges: dict[object, Edge] = {}
        self._faces: dict[object, tuple[Face | None, set[Edge]]] = {}

    def copy(self) -> Self:
        twin = copy(self)
        twin._states = self._states.copy()
        return twin

    @property
    def labels(self) -> np.ndarray:
        labels = np.empty(len(self.mesh.faces), dtype=np.int64)
        for number, part in enumerate(self.parts):
            labels[part.members] = number
        return labels

    def faces(self) -> list[Face | None]:
        """One for each part; None where none could be made. Edges that cross are held to the mesh, which does not."""
        labels = self.labels
        self.mesh = straightened(self.target, self.mesh, labels, self._states > _State.LOOSE)
        borders = Borders.of(self.mesh, labels, self._states == _State.PINNED)
        for chain in borders.chains:
            self._raise(chain.vertices, _State.STRAIGHTENED)
        while True:
            edges = self._edges_along(borders.chains)
            made = [self._face(part, loops, edges) for part, loops in zip(self.parts, borders.loops, strict=True)]
            crossing = set().union(*(own for _, own in made))
            blamed = [chain.vertices for chain, edge in zip(borders.chains, edges, strict=True) if edge in crossing]
            if all((self._states[vertices] >= _State.HELD).all() for vertices in blamed):
                return [
                    None if own and not part.primitive else face
                    for part, (face, own) in zip(self.parts, made, strict=True)
                ]
            self._raise(np.concatenate(blamed), _State.HELD)

    def divide(self, failed: set[int]) -> None:
        """Replace these parts by smaller ones: the more often they have failed, the smaller, down to triangles.

        A primitive that fails twice becomes free-form, since a reader has to work out how a primitive is trimmed.
        """
        labels, pairs = self.labels, self.mesh.topology.joined_faces
        # A triangle can be no smaller, so the fault lies with its neighbours.
        stuck = [number for number in failed if self._is_triangle(self.parts[number])]
        failed = failed | set(labels[pairs[np.isin(labels[pairs], stuck).any(axis=1)]].ravel().tolist())
        kept = [part for number, part in enumerate(self.parts) if number not in failed]
        for part in (self.parts[number] for number in sorted(failed)):
            pieces = [part.members]
            if len(part.members) <= 4 ** (part.failures + 1):
                self._raise(self.mesh.faces[part.members], _State.PINNED)
                kept += [self._triangle(face, part.failures + 1) for face in part.members]
                continue
            if part.primitive and part.failures:
                kept += self._parts(part.members, None, part.failures)
                continue
            for _ in range(part.failures + 1):
                pieces = [half for piece in pieces for half in halved(self.mesh, piece)]
            kept += [new for piece in pieces for new in self._parts(piece, part.primitive, part.failures + 1)]
        self.parts = kept

    def _parts(self, members: np.ndarray, primitive: Primitive | None, failures: int) -> list[Part]:
        return [Part(own, primitive, failures) for own in ([members] if primitive else flat_parts(self.mesh, members))]

    def _is_triangle(self, part: Part) -> bool:
        return len(part.members) == 1 and bool((self._states[self.mesh.faces[part.members]] == _State.PINNED).all())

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
            if self._states[corner] < _State.HELD:
                move = onto(self._primitives(own), corners[corner, None])[0] - corners[corner]
                corners[corner] += move * min(1, _MOST_MOVE * shortest[corner] / (length(move) + 1e-300))
        return corners

    def _edges_along(self, chains: list[Chain]) -> list[Edge]:
        corners, keys, new = self._corners(chains), [], {}
        for chain in chains:
            beside = list(dict.fromkeys(self.parts[region].primitive for region in chain.regions))
            ends, is_held = corners[chain.vertices[[0, -1]]], bool((self._states[chain.vertices] >= _State.HELD).all())
            keys.append(key := (chain.vertices.tobytes(), ends.round(12).tobytes(), frozenset(beside), is_held))
            if key not in self._edges:
                new[key] = Course(chain, self.mesh.vertices[chain.vertices], ends, beside, is_held)
        self._edges.update(zip(new, fitted_edges(self.target, list(new.values())), strict=True))
        return [self._edges[key] for key in keys]

    def _face(self, part: Part, loops: list[list[Use]], edges: list[Edge]) -> tuple[Face | None, set[Edge]]:
        """Also those of its edges that cross."""
        key = part, *((edges[use.chain], use.is_forward) for loop in loops for use in loop)
        if key not in self._faces:
            if part.primitive:
                face: Face | None = analytic_face(self.target, self.mesh, part.members, part.primitive, loops, edges)
            else:
                face = free_form_face(self.target, self.mesh, part.members, loops, edges)
            self._faces[key] = face, crossing_edges(face) if face else set()
        return self._faces[key]

    def _raise(self, vertices: np.ndarray, state: _State) -> None:
        self._states[vertices] = np.maximum(self._states[vertices], state)
