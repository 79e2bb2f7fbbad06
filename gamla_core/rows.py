"""Whatever users pass as rows, checked and turned into arrays."""

from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from gamla_core import annotated
from gamla_core.dataset import Dataset, default_names, is_numeric, listing
from gamla_core.errors import InputError
from gamla_core.model.manifold import Manifold

Rows: TypeAlias = ArrayLike | pd.DataFrame | Dataset | sparse.sparray | sparse.spmatrix | annotated.AnnData


def as_dataset(X: Rows, layer: str | None = None, obsm: str | None = None) -> Dataset:
    """Rows to fit on. An array of (N, height, width) or (N, height, width, channels) is a set of images.

    layer, obsm: the matrix of an AnnData to take in place of its X.
    """
    if layer and obsm:
        raise InputError("Give a layer or an obsm key, not both.")
    if isinstance(X, annotated.AnnData):
        return annotated.dataset(X, f"obsm/{obsm}" if obsm else layer)
    if layer or obsm:
        raise InputError(f"Only an AnnData has layers and obsm, and these rows are a {type(X).__name__}.")
    if isinstance(X, Dataset):
        return X
    if isinstance(X, pd.DataFrame):
        if text := [name for name, column in X.items() if not is_numeric(column.infer_objects())]:
            raise InputError(f"Only numbers can be fitted: leave out {listing(map(repr, text))}.")
        return Dataset(_as_floats(X, "points"), _names(X))
    values = _as_floats(X, "points")
    if values.ndim in (3, 4) and values.size:
        return Dataset(values.reshape(len(values), -1), image_shape=values.shape[1:], kind="images")
    if values.ndim != 2:
        raise InputError(f"The points must have shape (N, n), one a row, but have {values.shape}.")
    if values.shape[1] == 1:
        # In the words that scikit-learn's checks look for.
        raise InputError("The array has n_features=1, but a manifold needs two columns or more.")
    return Dataset(values)


def anndata_reading(manifold: Manifold) -> dict[str, Any]:
    """The matrix and the columns that a model takes from an AnnData. Named axes may be there under other names."""
    by_name = manifold.names and (manifold.part or manifold.ambient_dim > 3)
    return {"part": manifold.part, "columns": list(manifold.names) if by_name else None}


def for_model(data: Dataset, manifold: Manifold) -> Dataset:
    """`data` with the model's columns in its order, and converted to its length unit if it has another."""
    aligned = data.aligned_to(manifold.names) if data.names else data
    if data.part and manifold.part not in (None, data.part):
        note = f"The model was fitted on {manifold.part}, but these rows are {data.part}."
        aligned = replace(aligned, notes=(*aligned.notes, note))
    converted = aligned.in_unit(manifold.unit)
    if converted is aligned or manifold.names:
        return converted
    return replace(converted, names=default_names(data.points.shape[1]))  # its own may name the old unit


def in_model_order(X: Rows, manifold: Manifold) -> np.ndarray:
    """(N, n) in the model's unit. Named columns are matched by name, and the others are ignored."""
    if isinstance(X, annotated.AnnData):
        X = annotated.dataset(X, **anndata_reading(manifold))
    if isinstance(X, pd.DataFrame) and manifold.names and _names(X):
        numbers = X.infer_objects().select_dtypes(["number", "bool"])
        X = Dataset(
            _as_floats(numbers, "points"), _names(numbers), kind="coordinates" if manifold.is_shape else "measurements"
        )
    if isinstance(X, Dataset):
        X = for_model(X, manifold).points
    values, picture = _as_floats(X, "points"), manifold.image_shape
    if picture and values.shape[-len(picture) :] == picture:
        values = values.reshape(-1, manifold.ambient_dim)
    elif picture and values.shape[-1:] != (manifold.ambient_dim,):
        raise InputError(f"The model is for images of {picture[0]} × {picture[1]} pixels, and these rows are not.")
    return as_rows(values, manifold.ambient_dim, "points")


def with_columns(X: Rows, manifold: Manifold, gene: str | None = None) -> Dataset:
    """The rows in the model's order, with their other columns as attributes; of an AnnData's X, only that `gene`."""
    if isinstance(X, Dataset):
        return for_model(X, manifold)
    if isinstance(X, annotated.AnnData):
        data = for_model(annotated.dataset(X, **anndata_reading(manifold)), manifold)
        if gene is None or gene in data.names or gene not in X.var_names:
            return data
        return replace(data, attributes={gene: annotated.dataset(X, "X", [gene]).points[:, 0], **data.attributes})
    others = X.drop(columns=list(manifold.names), errors="ignore").items() if isinstance(X, pd.DataFrame) else ()
    return Dataset(
        in_model_order(X, manifold),
        manifold.names,
        {str(name): column.to_numpy() for name, column in others},
        kind="coordinates" if (manifold.frame.spread == 1).all() else "measurements",
        unit=manifold.unit,
    )


def index_of(X: Any) -> pd.Index | None:
    """What a DataFrame or an AnnData calls its rows."""
    return X.obs.index if isinstance(X, annotated.AnnData) else X.index if isinstance(X, pd.DataFrame) else None


def as_rows(values: Any, width: int, what: str) -> np.ndarray:
    """(N, width). A flat array is one row, or one value a row if rows are that narrow."""
    given = _as_floats(values, what)
    rows = given.reshape(-1, 1) if width == 1 and given.ndim < 2 else np.atleast_2d(given)
    if rows.ndim != 2 or rows.shape[1] != width:
        raise InputError(f"The {what} must have shape (N, {width}), but have {given.shape}.")
    return rows


def as_offsets(offset: ArrayLike, count: int, width: int) -> np.ndarray:
    """(count, width), from one number, one row, or one for each row."""
    given = _as_floats(offset, "offsets")
    try:
        return np.broadcast_to(given.reshape(-1, 1) if width == 1 and given.ndim == 1 else given, (count, width))
    except ValueError as error:
        raise InputError(
            f"The offsets must have shape ({count}, {width}) or ({width},), but have {given.shape}."
        ) from error


def _names(table: pd.DataFrame) -> tuple[str, ...]:
    if table.columns.has_duplicates:
        raise InputError(f"Columns share a name: rename {listing(table.columns[table.columns.duplicated()])}.")
    return tuple(table.columns) if all(isinstance(name, str) for name in table.columns) else ()


def _as_floats(values: Any, what: str) -> np.ndarray:
    if sparse.issparse(values):
        return annotated.dense(values if values.ndim == 2 else values.reshape(1, -1))
    try:
        array = values.to_numpy(na_value=np.nan) if isinstance(values, pd.DataFrame) else np.asarray(values)
        if array.dtype.kind == "c":
            raise TypeError("Complex data not supported")
        return array.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"The {what} must be a table of numbers ({error}).") from error


def find_row(data: Dataset, wanted: str) -> int:
    """The place in `data` of the row with this ID; or, failing that, with this number in the file, from 0."""
    wanted = wanted.strip()
    if data.ids is not None:
        typed = pd.to_numeric(wanted, errors="coerce") if is_numeric(data.ids) else wanted
        if len(matches := np.flatnonzero(data.ids == typed)):
            return int(matches[0])
    if wanted.isdecimal() and len(matches := np.flatnonzero(data.rows == float(wanted))):
        return int(matches[0])
    by_id = f"a value of '{data.id_column}', or " if data.id_column else ""
    kept = "" if data.taken is None else " that was not filtered out"
    raise InputError(
        f"There is no row '{wanted}': give {by_id}a number from {data.rows.min()} to {data.rows.max()}{kept}."
    )
