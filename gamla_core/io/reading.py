"""One door for every format."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from gamla_core import annotated, isolating
from gamla_core.dataset import Dataset, Kind, find_name, known_unit, listing
from gamla_core.errors import AmbiguousError, InputError
from gamla_core.io import columns as choosing
from gamla_core.io import limits
from gamla_core.io.table import Hints, Table

if TYPE_CHECKING:
    import pandas as pd

_READERS = {
    **{
        f".{name}": name for name in ("ply", "obj", "stl", "off", "glb", "pcd", "las", "e57", "xlsx", "parquet", "h5ad")
    },
    **dict.fromkeys([".xyz", ".pts", ".asc", ".txt", ".csv", ".tsv"], "text.delimited"),
    ".laz": "las",
    ".step": "step",
    ".stp": "step",
    ".npy": "arrays",
    ".npz": "arrays",
    ".zip": "pictures",
}
READABLE = tuple(sorted(_READERS))


def read(
    path: str | os.PathLike[str] | annotated.AnnData,
    *,
    columns: Sequence[str | int] | None = None,
    id_column: str | None = None,
    label_column: str | None = None,
    kind: Kind | None = None,
    crop: Mapping[str, Sequence[float | None]] | None = None,
    keep: Mapping[str, Iterable[Any] | float] | None = None,
    isolate: Sequence[isolating.Step | str] | None = None,
    unit: str | None = None,
    decimal: str | None = None,
    part: str | None = None,
) -> Dataset:
    """The points, mesh, table or images in a file, or the rows of an AnnData, in their own frame and row order.

    columns: the names, or numbers from 1, of the columns that become `points`; the rest become attributes.
    id_column, label_column: found by name and content if not given; "" for none.
    kind: "coordinates" or "measurements", where the guess from the headings is wrong.
    crop, keep: see `Dataset.crop` and `Dataset.keep`.
    isolate: steps that follow those, such as `["floor", "cluster", "thin=0.01"]`; see `isolating.isolate`.
    unit: names the length unit. Nothing is rescaled.
    decimal: "." or ",", where the file leaves it open.
    part: the sheet of a workbook, the array of an NPZ file, or an AnnData's matrix: "X", "raw", a layer or an
        `obsm` key.

    Raises `InputError`; it is an `AmbiguousError` where one of these options would settle the matter.

    >>> from pathlib import Path
    >>> from gamla_core import read
    >>> _ = Path("survey.csv").write_text("x (m),y (m),z (m),code\\n0,0,1.5,kerb\\n1,0,9.5,roof\\n0,1,1.25,kerb\\n")
    >>> data = read("survey.csv", keep={"code": ["kerb"]})
    >>> data.points.tolist(), data.unit
    ([[0.0, 0.0, 1.5], [0.0, 1.0, 1.25]], 'm')
    """
    if kind not in (None, "coordinates", "measurements", "images"):
        raise InputError(f"The kind is 'coordinates' or 'measurements', not '{kind}'.")
    unit = unit and known_unit(unit)
    wanted = columns.split(",") if isinstance(columns, str) else columns
    rules = dict(keep or {})

    def by_annotations(cells: Dataset) -> Dataset:
        return cells.keep({name: rules.pop(name) for name in list(rules) if name in cells.attributes})

    if isinstance(path, annotated.AnnData):
        data = _with_roles(annotated.dataset(path, part, wanted, by_annotations), id_column, label_column, kind)
    elif is_h5ad(path := Path(path)):
        with _naming(path), _anndata(path) as stored:
            data = _with_roles(annotated.dataset(stored, part, wanted, by_annotations), id_column, label_column, kind)
        data = replace(data, source=path.name, origin=path.resolve())
    else:
        with _naming(path):
            table = _table(path, Hints(decimal, part))
            if kind == "images" and table.images is None:
                raise InputError("it holds no images.")
            data = replace(choosing.dataset(table, wanted, id_column, label_column, kind), source=path.name)
    if unit:
        data = replace(data, unit=unit)
    return isolating.isolate(data.keep(rules).crop(crop or {}), isolate or ())


def preview(
    path: str | os.PathLike[str], *, decimal: str | None = None, part: str | None = None, rows: int = 20
) -> "pd.DataFrame":
    """The first rows of every column, under the names by which `read` lets them be chosen."""
    import pandas as pd

    with _naming(path := Path(path)):
        if is_h5ad(path):
            with _anndata(path) as stored:
                return annotated.dataset(stored, part, None, lambda cells: cells.take(cells.rows[:rows])).to_frame()
        table = _table(path, Hints(decimal, part))
    return pd.DataFrame({name: values[:rows] for name, values in table.columns.items()})


def parts(path: str | os.PathLike[str]) -> tuple[str, ...]:
    """The values that `part` can take: a workbook's sheets, or the tables of an NPZ or h5ad file."""
    if Path(path).suffix.lower() in (".xlsx", ".npz", ".h5ad"):
        try:
            preview(path, part="/")  # no sheet or array can have this name
        except AmbiguousError as error:
            return error.choices
    return ()


def _table(path: Path, hints: Hints) -> Table:
    if hints.decimal not in (None, ".", ","):
        raise InputError(f"the decimal mark is '.' or ',', not '{hints.decimal}'.")
    with _reader(path) as reader:
        limits.check_bytes(path.stat().st_size)
        table: Table = reader.read(path, hints)
    if not len(table):
        raise InputError("it holds no points.")
    return table


def is_h5ad(path: str | os.PathLike[str]) -> bool:
    return Path(path).suffix.lower() == ".h5ad"


@contextmanager
def _anndata(path: Path) -> Iterator[annotated.AnnData]:
    with _reader(path) as h5ad, h5ad.opened(path) as stored:
        yield stored


def _with_roles(data: Dataset, id_column: str | None, label_column: str | None, kind: Kind | None) -> Dataset:
    """An AnnData says itself which columns are which, so only what the user asks for is changed."""
    if kind == "images" or not data.points.size:
        raise InputError(f"it holds no {'images' if data.points.size else 'points'}.")
    asked = {"id_column": id_column, "label_column": label_column}
    roles: dict[str, Any] = {
        role: find_name(name, list(data.attributes)) if name else None
        for role, name in asked.items()
        if name is not None
    }
    return replace(data, kind=kind or data.kind, **roles)


@contextmanager
def _reader(path: Path) -> Iterator[ModuleType]:
    """The module for the file's format. Whatever goes wrong in it is put down to the file."""
    if not path.is_file():
        raise InputError("it is a folder, not a file." if path.is_dir() else "there is no such file.")
    if path.suffix.lower() not in _READERS:
        known = listing((suffix[1:].upper() for suffix in READABLE), "or", most=len(READABLE))
        raise InputError(f"its extension is not one that can be read. Save it as {known}.")
    if not path.stat().st_size:
        raise InputError("it is empty.")
    reader = import_module(f"gamla_core.io.{_READERS[path.suffix.lower()]}")
    try:
        yield reader
    except (InputError, MemoryError, PermissionError):
        raise
    except Exception as error:  # each library has its own errors for a damaged file
        raise InputError(
            f"it is damaged, cut short or not really {path.suffix[1:].upper()}. Copy or export it again."
        ) from error


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """Put the file's name before a reader's complaint."""
    try:
        yield
    except InputError as error:
        error.args = (f"{path.name}: {error.args[0]}",)
        raise
    except PermissionError as error:
        raise InputError(f"{path.name}: there is no permission to read it.") from error
    except MemoryError as error:
        raise InputError(f"{path.name}: it does not fit in this computer's memory. Split or thin it.") from error
