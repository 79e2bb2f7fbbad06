"""One door for every export. Files are in the original frame, at full precision, and either whole or absent."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from gamla_core.atomic import replacing
from gamla_core.dataset import COLOR_NAMES, NORMAL_NAMES, Dataset, is_numeric, listing
from gamla_core.errors import InputError
from gamla_core.io import metadata
from gamla_core.io.polygons import triangles
from gamla_core.io.table import named
from gamla_core.shape import Shape

if TYPE_CHECKING:
    import pandas as pd

MESH_FORMATS = (".obj", ".ply", ".off", ".glb", ".stl")
TABLE_FORMATS = (".csv", ".tsv", ".parquet")
RESULT_FORMATS = (*TABLE_FORMATS, ".ply", ".las", ".laz", ".npz")  # those with a place for named results
POINT_FORMATS = (*RESULT_FORMATS, ".xyz", ".npy")
MOST_CODED_WORDS = 32
FAR = 8  # times its own size from the origin, a shape has lost three of float32's bits


def write(
    path: str | os.PathLike[str],
    thing: "Shape | Dataset | pd.DataFrame",
    *,
    unit: str | None = None,
    settings: Mapping[str, Any] | None = None,
) -> tuple[str, ...]:
    """Write in the format that the extension names, and return notes on whatever the format could not hold.

    unit: names the length unit, in place of the thing's own.
    settings: recorded beside the thing's own, where the format has a place. A DataFrame as CSV gets a column each.
    """
    path = Path(path)
    suffix = path.suffix.lower()
    if isinstance(thing, Shape):
        allowed = tuple(dict.fromkeys(MESH_FORMATS + POINT_FORMATS)) if not len(thing.faces) else MESH_FORMATS
    else:
        allowed = POINT_FORMATS + MESH_FORMATS if isinstance(thing, Dataset) else TABLE_FORMATS
    if suffix not in allowed:
        raise InputError(f"{path.name}: this can be written as {listing(dict.fromkeys(allowed), 'or', most=20)}.")
    with replacing(path) as draft:
        if not isinstance(thing, Shape | Dataset):
            if suffix != ".parquet":
                thing = thing.assign(**{name: str(v) for name, v in (settings or {}).items() if name not in thing})
            return tuple(_write_frame(draft, thing, metadata.entries(unit, None, settings)))
        thing = replace(thing, unit=unit or thing.unit, settings={**thing.settings, **(settings or {})})
        if isinstance(thing, Dataset):
            return tuple(_write_dataset(draft, thing))
        if suffix in MESH_FORMATS:
            return tuple(_write_shape(draft, thing))
        return tuple(_write_dataset(draft, _as_rows(thing)))


def _as_rows(shape: Shape) -> Dataset:
    columns = _field_columns(shape)
    return Dataset(shape.vertices, attributes=columns, unit=shape.unit, crs=shape.crs, settings=shape.settings)


def _write_frame(path: Path, frame: "pd.DataFrame", recorded: dict[str, str]) -> list[str]:
    from gamla_core.io import parquet, spreadsheet

    if path.suffix.lower() == ".parquet":
        parquet.write(path, frame, recorded)
    else:
        spreadsheet.write(path, frame, "," if path.suffix.lower() == ".csv" else "\t")
    return []


def _write_dataset(path: Path, data: Dataset) -> list[str]:
    suffix = path.suffix.lower()
    recorded = metadata.of(data)
    if suffix in TABLE_FORMATS:
        return _write_frame(path, data.to_frame(), recorded)
    blanked = {name: np.ma.filled(v.astype(np.float32), np.nan) for name, v in data.attributes.items() if np.ma.isMA(v)}
    data = replace(data, attributes={**data.attributes, **blanked})
    if suffix in (".npy", ".npz"):
        return _write_arrays(path, data)
    points = _in_space(data.points, suffix)
    colors = data.colors()
    faces = np.empty((0, 3), dtype=np.int64) if data.faces is None else data.faces
    attributes, notes = _as_numbers(data)
    if suffix in (".las", ".laz"):
        from gamla_core.io import las

        return notes + las.write(path, replace(data, points=points), attributes)
    columns = named("xyz", points) | {f"input_{n}" if n in ("x", "y", "z") else n: v for n, v in attributes.items()}
    if colors is not None:
        columns |= named(COLOR_NAMES, colors)
    if suffix == ".ply":
        from gamla_core.io import ply

        ply.write(path, columns, faces, recorded)
        return notes
    if suffix == ".xyz":
        from gamla_core.io.printing import write_lines

        with path.open("wb") as file:
            if attributes:
                file.write(("# " + " ".join("_".join(name.split()) for name in columns) + "\n").encode())
            write_lines(file, *(v.astype(np.uint8) if v.dtype.kind == "b" else v for v in columns.values()))
        return notes
    fields = {} if colors is None else {"color": colors}
    if suffix == ".obj" and all(name in attributes for name in NORMAL_NAMES):
        fields["normal"] = np.column_stack([attributes[name] for name in NORMAL_NAMES])
    lost = [name for name in data.attributes if name not in COLOR_NAMES + (NORMAL_NAMES if "normal" in fields else ())]
    shape = Shape(points, faces, fields, unit=data.unit, crs=data.crs, settings=data.settings)
    return _write_shape(path, shape) + _left_out(lost, suffix)


def _write_arrays(path: Path, data: Dataset) -> list[str]:
    main = data.points.reshape(len(data), *data.image_shape) if data.image_shape else data.points
    with path.open("wb") as file:
        if path.suffix.lower() == ".npy":
            np.save(file, main)
            return _left_out(list(data.attributes), ".npy")
        arrays = {"images" if data.image_shape else "points": main}
        for name, values in data.attributes.items():
            taken = name in (*arrays, "faces", "file", "allow_pickle")
            arrays[f"input_{name}" if taken else name] = values if is_numeric(values) else values.astype(str)
        np.savez(file, allow_pickle=False, **arrays, **({} if data.faces is None else {"faces": data.faces}))
    return []


def _left_out(names: list[str], suffix: str) -> list[str]:
    return [f"{suffix[1:].upper()} has no place for {listing(names)}; CSV and Parquet keep them."] if names else []


def _as_numbers(data: Dataset) -> tuple[dict[str, np.ndarray], list[str]]:
    """The attributes for a format without text: a few distinct words become codes, and other text is left out."""
    import pandas as pd

    attributes, notes = {}, []
    for name, values in data.attributes.items():
        if is_numeric(values):
            attributes[name] = values
            continue
        codes, words = pd.factorize(values, sort=True)
        if all(str(word).isdecimal() and len(str(word)) < 16 for word in words) and codes.min() >= 0:
            attributes[name] = values.astype(np.int64)
        elif len(words) <= MOST_CODED_WORDS:
            attributes[name] = codes.astype(np.int16)
            notes.append(f"'{name}' is written as codes: {', '.join(f'{at} = {w}' for at, w in enumerate(words))}.")
        else:
            notes.append(f"This format holds no text, so '{name}' is left out; CSV and Parquet keep it.")
    return attributes, notes


def _in_space(points: np.ndarray, suffix: str) -> np.ndarray:
    """(N, 3) float64; points in the plane get z = 0."""
    if points.shape[1] > 3:
        raise InputError(
            f"{suffix[1:].upper()} holds three coordinates, and these rows have {points.shape[1]:,}. "
            "Write CSV or Parquet instead."
        )
    return np.pad(points.astype(np.float64, copy=False), [(0, 0), (0, 3 - points.shape[1])])


def _field_columns(shape: Shape) -> dict[str, np.ndarray]:
    columns: dict[str, np.ndarray] = {}
    for name, values in shape.fields.items():
        if len(values) != len(shape.vertices) or not is_numeric(values):
            continue
        values = values.reshape(len(values), -1)
        numbered = [f"{name}{at + 1}" for at in range(values.shape[1])]
        plain = [name] if values.shape[1] == 1 and name != "z" else numbered
        columns |= named({"normal": NORMAL_NAMES, "color": COLOR_NAMES}.get(name, plain)[: len(numbered)], values)
    return columns


def _write_shape(path: Path, shape: Shape) -> list[str]:
    suffix = path.suffix.lower()
    normal = {"normal": _in_space(shape.fields["normal"], suffix)} if "normal" in shape.fields else {}
    shape = replace(shape, vertices=_in_space(shape.vertices, suffix), fields={**shape.fields, **normal})
    if suffix == ".ply":
        from gamla_core.io import ply

        ply.write(path, named("xyz", shape.vertices) | _field_columns(shape), shape.faces, metadata.of(shape))
    elif suffix == ".obj":
        from gamla_core.io import obj

        obj.write(path, shape)
    elif suffix == ".off":
        from gamla_core.io import off

        off.write(path, shape)
    else:
        return _write_triangles(path, shape)
    return []


def _write_triangles(path: Path, shape: Shape) -> list[str]:
    """GLB and STL hold float32, so a shape far from the origin is moved near it and the shift is recorded."""
    from gamla_core.io import glb, stl

    faces = triangles(shape.faces.ravel(), np.full(len(shape.faces), shape.faces.shape[1]), shape.vertices)
    if faces is None:
        raise InputError(f"{path.suffix[1:].upper()} holds only surfaces, and this has no faces. Write PLY instead.")
    low, high = np.nanmin(shape.vertices, axis=0), np.nanmax(shape.vertices, axis=0)
    size = float((high - low).max()) or 1.0
    centre = np.round((low + high) / 2, -int(np.floor(np.log10(size))))
    shift = centre + 0.0 if np.abs(centre).max() > FAR * size else np.zeros(3)
    if path.suffix.lower() == ".glb":
        glb.write(path, shape.vertices, faces, shift, shape.fields.get("color"))
        where = "The shift is the node's translation, so viewers put it back."
    else:
        stl.write(path, shape.vertices, faces, shift)
        where = "Add that back to restore it; it is also in the file's header."
    moved = ", ".join(f"{value:.15g}" for value in shift)
    return [f"This format holds 7 digits, so ({moved}) was taken off every vertex. {where}"] if shift.any() else []
