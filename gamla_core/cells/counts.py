"""A count matrix with its names, and the checks at the door."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from gamla_core.errors import InputError
from gamla_core.io import AmbiguousError

_BLOCK_VALUES = 4_000_000


@dataclass(frozen=True, eq=False)
class Counts:
    """Expression of each gene in each cell.

    matrix: (cells, genes), sparse.
    cells, genes: one name a row and one a column.
    annotations: (cells,) arrays such as cell type or batch. They serve for scoring, never for clustering.
    notes: plain sentences on what was skipped or assumed.
    """

    matrix: sparse.csr_array
    cells: np.ndarray
    genes: np.ndarray
    annotations: Mapping[str, np.ndarray] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


def as_counts(source: Any) -> Counts:
    """Checked counts from an array, a sparse matrix, a DataFrame, an AnnData or `Counts`, with cells as rows."""
    if isinstance(source, Counts):
        counts = replace(source, matrix=to_sparse(source.matrix))
    elif isinstance(source, pd.DataFrame):
        counts = from_frame(source)
    elif hasattr(source, "obs_names"):
        counts = from_anndata(source)
    else:
        matrix = to_sparse(source)
        counts = Counts(matrix, numbered("cell", matrix.shape[0]), numbered("gene", matrix.shape[1]))
    _check_values(counts)
    return _with_distinct_genes(counts)


def from_frame(frame: pd.DataFrame) -> Counts:
    """Numeric columns are genes; the others are annotations."""
    genes = frame.select_dtypes("number")
    annotations = {str(name): column.to_numpy() for name, column in frame.select_dtypes(exclude="number").items()}
    values = genes.to_numpy(np.float32, na_value=np.nan)
    return Counts(to_sparse(values), as_names(frame.index), as_names(genes.columns), annotations)


def from_anndata(data: Any, layer: str | None = None) -> Counts:
    """`layer` is "X", "raw" or a key of `layers`; by default "counts" if there is one, else "X"."""
    layers = [name for name in data.layers if name is not None]
    offered = ["X"] * (data.X is not None) + ["raw"] * (data.raw is not None) + layers
    chosen = layer or ("counts" if "counts" in layers else "X")
    if chosen not in offered:
        raise AmbiguousError(
            f"There is no layer '{chosen}'; the data has {', '.join(offered) or 'no matrix'}.", "layer", offered
        )
    holder = data.raw if chosen == "raw" else data
    matrix = to_sparse(holder.X if chosen in ("X", "raw") else data.layers[chosen])
    others = ", ".join(name for name in offered if name != chosen)
    if others and (matrix.data < 0).any():
        question = f"'{chosen}' has negative values, as scaled data does. Choose a layer with counts: {others}."
        raise AmbiguousError(question, "layer", [name for name in offered if name != chosen])
    annotations = {
        str(name): column.to_numpy() for name, column in data.obs.items() if not pd.api.types.is_float_dtype(column)
    }
    notes = (f"Read the layer '{chosen}'; the data also has {others}.",) if others else ()
    return Counts(matrix, as_names(data.obs_names), as_names(holder.var_names), annotations, notes)


def which_are_cells(doubt: str, shape: tuple[int, int]) -> AmbiguousError:
    """The shape is no guide, since there may be more cells than genes or fewer."""
    question = f"{doubt} whether the cells are its {shape[0]:,} rows or its {shape[1]:,} columns. Say which."
    return AmbiguousError(question, "cells", ("rows", "columns"))


def to_sparse(values: Any) -> sparse.csr_array:
    """Float32 rows without stored zeros or repeats. The caller's matrix is never changed."""
    try:
        values = values if sparse.issparse(values) else np.asarray(values)
        if values.ndim != 2 or 0 in values.shape:
            raise ValueError(f"its shape is {values.shape}")
        if not sparse.issparse(values):
            blocks = [sparse.csr_array(values[rows].astype(np.float32)) for rows in row_blocks(values.shape)]
            return sparse.vstack(blocks, format="csr")
    except (TypeError, ValueError) as error:
        raise InputError(f"The counts must be a matrix of numbers, cells by genes ({error}).") from error
    matrix = sparse.csr_array(values).astype(np.float32, copy=False)
    if not (matrix.has_canonical_format and matrix.data.all()):
        matrix = matrix.copy()
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
    return matrix


def row_blocks(shape: tuple[int, int]) -> list[slice]:
    """Runs of rows small enough that temporary arrays cost little memory."""
    height = max(1, _BLOCK_VALUES // shape[1])
    return [slice(start, start + height) for start in range(0, shape[0], height)]


def as_names(names: Iterable[object]) -> np.ndarray:
    return np.array([str(name) for name in names], dtype=object)


def numbered(prefix: str, count: int) -> np.ndarray:
    return as_names(f"{prefix} {number}" for number in range(1, count + 1))


def _check_values(counts: Counts) -> None:
    matrix = counts.matrix
    for bad, fault, remedy in (
        (~np.isfinite(matrix.data), "empty or infinite", "Write 0 where a gene was not detected."),
        (matrix.data < 0, "negative", "Give counts, not scaled or centred data."),
    ):
        if bad.any():
            first = int(bad.argmax())
            cell = counts.cells[np.searchsorted(matrix.indptr, first, side="right") - 1]
            gene = counts.genes[matrix.indices[first]]
            amount = "1 value is" if bad.sum() == 1 else f"{bad.sum():,} values are"
            raise InputError(f"{amount} {fault} (first: '{gene}' in '{cell}'). {remedy}")


def _with_distinct_genes(counts: Counts) -> Counts:
    names = pd.Series(counts.genes, dtype=object)
    earlier = names.groupby(names).cumcount()
    repeated = names[earlier > 0].unique()
    if not len(repeated):
        return counts
    note = (
        f"Repeated gene names: {len(repeated):,} (first: '{repeated[0]}'). "
        f"Each is kept as a gene of its own, as in '{repeated[0]} (2)'."
    )
    distinct = names.where(earlier == 0, names + " (" + (earlier + 1).astype(str).astype(object) + ")")
    return replace(counts, genes=as_names(distinct), notes=(*counts.notes, note))
