"""The Point Cloud Library's PCD, through pypcd4."""

import re
import struct
from io import BytesIO
from pathlib import Path

import numpy as np
from pypcd4 import MetaData, PointCloud

from gamla_core.dataset import COLOR_NAMES
from gamla_core.errors import InputError
from gamla_core.io import limits
from gamla_core.io.table import Hints, Table
from gamla_core.io.text import numbers
from gamla_core.io.text.rows import Rows, lines_of, without_comments

PADDING = "#"  # how pypcd4's names for fields called _ begin
LZF_BEST_RATIO = 90
COLOR_FIELDS = {"rgb", "rgba"}  # 8 bits a channel, packed in 32


def read(path: Path, hints: Hints) -> Table:
    raw = path.read_bytes()
    end = re.search(rb"(?m)^DATA +(\w+)[ \t]*\r?\n", raw[:100_000])
    if not end:
        raise InputError("it has no complete PCD header, so it is cut short or not really PCD.")
    # pypcd4 refuses version .5, whose layout is the same.
    lines = [line for line in lines_of(raw[: end.end()]).to_pylist() if not line.startswith("VERSION")]
    stated = {line.split()[0]: line.split()[1:] for line in lines if line.strip()}
    if "COUNT" not in stated:
        lines.insert(0, "COUNT" + " 1" * len(stated["FIELDS"]))
    header, body = MetaData.parse_header(lines), raw[end.end() :]
    limits.check_shape(header.points, sum(header.count))
    record = header.build_dtype()
    names = record.names or ()
    if end[1] == b"ascii":
        rows = Rows.of_words(without_comments(lines_of(body)))
        limits.check_present(header.points, len(rows), "points")
        columns = {name: numbers.strict(rows[: header.points].column(at), "point") for at, name in enumerate(names)}
        # As text, a colour that is declared a float may be spelled as that float, or as the integer of its bits.
        for name in COLOR_FIELDS & columns.keys():
            is_integer = numbers.matches(rows[: header.points].column(names.index(name)), r"^-?\d+$").all()
            columns[name] = columns[name].astype(np.int64 if is_integer or record[name].kind != "f" else np.float32)
    else:
        size = len(body)
        if end[1] != b"binary":
            packed, size = struct.unpack_from("<II", body)
            limits.check_present(packed, len(body) - 8, "compressed bytes")
            limits.check_present(size, packed * LZF_BEST_RATIO, "bytes")
        limits.check_present(header.points, size // record.itemsize, "points")
        cloud = PointCloud.from_fileobj(BytesIO(header.compose_header().encode() + body)).pc_data  # type: ignore[arg-type]
        columns = {name: cloud[name] for name in cloud.dtype.names or ()}
    for name in COLOR_FIELDS & columns.keys():
        packed_color = columns.pop(name)
        bits = packed_color.astype(np.float32).view(np.uint32) if packed_color.dtype.kind == "f" else packed_color
        columns |= {color: (bits >> (16 - 8 * at)).astype(np.uint8) for at, color in enumerate(COLOR_NAMES)}
    return Table({name: values for name, values in columns.items() if not name.startswith(PADDING)})
