"""Count matrices in, and clusters out."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from io import StringIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gamla_core import io
from gamla_core.cells import tables, tenx
from gamla_core.cells.counts import Counts, as_counts, from_anndata
from gamla_core.cells.result import CellClusters
from gamla_core.dataset import listing
from gamla_core.errors import InputError
from gamla_core.io import h5ad
from gamla_core.io.text.rows import lines_of

COUNT_FORMATS = (".h5ad", ".h5", ".mtx", ".gz", ".csv", ".tsv", ".txt", ".xlsx", ".parquet", ".npy", ".npz")
RESULT_FORMATS = (*io.TABLE_FORMATS, ".h5ad", ".npz")


def read_counts(
    path: str | os.PathLike[str],
    *,
    cells: str | None = None,
    layer: str | None = None,
    label_column: str | None = None,
    annotations: str | os.PathLike[str] | None = None,
    decimal: str | None = None,
) -> Counts:
    """Read h5ad, 10x (a folder, its .mtx file, or .h5) or a table.

    cells: "rows" or "columns", where the names in a table do not tell.
    layer: of an h5ad file: "X", "raw" or a key of `layers`. The default is "counts" if there is one, else "X".
    label_column: the one annotation to keep. In a table, it marks a numeric column as not being a gene.
    annotations: a CSV file of cell names and then columns such as cell type, matched by name.
    """
    path = Path(path)
    name = path.name.lower()
    if cells not in (None, "rows", "columns"):
        raise InputError(f"The cells are the 'rows' or the 'columns', not '{cells}'.")
    if layer and not name.endswith(".h5ad"):
        raise InputError(f"{path.name}: only h5ad files have layers.")
    with _reading(path):
        if path.is_dir() or name.endswith(tenx.MATRIX_ENDINGS):
            counts = tenx.read_matrix_market(path, cells)
        elif name.endswith(".h5ad"):
            counts = from_anndata(h5ad.load(path), layer)
        elif name.endswith(".h5"):
            counts = tenx.read_hdf5(path)
        elif name.endswith(COUNT_FORMATS):
            counts = tables.read_table(path, cells, None if annotations else label_column, decimal)
        else:
            raise InputError(f"{path.name}: counts are read from {listing(COUNT_FORMATS, 'or')} files.")
    if annotations:
        counts = _annotated(counts, Path(annotations))
    if label_column:
        if label_column not in counts.annotations:
            known = listing(counts.annotations) or "none"
            raise InputError(f"The cells have no annotation '{label_column}'; they have {known}.")
        counts = replace(counts, annotations={label_column: counts.annotations[label_column]})
    return as_counts(counts)


def layers(path: str | os.PathLike[str]) -> tuple[str, ...]:
    """The values that `layer` can take; only an h5ad file has any."""
    matrices = io.parts(path) if io.is_h5ad(path) else ()
    return tuple(name.removeprefix("layers/") for name in matrices if not name.startswith("obsm/"))


def write_clusters(
    path: str | os.PathLike[str], result: CellClusters, source: Counts | str | os.PathLike[str]
) -> tuple[str, ...]:
    """A table of labels, the whole result (.npz), or an h5ad file: `source` with the results added. Returns notes.

    `source` is the h5ad file that was read, all of which is then kept, or else the counts.
    """
    path = Path(path)
    if path.suffix.lower() not in RESULT_FORMATS:
        raise InputError(f"{path.name}: clusters can be written as {listing(RESULT_FORMATS, 'or')}.")
    if path.suffix.lower() in io.TABLE_FORMATS:
        # Other tools take a table of labels to have just these columns, so only Parquet records the settings.
        return io.write(path, result.to_frame(), settings=result.settings if path.suffix.lower() == ".parquet" else {})
    if path.suffix.lower() == ".npz":
        result.save(path)
        return ()
    with nullcontext() if isinstance(source, Counts) else _reading(Path(source)):
        cells = _as_anndata(source) if isinstance(source, Counts) else source
        key = h5ad.write(path, cells, len(result.labels), lambda key: _additions(result, key))
    return () if key == h5ad.KEY else (f"It holds earlier results, so these are under '{key}_cluster'.",)


def write_counts(path: str | os.PathLike[str], counts: Counts) -> None:
    """Write the counts and their annotations as h5ad."""
    h5ad.write(path, _as_anndata(counts))


def _as_anndata(counts: Counts) -> Any:
    columns = {name: np.asarray(values, object) for name, values in counts.annotations.items()}  # all are classes
    return h5ad.assembled(counts.matrix, counts.cells, counts.genes, columns)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    if not path.exists():
        raise InputError(f"{path.name}: there is no such file.")
    try:
        yield
    except InputError:
        raise
    except MemoryError as error:
        raise InputError(f"{path.name}: it does not fit in this computer's memory.") from error
    except Exception as error:  # each library has its own errors for a damaged file
        cause = str(error).strip().partition("\n")[0][:160]
        raise InputError(f"{path.name}: it is damaged, or not what its extension says ({cause}).") from error


def _annotated(counts: Counts, path: Path) -> Counts:
    with _reading(path):
        text = StringIO("\n".join(lines_of(path.read_bytes()).to_pylist()))
        table = pd.read_csv(text, sep=None, engine="python", dtype=str, index_col=0)
    table.index = table.index.astype(str)
    if table.index.has_duplicates:
        raise InputError(f"{path.name}: the cell '{table.index[table.index.duplicated()][0]}' is listed twice.")
    matched = int(pd.Index(counts.cells).isin(table.index).sum())
    if not matched:
        raise InputError(f"{path.name}: its first column holds none of the cells' names, such as '{counts.cells[0]}'.")
    added = {str(name): column.to_numpy(object) for name, column in table.reindex(counts.cells).items()}
    note = f"{path.name} annotates {matched:,} of the {len(counts.cells):,} cells."
    return replace(counts, annotations={**counts.annotations, **added}, notes=(*counts.notes, note))


def _additions(result: CellClusters, key: str) -> dict[str, Any]:
    facts: dict[str, Any] = {"method": result.method, "n_clusters": result.n_clusters, **result.settings}
    if len(result.markers):
        facts["markers"] = result.markers.astype({"gene": object})
    return {
        f"obs/{key}_cluster": pd.Categorical.from_codes(result.labels, np.arange(result.n_clusters).astype(str)),
        f"obsm/X_{key}_fitted": result.fitted,
        **({f"obsm/X_{key}_tsne": result.tsne["fitted"]} if result.tsne else {}),
        f"uns/{key}": facts,
    }
