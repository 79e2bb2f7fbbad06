"""`Brep`: what `model.brep()` returns, in the user's frame and units."""

from collections import Counter
from dataclasses import dataclass
from typing import Self

import numpy as np

from gamla_core.cad.building import Builder
from gamla_core.cad.checking import checked_file
from gamla_core.cad.elements import Body, Face
from gamla_core.cad.target import Target
from gamla_core.dataset import UNITS, known_unit, listing
from gamla_core.errors import InputError, counted
from gamla_core.geometry.applicability import require
from gamla_core.geometry.primitives.segmentation import segment
from gamla_core.geometry.primitives.source import SourceMesh, tolerance_of
from gamla_core.io.opencascade import Kernel
from gamla_core.meshes.editing import joined
from gamla_core.model.manifold import Frame, Manifold
from gamla_core.progress import OnStep, Step, ignore_step
from gamla_core.shape import Shape
from gamla_core.wording import length

KINDS = ("plane", "cylinder", "cone", "sphere", "torus", "B-spline")


@dataclass(frozen=True, eq=False, repr=False)
class Brep:
    """Trimmed faces that share their edges: a solid for each closed piece of a surface, and a sheet for each other.

    unit: the length unit at which its file was read back and found valid. If none is known, millimetres stood in.
    """

    unit: str | None
    _faces: list[Face]
    _bodies: list[Body]
    _text: str
    _builder: Builder

    @classmethod
    def of(cls, manifold: Manifold, tolerance: float | None, unit: str | None, on_step: OnStep) -> Self:
        require(manifold, "cad")
        unit = unit and known_unit(unit)
        placement = _placement(manifold.frame, unit or "mm")
        mesh = SourceMesh.of(manifold)
        target = Target(manifold, tolerance_of(manifold, mesh, tolerance), mesh.radius, not mesh.is_given)
        with Kernel() as kernel:
            on_step(Step("Finding planes and round faces", 0.0))
            builder = Builder(target, mesh, segment(mesh, target.tolerance))
            return cls(unit, *checked_file(builder, kernel, *placement, on_step), builder)

    @property
    def kinds(self) -> dict[str, int]:
        """How many faces there are of each kind."""
        counts = Counter(face.kind for face in self._faces)
        return {kind: counts[kind] for kind in KINDS if counts[kind]}

    @property
    def n_faces(self) -> int:
        return len(self._faces)

    @property
    def n_solids(self) -> int:
        return sum(body.is_solid for body in self._bodies)

    @property
    def tolerance(self) -> float:
        return self._builder.target.tolerance * self._frame.scale

    @property
    def deviation(self) -> float:
        """The largest distance between a face and the fitted surface."""
        return max(face.deviation for face in self._faces) * self._frame.scale

    @property
    def rms(self) -> float:
        squares, areas = np.array([(face.rms**2, face.area) for face in self._faces]).T
        return float(np.average(squares, weights=areas) ** 0.5 * self._frame.scale)

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences on the faces and their deviation, and on a tolerance that was not reached."""
        rms, deviation, tolerance = (length(each, self.unit) for each in (self.rms, self.deviation, self.tolerance))
        counts = (self.n_solids, "solid"), (len(self._bodies) - self.n_solids, "open sheet")
        bodies = listing([counted(count, noun) for count, noun in counts if count])
        kinds = [
            f"{count:,} tori" if kind == "torus" and count > 1 else counted(count, kind)
            for kind, count in self.kinds.items()
        ]
        notes = [
            f"{bodies} with {counted(self.n_faces, 'face')}: {listing(kinds, most=len(KINDS))}.",
            f"The faces lie {rms} from the fitted surface (RMS), and {deviation} at most.",
        ]
        if holes := len(self._builder.mesh.topology.loops):
            notes.append(f"The fitted surface has {counted(holes, 'open border')}: only a closed piece is a solid.")
        if missed := np.average([face.missed for face in self._faces], weights=[face.area for face in self._faces]):
            notes.append(f"The tolerance of {tolerance} was not reached on {100 * missed:.2g}% of the area.")
        return tuple(notes)

    def surface(self) -> Shape:
        """Triangles that sketch the faces, with the fields "face", their number, and "kind", their place in `KINDS`."""
        mesh, labels = self._builder.mesh, self._builder.labels
        sources, corners = mesh.topology.split(np.not_equal(*labels[mesh.topology.joined_faces.T]))
        numbers = np.empty(len(sources), dtype=np.int64)
        numbers[corners] = labels[:, None]
        fields = {"face": numbers, "kind": np.array([KINDS.index(face.kind) for face in self._faces])[numbers]}
        return Shape(self._frame.leave(mesh.vertices[sources]), corners, fields, notes=self.notes, unit=self.unit)

    def edges(self) -> Shape:
        """Segments along the edges."""
        edges = dict.fromkeys(coedge.edge for face in self._faces for loop in face.loops for coedge in loop)
        lines = [(edge.points, np.arange(len(edge.points) - 1)[:, None] + [0, 1]) for edge in edges]
        vertices, segments = joined([(np.empty((0, 3)), np.empty((0, 2), dtype=np.int64)), *lines])
        return Shape(self._frame.leave(vertices), segments, unit=self.unit)

    def to_step(self, unit: str | None = None) -> str:
        """The text of a STEP file. `unit` names the length unit, in place of the model's own."""
        if not (unit := unit or self.unit):
            raise InputError("A STEP file needs the length unit, and none is known: name it, as in unit='mm'.")
        if (unit := known_unit(unit)) == (self.unit or "mm"):
            return self._text
        # A reader's own tolerances are in millimetres, so what is valid at one size may not be at another.
        with Kernel() as kernel:
            return checked_file(self._builder.copy(), kernel, *_placement(self._frame, unit), ignore_step).text

    def __repr__(self) -> str:
        return " ".join(self.notes)

    @property
    def _frame(self) -> Frame:
        return self._builder.target.manifold.frame


def _placement(frame: Frame, unit: str) -> tuple[float, np.ndarray]:
    """The scale and shift from the model's frame to millimetres."""
    return frame.scale * UNITS[unit] * 1000, frame.centre * UNITS[unit] * 1000
