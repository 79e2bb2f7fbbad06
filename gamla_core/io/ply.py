"""PLY, both ways. trimesh misreads faces of mixed size and renumbers textured vertices, and plyfile is GPL."""

import re
import struct
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from gamla_core.dataset import COLOR_NAMES, NORMAL_NAMES, distinct
from gamla_core.errors import InputError
from gamla_core.io import limits, metadata
from gamla_core.io.polygons import positions_within
from gamla_core.io.table import Hints, Table, ascii_names
from gamla_core.io.text import numbers
from gamla_core.io.text.rows import Rows, lines_of, without_comments

TYPE_NAMES = {"i1": "char", "u1": "uchar", "i2": "short", "u2": "ushort", "i4": "int", "u4": "uint"}
TYPE_NAMES |= {"f4": "float", "f8": "double"}
TYPES = {name: code for code, name in TYPE_NAMES.items()} | {np.dtype(code).name: code for code in TYPE_NAMES}
TYPES |= {"int64": "i8", "uint64": "u8"}
CORNER_LISTS = ("vertex_indices", "vertex_index")
SCALAR = "scalar_"  # CloudCompare loads fields with this prefix by itself

Values = dict[str, np.ndarray]
Lists = dict[str, tuple[np.ndarray, np.ndarray]]  # the items end to end, and how many each row has


@dataclass
class _Element:
    name: str
    count: int
    properties: list[tuple[str, str, str | None]] = field(default_factory=list)  # name, type, type of a list's length

    @property
    def noun(self) -> str:
        return {"vertex": "vertices", "face": "faces"}.get(self.name, f"'{self.name}' rows")


def read(path: Path, hints: Hints) -> Table:
    raw = path.read_bytes()
    end = re.search(rb"(?m)^\s*end_header[ \t]*(\r\n|\n|\r|\Z)", raw[:1_000_000])
    if not re.match(rb"(?i)(\xef\xbb\xbf)?\s*ply\s", raw[:64]) or not end:
        raise InputError("it has no complete PLY header, so it is cut short or not really PLY.")
    header = lines_of(raw[: end.start()]).to_pylist()
    encoding, elements = _header(header)
    wanted = [index for index, element in enumerate(elements) if element.name in ("vertex", "face")]
    contents: dict[str, tuple[Values, Lists]] = {}
    rows = Rows.of_words(without_comments(lines_of(raw[end.end() :]))) if encoding == "ascii" else None
    position = end.end() if rows is None else 0
    for element in elements[: max(wanted, default=-1) + 1]:
        if rows is not None:
            limits.check_present(element.count, len(rows) - position, element.noun)
            contents[element.name] = _from_text(element, rows[position : position + element.count])
            position += element.count
        else:
            contents[element.name], position = _from_binary(element, raw, position, ">" if "big" in encoding else "<")

    vertex = contents.get("vertex", ({}, {}))[0]
    names = distinct(name.lower() if name in "XYZ" else name.removeprefix(SCALAR) for name in vertex)
    table = Table(dict(zip(names, vertex.values(), strict=True)))
    metadata.restore(table, metadata.from_comments(header, "comment"))
    for name, (corners, sizes) in contents.get("face", ({}, {}))[1].items():
        if name in CORNER_LISTS:
            table.add_faces(corners, sizes)
    table.notes += [f"Skipped {e.count:,} {e.noun}." for e in elements if e.count and e.name not in ("vertex", "face")]
    return table


def _header(lines: list[str]) -> tuple[str, list[_Element]]:
    encoding = ""
    elements: list[_Element] = []
    for line in lines:
        match line.split():
            case ["format", "ascii" | "binary_little_endian" | "binary_big_endian" as encoding, *_]:
                pass
            case ["element", name, count]:
                elements.append(_Element(name, int(count)))
            case ["property", "list", length, item, name]:
                elements[-1].properties.append((name, TYPES[item], TYPES[length]))
            case ["property", item, *words]:
                elements[-1].properties.append((" ".join(words), TYPES[item], None))
    if not encoding:
        raise InputError("its header does not say whether it is ASCII or binary, so it is damaged.")
    return encoding, elements


def _from_text(element: _Element, rows: Rows) -> tuple[Values, Lists]:
    values: Values = {}
    lists: Lists = {}
    if element.name not in ("vertex", "face"):
        return values, lists
    limits.check_shape(element.count, len(element.properties))
    at = np.zeros(len(rows), dtype=np.int64)
    for name, item, length in element.properties:
        if length:
            sizes = numbers.whole(rows.column(at), element.name)
            if name in CORNER_LISTS:
                lists[name] = numbers.whole(rows.runs(at + 1, sizes), element.name), sizes
                break
            at = at + sizes
        else:
            # Digits beyond the declared type are kept: map coordinates are often written as "float".
            column = numbers.strict(rows.column(at), element.name)
            values[name] = column.astype(np.int64) if item[0] != "f" and (column == np.rint(column)).all() else column
        at = at + 1
    if element.name == "vertex" and (rows.sizes > at).any():
        place = int((rows.sizes > at).argmax()) + 1
        raise InputError(f"vertex {place:,} has more values than the header names, so the header's counts are wrong.")
    return values, lists


def _from_binary(element: _Element, raw: bytes, start: int, order: str) -> tuple[tuple[Values, Lists], int]:
    least = sum(np.dtype(length or item).itemsize for _, item, length in element.properties)
    limits.check_present(element.count, (len(raw) - start) // max(least, 1), element.noun)
    limits.check_shape(element.count if element.name == "vertex" else 0, len(element.properties))
    if not element.count:
        return ({}, {}), start
    # Nearly always every row is laid out like the first, and the element is one record array.
    layout: list[tuple[str, str, tuple[int, ...]]] = []
    for index, (_, item, length) in enumerate(element.properties):
        size = np.frombuffer(raw, order + length, 1, start + np.dtype(layout).itemsize)[0] if length else 0
        layout += [(f"n{index}", order + length, ())] if length else []
        layout += [(f"v{index}", order + item, (int(size),) if length else ())]
    record = np.dtype(layout)
    end = start + element.count * record.itemsize
    if end <= len(raw):
        rows = np.frombuffer(raw, record, element.count, start)
        if all((rows[name] == rows[name][0]).all() for name, *_ in layout if name[0] == "n"):
            values, lists = {}, {}
            for index, (name, item, length) in enumerate(element.properties):
                if length:
                    lists[name] = rows[f"v{index}"].ravel(), rows[f"n{index}"]
                else:
                    values[name] = rows[f"v{index}"].astype(item)
            return (values, lists), end
    return _from_ragged(element, raw, start, order)


def _from_ragged(element: _Element, raw: bytes, at: int, order: str) -> tuple[tuple[Values, Lists], int]:
    """Where a row starts depends on every row before it, so the lengths are walked one by one."""
    steps = [
        (struct.Struct(order + np.dtype(length).char) if length else None, np.dtype(item).itemsize)
        for _, item, length in element.properties
    ]
    walked = []
    for row in range(element.count):
        for length_field, item_size in steps:
            if at + (length_field.size if length_field else 0) > len(raw):
                limits.check_present(element.count, row, element.noun)
            size = max(length_field.unpack_from(raw, at)[0], 0) if length_field else 1
            at += length_field.size if length_field else 0
            walked += [at, size]
            at += size * item_size
    limits.check_present(element.count, element.count - (at > len(raw)), element.noun)
    places = np.array(walked).reshape(element.count, -1, 2)
    octets = np.frombuffer(raw, np.uint8)
    values, lists = {}, {}
    for index, (name, item, length) in enumerate(element.properties):
        sizes = places[:, index, 1]
        spans = sizes * np.dtype(item).itemsize
        items = octets[np.repeat(places[:, index, 0], spans) + positions_within(spans)].view(order + item).astype(item)
        if length:
            lists[name] = items, sizes
        else:
            values[name] = items
    return (values, lists), at


def write(path: Path, columns: Values, cells: np.ndarray, comments: str) -> list[str]:
    """Binary, with x, y and z as doubles. `cells` are (F, k) polygons, or segments if k is 2."""
    # CloudCompare takes the first name that merely contains "nx" or "red" for the normal or the colour.
    standard = [name for name in ("x", "y", "z", *NORMAL_NAMES, *COLOR_NAMES) if name in columns]
    columns = {name: columns[name] for name in standard} | columns
    others, notes = ascii_names(list(columns)[len(standard) :])
    names = distinct([*standard, *(SCALAR + name.replace(" ", "_") for name in others)])
    codes = [_storable(values) for values in columns.values()]
    vertices = np.rec.fromarrays(
        list(columns.values()), dtype=[(name, "<" + code) for name, code in zip(names, codes, strict=True)]
    )
    header = ["ply", "format binary_little_endian 1.0", *comments.splitlines(), f"element vertex {len(vertices)}"]
    header += [f"property {TYPE_NAMES[code]} {name}" for name, code in zip(names, codes, strict=True)]
    records = cells.astype("<i4")
    if len(cells) and cells.shape[1] == 2:
        header += [f"element edge {len(cells)}", "property int vertex1", "property int vertex2"]
    elif len(cells):
        header += [f"element face {len(cells)}", "property list uchar int vertex_indices"]
        records = np.empty(len(cells), [("size", "u1"), ("corners", "<i4", cells.shape[1:])])
        records["size"], records["corners"] = cells.shape[1], cells
    with path.open("wb") as file:
        file.write("\n".join([*header, "end_header\n"]).encode())
        file.write(vertices.data)
        file.write(records.ravel().data)
    return notes


def _storable(values: np.ndarray) -> str:
    """PLY has no booleans and no 64-bit integers."""
    code = values.dtype.str[1:]
    if code in TYPE_NAMES:
        return code
    if values.dtype.kind == "b":
        return "u1"
    return "i4" if values.dtype.kind in "iu" and np.abs(values).max(initial=0) < 2**31 else "f8"
