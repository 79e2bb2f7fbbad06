"""OFF and its kin with colours and normals, both ways."""

import re
from pathlib import Path

import numpy as np

from gamla_core.dataset import COLOR_NAMES, NORMAL_NAMES
from gamla_core.errors import InputError
from gamla_core.io import limits, metadata
from gamla_core.io.printing import write_lines
from gamla_core.io.table import Hints, Table
from gamla_core.io.text import numbers
from gamla_core.io.text.rows import Rows, lines_of, without_comments
from gamla_core.shape import Shape

# ModelNet writes the counts straight after the keyword.
HEADER = re.compile(r"(?:ST)?(C?)(N?)(C?)OFF\s*(\d+)[ \t]+(\d+)[^\n]*")


def read(path: Path, hints: Hints) -> Table:
    written = lines_of(path.read_bytes())
    lines = without_comments(written)
    header = HEADER.match("\n".join(lines[:2].to_pylist()).upper())
    if not header:
        raise InputError("it does not begin with OFF and two counts, so it is damaged or not really OFF.")
    vertex_count, face_count = int(header[4]), int(header[5])
    rows = Rows.of_words(lines[1 + header[0].count("\n") :])
    limits.check_present(vertex_count, len(rows), "vertices")
    limits.check_present(face_count, len(rows) - vertex_count, "faces")
    limits.check_shape(vertex_count)
    vertices, faces = rows[:vertex_count], rows[vertex_count : vertex_count + face_count]
    names = ["x", "y", "z", *(NORMAL_NAMES if header[2] else ())]
    if (header[1] or header[3]) and (vertices.sizes >= len(names) + 3).all():
        names += COLOR_NAMES
    sizes = numbers.whole(faces.column(0), "face")
    table = Table({name: numbers.strict(vertices.column(at), "vertex") for at, name in enumerate(names)})
    table.add_faces(numbers.whole(faces.runs(1, sizes), "face"), sizes)
    metadata.restore(table, metadata.from_comments(written[-metadata.MOST_COMMENTS :].to_pylist(), "#"))
    return table


def write(path: Path, shape: Shape) -> None:
    colors: list[np.ndarray | str] = [*shape.fields["color"].T, "255"] if "color" in shape.fields else []
    with path.open("wb") as file:
        file.write(f"{'C' if colors else ''}OFF\n{len(shape.vertices)} {len(shape.faces)} 0\n".encode())
        write_lines(file, *shape.vertices.T, *colors)
        write_lines(file, str(shape.faces.shape[1]), *shape.faces.T)
        file.write(metadata.comments(shape, "#").encode())  # last, since simple readers expect the counts on line 2
