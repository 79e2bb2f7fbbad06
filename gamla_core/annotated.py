"""AnnData and sparse matrices as rows. An AnnData is known by its attributes, so anndata is never imported here."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

import numpy as np

from gamla_core.dataset import Dataset, distinct, find_name, is_numeric, listing
from gamla_core.errors import AmbiguousError, InputError

if TYPE_CHECKING:
    import pandas as pd

MOST_DENSE_VALUES = 250_000_000  # 2 GB as rows, which a small sparse matrix can ask for
MOST_LABELS = 100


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
    return {path: matrix for path, matrix in matrices.items() if len(getattr(matrix, "shape", ())) == 2}


def find_part(data: AnnData, wanted: str | None) -> str:
    """The path of the matrix that is meant; a layer or an `obsm` key may go by its bare name."""
    offered, wanted = list(parts(data)), wanted or "X"
    for path in (wanted, f"layers/{wanted}", f"obsm/{wanted}"):
        if path in offered:
            return path
    if not offered:
        raise InputError("The data holds no matrix, in X, raw, layers or obsm.")
    raise AmbiguousError(f"The data has no '{wanted}'; choose {listing(offered, 'or')}.", "part", offered)


def dataset(data: AnnData, part: str | None = None, columns: Sequence[str | int] | None = None) -> Dataset:
    """One matrix of an AnnData as the points, with `obs` as attributes and its index as the IDs.

    The columns count as coordinates, since standardizing genes or components would blow up the noisiest of them.
    columns: of the matrix or of `obs`, by name, or by number from 1. Only these are made dense.
    """
    part = find_part(data, part)
    matrix, names = parts(data)[part], column_names(data, part)
    headings = distinct([*names, data.obs.index.name or "cell", *map(str, data.obs.columns)])[len(names) :]
    stored = [data.obs.index.to_series(), *(column for _, column in data.obs.items())]
    attributes = dict(zip(headings, map(_values, stored), strict=True))
    places = {name: place for place, name in enumerate(names)}
    chosen = _chosen(columns, places, attributes, part) if columns else names
    others = [path for path in parts(data) if path != part]
    try:
        points = dense(matrix, [places[name] for name in chosen if name in places] if columns else None)
    except TooLargeError as error:
        if embeddings := [path for path in others if path.startswith("obsm/")]:
            question = f"{error} This data also has {listing(embeddings)}."
            raise AmbiguousError(question, "part", [*embeddings, *(p for p in others if p not in embeddings)]) from None
        raise
    if from_obs := [name for name in chosen if name not in places]:
        at = [chosen.index(name) - earlier for earlier, name in enumerate(from_obs)]
        points = np.insert(points, at, np.column_stack([attributes.pop(name) for name in from_obs]), axis=1)
    groups = (
        heading
        for heading, column in zip(headings, stored, strict=True)
        if column.dtype == "category" and 1 < column.nunique() <= MOST_LABELS and heading in attributes
    )
    return Dataset(
        points,
        tuple(chosen),
        attributes,
        notes=(f"Read {part}; the data also has {listing(others)}.",) * bool(others and len(from_obs) < len(chosen)),
        id_column=headings[0],
        label_column=next(groups, None),
        part=part,
    )


def column_names(data: AnnData, part: str) -> list[str]:
    """Gene names; for an array in `obsm`, its key and a number from 1."""
    if not part.startswith("obsm/"):
        return distinct(map(str, (data.raw if part == "raw" else data).var_names))
    matrix, key = parts(data)[part], part.removeprefix("obsm/")
    return distinct(map(str, getattr(matrix, "columns", [f"{key}_{at + 1}" for at in range(matrix.shape[1])])))


class TooLargeError(InputError):
    """A matrix that is stored sparse, or on disk, would not fit as rows."""


def dense(matrix: Any, columns: Sequence[int] | None = None) -> np.ndarray:
    """These columns of an array, a DataFrame, a sparse matrix or one that is still in its file, as float64."""
    from scipy import sparse

    rows, width = matrix.shape[0], matrix.shape[1] if columns is None else len(columns)
    if rows * width > MOST_DENSE_VALUES and not isinstance(matrix, np.ndarray):
        raise TooLargeError(
            f"As rows, this {rows:,} × {width:,} matrix would take {8e-9 * rows * width:,.1f} GB, and the limit is "
            f"{8e-9 * MOST_DENSE_VALUES:g} GB. Take its principal components, or fewer columns or rows."
        )
    if not width:
        return np.empty((rows, 0))
    matrix = matrix.to_memory() if hasattr(matrix, "to_memory") else matrix
    matrix = matrix.tocsr() if sparse.issparse(matrix) else np.asarray(matrix)
    matrix = matrix if columns is None else matrix[:, columns]
    try:
        if matrix.dtype.kind == "c":
            raise TypeError("Complex data not supported")
        matrix = matrix.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"The matrix must hold numbers ({error}).") from error
    return matrix.toarray() if sparse.issparse(matrix) else matrix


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
