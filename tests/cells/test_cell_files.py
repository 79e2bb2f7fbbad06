import gzip
import warnings

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.io import mmwrite

import gamla_core as gc
from gamla_core import cli
from gamla_core.cells import agreement, read_counts, tables
from gamla_core.io import AmbiguousError

KIND = np.arange(60) % 2
VALUES = np.random.default_rng(0).poisson(np.where(np.arange(40) // 8 == KIND[:, None], 9, 1))
CELLS = [f"AAACCTGAGAAC-{number}" for number in range(60)]
GENES = ["ACTB", "GAPDH", "MARCH1", *(f"LOC{number}" for number in range(37))]
FRAME = pd.DataFrame(VALUES, CELLS, GENES)
TYPES = np.array(["T cell", "B cell"], dtype=object)[KIND]


def assert_read(counts):
    assert sparse.issparse(counts.matrix)
    np.testing.assert_array_equal(counts.matrix.toarray(), VALUES)
    assert (list(counts.cells), list(counts.genes)) == (CELLS, GENES)


def run(capsys, *arguments):
    with pytest.raises(SystemExit) as ended:
        cli.main(["cells", *map(str, arguments)])
    printed = capsys.readouterr()
    return ended.value.code, printed.out + printed.err


@pytest.fixture
def h5ad(tmp_path):
    with warnings.catch_warnings(action="ignore"), pd.option_context("future.infer_string", False):
        data = anndata.AnnData(
            VALUES - VALUES.mean(axis=0),
            obs=pd.DataFrame({"type": TYPES, "depth": VALUES.mean(axis=1)}, CELLS),
            var=pd.DataFrame({"mito": np.arange(40) > 35}, GENES),
            layers={"counts": sparse.csr_matrix(VALUES)},
            obsm={"X_umap": np.ones((60, 2))},
            uns={"lab": {"run": 7}},
        )
        data.raw = data
        data.write_h5ad(tmp_path / "cells.h5ad")
    return tmp_path / "cells.h5ad"


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.csv.gz", "a.txt.gz"])
@pytest.mark.parametrize("frame", [FRAME, FRAME.T], ids=["cells in rows", "cells in columns"])
def test_tables_either_way_round(tmp_path, monkeypatch, frame, name):
    monkeypatch.setattr(tables, "_STREAMED_VALUES", 700)
    frame.to_csv(tmp_path / name, sep="," if ".csv" in name else "\t")
    assert_read(read_counts(tmp_path / name))


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz"])
def test_a_table_from_r_has_no_heading_over_its_names(tmp_path, name):
    FRAME.T.to_csv(tmp_path / name, index_label=False, quoting=2)
    assert_read(read_counts(tmp_path / name))


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz"])
def test_a_numeric_label_is_not_a_gene(tmp_path, name):
    FRAME.assign(day=KIND).to_csv(tmp_path / name)
    counts = read_counts(tmp_path / name, label_column="day")
    assert_read(counts)
    assert agreement(counts.annotations["day"], KIND) == 1


def test_orientation_is_asked_for_when_the_names_do_not_tell(tmp_path):
    pd.DataFrame(VALUES).add_prefix("p", axis=0).add_prefix("q", axis=1).to_csv(tmp_path / "a.csv")
    with pytest.raises(AmbiguousError, match="60 rows or its 40 columns"):
        read_counts(tmp_path / "a.csv")
    assert read_counts(tmp_path / "a.csv", cells="columns").matrix.shape == (40, 60)


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz"])
@pytest.mark.parametrize("turned", [False, True])
def test_repeated_genes_are_kept_and_reported(tmp_path, name, turned):
    frame = FRAME.rename(columns={"GAPDH": "ACTB"})
    (frame.T if turned else frame).to_csv(tmp_path / name)
    counts = read_counts(tmp_path / name)
    np.testing.assert_array_equal(counts.matrix.toarray(), VALUES)
    assert len(set(counts.genes)) == 40
    assert any("epeated" in note and "ACTB" in note for note in counts.notes)


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz"])
def test_a_word_among_the_counts_is_refused(tmp_path, name):
    frame = FRAME.astype(object)
    frame.iloc[5, 2] = "about 3"
    frame.to_csv(tmp_path / name)
    with pytest.raises(gc.InputError, match="about 3|MARCH1"):
        read_counts(tmp_path / name)


def test_an_empty_field_is_named(tmp_path):
    FRAME.mask((FRAME.index == CELLS[3])[:, None] & (FRAME.columns == "GAPDH")).to_csv(tmp_path / "a.csv")
    with pytest.raises(gc.InputError, match=f"'GAPDH' in '{CELLS[3]}'"):
        read_counts(tmp_path / "a.csv")


def test_a_10x_folder_with_antibodies(tmp_path):
    with gzip.open(tmp_path / "GSM1_matrix.mtx.gz", "wb") as file:
        mmwrite(file, sparse.coo_array(np.vstack([VALUES.T, np.full(60, 900)])))
    features = pd.DataFrame({"name": [*GENES, "CD3"], "kind": ["Gene Expression"] * 40 + ["Antibody Capture"]})
    features.to_csv(tmp_path / "GSM1_features.tsv.gz", sep="\t", header=False)
    (tmp_path / "GSM1_barcodes.tsv").write_text("\n".join(CELLS))
    assert_read(read_counts(tmp_path))
    (tmp_path / "GSM1_barcodes.tsv").write_text("\n".join(CELLS[1:]))
    with pytest.raises(gc.InputError, match="60 cells, but the file beside it names 59"):
        read_counts(tmp_path)


def test_10x_hdf5(tmp_path):
    matrix = sparse.csc_array(VALUES.T)
    names = {"barcodes": CELLS, "features/name": GENES, "features/feature_type": ["Gene Expression"] * 40}
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for name in ("data", "indices", "indptr", "shape"):
            file[f"matrix/{name}"] = getattr(matrix, name)
        for name, values in names.items():
            file[f"matrix/{name}"] = np.array(values, dtype="S")
    assert_read(read_counts(tmp_path / "a.h5"))


def test_h5ad_prefers_counts_and_names_the_other_layers(h5ad):
    assert_read(read_counts(h5ad))
    with pytest.raises(gc.InputError, match="negative values.*raw, counts"):
        read_counts(h5ad, layer="X")
    with pytest.raises(gc.InputError, match="no layer 'spliced'"):
        read_counts(h5ad, layer="spliced")


def test_h5ad_gains_results_and_loses_nothing(h5ad, capsys):
    before = anndata.read_h5ad(h5ad)
    for _ in range(2):
        status, printed = run(capsys, h5ad, "-o", h5ad)
    assert status == 0
    assert "1.000 (1.000 without fitting)" in printed
    after = anndata.read_h5ad(h5ad)
    pd.testing.assert_frame_equal(after.obs.drop(columns=["gamla_cluster", "gamla2_cluster"]), before.obs)
    pd.testing.assert_frame_equal(after.var, before.var)
    for part in (lambda d: d.X, lambda d: d.raw.X, lambda d: d.layers["counts"].toarray(), lambda d: d.obsm["X_umap"]):
        np.testing.assert_array_equal(part(after), part(before))
    assert after.uns["lab"] == {"run": 7}
    assert agreement(TYPES, after.obs["gamla_cluster"].cat.codes.to_numpy()) == 1
    assert set(after.uns["gamla"]["markers"]["gene"]) >= {"ACTB", "GAPDH"}
    assert len(after.obsm["X_gamla_fitted"]) == 60


def test_the_command_writes_every_output(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FRAME.T.to_csv("a.csv")
    pd.DataFrame({"type": TYPES}, CELLS)[:4:-1].to_csv("types.csv")
    options = "--annotations types.csv --markers m.csv --fitted f.csv -o labels.csv -o a.h5ad"
    status, printed = run(capsys, "a.csv", *options.split())
    assert status == 0
    assert "annotates 55 of the 60" in printed
    assert "1.000 (" in printed
    labels = pd.read_csv("labels.csv")
    assert labels["cell"].tolist() == CELLS
    assert agreement(TYPES, labels["cluster"].to_numpy()) == 1
    assert "ACTB" in set(pd.read_csv("m.csv")["gene"])
    assert all(name.startswith("PC") for name in gc.read("f.csv").names)
    assert_read(read_counts("a.h5ad"))


def test_the_command_does_not_overwrite_its_table(tmp_path, capsys):
    FRAME.to_csv(tmp_path / "a.csv")
    assert run(capsys, tmp_path / "a.csv", "-o", tmp_path / "a.csv")[0] == 1
    assert_read(read_counts(tmp_path / "a.csv"))


@pytest.mark.parametrize("name", ["a.h5ad", "a.h5", "a.mtx", "a.csv.gz", "a.csv", "a.rds"])
def test_a_damaged_file_gets_one_sentence(tmp_path, capsys, name):
    (tmp_path / name).write_bytes(b"not counts at all")
    status, printed = run(capsys, tmp_path / name)
    assert status == 1
    assert printed.startswith(f"Error: {name}: ")
    assert printed.count("\n") == 1
