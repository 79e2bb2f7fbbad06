"""One door for every export. Files are in the original frame, at full precision, and either whole or absent."""

import os
import zipfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np

from gamla_core.atomic import replacing
from gamla_core.dataset import COLOR_NAMES, NORMAL_NAMES, Dataset, is_numeric, known_unit, listing
from gamla_core.errors import InputError, counted, printable
from gamla_core.io import metadata
from gamla_core.io.shapes import field_columns, in_space, write_shape
from gamla_core.io.step import STEP_FORMATS, CadModel
from gamla_core.io.table import named
from gamla_core.io.text import vocabulary
from gamla_core.shape import Shape

if TYPE_CHECKING:
    import pandas as pd

MESH_FORMATS = (".obj", ".ply", ".off", ".glb", ".stl")
TABLE_FORMATS = (".csv", ".tsv", ".parquet")
RESULT_FORMATS = (*TABLE_FORMATS, ".ply", ".las", ".laz", ".npz", ".h5ad")  # those with a place for named results
POINT_FORMATS = (*RESULT_FORMATS, ".xyz", ".npy")
MOST_CODED_WORDS = 32


def write(
    path: str | os.PathLike[str],
    thing: "Shape | Dataset | pd.DataFrame | CadModel",
    *,
    unit: str | None = None,
    settings: Mapping[str, Any] | None = None,
) -> tuple[str, ...]:
    """Write in the format that the extension names, and return notes on whatever the format could not hold.

    unit: names the length unit, in place of the thing's own.
    settings: recorded beside the thing's own, where the format has a place. A DataFrame as CSV gets a column each.

    >>> import numpy as np
    >>> from gamla_core import Shape, read, write
    >>> notes = write("triangle.ply", Shape(np.eye(3), np.array([[0, 1, 2]])), unit="mm")
    >>> mesh = read("triangle.ply")
    >>> mesh.faces.tolist(), mesh.unit
    ([[0, 1, 2]], 'mm')
    """
    path, unit = Path(path), unit and known_unit(unit)
    suffix = path.suffix.lower()
    if isinstance(thing, Shape):
        allowed = tuple(dict.fromkeys(MESH_FORMATS + POINT_FORMATS)) if not len(thing.faces) else MESH_FORMATS
        allowed += (".zip",) if thing.texture else ()
    elif isinstance(thing, CadModel):
        allowed = STEP_FORMATS
    else:
        allowed = POINT_FORMATS + MESH_FORMATS if isinstance(thing, Dataset) else TABLE_FORMATS
    if suffix not in allowed:
        raise InputError(f"{path.name}: this can be written as {listing(dict.fromkeys(allowed), 'or', most=20)}.")
    if isinstance(thing, Shape | Dataset):
        thing = replace(thing, unit=unit or thing.unit, settings={**thing.settings, **(settings or {})})
    if isinstance(thing, Shape) and thing.texture and suffix in (".obj", ".zip"):
        from gamla_core.io import materials

        return tuple((materials.write_beside if suffix == ".obj" else materials.write_zip)(path, thing))
    if suffix == ".h5ad" and isinstance(thing, Shape | Dataset):
        from gamla_core.io import h5ad

        return tuple(map(printable, h5ad.write_dataset(path, _as_rows(thing) if isinstance(thing, Shape) else thing)))
    with replacing(path) as draft:
        if isinstance(thing, Dataset):
            notes = _write_dataset(draft, thing)
        elif isinstance(thing, Shape):
            notes = write_shape(draft, thing) if suffix in MESH_FORMATS else _write_dataset(draft, _as_rows(thing))
        elif isinstance(thing, CadModel):
            draft.write_text(thing.to_step(unit), "ascii")
            notes = []
        else:
            notes = _write_frame(
                draft, _labelled(thing, suffix, settings or {}), metadata.entries(unit, None, settings)
            )
    return tuple(map(printable, notes))


def _as_rows(shape: Shape) -> Dataset:
    columns = field_columns(shape)
    return Dataset(shape.vertices, attributes=columns, unit=shape.unit, crs=shape.crs, settings=shape.settings)


def _labelled(frame: "pd.DataFrame", suffix: str, settings: Mapping[str, Any]) -> "pd.DataFrame":
    """With its index as a column, unless that only counts rows; and as text, with a column for each setting."""
    if any(frame.index.names) or frame.index.dtype.kind not in "iu":
        frame = frame.reset_index(drop=set(frame.index.names) <= set(frame.columns))
    missing = {name: value for name, value in settings.items() if name not in frame and suffix != ".parquet"}
    return frame.assign(**{name: v if v is None or np.isscalar(v) else str(v) for name, v in missing.items()})


def _write_frame(path: Path, frame: "pd.DataFrame", recorded: dict[str, str]) -> list[str]:
    from gamla_core.io import parquet, spreadsheet

    suffix = path.suffix.lower()
    if suffix == ".parquet":
        parquet.write(path, frame, recorded)
        return []
    spreadsheet.write(path, frame, "," if suffix == ".csv" else "\t")
    unit = recorded.get("unit")
    is_in_a_heading = any(vocabulary.interpret(str(name))[1] == unit for name in frame.columns[:4])
    return metadata.left_out(suffix, None if is_in_a_heading else unit, recorded.get("crs"))


def _write_dataset(path: Path, data: Dataset) -> list[str]:
    suffix = path.suffix.lower()
    if suffix in TABLE_FORMATS:
        return _write_frame(path, data.to_frame(), metadata.of(data))
    notes: list[str] = []
    if suffix not in (".npy", ".npz"):
        data = replace(data, points=in_space(data.points, suffix))
    if suffix not in (".npy", ".npz", ".xyz") and not data.valid.all():
        data, notes = _complete_rows(data, suffix)
    data = replace(data, attributes={name: _with_nan(values) for name, values in data.attributes.items()})
    if suffix in (".npy", ".npz"):
        return _write_arrays(path, data)
    colors = data.colors()
    faces = np.empty((0, 3), dtype=np.int64) if data.faces is None else data.faces
    attributes, on_text = _as_numbers(data)
    if suffix in (".las", ".laz"):
        from gamla_core.io import las

        return notes + on_text + las.write(path, data, attributes)
    columns = named("xyz", data.points)
    columns |= {f"input_{name}" if name in columns else name: values for name, values in attributes.items()}
    if colors is not None:
        columns |= named(COLOR_NAMES, colors)
    if suffix == ".ply":
        from gamla_core.io import ply

        return notes + on_text + ply.write(path, columns, faces, metadata.comments(data, "comment"))
    if suffix == ".xyz":
        from gamla_core.io.printing import write_lines

        with path.open("wb") as file:
            if attributes:
                file.write(("# " + " ".join("_".join(name.split()) for name in columns) + "\n").encode())
            write_lines(file, *(v.astype(np.uint8) if v.dtype.kind == "b" else v for v in columns.values()))
        return on_text + metadata.left_out(suffix, data.unit, data.crs)
    fields = {} if colors is None else {"color": colors}
    if suffix == ".obj" and all(name in attributes for name in NORMAL_NAMES):
        fields["normal"] = np.column_stack([attributes[name] for name in NORMAL_NAMES])
    lost = [name for name in data.attributes if name not in COLOR_NAMES + (NORMAL_NAMES if "normal" in fields else ())]
    shape = Shape(data.points, faces, fields, unit=data.unit, crs=data.crs, settings=data.settings)
    return notes + write_shape(path, shape) + _left_out(lost, suffix)


def _complete_rows(data: Dataset, suffix: str) -> tuple[Dataset, list[str]]:
    """Viewers put a vertex without coordinates at the origin, or refuse the file."""
    complete = data.take(data.valid)
    if not len(complete):
        raise InputError("No row has all three coordinates, so there is nothing to write.")
    note = (
        f"{suffix[1:].upper()} cannot hold a missing coordinate: left out {counted(len(data) - len(complete), 'row')}."
    )
    if suffix not in RESULT_FORMATS:
        return complete, [note]
    return complete.with_results({}), [f"{note} The field 'row' numbers the others as in their file, from 0."]


def _with_nan(values: np.ndarray) -> np.ndarray:
    """Blanks among flags and codes, for a format that has only numbers."""
    return np.ma.filled(values.astype(np.float32), np.nan) if np.ma.is_masked(values) else np.asarray(values)


def _write_arrays(path: Path, data: Dataset) -> list[str]:
    main = data.points.reshape(len(data), *data.image_shape) if data.image_shape else data.points
    with path.open("wb") as file:
        if path.suffix.lower() == ".npy":
            np.save(SimpleNamespace(write=file.write), main)  # given the file itself, NumPy hides why a write failed
            return _left_out(list(data.attributes), ".npy") + metadata.left_out(".npy", data.unit, data.crs)
        arrays = {"images" if data.image_shape else "points": main}
        for name, values in data.attributes.items():
            taken = name in (*arrays, "faces", "file", "allow_pickle")
            arrays[f"input_{name}" if taken else name] = values if is_numeric(values) else values.astype(str)
        np.savez(file, allow_pickle=False, **arrays, **({} if data.faces is None else {"faces": data.faces}))
    with zipfile.ZipFile(path, "a") as archive:
        archive.comment = metadata.comments(data, "#").encode()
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
