"""A `Shape` in each of the mesh formats."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from gamla_core.dataset import COLOR_NAMES, NORMAL_NAMES, is_numeric
from gamla_core.errors import InputError
from gamla_core.io import metadata
from gamla_core.io.polygons import triangles
from gamla_core.io.table import named
from gamla_core.meshes.diagonals import split_quads
from gamla_core.shape import Shape

FAR = 8  # times its own size from the origin, a shape has lost three of float32's bits


def write_shape(path: Path, shape: Shape) -> list[str]:
    suffix = path.suffix.lower()
    normal = {"normal": in_space(shape.fields["normal"], suffix)} if "normal" in shape.fields else {}
    shape = replace(shape, vertices=in_space(shape.vertices, suffix), fields={**shape.fields, **normal})
    if suffix == ".ply":
        from gamla_core.io import ply

        columns = named("xyz", shape.vertices) | field_columns(shape)
        return ply.write(path, columns, shape.faces, metadata.comments(shape, "comment"))
    if suffix in (".obj", ".off"):
        from gamla_core.io import obj, off

        (obj if suffix == ".obj" else off).write(path, shape)
        return []
    return _write_triangles(path, shape)


def in_space(points: np.ndarray, suffix: str) -> np.ndarray:
    """(N, 3) float64; points in the plane get z = 0."""
    if points.shape[1] > 3:
        raise InputError(
            f"{suffix[1:].upper()} holds three coordinates, and these rows have {points.shape[1]:,}. "
            "Write CSV or Parquet instead."
        )
    return np.pad(points.astype(np.float64, copy=False), [(0, 0), (0, 3 - points.shape[1])])


def field_columns(shape: Shape) -> dict[str, np.ndarray]:
    """A column for each component of each field."""
    columns: dict[str, np.ndarray] = {}
    for name, values in shape.fields.items():
        if len(values) != len(shape.vertices) or not is_numeric(values):
            continue
        values = values.reshape(len(values), -1)
        numbered = [f"{name}{at + 1}" for at in range(values.shape[1])]
        plain = [name] if values.shape[1] == 1 and name != "z" else numbered
        columns |= named({"normal": NORMAL_NAMES, "color": COLOR_NAMES}.get(name, plain)[: len(numbered)], values)
    return columns


def _write_triangles(path: Path, shape: Shape) -> list[str]:
    """GLB and STL hold float32, so a shape far from the origin is moved near it and the shift is recorded."""
    from gamla_core.io import glb, stl

    count, sides = shape.faces.shape
    if not count or sides < 3:
        raise InputError(f"{path.suffix[1:].upper()} holds only surfaces, and this has no faces. Write PLY instead.")
    if sides == 4:
        faces = split_quads(shape.faces, shape.vertices)
    else:
        faces = triangles(shape.faces.ravel(), np.full(count, sides), shape.vertices)
    low, high = np.nanmin(shape.vertices, axis=0), np.nanmax(shape.vertices, axis=0)
    size = float((high - low).max()) or 1.0
    centre = np.round((low + high) / 2, -int(np.floor(np.log10(size))))
    shift = centre + 0.0 if np.abs(centre).max() > FAR * size else np.zeros(3)
    if path.suffix.lower() == ".glb":
        notes = glb.write(path, shape, faces, shift)
        where = "The shift is the node's translation, so viewers put it back."
    else:
        notes = stl.write(path, replace(shape, faces=faces), shift)
        where = "Add that back to restore it; it is also in the file's header."
    moved = ", ".join(f"{value:.15g}" for value in shift)
    return [f"This format holds 7 digits, so ({moved}) was taken off every vertex. {where}"] * bool(shift.any()) + notes
