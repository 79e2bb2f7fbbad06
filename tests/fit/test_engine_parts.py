import numpy as np
import pytest
import torch
from scipy.interpolate import NdBSpline

from gamla_core.fit import preparation
from gamla_core.model.manifold import Frame
from gamla_core.model.spline import Spline
from gamla_core.numerics.eigen import principal_directions
from gamla_core.numerics.neighbours import NeighbourIndex


@pytest.mark.parametrize("spectrum", [(3, 2, 1), (1, 1, 1e-12), (1, 1e-9, 0), (2, 2, 2), (0, 0, 0), (1e-20, 1e-21, 0)])
def test_closed_form_eigenvectors_rebuild_the_matrix(spectrum):
    turns = torch.linalg.qr(torch.randn(300, 3, 3, generator=torch.Generator().manual_seed(0)).double()).Q
    turns[0] = torch.eye(3)
    matrices = turns * torch.tensor(spectrum).double() @ turns.mT
    values, vectors = principal_directions(matrices)
    slack = 1e-12 * spectrum[0]
    assert values.numpy() == pytest.approx(torch.linalg.eigvalsh(matrices).flip(1).numpy(), abs=slack)
    assert (vectors @ vectors.mT).numpy() == pytest.approx(np.tile(np.eye(3), (300, 1, 1)), abs=1e-12)
    assert (vectors.mT * values[:, None] @ vectors).numpy() == pytest.approx(matrices.numpy(), abs=slack)


@pytest.mark.parametrize("orders", [(0, 0), (1, 0), (0, 2), (1, 1)])
def test_the_spline_agrees_with_scipy(orders):
    rng = np.random.default_rng(0)
    weights, places = rng.normal(size=(7, 9, 3)), rng.random((50, 2)) * [2, 3] + 1
    ours = Spline(torch.from_numpy(weights), torch.ones(2).double(), 0.5)
    theirs = NdBSpline(tuple(1 + 0.5 * np.arange(-3, size + 1) for size in (7, 9)), weights, 3)
    assert ours.derivatives(torch.from_numpy(places), (orders,))[:, 0].numpy() == pytest.approx(
        theirs(places, nu=orders)
    )


def test_a_large_search_keeps_the_order_of_its_queries():
    points = torch.rand(120_000, 3, generator=torch.Generator().manual_seed(0)).double()
    distances, indices = NeighbourIndex(points).query(points, 2)
    assert torch.equal(indices[:, 0], torch.arange(len(points)))
    assert distances[:20, 1].numpy() == pytest.approx(torch.cdist(points[:20], points).kthvalue(2).values.numpy())


def test_rows_beyond_the_limit_still_steady_the_local_means(monkeypatch):
    monkeypatch.setattr(preparation, "_MOST_ROWS", 20_000)
    rng = np.random.default_rng(0)
    rows = np.c_[rng.random((160_000, 2)), rng.normal(0, 0.05, 160_000)]
    samples = preparation.shuffled_samples(rows, Frame(np.zeros(3), np.ones(3), 1.0), torch.device("cpu"), rng)
    kept = samples.points.numpy()
    assert np.array_equal(rows[samples.rows], kept)
    tiles = (kept[:, :2] * 8).astype(int) @ [8, 1]
    means = np.bincount(tiles, kept[:, 2]) / np.bincount(tiles)
    assert len(kept) > 19_000
    assert kept[:, 2].std() == pytest.approx(0.05, rel=0.02)
    assert means.std() < 0.6 * 0.05 / np.sqrt(20_000 / 64)
