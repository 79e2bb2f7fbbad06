"""AnnData, sparse matrices and a DataFrame's index, in the library."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from table_models import circle, fitted_circle, phenotypes

import gamla_core as gc
from gamla_core import annotated, samples
from gamla_core.errors import InputError
from gamla_core.io import h5ad
from gamla_core.rows import as_dataset

RING = circle(300)
GENES = np.random.default_rng(0).poisson(1.0, (300, 6)).astype(np.float32)


def cells(X=GENES, genes="abcdef"):
    with h5ad.library() as anndata:
        obs = pd.DataFrame(
            {"kind": pd.Categorical(["T", "B", None] * 100), "depth": np.arange(300.0)},
            [f"cell{number}" for number in range(300)],
        )
        var = pd.DataFrame(index=list(genes))
        return anndata.AnnData(sparse.csr_matrix(X), obs, var, obsm={"spatial": RING}, layers={"doubled": 2 * X})


@cache
def fitted_on_positions():
    return gc.Gamla().fit(cells(), obsm="spatial")


def test_the_points_are_x_unless_a_layer_or_an_obsm_key_is_named():
    data = as_dataset(cells())
    assert np.array_equal(data.points, GENES) and data.names == tuple("abcdef")
    assert (data.ids[2], data.labels[:3].tolist()) == ("cell2", ["T", "B", ""])
    assert np.array_equal(as_dataset(cells(), layer="doubled").points, 2 * GENES)
    assert np.array_equal(as_dataset(cells(), obsm="spatial").points, RING)
    with pytest.raises(InputError, match="no 'counts'; choose X, layers/doubled or obsm/spatial"):
        as_dataset(cells(), layer="counts")
    with pytest.raises(InputError, match="Only an AnnData"):
        as_dataset(RING, obsm="spatial")


def test_a_model_takes_from_every_anndata_the_matrix_that_it_was_fitted_on(tmp_path):
    fitted_on_positions().save(tmp_path / "ring.gamla")
    model = gc.load(tmp_path / "ring.gamla")
    assert model.report_.length == pytest.approx(4 * np.pi, rel=0.01)
    assert np.array_equal(model.transform(cells()), model.transform(RING))


def test_genes_are_matched_by_name_and_only_they_are_made_dense(monkeypatch):
    monkeypatch.setattr(annotated, "MOST_DENSE_VALUES", 100_000)
    model, rows = phenotypes(), samples.make("controls", 300, seed=1)
    others = sparse.csr_matrix((300, 1_000))
    with h5ad.library() as anndata:
        var = pd.DataFrame(index=[*rows.names[::-1], *(f"g{number}" for number in range(others.shape[1]))])
        query = anndata.AnnData(sparse.hstack([rows.points[:, ::-1], others], "csc"), var=var)
        assert np.array_equal(model.transform(query), model.transform(rows))
        with pytest.raises(InputError, match=f"no numeric columns named {rows.names[-1]}"):
            model.transform(query[:, 1:50])


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array, sparse.lil_matrix])
def test_a_sparse_matrix_gives_what_its_dense_form_does(form):
    assert np.array_equal(fitted_circle().distance(form(RING)), fitted_circle().distance(RING))
    assert np.array_equal(as_dataset(form(GENES)).points, GENES)


@pytest.mark.parametrize("work", [gc.Gamla().fit, gc.denoise])
def test_a_huge_sparse_matrix_is_refused_before_it_is_made_dense(work):
    with pytest.raises(InputError, match="1,000,000 × 30,000 matrix would take 240.0 GB"):
        work(sparse.csr_array((1_000_000, 30_000)))


def test_anndata_is_denoised_as_its_matrix_is():
    with h5ad.library() as anndata:
        noisy = RING + np.random.default_rng(0).normal(0, 0.02, RING.shape)
        assert np.array_equal(gc.denoise(anndata.AnnData(noisy)), gc.denoise(noisy))


@pytest.mark.parametrize("make", [cells, lambda: pd.DataFrame(RING, cells().obs_names)])
def test_the_index_survives(make, tmp_path):
    fitted_on_positions().save(tmp_path / "ring.gamla")
    model, rows = gc.load(tmp_path / "ring.gamla").set_output(transform="pandas"), make()
    for table in (model.describe(rows), model.explain(rows).table, model.transform(rows)):
        assert table.index.tolist() == [f"cell{number}" for number in range(300)]
    assert model.transform(rows)["z1"].equals(model.describe(rows)["z1"])
