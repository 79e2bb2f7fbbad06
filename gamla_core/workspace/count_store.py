"""The count matrices opened in the app."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

from gamla_core.cells import synthetic_cells
from gamla_core.cells.files import write_counts
from gamla_core.cells.tenx import MATRIX_ENDINGS
from gamla_core.errors import InputError
from gamla_core.workspace import store
from gamla_core.workspace.folder import LONGEST_FILE_NAME, new_id, plain_file_name, read_json, writing
from gamla_core.workspace.store import CountsEntry


def sample() -> CountsEntry:
    """The synthetic sample, which is stored once."""
    if stored := next((entry for entry in store.listed(CountsEntry) if entry.facts.get("sample")), None):
        return stored
    with store.new_entry(CountsEntry, "Synthetic cells", "synthetic.h5ad", {"sample": True}) as (draft, folder):
        write_counts(draft / "synthetic.h5ad", synthetic_cells())
    return CountsEntry(folder, read_json(folder / "entry.json"))


def add_files(files: Sequence[BinaryIO]) -> CountsEntry:
    """Keep a copy of one file, or of a 10x matrix with its barcodes and features."""
    given = [Path(file.name).name for file in files]
    matrices = given if len(given) == 1 else [name for name in given if name.lower().endswith(MATRIX_ENDINGS)]
    if len(matrices) != 1:
        raise InputError("Give one file, or one .mtx file together with its barcodes and features.")
    # The files find each other by a shared prefix, so long names all lose the same part of it.
    cut = min(max(max(map(len, given)) - LONGEST_FILE_NAME, 0), len(os.path.commonprefix(given)))
    names = {name: plain_file_name(name[cut:]) for name in given}
    with store.new_entry(CountsEntry, matrices[0], names[matrices[0]], {}) as (draft, folder):
        for name, file in zip(given, files, strict=True):
            store.copy_file(file, draft / names[name])
    return CountsEntry(folder, read_json(folder / "entry.json"))


def add_labels(entry: CountsEntry, file: BinaryIO) -> Path:
    """Keep a table of known labels with the counts."""
    path = entry.folder / "labels" / new_id() / plain_file_name(Path(file.name).name)
    with writing(entry.folder):
        path.parent.mkdir(parents=True)
    store.copy_file(file, path)
    return path


def labels(entry: CountsEntry) -> dict[str, Path]:
    """The tables of known labels by id, oldest first."""
    return {path.parent.name: path for path in sorted(entry.folder.glob("labels/*/[!.]*"))}
