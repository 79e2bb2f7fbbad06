"""Wavefront OBJ, both ways. Row i is the file's vertex i, which mesh libraries do not promise."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamla_core.dataset import COLOR_NAMES, NORMAL_NAMES
from gamla_core.io import limits, metadata
from gamla_core.io.printing import joined, write_lines
from gamla_core.io.table import Hints, Table
from gamla_core.io.text import numbers
from gamla_core.io.text.rows import Rows, flags, lines_of, without_comments
from gamla_core.shape import Shape

MATERIAL = "scan"


def read(path: Path, hints: Hints) -> Table:
    written = lines_of(path.read_bytes())
    rows = Rows.of_words(_continued(without_comments(written)))
    keyword = rows.column(0)
    is_vertex, is_normal, is_face = (flags(pc.equal(keyword, word)) for word in ("v", "vn", "f"))
    vertices, normals, faces = rows[is_vertex], rows[is_normal], rows[is_face]
    limits.check_shape(len(vertices))
    names = ["x", "y", "z", *(COLOR_NAMES if len(vertices) and (vertices.sizes >= 7).all() else ())]
    table = Table({name: numbers.strict(vertices.column(at), "vertex") for at, name in enumerate(names, 1)})

    sizes = faces.sizes - 1
    parts = Rows(pc.split_pattern(faces.runs(1, sizes), "/"))
    corners = numbers.whole(parts.column(0), "face")
    # A negative index counts back from the vertices that precede the face.
    corners = np.where(corners < 0, corners + np.repeat(np.cumsum(is_vertex)[is_face], sizes), corners - 1)
    table.add_faces(corners, sizes)
    if len(normals) == len(vertices) and flags(pc.equal(parts.column(2), parts.column(0))).all():
        table.columns |= {name: numbers.strict(normals.column(at), "normal") for at, name in enumerate(NORMAL_NAMES, 1)}
    if flags(pc.equal(keyword, "surf")).any():
        table.notes.append("Skipped its free-form surfaces; their control points are among the rows.")
    metadata.restore(table, metadata.from_comments(written[: metadata.MOST_COMMENTS].to_pylist(), "#"))
    return table


def _continued(lines: pa.Array) -> pa.Array:
    """Join each vertex or face line that ends in a backslash to the next."""
    open_ended = numbers.matches(lines, r"^([vf]\s|[-+\d.]).*\\$")
    if not open_ended.any():
        return lines
    starts = np.flatnonzero(np.append(True, ~open_ended[:-1]))
    groups = pa.LargeListArray.from_arrays(np.append(starts, len(lines)), pc.ascii_rtrim(lines, "\\"))
    return pc.binary_join(groups, pa.scalar(" ", lines.type))


def write(path: Path, shape: Shape, materials: str | None = None) -> None:
    """UVs are the texture's, whose MTL file is `materials`; or the chart's coordinates, scaled to the unit square."""
    # Some viewers would multiply the texture by the vertices' colours.
    colors = shape.fields["color"].T / 255 if "color" in shape.fields and not materials else ()
    places = shape.uv if shape.texture is None else shape.texture.uv
    normals = shape.fields.get("normal")
    corners = shape.faces.astype(np.int64).T + 1
    with path.open("wb") as file:
        file.write(metadata.comments(shape, "#").encode())
        if materials:
            file.write(f"mtllib {materials}\nusemtl {MATERIAL}\n".encode())
        write_lines(file, "v", *shape.vertices.T, *np.round(colors, 6))
        if normals is not None:
            write_lines(file, "vn", *normals.T)
        if len(corners) == 2:
            write_lines(file, "l", *corners)
            return
        texture: np.ndarray | list[str] = [""] * len(corners)
        if places is not None and places.shape[-1] == 2 and len(shape.faces):
            uv, index = np.unique(places.reshape(-1, 2) @ [1, 1j], return_inverse=True)
            uv = np.column_stack([uv.real, uv.imag])
            if shape.texture is None:
                side = np.ptp(uv, axis=0).max() or 1.0
                file.write(f"# chart coordinates = vt * {side} + ({uv[:, 0].min()}, {uv[:, 1].min()})\n".encode())
                uv = (uv - uv.min(axis=0)) / side
            write_lines(file, "vt", *uv.T)
            texture = index.reshape(shape.faces.shape).T + 1
        used = 3 if normals is not None else 1 if isinstance(texture, list) else 2
        write_lines(file, "f", *(joined([v, t, v][:used], "/") for v, t in zip(corners, texture, strict=True)))
