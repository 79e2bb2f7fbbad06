"""Counts as 10x Genomics' Cell Ranger writes them: Matrix Market files, or one HDF5 file."""

import re
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.io import mmread

from gamla_core.cells.counts import Counts, as_names, numbered, to_sparse, which_are_cells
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
    cells = cells or _orientation(path, matrix.shape, barcodes, features)
    matrix = to_sparse(matrix if cells == "rows" else matrix.T)
    for listed, noun, count in ((barcodes, "cells", matrix.shape[0]), (features, "genes", matrix.shape[1])):
        if listed is not None and len(listed) != count:
            raise InputError(f"{path.name}: it has {count:,} {noun}, but the file beside it names {len(listed):,}.")
    names = numbered("cell", matrix.shape[0]) if barcodes is None else as_names(barcodes[0])
    if features is None:
        note = f"Cells are the {cells}. No features.tsv is beside it, so its {matrix.shape[1]:,} genes are numbered."
        return Counts(matrix, names, numbered("gene", matrix.shape[1]), notes=(note,))
    kinds = features[2].to_numpy() if 2 in features else None
    return _genes_only(matrix, names, as_names(features[1 if 1 in features else 0]), kinds)


def _orientation(
    path: Path, shape: tuple[int, int], barcodes: pd.DataFrame | None, features: pd.DataFrame | None
) -> str:
    """From the lengths of the lists of names. Cell Ranger has the cells as columns, and kallisto as rows."""
    if shape[0] != shape[1] and barcodes is not None:
        return "rows" if len(barcodes) == shape[0] else "columns"
    if shape[0] != shape[1] and features is not None:
        return "rows" if len(features) == shape[1] else "columns"
    if re.search(r"matrix\.mtx(\.gz)?$", path.name.lower()):
        return "columns"
    raise which_are_cells(f"{path.name}: nothing beside it shows", shape)


def read_hdf5(path: Path) -> Counts:
    """Cell Ranger 3 and later have one group, "matrix"; version 2 has one for each genome."""
    import h5py

    with h5py.File(path) as file:
        groups = [item for item in file.values() if isinstance(item, h5py.Group) and {"barcodes", "data"} <= set(item)]
        if not groups:
            raise InputError(f"{path.name}: it is HDF5, but not as 10x's Cell Ranger writes it. Save it as h5ad.")
        matrices = [
            sparse.csr_array((g["data"][:], g["indices"][:], g["indptr"][:]), shape=tuple(g["shape"][:][::-1]))
            for g in groups
        ]
        cells = [group["barcodes"].asstr()[:] for group in groups]
        if any(not np.array_equal(cells[0], others) for others in cells[1:]):
            raise InputError(f"{path.name}: it is a Cell Ranger 2 file with other cells for each genome. Split it.")
        if "features" in groups[0]:
            genes, kinds = (groups[0]["features"][name].asstr()[:] for name in ("name", "feature_type"))
        else:
            genes, kinds = np.concatenate([group["gene_names"].asstr()[:] for group in groups]), None
    return _genes_only(to_sparse(sparse.hstack(matrices, format="csr")), cells[0], genes, kinds)


def _beside(matrix: Path, *stems: str) -> pd.DataFrame | None:
    """GEO puts a sample's prefix before all three names, and kallisto the matrix's own name."""
    own = re.sub(r"(?i)\.mtx(\.gz)?$", "", matrix.name)
    prefixes = [f"{own}.", f"{own}_", own.rpartition("matrix")[0]]
    names = map("".join, product(prefixes, stems, (".tsv", ".txt"), ("", ".gz")))
    path = next(filter(Path.is_file, map(matrix.with_name, names)), None)
    return None if path is None else pd.read_csv(path, sep="\t", header=None, dtype=str, keep_default_na=False)


def _genes_only(matrix: sparse.csr_array, cells: np.ndarray, genes: np.ndarray, kinds: np.ndarray | None) -> Counts:
    """Antibody and guide counts share the matrix, and would swamp the genes."""
    is_gene = np.ones(len(genes), dtype=bool) if kinds is None else kinds == "Gene Expression"
    if is_gene.all() or not is_gene.any():
        return Counts(matrix, cells, genes)
    note = f"Features left out because they are not gene expression: {(~is_gene).sum():,}."
    return Counts(matrix[:, is_gene], cells, genes[is_gene], notes=(note,))
