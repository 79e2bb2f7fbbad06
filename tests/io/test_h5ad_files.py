"""h5ad files through the library and the command, checked with anndata itself."""

import warnings

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from table_models import circle

import gamla_core as gc
from gamla_core import annotated, cli, io
from gamla_core.errors import InputError
from gamla_core.io import h5ad

RING = circle(300)
COUNTS = np.random.default_rng(0).poisson(1.0, (300, 5)).astype(np.float32)
CELLS = [f"cell{number}" for number in range(300)]


@pytest.fixture
def source(tmp_path):
    with h5ad.library():
        obs = pd.DataFrame({"group": pd.Categorical(["control", "treated"] * 150), "depth": RING[:, 0]}, CELLS)
        data = anndata.AnnData(
            np.log1p(COUNTS),
            obs,
            pd.DataFrame({"mito": [True, False, False, False, False]}, ["a", "b", "a", "c/d", "ID"]),
            {"lab": {"run": 7}},
            {"spatial": RING, "X_pca": COUNTS[:, :4]},
            layers={"counts": sparse.csr_matrix(COUNTS), "by_gene": sparse.csc_matrix(COUNTS)},
            obsp={"near": sparse.eye(300, format="csr")},
        )
        data.raw = data[:, :3].copy()
        data.write_h5ad(tmp_path / "cells.h5ad", compression="gzip")
    return tmp_path / "cells.h5ad"


def run(*arguments):
    with pytest.raises(SystemExit) as ended:
        cli.main(list(map(str, arguments)))
    assert ended.value.code == 0


def reopened(path):
    with warnings.catch_warnings(action="ignore"):
        return anndata.read_h5ad(path)


def contents(path):
    with h5py.File(path) as file:
        names = []
        file.visit(names.append)
        return {name: np.asarray(file[name][()]).tolist() for name in names if isinstance(file[name], h5py.Dataset)}


@pytest.mark.parametrize(
    ("part", "points"),
    [
        (None, np.log1p(COUNTS)),
        ("raw", np.log1p(COUNTS[:, :3])),
        ("counts", COUNTS),
        ("layers/by_gene", COUNTS),
        ("spatial", RING),
    ],
)
def test_each_matrix_is_read_as_anndata_reads_it(source, part, points, monkeypatch):
    monkeypatch.setattr(annotated, "_BLOCK_VALUES", 500)
    for data in (gc.read(source, part=part), gc.read(reopened(source), part=part)):
        assert np.array_equal(data.points, points) and len(set(data.names)) == points.shape[1]
        assert (data.ids.tolist(), data.label_column) == (CELLS, "group")
    assert io.preview(source, part=part, rows=7).shape == (7, points.shape[1] + 3)


def test_a_backed_anndata_is_read_too(tmp_path):
    h5ad.write(tmp_path / "a.h5ad", h5ad.assembled(sparse.csr_matrix(COUNTS), CELLS, "abcde", {}))
    backed = anndata.read_h5ad(tmp_path / "a.h5ad", backed="r")
    assert np.array_equal(gc.read(backed, columns=["e", "b"]).points, COUNTS[:, [4, 1]])
    backed.file.close()


def test_columns_come_from_the_matrix_or_from_obs(source):
    data = gc.read(source, part="counts", columns=["B", "depth", 5], keep={"group": ["treated"]})
    assert np.array_equal(data.points, np.c_[COUNTS[:, 1], RING[:, 0], COUNTS[:, 4]][1::2])


def test_a_matrix_too_large_for_rows_asks_for_another(source, monkeypatch):
    monkeypatch.setattr(annotated, "MOST_DENSE_VALUES", 1_300)
    monkeypatch.setattr(annotated, "_BLOCK_VALUES", 500)
    with pytest.raises(io.AmbiguousError, match="300 × 5 matrix.*--part obsm/X_pca"):
        gc.read(source, part="counts")
    assert gc.read(source, part="counts", columns=["b", "ID"]).points.shape == (300, 2)
    assert np.array_equal(gc.read(source, part="counts", keep={"group": ["treated"]}).points, COUNTS[1::2])
    assert io.parts(source) == ("X", "raw", "layers/by_gene", "layers/counts", "obsm/X_pca", "obsm/spatial")


@pytest.mark.parametrize("old_layout", [False, True])
def test_results_go_into_a_copy_that_loses_nothing(source, tmp_path, old_layout):
    if old_layout:
        with h5py.File(source, "r+") as file:
            file.attrs.clear()
    model, first, second = (tmp_path / name for name in ("ring.gamla", "first.h5ad", "second.h5ad"))
    run("fit", source, "--obsm", "spatial", "--keep", "group=control", "-o", model)
    run("apply", model, source, "-o", first)
    run("anomalies", model, first, "--keep", "group=treated", "-o", second)
    assert contents(source).items() <= contents(second).items()
    written, expected = reopened(second), gc.load(model).describe(RING)
    assert np.array_equal(written.obsm["X_gamla"], expected[["z1"]])
    assert np.array_equal(written.obs["gamla_distance"], expected["distance"])
    assert (written.uns["gamla"]["part"], written.obs_names.tolist()) == ("obsm/spatial", CELLS)
    assert written.obs["gamla2_anomaly"].isna().tolist() == [True, False] * 150
    assert written.obs["gamla2_score"].to_numpy()[1::2] == pytest.approx(expected["score"][1::2])


def test_denoised_points_are_added_beside_the_originals(source, tmp_path):
    run("denoise", source, "--obsm", "spatial", "-o", tmp_path / "clean.h5ad")
    written = reopened(tmp_path / "clean.h5ad")
    assert np.array_equal(written.obsm["X_gamla_points"], gc.denoise(RING))
    assert np.array_equal(written.obsm["spatial"], RING)


def test_other_rows_make_a_new_file(tmp_path):
    rows = gc.Dataset(RING, ("u", "v"), {"name": np.array(CELLS, object), "a/b": np.arange(300)}, id_column="name")
    gc.write(tmp_path / "rows.h5ad", rows.with_results({"z1": RING[:, 0]}))
    written = reopened(tmp_path / "rows.h5ad")
    assert written.to_df().equals(pd.DataFrame(RING, written.obs_names, written.var_names))
    assert (written.obs_names.tolist(), written.obs.columns.tolist()) == (CELLS, ["a_b", "gamla_z1"])


def test_results_are_not_put_on_other_cells(source, tmp_path):
    results = gc.read(source).with_results({"score": np.arange(300.0)})
    with h5ad.library():
        h5ad.write(source, h5ad.load(source)[::-1].copy())
    with pytest.raises(InputError, match="has changed since it was read"):
        gc.write(tmp_path / "out.h5ad", results)


@pytest.mark.parametrize("part", ["counts", "by_gene"])
def test_indices_out_of_range_are_damage(source, part):
    with h5py.File(source, "r+") as file:
        file[f"layers/{part}/indices"][3] = 10**9
    with pytest.raises(InputError, match="damaged"):
        gc.read(source, part=part)


def test_what_a_file_claims_is_checked_before_it_is_allocated(source):
    with h5py.File(source, "r+") as file:
        file["obsm"].create_dataset("wide", (300, 10**9), "f4", chunks=(1, 1_000))
    with pytest.raises(InputError, match="1,000,000,000 columns"):
        gc.read(source, part="wide")
    with h5py.File(source, "r+") as file:
        file["obs"].create_dataset("long", (10**10,), "f4", chunks=(1_000,))
    with pytest.raises(InputError, match="10,000,000,000 rows"):
        gc.read(source)


def test_no_other_file_is_opened(source, tmp_path):
    (tmp_path / "private").write_bytes(bytes(4_800))
    with h5py.File(source, "r+") as file:
        file["obsm"].create_dataset("leak", (300, 2), "f8", external=[(tmp_path / "private", 0, 4_800)])
    with pytest.raises(InputError, match="refers to other files"):
        gc.read(source, part="leak")
