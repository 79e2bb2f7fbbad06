"""AnnData's h5ad files. One matrix is read without the others, and results are added to a copy of the file."""

import os
import re
import shutil
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from io import BytesIO
from itertools import count
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import h5py
import numpy as np
import pandas as pd
from scipy import sparse

from gamla_core import annotated
from gamla_core.atomic import replacing
from gamla_core.dataset import Dataset, is_numeric
from gamla_core.errors import InputError
from gamla_core.io import limits, metadata

KEY = "gamla"
_SPARE_BYTES = 2**20  # for the tables of names that HDF5 grows as elements are added

Additions = Callable[[str], Mapping[str, Any]]
"""Gives the elements to add by their paths, such as "obs/gamla_score", for the key that is still free."""


@contextmanager
def opened(path: str | os.PathLike[str]) -> Iterator[annotated.AnnData]:
    """The file with its matrices left on disk. A layout from before anndata 0.8 can only be loaded whole."""
    with _file(path) as file, library() as anndata:
        if not _is_current(file):
            yield load(path)
            return

        def matrix(element: Any) -> Any:
            if element is None or isinstance(element, h5py.Dataset):
                return element
            if (encoding := element.attrs["encoding-type"]) == "dataframe":
                return anndata.io.read_elem(element)
            return _StoredSparse(element) if encoding in ("csr_matrix", "csc_matrix") else None

        def names(table: h5py.Group) -> Any:
            return anndata.io.read_elem(table[table.attrs["_index"]])

        for column in (column for table in ("obs", "var", "raw/var") for column in file.get(table, {}).values()):
            limits.check_shape(getattr(column, "size", 0), 1)
        layers, obsm = (
            {key: matrix(each) for key, each in file.get(group, {}).items()} for group in ("layers", "obsm")
        )
        raw = SimpleNamespace(X=matrix(file["raw/X"]), var_names=names(file["raw/var"])) if "raw/X" in file else None
        obs = anndata.io.read_elem(file["obs"])
        yield SimpleNamespace(
            X=matrix(file.get("X")), raw=raw, layers=layers, obsm=obsm, obs=obs, var_names=names(file["var"])
        )


class _StoredSparse:
    """A CSR matrix that is read by runs of rows, or a CSC one that is read whole.

    anndata's own `sparse_dataset` cannot be sliced with SciPy 1.17.
    """

    def __init__(self, group: h5py.Group) -> None:
        self._group, self.format = group, group.attrs["encoding-type"].removesuffix("_matrix")
        self.shape = tuple(map(int, group.attrs["shape"]))

    def __getitem__(self, rows: slice) -> sparse.csr_array:
        return sparse.csr_array(self._run(rows), (rows.stop - rows.start, self.shape[1]))

    def to_memory(self) -> sparse.csc_array:
        return sparse.csc_array(self._run(slice(0, self.shape[1])), self.shape)

    def _run(self, lines: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        starts = self._group["indptr"][lines.start : lines.stop + 1]
        limits.check_shape(0, 0, int(starts[-1] - starts[0]))
        values = slice(starts[0], starts[-1])
        return self._group["data"][values], self._group["indices"][values], starts - starts[0]


def load(path: str | os.PathLike[str]) -> Any:
    """The whole `anndata.AnnData`."""
    with _file(path) as file, library() as anndata:
        data = anndata.read_h5ad(path)
        # Seurat's converter does not mark this group as a table, and anndata then takes its names for a column.
        index = file["raw/var"].attrs.get("_index", "_index") if "raw/var" in file else None
    if isinstance(index, str) and data.raw is not None and index in data.raw.var and data.raw.var.index.name != index:
        data.raw.var.index = pd.Index(data.raw.var.pop(index).to_numpy(), dtype=object)
    for table in (data.obs, data.var, *([] if data.raw is None else [data.raw.var])):
        if "_index" in table:  # anndata reads a column of this name, but will not write it
            table["index"] = table.pop("_index")
    return data


def assembled(matrix: Any, cells: Any, genes: Any, columns: Mapping[str, Any]) -> Any:
    """An `anndata.AnnData` with these columns in `obs`."""
    with library() as anndata:
        obs = pd.DataFrame({_plain(name): _column(values) for name, values in columns.items()}, list(map(str, cells)))
        return anndata.AnnData(matrix, obs, pd.DataFrame(index=list(genes)))


def write_dataset(path: Path, data: Dataset) -> list[str]:
    """Results go into a copy of the h5ad file that the rows came from. Other rows make a new file, as its X."""
    results = [name for name in data.results if name != "row"]
    if data.origin and results:
        source, rows, notes = data.origin, data.rows, []
        with opened(source) as stored:
            total, cells = len(stored.obs), stored.obs.index.astype(str)
            by_index = data.ids is not None and data.id_column not in stored.obs
        if rows.max() >= total or (by_index and (cells[rows] != data.ids).any()):
            raise InputError(f"{source.name} has changed since it was read. Read it again.")
    else:
        own = {name: v for name, v in data.attributes.items() if name not in (*results, data.id_column)}
        source = assembled(data.points, data.rows if data.ids is None else data.ids, data.column_names, own)
        rows, total = np.arange(len(data)), len(data)
        notes = [f"Of {data.source} it has these rows and columns, with obs, and no other matrix."] * bool(data.origin)
        notes += metadata.left_out(".h5ad", data.unit, data.crs)
    if not results:
        write(path, source)
        return notes

    def placed(values: np.ndarray) -> np.ndarray:
        """With blanks for the cells that were filtered out."""
        whole = np.ma.masked_all((total, *values.shape[1:]), values.dtype)
        whole[rows] = values
        return whole

    def additions(key: str) -> dict[str, Any]:
        chart = [name for name in results if re.fullmatch(r"z\d+", name)]
        added = {f"obs/{key}_{_plain(name)}": _column(placed(data.attributes[name])) for name in results}
        matrices = {f"X_{key}": np.column_stack([data.attributes[name] for name in chart])} if chart else {}
        if data.origin and not data.part:
            matrices[f"X_{key}_points"] = data.points
        added |= {f"obsm/{name}": np.ma.filled(placed(values), np.nan) for name, values in matrices.items()}
        recorded = {**data.settings, "part": data.part, "unit": data.unit}
        added[f"uns/{key}"] = {name: v if np.isscalar(v) else str(v) for name, v in recorded.items() if v is not None}
        notes.append(f"The results are in {', '.join(f'obsm/{name}, ' for name in matrices)}obs/{key}_*.")
        return added

    write(path, source, total, additions)
    return notes


def write(path: str | os.PathLike[str], source: Any, cells: int = 0, additions: Additions | None = None) -> str:
    """Write an AnnData, or copy an h5ad file, and add results for so many `cells`.

    Returns their key: "gamla", or "gamla2" and so on where earlier results are there.
    """
    if isinstance(source, str | os.PathLike):
        with _file(source) as file:
            source = Path(source) if _is_current(file) else load(source)
    with replacing(path) as draft:
        if isinstance(source, Path):
            shutil.copyfile(source, draft)
        else:
            draft.write_bytes(_laid_out(source))
        return _add(draft, cells, additions) if additions else KEY


def _add(path: Path, cells: int, additions: Additions) -> str:
    with h5py.File(path) as file, library() as anndata:
        if (present := len(anndata.io.read_elem(file["obs"]))) != cells:
            raise InputError(f"The file has {present:,} cells, but the results are of {cells:,}.")
        names = [name for group in ("obs", "obsm", "uns") for name in file.get(group, ())]
    taken = {name.removeprefix("X_").partition("_")[0] for name in names}
    key = next(key for key in (f"{KEY}{number}" if number > 1 else KEY for number in count(1)) if key not in taken)
    with library():
        added = additions(key)
    # The room is taken by a plain write, since HDF5 cannot close a file cleanly once the disk is full.
    with path.open("ab") as room:
        room.write(bytes(len(_laid_out({name.replace("/", "_"): v for name, v in added.items()})) + _SPARE_BYTES))
    with h5py.File(path, "r+") as file, library() as anndata:
        for group in {"obsm", "uns"} - file.keys():
            anndata.io.write_elem(file, group, {})
        for name, values in added.items():
            anndata.io.write_elem(file, name, values)
        columns = [name.removeprefix("obs/") for name in added if name.startswith("obs/")]
        file["obs"].attrs["column-order"] = [*file["obs"].attrs["column-order"], *columns]
    return key


def _laid_out(element: Any) -> memoryview:
    """An HDF5 file in memory."""
    content = BytesIO()
    with library() as anndata, h5py.File(content, "w") as file:
        anndata.io.write_elem(file, "/", element)
        if isinstance(file.get("raw"), h5py.Dataset):
            del file["raw"]  # older readers do not know how None is stored
    return content.getbuffer()


def _column(values: np.ndarray) -> Any:
    """In a type of `obs` that has a blank for each masked value."""
    blank, plain = np.ma.getmaskarray(values), np.ma.getdata(values)
    if not is_numeric(plain):
        return pd.Categorical(pd.Series(plain, dtype=object).mask(blank).replace("", None))
    if not blank.any():
        return plain
    return np.where(blank, np.nan, plain) if plain.dtype.kind == "f" else pd.Series(pd.array(plain)).mask(blank).array


def _plain(name: str) -> str:
    """HDF5 reads a slash in a name as a folder."""
    return name.replace("/", "_")


def _is_current(file: h5py.File) -> bool:
    return "encoding-type" in file.attrs


@contextmanager
def _file(path: str | os.PathLike[str]) -> Iterator[h5py.File]:
    """Open for reading, unless it would have HDF5 open other files."""

    def leads_outside(name: str, link: Any) -> bool | None:
        element = file[name] if isinstance(link, h5py.HardLink) else None
        is_elsewhere = isinstance(element, h5py.Dataset) and (element.external or element.is_virtual)
        return True if isinstance(link, h5py.ExternalLink) or is_elsewhere else None

    with h5py.File(path) as file:
        if file.visititems_links(leads_outside):
            raise InputError("it refers to other files, which are never opened. Save it as one h5ad file.")
        yield file


@contextmanager
def library() -> Iterator[Any]:
    """anndata, set up so that it can write back whatever it reads: it cannot write pandas' Arrow strings."""
    import anndata

    with (
        warnings.catch_warnings(action="ignore"),  # on old layouts and repeated names, which we report ourselves
        pd.option_context("future.infer_string", False, "mode.string_storage", "python"),
        anndata.settings.override(allow_write_nullable_strings=True),
    ):
        yield anndata
