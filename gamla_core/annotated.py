"""AnnData and sparse matrices as rows. An AnnData is known by its attributes, so anndata is never imported here."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

import numpy as np

from gamla_core.dataset import Dataset, distinct, find_name, is_numeric, listing
from gamla_core.errors import AmbiguousError, InputError

if TYPE_CHECKING:
    import pandas as pd

MOST_DENSE_VALUES = 250_000_000  # 2 GB as rows, which a small sparse matrix can ask for
MOST_COLUMNS = 5_000_000  # to choose from; chromatin peaks come by the million
MOST_LABELS = 100
_BLOCK_VALUES = 20_000_000


@runtime_checkable
class AnnData(Protocol):
    """What is used of `anndata.AnnData`."""

    X: Any
    raw: Any
    layers: Any
    obsm: Any
    obs: Any
    var_names: Any


def parts(data: AnnData) -> dict[str, Any]:
    """The matrices with a row a cell, by their paths in an h5ad file: X, raw, layers/counts, obsm/X_pca."""
    matrices = {"X": data.X, "raw": None if data.raw is None else data.raw.X}
    matrices |= {f"layers/{name}": data.layers[name] for name in data.layers if name is not None}
    matrices |= {f"obsm/{name}": data.obsm[name] for name in data.obsm}
    return {path: matrix for path, matrix in matrices.items() if len(getattr(matrix, "shape", None) or ()) == 2}


def find_part(data: AnnData, wanted: str | None) -> str:
    """The path of the matrix that is meant; a layer or an `obsm` key may go by its bare name."""
    offered, wanted = list(parts(data)), wanted or "X"
    for path in (wanted, f"layers/{wanted}", f"obsm/{wanted}"):
        if path in offered:
            return path
    if not offered:
        raise InputError("The data holds no matrix, in X, raw, layers or obsm.")
    raise AmbiguousError(f"The data has no '{wanted}'; choose {listing(offered, 'or')}.", "part", offered)


def dataset(
    data: AnnData,
    part: str | None = None,
    columns: Sequence[str | int] | None = None,
    choose_rows: Callable[[Dataset], Dataset] = lambda cells: cells,
) -> Dataset:
    """One matrix of an AnnData as the points, with `obs` as attributes and its index as the IDs.

    The columns count as coordinates, since standardizing genes or components would blow up the noisiest of them.
    columns: of the matrix or of `obs`, by name, or by number from 1.
    choose_rows: picks from rows that have only their attributes. Nothing but the chosen values is made dense.
    """
    part = find_part(data, part)
    if (matrix := parts(data)[part]).shape[1] > MOST_COLUMNS:
        raise InputError(f"{part} has {matrix.shape[1]:,} columns, and the limit is {MOST_COLUMNS:,}.")
    places = {name: place for place, name in enumerate(column_names(data, part))}
    if matrix.shape != (len(data.obs), len(places)):
        raise InputError(f"{part} does not have a row for each cell and a column for each name, so it is damaged.")
    cells = choose_rows(_annotations(data.obs, list(places)))
    attributes = dict(cells.attributes)
    chosen = _chosen(columns, places, attributes, part) if columns else list(places)
    others = [path for path in parts(data) if path != part]
    try:
        points = dense(matrix, [places[name] for name in chosen if name in places] if columns else None, cells.taken)
    except TooLargeError as error:
        if embeddings := [path for path in others if path.startswith("obsm/")]:
            question = f"{error} This data also has {listing(embeddings)}."
            raise AmbiguousError(question, "part", list(dict.fromkeys(embeddings + others))) from None
        raise
    if from_obs := [name for name in chosen if name not in places]:
        at = [chosen.index(name) - earlier for earlier, name in enumerate(from_obs)]
        points = np.insert(points, at, np.column_stack([attributes.pop(name) for name in from_obs]), axis=1)
    notes = (f"Read {part}; the data also has {listing(others)}.",) * bool(others and len(from_obs) < len(chosen))
    return replace(
        cells, points=points, names=tuple(chosen), attributes=attributes, notes=notes + cells.notes, part=part
    )


def _annotations(obs: "pd.DataFrame", genes: list[str]) -> Dataset:
    """Rows without points, whose first few-valued category is their label. No heading is also a gene's name."""
    headings = distinct([*genes, obs.index.name or "cell", *map(str, obs.columns)])[len(genes) :]
    stored = dict(zip(headings, [obs.index.to_series(), *(column for _, column in obs.items())], strict=True))
    labels = (name for name, of in stored.items() if of.dtype == "category" and 1 < of.nunique() <= MOST_LABELS)
    attributes = {name: _values(column) for name, column in stored.items()}
    return Dataset(np.empty((len(obs), 0)), (), attributes, id_column=headings[0], label_column=next(labels, None))


def column_names(data: AnnData, part: str) -> list[str]:
    """Gene names; for an array in `obsm`, its key and a number from 1."""
    if not part.startswith("obsm/"):
        return distinct(map(str, (data.raw if part == "raw" else data).var_names))
    matrix, key = parts(data)[part], part.removeprefix("obsm/")
    return distinct(map(str, getattr(matrix, "columns", [f"{key}_{at + 1}" for at in range(matrix.shape[1])])))


class TooLargeError(InputError):
    """A matrix that is stored sparse, or on disk, would not fit as rows."""


def dense(matrix: Any, columns: Sequence[int] | None = None, rows: np.ndarray | None = None) -> np.ndarray:
    """Float64 from an array, a DataFrame, a sparse matrix or one that is still in its file. `rows` ascend."""
    from scipy import sparse

    height = matrix.shape[0] if rows is None else len(rows)
    width = matrix.shape[1] if columns is None else len(columns)
    if height * width > MOST_DENSE_VALUES and not isinstance(matrix, np.ndarray):
        raise TooLargeError(
            f"As rows, this {height:,} × {width:,} matrix would take {8e-9 * height * width:,.1f} GB, and the limit "
            f"is {8e-9 * MOST_DENSE_VALUES:g} GB. Take its principal components, or fewer columns or rows."
        )
    points = np.empty((height, width))
    if not points.size:
        return points
    matrix = matrix.to_numpy() if hasattr(matrix, "iloc") else matrix
    if hasattr(matrix, "group") or getattr(matrix, "format", "csr") != "csr":  # a backed AnnData's, or not by rows
        matrix = _checked(matrix.to_memory() if hasattr(matrix, "to_memory") else matrix).tocsr()
    step = _BLOCK_VALUES // matrix.shape[1] + 1
    rows = np.arange(height) if rows is None else rows
    for start in np.unique(rows // step) * step:
        among = slice(*np.searchsorted(rows, [start, start + step]))
        block = matrix[start : rows[among][-1] + 1]
        block = (_checked(block) if sparse.issparse(block) else np.asarray(block))[rows[among] - start]
        block = block if columns is None else block[:, columns]
        try:
            if block.dtype.kind == "c":
                raise TypeError("Complex data not supported")
            points[among] = block if isinstance(block, np.ndarray) else block.toarray()
        except (TypeError, ValueError) as error:
            raise InputError(f"The matrix must hold numbers ({error}).") from error
    return points


def _checked(matrix: Any) -> Any:
    """SciPy trusts a compressed matrix's indices, and writes wherever those of a damaged file point."""
    if matrix.format in ("csr", "csc"):
        matrix.check_format()
    return matrix


def _chosen(
    columns: Sequence[str | int], places: dict[str, int], attributes: dict[str, np.ndarray], part: str
) -> list[str]:
    names = [*places, *(name for name, values in attributes.items() if is_numeric(values))]
    known = {str(place + 1): name for name, place in places.items()} | {name: name for name in names}
    folded = {name.casefold() for name in names}
    if missing := [str(name) for name in columns if str(name) not in known and str(name).casefold() not in folded]:
        raise InputError(f"{part} and obs have no numeric columns named {listing(missing)}.")
    chosen = [known.get(str(name)) or find_name(str(name), names) for name in columns]
    if len(set(chosen)) < len(chosen):
        raise InputError(f"A column is chosen twice among {listing(chosen)}.")
    return chosen


def _values(column: "pd.Series") -> np.ndarray:
    """Numbers, with NaN for those that are missing; or text, with blanks."""
    if not is_numeric(column):
        return column.astype("string").fillna("").to_numpy(object)
    return column.to_numpy(np.float64, na_value=np.nan) if column.hasnans else column.to_numpy()
