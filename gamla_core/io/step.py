"""STEP: read as a fine mesh in the file's own unit, and written from whatever can give its text."""

import re
from pathlib import Path
from typing import Protocol, runtime_checkable

import numpy as np

from gamla_core.dataset import UNIT_WORDS, UNITS
from gamla_core.errors import InputError, counted
from gamla_core.io.opencascade import Kernel
from gamla_core.io.table import Hints, Table, named

STEP_FORMATS = (".step", ".stp")
# The most by which a triangle leaves its face, in diagonals of the whole, and turns from the next, in radians.
_SAG, _TURN = 5e-5, 0.35


@runtime_checkable
class CadModel(Protocol):
    def to_step(self, unit: str | None = None) -> str: ...


def read(path: Path, hints: Hints) -> Table:
    raw = path.read_bytes()
    if b"ISO-10303-21" in raw[:1000] and b"END-ISO-10303-21" not in raw:
        raise InputError("it has no closing 'END-ISO-10303-21', so it is cut short. Copy or export it again.")
    with Kernel() as kernel:
        facts = kernel.ask("mesh", path=str(path.resolve()), sag=_SAG, turn=_TURN)
    nodes, triangles = np.array(facts["nodes"]), np.reshape(facts["triangles"], (-1, 3))
    if not len(triangles):
        raise InputError("no face in it can be read: it is damaged, or holds only curves, points or links.")
    # Faces repeat the nodes of the edges that they share.
    vertices, index = np.unique(nodes + 0.0, axis=0, return_inverse=True)
    faces = index.reshape(-1)[triangles]
    faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]
    unit = UNIT_WORDS.get(facts["unit"].casefold(), "mm")
    millimetres = UNITS[unit] * 1000
    notes = [f"Meshed its {counted(facts['faces'], 'face')} to within {facts['sag'] / millimetres:.2g} {unit}."]
    if lost := max(facts["unmeshed"], len(re.findall(rb"=\s*ADVANCED_FACE\b", raw)) - facts["faces"]):
        notes.append(f"{counted(lost, 'face')} could not be read, so the mesh has holes: the file may be damaged.")
    return Table(named("xyz", vertices / millimetres), faces=faces, notes=notes, unit=unit)
