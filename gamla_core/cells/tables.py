"""Counts from a table, whose cells may be the rows or the columns."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from gamla_core import io
from gamla_core.cells.counts import Counts, as_names, numbered, to_sparse
from gamla_core.errors import InputError

_STREAMED_BYTES = 50_000_000
_STREAMED_VALUES = 20_000_000
_GENE_HEADING = re.compile(r"(?i)gene|symbol|feature|ensembl|entrez|transcript")
_CELL_HEADING = re.compile(r"(?i)cell|barcode|sample")
_GENE_NAME = r"(?i)gene[\W_]?\d|ENS[A-Z]*[GT]\d|(M?RP[LS]|SLC|ZNF|ZFP|TMEM|NDUF[A-Z]|EIF)\d|MT-|(ACTB|GAPDH|MALAT1)$"
_CELL_NAME = r"(?i)(cell|sample)[\W_]?\d|.*[ACGT]{12}|(GSM|SRR|ERR)\d"


def read_table(path: Path, cells: str | None, label_column: str | None, decimal: str | None) -> Counts:
    """Numeric columns are counts, and the first column holds names."""
    is_text = path.suffix.lower() in (".csv", ".tsv", ".txt")
    if path.suffix.lower() == ".gz" or (is_text and path.stat().st_size > _STREAMED_BYTES):
        corner, table = _streamed(path, label_column, decimal)
    else:
        corner, table = _whole(path, label_column, decimal)
    if (cells or _orientation(path, corner, table)) == "rows":
        return replace(table, notes=(*table.notes, "Cells are the rows."))
    return Counts(table.matrix.T.tocsr(), table.genes, table.cells, {}, (*table.notes, "Cells are the columns."))


def _whole(path: Path, label_column: str | None, decimal: str | None) -> tuple[str, Counts]:
    data = io.read(path, kind="measurements", label_column=label_column, decimal=decimal)
    first = data.column_names[0]
    if not data.attributes and re.fullmatch(r"(?i)(gene|entrez|cell|barcode)s?[\W_]?(id)?", first):
        data = io.read(path, kind="measurements", id_column=first, label_column=label_column, decimal=decimal)
    others = dict(data.attributes)
    corner = data.id_column or next((name for name in others if name != data.label_column), "")
    rows = as_names(others.pop(corner)) if corner else numbered("row", len(data))
    return corner, Counts(to_sparse(data.points), rows, as_names(data.column_names), others, data.notes)


def _streamed(path: Path, label_column: str | None, decimal: str | None) -> tuple[str, Counts]:
    """A few rows at a time, so that the table is never dense in memory. Its header must be its first line."""
    options = {"sep": "," if ".csv" in path.name.lower() else "\t", "decimal": decimal or "."}
    headings = pd.read_csv(path, header=None, nrows=1, dtype=str, keep_default_na=False, **options).iloc[0].tolist()
    head = pd.read_csv(path, index_col=0, nrows=100, **options)
    words = head.select_dtypes(exclude="number")
    # A stray word does not make a column text: it must be refused, not leave with its whole gene or cell.
    texts = [name for name in words if pd.to_numeric(words[name], errors="coerce").notna().mean() < 0.5]
    texts += [name for name in head.columns if name == label_column and name not in texts]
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
    """From the names alone: the shape is no guide, since there may be more cells than genes or fewer."""
    lean = _gene_likeness(table.genes) - _gene_likeness(table.cells)
    if abs(lean) < 0.01:
        lean = bool(_CELL_HEADING.search(corner)) - bool(_GENE_HEADING.search(corner))
    if not lean:
        rows, columns = table.matrix.shape
        raise io.AmbiguousError(
            f"{path.name}: its names do not show whether the cells are its {rows:,} rows or its {columns:,} columns. "
            "Say which.",
            "cells",
            ("rows", "columns"),
        )
    return "rows" if lean > 0 else "columns"


def _gene_likeness(names: np.ndarray) -> float:
    text = pd.Series(names).str
    return float(text.match(_GENE_NAME).mean() - text.match(_CELL_NAME).mean())
