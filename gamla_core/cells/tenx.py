"""Counts as 10x Genomics' Cell Ranger writes them: Matrix Market files, or one HDF5 file."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.io import mmread

from gamla_core.cells.counts import Counts, as_names, numbered, to_sparse
from gamla_core.errors import InputError

MATRIX_ENDINGS = (".mtx", ".mtx.gz")


def read_matrix_market(path: Path, cells: str | None) -> Counts:
    """`path` is the matrix or its folder. Names come from the barcodes and features (or genes) files beside it."""
    if path.is_dir():
        matrices = [file for file in sorted(path.iterdir()) if file.name.lower().endswith(MATRIX_ENDINGS)]
        if len(matrices) != 1:
            raise InputError(f"{path.name}: the folder holds {len(matrices)} .mtx files. Name the one to read.")
        path = matrices[0]
    barcodes, features = _beside(path, "barcodes"), _beside(path, "features", "genes")
    matrix = mmread(path, spmatrix=False)
    by_rows = barcodes is not None and matrix.shape[0] == len(barcodes) != matrix.shape[1]
    matrix = to_sparse(matrix if (cells == "rows" if cells else by_rows) else matrix.T)
    for listed, noun, count in ((barcodes, "cells", matrix.shape[0]), (features, "genes", matrix.shape[1])):
        if listed is not None and len(listed) != count:
            raise InputError(f"{path.name}: it has {count:,} {noun}, but the file beside it names {len(listed):,}.")
    names = numbered("cell", matrix.shape[0]) if barcodes is None else as_names(barcodes[0])
    if features is None:
        note = f"No features.tsv is beside the matrix, so its {matrix.shape[1]:,} genes are numbered."
        return Counts(matrix, names, numbered("gene", matrix.shape[1]), notes=(note,))
    kinds = features[2].to_numpy() if 2 in features else None
    return _genes_only(matrix, names, as_names(features[1 if 1 in features else 0]), kinds)


def read_hdf5(path: Path) -> Counts:
    import h5py

    with h5py.File(path) as file:
        group = file["matrix"]
        arrays = tuple(group[name][:] for name in ("data", "indices", "indptr"))
        matrix = sparse.csr_array(arrays, shape=tuple(group["shape"][:][::-1]))
        names = (group[name].asstr()[:] for name in ("barcodes", "features/name", "features/feature_type"))
        return _genes_only(to_sparse(matrix), *names)


def _beside(matrix: Path, *stems: str) -> pd.DataFrame | None:
    """Archives such as GEO put a sample's prefix before all three names."""
    prefix = matrix.name.rpartition("matrix")[0]
    paths = (matrix.with_name(f"{prefix}{stem}.tsv{packed}") for stem in stems for packed in ("", ".gz"))
    path = next(filter(Path.is_file, paths), None)
    return None if path is None else pd.read_csv(path, sep="\t", header=None, dtype=str, keep_default_na=False)


def _genes_only(matrix: sparse.csr_array, cells: np.ndarray, genes: np.ndarray, kinds: np.ndarray | None) -> Counts:
    """Antibody and guide counts share the matrix, and would swamp the genes."""
    is_gene = np.ones(len(genes), dtype=bool) if kinds is None else kinds == "Gene Expression"
    if is_gene.all() or not is_gene.any():
        return Counts(matrix, cells, genes)
    note = f"Features left out because they are not gene expression: {(~is_gene).sum():,}."
    return Counts(matrix[:, is_gene], cells, genes[is_gene], notes=(note,))
