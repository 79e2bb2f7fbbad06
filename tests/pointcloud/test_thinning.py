import numpy as np
import pytest
import torch
from scipy.spatial import cKDTree
from scipy.spatial.distance import pdist

from gamla_core.numerics.ordering import morton_order
from gamla_core.pointcloud.noise_estimation import robust_noise
from gamla_core.pointcloud.thinning import even_sample, poisson_disc


def test_a_poisson_disc_sample_is_apart_and_leaves_no_room():
    points = np.random.default_rng(0).random((3_000, 2))
    chosen = points[poisson_disc(cKDTree(points), 0.05)]
    assert pdist(chosen).min() > 0.05 >= cKDTree(chosen).query(points)[0].max()


def test_an_even_sample_thins_the_dense_half_more():
    rng = np.random.default_rng(0)
    points = np.c_[rng.random((40_000, 2)), np.zeros(40_000)]
    points[:, 0] = (points[:, 0] + (rng.random(40_000) < 0.1)) / 2
    kept = points[even_sample(torch.from_numpy(points), 4_000, rng)]
    assert len(kept) == pytest.approx(4_000, rel=0.05)
    assert (kept[:, 0] > 0.5).mean() == pytest.approx(0.5, abs=0.05)


def test_morton_order_draws_zs():
    cells = torch.cartesian_prod(torch.arange(4), torch.arange(4)).double()
    x, y = cells[morton_order(cells, 2)].long().T
    assert (x + 4 * y).tolist() == [0, 1, 4, 5, 2, 3, 6, 7, 8, 9, 12, 13, 10, 11, 14, 15]


@pytest.mark.parametrize(("freedom", "quantile"), [(1, 0.5), (5, 0.4)])
def test_the_noise_is_found_beside_outliers(freedom, quantile):
    lengths = np.linalg.norm(np.random.default_rng(0).normal(0, 0.3, (20_000, freedom)), axis=1)
    lengths[:200] = 100
    assert robust_noise(lengths, freedom, quantile) == pytest.approx(0.3, rel=0.04)
