"""Counts as kallisto, Cell Ranger 2, featureCounts, HTSeq, Seurat and SciPy write them."""

import errno
import gzip
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.io import mmwrite

import gamla_core as gc
from gamla_core import cells, io
from gamla_core.errors import InputError
from gamla_core.io import h5ad

VALUES = np.random.default_rng(0).poisson(np.tile([[9, 1], [1, 9]], (15, 6)))
CELLS, GENES = [f"w{at}" for at in range(30)], [f"ENSG{at:04}" for at in range(12)]


def assert_whole(counts, names=CELLS):
    np.testing.assert_array_equal(counts.matrix.toarray(), VALUES)
    assert counts.genes.tolist() == GENES and counts.cells.tolist() == names


def test_a_matrix_with_cells_as_rows_is_known_by_its_names_or_asked_about(tmp_path):
    mmwrite(tmp_path / "out.mtx", sparse.coo_array(VALUES))
    sparse.save_npz(tmp_path / "out.npz", sparse.csc_array(VALUES))
    for path in tmp_path.iterdir():
        with pytest.raises(io.AmbiguousError, match="30 rows or its 12 columns") as asked:
            cells.read_counts(path)
        answered = cells.read_counts(path, **{asked.value.option: asked.value.choices[0]})
        np.testing.assert_array_equal(answered.matrix.toarray(), VALUES)
    (tmp_path / "out.barcodes.txt").write_text("\n".join(CELLS))
    (tmp_path / "out.genes.txt").write_text("\n".join(GENES))
    assert_whole(cells.read_counts(tmp_path / "out.mtx"))


def test_cell_ranger_2_has_a_group_for_each_genome(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for genome, part in (("hg19", slice(5)), ("mm10", slice(5, None))):
            matrix = sparse.csc_array(VALUES[:, part].T)
            stored = {name: getattr(matrix, name) for name in ("data", "indices", "indptr", "shape")}
            file.create_group(genome).update(stored | {"barcodes": CELLS, "gene_names": GENES[part]})
    assert_whole(cells.read_counts(tmp_path / "a.h5"))


def test_numeric_cell_names_are_no_gene(tmp_path):
    table = pd.DataFrame(VALUES, pd.Index(np.arange(30) * 7 + 3, name="Sample_name"), GENES)
    table.assign(kind=["a", "b"] * 15).to_csv(tmp_path / "a.csv")
    assert_whole(cells.read_counts(tmp_path / "a.csv"), table.index.astype(str).tolist())


@pytest.mark.parametrize("name", ["a.txt", "a.txt.gz"])
def test_what_describes_a_gene_is_no_cell(tmp_path, name):
    starts = [*range(100, 111), "5;900"]
    about = pd.DataFrame({"Chr": "chr1", "Start": starts, "End": starts, "Strand": "+", "Length": 70}, GENES)
    table = about.join(pd.DataFrame(VALUES.T, GENES, CELLS)).rename_axis("Geneid")
    table.loc["__no_feature"] = table.iloc[0]
    content = b'# Program:featureCounts v2.0.1; Command:"featureCounts" "-a"\n' + table.to_csv(sep="\t").encode()
    (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith("gz") else content)
    assert_whole(cells.read_counts(tmp_path / name))


@pytest.fixture
def from_seurat(tmp_path):
    data = h5ad.assembled(sparse.csr_array(VALUES * 1.0), CELLS, GENES, {})
    data.raw = data
    data.X = VALUES - 5.0
    h5ad.write(tmp_path / "a.h5ad", data)
    with h5py.File(tmp_path / "a.h5ad", "a") as file:
        for name in ("encoding-type", "encoding-version", "column-order"):
            del file["raw/var"].attrs[name]
    return tmp_path / "a.h5ad"


def test_raw_counts_keep_their_names_and_can_be_written_back(from_seurat, tmp_path):
    with pytest.raises(io.AmbiguousError) as asked:
        cells.read_counts(from_seurat)
    assert (asked.value.option, asked.value.choices, cells.layers(from_seurat)) == ("layer", ("raw",), ("X", "raw"))
    assert_whole(counts := cells.read_counts(from_seurat, layer="raw"))
    cells.write_clusters(tmp_path / "b.h5ad", gc.cluster_cells(counts, 2), from_seurat)
    assert_whole(cells.read_counts(tmp_path / "b.h5ad", layer="raw"))


def test_a_full_disk_is_one_sentence(from_seurat, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "file write failed: time = 0, file descriptor = 3")

    before = from_seurat.read_bytes()
    monkeypatch.setattr(Path, "write_bytes", refuse)
    with pytest.raises(InputError, match=r"^a.h5ad could not be written: No space left on device\.$"):
        h5ad.write(from_seurat, h5ad.load(from_seurat))
    assert [path.read_bytes() for path in from_seurat.parent.iterdir()] == [before]
