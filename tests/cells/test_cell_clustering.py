import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from scipy.spatial.distance import cdist
from sklearn.metrics import silhouette_score

import gamla_core as gc
from gamla_core.cells import CellClusters, agreement, clustering, synthetic_cells, transforms, with_tsne
from gamla_core.cells.candidates import separation, silhouette
from gamla_core.cells.counts import to_sparse
from gamla_core.cells.fitting import fit_cells


def three_types(cells=120, genes=150, seed=0):
    """Type t has genes 10t to 10t + 9 raised; depth varies fourfold."""
    rng = np.random.default_rng(seed)
    kind = rng.permutation(cells) % 3
    rates = np.where(np.arange(genes) // 10 == kind[:, None], 8.0, 1.0)
    return rng.poisson(rates * rng.uniform(0.5, 2, (cells, 1))), kind


@pytest.fixture(scope="module")
def found():
    return gc.cluster_cells(three_types()[0], compare=True)


def test_the_number_of_clusters_is_estimated(found):
    assert found.n_clusters == 3
    assert agreement(three_types()[1], found.labels) == 1


def test_related_types_of_unequal_size_are_told_apart():
    counts = synthetic_cells(500, 1000, seed=3)
    result = gc.cluster_cells(counts)
    assert result.n_clusters == 6
    assert result.scores().loc["synthetic type", "with fitting"] > 0.95
    assert (np.diff(np.bincount(result.labels)) <= 0).all()


def test_noise_is_one_cluster():
    result = gc.cluster_cells(np.random.default_rng(0).poisson(2, (200, 200)))
    assert result.n_clusters == 1
    assert "No distinct groups" in result.notes[0]
    assert result.summary()["cells"].tolist() == [200]


def test_order_of_cells_and_genes_does_not_matter():
    # Forcing clusters on sparse noise leaves everything to the way that ties are broken.
    rng = np.random.default_rng(1)
    counts = rng.poisson(0.2, (150, 120))
    cells, genes = rng.permutation(150), rng.permutation(120)
    straight, shuffled = gc.cluster_cells(counts, 5), gc.cluster_cells(counts[cells][:, genes], 5)
    np.testing.assert_array_equal(shuffled.labels, straight.labels[cells])
    np.testing.assert_array_equal(shuffled.fitted, straight.fitted[cells])


@pytest.mark.parametrize("form", [sparse.csc_matrix, sparse.coo_array, pd.DataFrame, np.ndarray.tolist])
def test_every_form_of_matrix_gives_the_same(found, form):
    np.testing.assert_array_equal(gc.cluster_cells(form(three_types()[0])).labels, found.labels)


def test_the_callers_matrix_is_left_alone():
    matrix = sparse.csr_array(three_types()[0].astype(np.float32))
    matrix.data[::7] = 0
    before = matrix.copy()
    gc.cluster_cells(matrix, 3)
    np.testing.assert_array_equal(matrix.data, before.data)


def test_the_shortcuts_for_large_data_find_the_same_clusters(monkeypatch):
    monkeypatch.setattr(clustering, "_LANDMARKS", 100)
    monkeypatch.setattr(transforms, "_MOST_VALUES", 1000)
    monkeypatch.setattr(transforms, "_FEWEST_GENES", 200)
    counts, kind = three_types(300, 2000)
    counts[:, 30:] = np.random.default_rng(0).poisson(np.geomspace(0.2, 10, 1970), (300, 1970))
    kept = transforms.informative_genes(transforms.log_expression(to_sparse(counts)), np.arange(counts.shape[1]))
    assert len(kept) == 200
    assert set(range(30)) <= set(kept)
    assert agreement(kind, gc.cluster_cells(counts, 3).labels) == 1


def test_ranks_are_those_of_scipy():
    counts = three_types()[0]
    ranked = transforms.rank_expression(to_sparse(counts)).toarray()
    expected = np.sqrt(stats.rankdata(counts, axis=1) / counts.shape[1])
    np.testing.assert_allclose(ranked, expected - expected.min(axis=1, keepdims=True), atol=1e-6)


def test_distances_between_components_are_correlation_distances():
    counts = three_types(20, 60)[0]
    scores = transforms.principal_components(to_sparse(counts), 19, 0)
    np.testing.assert_allclose(cdist(scores, scores, "sqeuclidean"), 2 * (1 - np.corrcoef(counts)), atol=1e-6)


def test_fitting_follows_the_definition():
    points = np.random.default_rng(0).normal(size=(80, 4))
    order = np.argsort(cdist(points, points), axis=1)
    expected = [
        points[sorted(row[:50], key=lambda other: -len({*row[:5]} & {*order[other, :5]}))[:5]].mean(axis=0)
        for row in order
    ]
    np.testing.assert_allclose(fit_cells(points, 5), expected)


def test_fitting_tightens_the_clusters(found):
    assert silhouette_score(found.fitted, found.labels) > silhouette_score(found.unfitted, found.labels) + 0.1


def test_silhouette_is_that_of_scikit_learn():
    rng = np.random.default_rng(0)
    points, labels = rng.normal(size=(50, 3)), np.r_[rng.integers(3, size=49), 3]
    assert silhouette(cdist(points, points), labels) == pytest.approx(silhouette_score(points, labels))


def test_separation_of_the_halves_of_a_continuum():
    line = np.linspace(0, 1, 200_000)[:, None]
    assert separation(line + 5, (line[:, 0] > 0.5).astype(int)) == pytest.approx(12**0.5, rel=1e-2)


def test_markers_are_the_raised_genes(found):
    for cluster, rows in found.markers.groupby("cluster"):
        kind = three_types()[1][found.labels == cluster][0]
        assert set(rows["gene"][:10]) == {f"gene {10 * kind + place}" for place in range(1, 11)}
        assert rows["log2_fold_change"][:10].between(2.5, 4).all()


def test_empty_cells_keep_their_places_and_change_nothing(found):
    result = gc.cluster_cells(np.insert(three_types()[0], 4, 0, axis=0))
    assert result.labels[4] == -1
    assert np.isnan(result.fitted[4]).all()
    assert "Empty cells, with no counts: 1 (first: 'cell 5')" in result.notes[0]
    np.testing.assert_array_equal(np.delete(result.labels, 4), found.labels)


def test_logged_data_is_not_logged_again():
    counts, kind = three_types()
    result = gc.cluster_cells(np.log1p(counts / counts.sum(axis=1, keepdims=True) * 200), 3)
    assert "log-normalised already" in result.notes[0]
    assert agreement(kind, result.labels) == 1


@pytest.mark.parametrize(("value", "message"), [(-1, "is negative"), (np.nan, "is empty or infinite")])
def test_a_bad_value_is_named(value, message):
    counts = three_types()[0].astype(float)
    counts[6, 2] = value
    with pytest.raises(gc.InputError, match=rf"{message} \(first: 'gene 3' in 'cell 7'\)"):
        gc.cluster_cells(counts)


@pytest.mark.parametrize(
    ("counts", "clusters", "message"),
    [
        (np.ones((50, 20)), None, "10 different cells"),
        (np.zeros((50, 20)), None, "found 0 and 0"),
        (np.ones(5), None, "cells by genes"),
        ([["a", "b"]], None, "matrix of numbers"),
        (three_types()[0], 61, "from 1 to 60"),
        (three_types()[0], 2.5, "whole number"),
    ],
)
def test_unusable_input_is_refused(counts, clusters, message):
    with pytest.raises(gc.InputError, match=message):
        gc.cluster_cells(counts, clusters)


@pytest.mark.parametrize(("cells", "genes", "clusters"), [(10, 40, 5), (12, 3, 2), (30, 5, 15), (40, 40, 1)])
def test_small_inputs_give_as_many_clusters_as_asked(cells, genes, clusters):
    assert gc.cluster_cells(np.random.default_rng(0).poisson(20, (cells, genes)), clusters).n_clusters == clusters


def test_unlabelled_cells_are_not_scored():
    assert agreement(np.array(["a", "a", "b", "b", None, ""]), np.array([1, 1, 0, 0, 0, 1])) == 1


def test_pictures_keep_clusters_apart_and_survive_saving(found, tmp_path):
    drawn = with_tsne(found)
    assert silhouette_score(drawn.tsne["fitted"], found.labels) > 0.6
    drawn.save(tmp_path / "result.npz")
    loaded = CellClusters.load(tmp_path / "result.npz")
    pd.testing.assert_frame_equal(loaded.to_frame(), drawn.to_frame())
    pd.testing.assert_frame_equal(loaded.summary(), drawn.summary())
    np.testing.assert_array_equal(loaded.labels_without_fitting, drawn.labels_without_fitting)
