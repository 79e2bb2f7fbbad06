"""AnnData's h5ad files, both ways."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import Any

import pandas as pd

from gamla_core.atomic import replacing
from gamla_core.cells.counts import Counts


def read(path: str | os.PathLike[str]) -> Any:
    import h5py

    with library() as anndata:
        data = anndata.read_h5ad(path)
    with h5py.File(path) as file:
        # Seurat's converter does not mark this group as a table, and anndata then takes its names for a column.
        index = file["raw/var"].attrs.get("_index", "_index") if "raw/var" in file else None
    if isinstance(index, str) and data.raw is not None and index in data.raw.var and data.raw.var.index.name != index:
        data.raw.var.index = pd.Index(data.raw.var.pop(index).to_numpy(), dtype=object)
    for table in (data.obs, data.var, *([] if data.raw is None else [data.raw.var])):
        if "_index" in table:  # anndata reads a column of this name, but will not write it
            table["index"] = table.pop("_index")
    return data


def layers(path: str | os.PathLike[str]) -> tuple[str, ...]:
    import h5py

    with h5py.File(path) as file:
        main = ["X"] * ("X" in file) + ["raw"] * ("raw/X" in file or "raw.X" in file)
        return (*main, *file.get("layers", ()))


def from_counts(counts: Counts) -> Any:
    with library() as anndata:
        # HDF5 reads a slash in a name as a folder.
        columns = {name.replace("/", "_"): pd.Categorical(values) for name, values in counts.annotations.items()}
        return anndata.AnnData(counts.matrix, pd.DataFrame(columns, counts.cells), pd.DataFrame(index=counts.genes))


def write(path: str | os.PathLike[str], data: Any) -> None:
    """Laid out in memory first, since HDF5 cannot close a file cleanly once the disk is full."""
    import h5py

    content = BytesIO()
    with library() as anndata, h5py.File(content, "w") as file:
        anndata.io.write_elem(file, "/", data)
        if data.raw is None and "raw" in file:
            del file["raw"]  # older readers do not know how None is stored
    with replacing(path) as draft:
        draft.write_bytes(content.getbuffer())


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
