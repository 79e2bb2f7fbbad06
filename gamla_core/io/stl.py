"""STL, both ways, through trimesh."""

import re
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
import trimesh
from trimesh.exchange.stl import export_stl, load_stl

from gamla_core.dataset import UNIT_WORDS
from gamla_core.errors import InputError
from gamla_core.io import limits, metadata
from gamla_core.io.table import Hints, Table, named
from gamla_core.shape import Shape

HEADER_BYTES, FACET_BYTES = 84, 50
SHIFT = re.compile(rb"add (\S+) (\S+) (\S+) to xyz")
UNIT = re.compile(rb"\bUNITS=(\w+)")


def read(path: Path, hints: Hints) -> Table:
    raw = path.read_bytes()
    if re.match(rb"(?i)(\xef\xbb\xbf)?\s*solid", raw[:80]) and b"\0" not in raw[:1000]:
        if b"endsolid" not in raw[-1000:].lower():
            raise InputError("it has no closing 'endsolid', so it is cut short. Copy or export it again.")
    else:
        count = int.from_bytes(raw[80:HEADER_BYTES], "little")
        limits.check_present(count, (len(raw) - HEADER_BYTES) // FACET_BYTES, "triangles")
        raw = raw[: HEADER_BYTES + count * FACET_BYTES]
    loaded = load_stl(BytesIO(raw))
    solids = loaded["geometry"].values() if "geometry" in loaded else [loaded]
    corners = np.concatenate([np.empty((0, 3)), *(solid["vertices"] for solid in solids)])
    # STL repeats a vertex for every triangle at it.
    frame = pd.DataFrame(corners + 0.0)
    index = frame.groupby([0, 1, 2], sort=False, dropna=False).ngroup().to_numpy()
    vertices = np.empty((index.max(initial=-1) + 1, 3))
    vertices[index] = corners
    notes = []
    if shift := SHIFT.match(raw):
        vertices += [float(value) for value in shift.groups()]
        notes.append("Added back the shift that its header records.")
    stated = UNIT.search(raw[:80])
    unit = UNIT_WORDS.get(stated[1].decode().casefold()) if stated else None
    return Table(named("xyz", vertices), faces=index.reshape(-1, 3), notes=notes, unit=unit)


def write(path: Path, shape: Shape, shift: np.ndarray) -> list[str]:
    """The header takes the shift, the unit, and as many of the settings as its 80 bytes hold."""
    body = export_stl(trimesh.Trimesh(shape.vertices - shift, shape.faces, process=False))[80:]
    header = "add {} {} {} to xyz ".format(*shift.tolist()) if shift.any() else ""
    unit = [f"UNITS={shape.unit.replace('µ', 'u').replace(' ', '')}"] if shape.unit else []
    for entry in [*unit, *(f"{name}={value}".replace(" ", "") for name, value in shape.settings.items())]:
        header += f"{entry} " if len(header) + len(entry) < 80 else ""
    path.write_bytes(header.encode("ascii", "replace").ljust(80, b"\0") + body)
    return metadata.left_out(".stl", None if "UNITS=" in header else shape.unit, shape.crs)
