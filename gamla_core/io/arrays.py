"""NPY and NPZ: points, a table, or a stack of images. Nothing is ever unpickled."""

import math
import zipfile
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from gamla_core.dataset import COLOR_NAMES, NORMAL_NAMES, is_numeric, listing
from gamla_core.errors import AmbiguousError, InputError
from gamla_core.io import limits, metadata
from gamla_core.io.table import Hints, Table, named, positional_names
from gamla_core.io.text import vocabulary

MAIN_NAMES = ("points", "vertices", "xyz", "images", "x", "data")
TRIPLES = {"colors": COLOR_NAMES, "colours": COLOR_NAMES, "rgb": COLOR_NAMES, "normals": NORMAL_NAMES}
SHORTEST_CLOUD = 10


def read(path: Path, hints: Hints) -> Table:
    if path.suffix.lower() == ".npy":
        with path.open("rb") as file:
            return _table(_array(file, path.stat().st_size))
    arrays, skipped = {}, []
    with zipfile.ZipFile(path) as archive:
        limits.check_archive(archive)
        if is_sparse(archive):
            raise InputError("it is a SciPy sparse matrix. Cluster it as cells, or save it dense, with .toarray().")
        recorded = metadata.from_comments(archive.comment.decode(errors="replace").splitlines(), "#")
        for member in archive.infolist():
            with archive.open(member) as stored:
                try:
                    arrays[member.filename.removesuffix(".npy")] = _array(stored, member.file_size)
                except _PickledError:
                    skipped.append(member.filename.removesuffix(".npy"))
    if skipped and not any(is_numeric(values) for values in arrays.values()):
        raise _PickledError
    main = _main_array(arrays, hints.part)
    table = _table(arrays.pop(main)) if main else Table({}, "header")
    rows = len(table) or max((len(values) for values in arrays.values() if values.ndim), default=0)
    for name, values in arrays.items():
        if values.shape in ((rows,), (rows, 1)):
            table.columns["label" if main and name == "y" else name] = _column(values.ravel())
        elif values.shape == (rows, 3) and name in TRIPLES:
            table.columns |= named(TRIPLES[name], values)
        elif name in ("faces", "triangles") and values.ndim == 2 and values.dtype.kind in "iu":
            table.add_faces(values.ravel(), np.full(len(values), values.shape[1]))
        else:
            skipped.append(name)
    if main and table.naming == "array" and table.images is None:
        table.fitted = [name for name in table.columns if name[0] == "c" and name[1:].isdecimal()]
    if skipped:
        table.notes.append(f"Skipped the arrays {listing(skipped)}.")
    metadata.restore(table, recorded)
    return table


def is_sparse(archive: zipfile.ZipFile) -> bool:
    """Whether `scipy.sparse.save_npz` wrote it."""
    return {"format.npy", "shape.npy", "data.npy"} <= set(archive.namelist())


class _PickledError(InputError):
    def __init__(self) -> None:
        super().__init__("it holds Python objects, which are never unpickled. Save a plain array of numbers.")


def _array(file: IO[bytes], size: int) -> np.ndarray:
    version = npy.read_magic(file)
    shape, _, dtype = (npy.read_array_header_1_0 if version == (1, 0) else npy.read_array_header_2_0)(file)
    if dtype.hasobject:
        raise _PickledError
    limits.check_present(math.prod(shape), (size - file.tell()) // max(dtype.itemsize, 1), "values")
    if len(shape) > 2:
        limits.check_pixels(shape[0], math.prod(shape[1:]))
    elif shape:
        limits.check_shape(max(shape), math.prod(shape) // max(*shape, 1))
    file.seek(0)
    values = npy.read_array(file, allow_pickle=False)
    return values.astype(np.float32 if dtype == np.float16 else dtype.newbyteorder("="), copy=False)


def _main_array(arrays: dict[str, np.ndarray], part: str | None) -> str | None:
    """None if the arrays are all columns."""
    candidates = [name for name, a in arrays.items() if (a.ndim > 1 and is_numeric(a)) or a.dtype.names]
    if part is not None and part not in candidates:
        raise AmbiguousError(
            f"it has no array '{part}' to fit; choose {listing(candidates, 'or')}.", "part", candidates
        )
    usual = [name for name in candidates if name.casefold() in MAIN_NAMES]
    if "x" in usual and vocabulary.find_axes(candidates):  # the three grids of a surface plot
        arrays.update({name: arrays[name].ravel() for name in candidates})
        return None
    likely = [part] if part else usual if len(usual) == 1 else candidates
    if len(likely) > 1:
        raise AmbiguousError(f"it holds several arrays. Choose {listing(likely, 'or')}.", "part", likely)
    return likely[0] if likely else None


def _table(values: np.ndarray) -> Table:
    if values.dtype.names:
        return Table({name: _column(values[name]) for name in values.dtype.names if values[name].ndim == 1}, "header")
    if not is_numeric(values):
        raise InputError(f"it holds values of type {values.dtype.name}, not real numbers.")
    notes = []
    if values.ndim == 3 and values.shape[2] == 3:
        if values.dtype.kind != "f":
            raise InputError("it looks like a single colour picture. Stack many, as (count, height, width, 3).")
        notes.append(f"Read its {values.shape[0]:,} × {values.shape[1]:,} grid of points row by row.")
        values = values.reshape(-1, 3)
    if values.ndim == 4 and values.shape[1] in (1, 3, 4) and values.shape[3] > 4:
        values = np.moveaxis(values, 1, 3)
    if values.ndim == 4 and values.shape[3] == 1:
        values = values[..., 0]
    if values.ndim == 3 or (values.ndim == 4 and values.shape[3] in (3, 4)):
        return Table({}, "array", images=values)
    if values.ndim != 2:
        raise InputError(f"its array has shape {values.shape}; points are (rows, columns), images (count, h, w).")
    if len(values) in (2, 3) and values.shape[1] >= SHORTEST_CLOUD:
        notes.append(f"Its array is {len(values)} × {values.shape[1]:,}: took each column as a point.")
        values = values.T
    limits.check_shape(*values.shape)
    return Table(named(positional_names(values.shape[1]), values), "array", notes=notes)


def _column(values: np.ndarray) -> np.ndarray:
    return values if is_numeric(values) else values.astype(str).astype(object)
