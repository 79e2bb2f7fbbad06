"""STEP: read as a fine mesh in the file's own unit, and written from whatever can give its text."""

import re
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np

from gamla_core.dataset import UNIT_WORDS, UNITS
from gamla_core.errors import InputError, counted
from gamla_core.io import limits
from gamla_core.io.opencascade import MOST_SECONDS, Kernel, KernelError, UnreadableError
from gamla_core.io.table import Hints, Table, named

STEP_FORMATS = (".step", ".stp")
# The most by which a triangle leaves its face, in diagonals of the whole, and turns from the next, in radians.
_SAG, _TURN = 5e-5, 0.35
_FEWER_PARTS = "Export only the parts that you need."


@runtime_checkable
class CadModel(Protocol):
    def to_step(self, unit: str | None = None) -> str: ...


def read(path: Path, hints: Hints) -> Table:
    raw = path.read_bytes()
    if b"ISO-10303-21" in raw[:1000] and b"END-ISO-10303-21" not in raw:
        raise InputError("it has no closing 'END-ISO-10303-21', so it is cut short. Copy or export it again.")
    facts = _meshed(path)
    patches = [patch for patch in facts["patches"] if patch["triangles"]]
    if not patches:
        raise InputError("no face in it can be read: it is damaged, or holds only curves, points or links.")
    vertices, faces = _assembled(patches)
    faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]
    unit = UNIT_WORDS.get(facts["unit"].casefold(), "mm")
    millimetres = UNITS[unit] * 1000
    meshed = sum(len(patch["places"]) for patch in patches)
    notes = [f"Meshed its {counted(meshed, 'face')} to within {facts['sag'] / millimetres:.2g} {unit}."]
    if lost := max(facts["faces"], len(re.findall(rb"=\s*ADVANCED_FACE\b", raw))) - meshed:
        notes.append(f"{counted(lost, 'face')} could not be read, so the mesh has holes: the file may be damaged.")
    return Table(named("xyz", vertices / millimetres), faces=faces, notes=notes, unit=unit)


def _meshed(path: Path) -> dict[str, Any]:
    try:
        with Kernel() as kernel:
            facts = kernel.ask("mesh", path=str(path.resolve()), sag=_SAG, turn=_TURN, most_faces=limits.MAX_CAD_FACES)
    except UnreadableError:
        raise
    except KernelError as error:
        raise InputError(
            f"OpenCASCADE crashed on it, ran out of memory or took over {MOST_SECONDS / 60:g} minutes. It is damaged "
            f"or too large. {_FEWER_PARTS}"
        ) from error
    if facts["faces"] > limits.MAX_CAD_FACES:
        raise InputError(f"it has more faces than the limit, which is {limits.MAX_CAD_FACES:,}. {_FEWER_PARTS}")
    count = sum(len(patch["triangles"]) * len(patch["places"]) for patch in facts["patches"])
    if count > limits.MAX_CAD_TRIANGLES:
        raise InputError(
            f"its mesh would have {count:,} triangles, and the limit is {limits.MAX_CAD_TRIANGLES:,}. {_FEWER_PARTS}"
        )
    return facts


def _assembled(patches: list[dict[str, Any]]) -> tuple[np.ndarray, np.ndarray]:
    """The vertices and triangles of every patch at each of its places, joined along the edges that they share."""
    placed, wound, count = [], [], 0
    for patch in patches:
        own, triangles, places = np.array(patch["nodes"]), np.array(patch["triangles"]) - 1, np.array(patch["places"])
        # Term by term, since a matrix product may round a shared node differently in two patches.
        moved = sum(own[:, axis, None] * places[:, None, :, axis] for axis in range(3)) + places[:, None, :, 3]
        starts = count + len(own) * np.arange(len(places))[:, None, None]
        placed.append(moved.reshape(-1, 3))
        wound.append(
            (np.stack([triangles, triangles[:, ::-1]])[np.array(patch["turned"], int)] + starts).reshape(-1, 3)
        )
        count += len(placed[-1])
    nodes = np.concatenate(placed) + 0.0
    order = np.lexsort(nodes.T[::-1])
    is_new = np.r_[True, np.diff(nodes[order], axis=0).any(axis=1)]
    index = np.empty(count, np.int64)
    index[order] = np.cumsum(is_new) - 1
    return nodes[order[is_new]], index[np.concatenate(wound)]
