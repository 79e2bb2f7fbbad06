"""The count matrices opened in the app. They are not data sets: they stay sparse, and may be several files."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

from gamla_core.atomic import replacing
from gamla_core.cells import synthetic_cells
from gamla_core.cells.files import write_counts
from gamla_core.cells.tenx import MATRIX_ENDINGS
from gamla_core.errors import InputError
from gamla_core.workspace import store

_SHELF = "counts"
_KEPT = 3


def newest() -> store.Entry:
    """The matrix opened last; at first, the sample."""
    return next(iter(store.entries_on(store.Entry, _SHELF)), None) or add_sample()


def add_sample() -> store.Entry:
    with store.new_entry(_SHELF, "Synthetic cells", "synthetic.h5ad", {"sample": True}) as (draft, _):
        write_counts(draft / "synthetic.h5ad", synthetic_cells())
    return _pruned()


def add_files(files: Sequence[BinaryIO]) -> store.Entry:
    """Keep a copy of one file, or of a 10x matrix with its barcodes and features."""
    names = [store.plain_file_name(file.name) for file in files]
    matrices = names if len(names) == 1 else [name for name in names if name.lower().endswith(MATRIX_ENDINGS)]
    if len(matrices) != 1:
        raise InputError("Give one file, or one .mtx file together with its barcodes and features.")
    with store.new_entry(_SHELF, matrices[0], matrices[0], {}) as (draft, _):
        for name, file in zip(names, files, strict=True):
            with (draft / name).open("wb") as copy:
                shutil.copyfileobj(file, copy)
    return _pruned()


def add_labels(entry: store.Entry, file: BinaryIO) -> Path:
    """Keep a table of known labels with the counts."""
    path = entry.folder / "labels" / store.new_id() / store.plain_file_name(file.name)
    path.parent.mkdir(parents=True)
    file.seek(0)
    with replacing(path) as draft:
        draft.write_bytes(file.read())
    return path


def _pruned() -> store.Entry:
    entries = store.entries_on(store.Entry, _SHELF)
    for entry in entries[_KEPT:]:
        entry.delete()
    return entries[0]
