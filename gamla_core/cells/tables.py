"""Counts from a table, whose cells may be the rows or the columns."""

import gzip
import re
import zipfile
from dataclasses import replace
from functools import partial
from itertools import takewhile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from gamla_core import io
from gamla_core.cells.counts import Counts, as_counts, as_names, numbered, to_sparse, which_are_cells
from gamla_core.dataset import listing
from gamla_core.errors import InputError
from gamla_core.io import arrays, limits

_STREAMED_BYTES = 50_000_000
_STREAMED_VALUES = 20_000_000
_GENE_HEADING = re.compile(r"(?i)gene|symbol|feature|ensembl|entrez|transcript")
_CELL_HEADING = re.compile(r"(?i)cell|barcode|sample")
_NAMES_HEADING = re.compile(r"(?i)(gene|entrez|cell|barcode|sample|spot)s?[\W_]?(id|name|number|no|index)?")
# What featureCounts and its kin write between a gene's name and its counts, and HTSeq and STAR among the genes.
_GENE_FACT = re.compile(r"(?i)chr(om(osome)?)?|start|end|strand|((gene|effective|transcript)[\W_]?)?length")
_UNASSIGNED = r"__[a-zA-Z_]+|N_(unmapped|multimapping|noFeature|ambiguous)"
_GENE_NAME = r"(?i)gene[\W_]?\d|ENS[A-Z]*[GT]\d|(M?RP[LS]|SLC|ZNF|ZFP|TMEM|NDUF[A-Z]|EIF)\d|MT-|(ACTB|GAPDH|MALAT1)$"
_CELL_NAME = r"(?i)(cell|sample)[\W_]?\d|.*[ACGT]{12}|(GSM|SRR|ERR)\d"


def read_table(path: Path, cells: str | None, label_column: str | None, decimal: str | None) -> Counts:
    """Numeric columns are counts, and the first column holds names."""
    is_text = path.suffix.lower() in (".csv", ".tsv", ".txt")
    if path.suffix.lower() == ".gz" or (is_text and path.stat().st_size > _STREAMED_BYTES):
        corner, table = _streamed(path, label_column, decimal)
    elif path.suffix.lower() == ".npz" and _is_sparse(path):
        stored = sparse.load_npz(path)
        if cells is None:
            raise which_are_cells(f"{path.name}: a SciPy sparse matrix does not say", stored.shape)
        return as_counts(stored.T if cells == "columns" else stored)
    else:
        corner, table = _whole(path, label_column, decimal)
    if (cells or _orientation(path, corner, table)) == "rows":
        return replace(table, notes=(*table.notes, "Cells are the rows."))
    notes = (*table.notes, "Cells are the columns.")
    if described := [name for name in table.annotations if _GENE_FACT.fullmatch(name)]:
        notes = (*notes, f"Skipped the columns that describe the genes: {listing(described)}.")
    is_gene = ~pd.Series(table.cells).str.fullmatch(_UNASSIGNED).to_numpy(bool)
    if not is_gene.all():
        notes = (*notes, f"Skipped the totals of reads without a gene: {listing(table.cells[~is_gene])}.")
    matrix = table.matrix if is_gene.all() else table.matrix[is_gene]
    return Counts(matrix.T.tocsr(), table.genes, table.cells[is_gene], {}, notes)


def _is_sparse(path: Path) -> bool:
    with zipfile.ZipFile(path) as archive:
        limits.check_archive(archive)
        return arrays.is_sparse(archive)


def _whole(path: Path, label_column: str | None, decimal: str | None) -> tuple[str, Counts]:
    read = partial(io.read, path, kind="measurements", label_column=label_column, decimal=decimal)
    try:
        data = read()
    except io.AmbiguousError as error:
        if error.option == "decimal":
            raise
        raise InputError(error.question) from error  # `read_counts` has no option that answers it
    first = data.column_names[0]
    numbering = first if data.id_column is None and _NAMES_HEADING.fullmatch(first) else None
    counted = [name for name in data.column_names if name != numbering and not _GENE_FACT.fullmatch(name)]
    if len(counted) < len(data.column_names):
        data = read(columns=counted, id_column=numbering or data.id_column)
    others = dict(data.attributes)
    corner = data.id_column or next((name for name in others if name != data.label_column), "")
    rows = as_names(others.pop(corner)) if corner else numbered("row", len(data))
    return corner, Counts(to_sparse(data.points), rows, as_names(data.column_names), others, data.notes)


def _streamed(path: Path, label_column: str | None, decimal: str | None) -> tuple[str, Counts]:
    """A few rows at a time, so that the table is never dense in memory. Only comments may precede its header."""
    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
        comments = sum(1 for _ in takewhile(lambda line: line.startswith(b"# "), file))
    options = {"sep": "," if ".csv" in path.name.lower() else "\t", "decimal": decimal or ".", "skiprows": comments}
    headings = pd.read_csv(path, header=None, nrows=1, dtype=str, keep_default_na=False, **options).iloc[0].tolist()
    head = pd.read_csv(path, index_col=0, nrows=100, **options)
    words = head.select_dtypes(exclude="number")
    # A stray word does not make a column text: it must be refused, not leave with its whole gene or cell.
    texts = [name for name in words if pd.to_numeric(words[name], errors="coerce").notna().mean() < 0.5]
    texts += [
        name for name in head.columns if (name == label_column or _GENE_FACT.fullmatch(name)) and name not in texts
    ]
    if len(texts) == head.shape[1]:
        raise InputError(f"{path.name}: it has no column of numbers. Use commas in a .csv file, and tabs otherwise.")
    height = max(1, _STREAMED_VALUES // len(headings))
    with pd.read_csv(path, index_col=0, chunksize=height, low_memory=False, **options) as chunks:
        parts = [(to_sparse(chunk.drop(columns=texts).to_numpy(np.float32)), chunk[texts].copy()) for chunk in chunks]
    # pandas renames repeated headings, so the names come from the line itself.
    genes = as_names(headings[-head.shape[1] :])[~head.columns.isin(texts)]
    matrix, rest = sparse.vstack([block for block, _ in parts], format="csr"), pd.concat(rest for _, rest in parts)
    others = {name: rest[name].to_numpy() for name in texts}
    return str(head.index.name or ""), Counts(matrix, as_names(rest.index), genes, others)


def _orientation(path: Path, corner: str, table: Counts) -> str:
    lean = _gene_likeness(table.genes) - _gene_likeness(table.cells)
    if abs(lean) < 0.01:
        lean = bool(_CELL_HEADING.search(corner)) - bool(_GENE_HEADING.search(corner))
    if not lean:
        raise which_are_cells(f"{path.name}: its names do not show", table.matrix.shape)
    return "rows" if lean > 0 else "columns"


def _gene_likeness(names: np.ndarray) -> float:
    text = pd.Series(names).str
    return float(text.match(_GENE_NAME).mean() - text.match(_CELL_NAME).mean())
