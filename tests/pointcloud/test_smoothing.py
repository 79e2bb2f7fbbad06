"""Local smoothing against shapes whose distance is known in closed form."""

import numpy as np
import pytest
import torch

from gamla_core.pointcloud.noise_estimation import estimate_dimension, estimate_scales
from gamla_core.pointcloud.outliers import find_outliers
from gamla_core.pointcloud.smoothing import smooth


@pytest.fixture
def rng():
    return np.random.default_rng(3)


def sphere(rng, count, width=3):
    points = rng.normal(size=(count, width))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def noisy(rng, points, noise):
    return torch.from_numpy(points + noise * rng.normal(size=points.shape))


def box(rng, count):
    points = rng.uniform(-1, 1, (count, 3))
    return points / np.abs(points).max(1, keepdims=True)


def rms(values):
    return float(values.square().mean().sqrt())


@pytest.mark.parametrize("noise", [0.003, 0.03, 0.1])
def test_noise_and_spacing_are_estimated(rng, noise):
    found = estimate_scales(noisy(rng, sphere(rng, 20_000), noise), 2)
    assert found.noise == pytest.approx(noise, rel=0.1)
    assert found.spacing == pytest.approx((4 * np.pi / 20_000) ** 0.5, rel=0.1)
    assert found.neighbours > 100


@pytest.mark.parametrize(
    ("dim", "width", "noise"), [(1, 2, 0.05), (1, 3, 0.0), (2, 3, 0.03), (2, 12, 0.01), (3, 5, 0.01)]
)
def test_dimension_of_a_sphere(rng, dim, width, noise):
    points = np.pad(sphere(rng, 8000, dim + 1), ((0, 0), (0, width - dim - 1)))
    assert estimate_dimension(noisy(rng, points, noise)) == dim


def test_points_that_fill_space_have_no_dimension(rng):
    assert estimate_dimension(torch.from_numpy(rng.normal(size=(5000, 3)))) is None


def test_a_far_off_sphere_keeps_its_size_and_gives_normals(rng):
    origin = torch.tensor([4e5, 5e6, 100.0], dtype=torch.float64)
    result = smooth(noisy(rng, sphere(rng, 12_000), 0.05) + origin, 2)
    points = result.points - origin
    off = points.norm(dim=1) - 1
    # The noisy points lie 0.0025 outside on average, and a local mean lies further inside.
    assert abs(off.mean()) < 0.0012
    assert rms(off) < 0.12 * 0.05
    assert (result.normals * points).sum(1).abs().mean() > 0.998


def test_a_clean_cloud_with_edges_is_left_alone(rng):
    points = torch.from_numpy(box(rng, 6000))
    assert torch.equal(smooth(points, 2).points, points)
    assert not find_outliers(points, 2).any()


def test_slight_noise_does_not_round_edges(rng):
    points = smooth(noisy(rng, box(rng, 6000), 0.001), 2).points
    assert rms(points.abs().amax(1) - 1) < 0.6 * 0.001


def test_boundaries_stay_and_points_do_not_clump(rng):
    points = smooth(noisy(rng, np.c_[rng.random((10_000, 2)), np.zeros(10_000)], 0.015), 2).points
    margin = (0.5 - (points[:, :2] - 0.5).abs()).amin(1)
    assert -0.015 < margin.quantile(0.002) < 0.002
    counts = np.histogram2d(points[:, 0], points[:, 1], bins=50, range=[(0, 1), (0, 1)])[0]
    assert counts.var() < 1.25 * counts.mean()


@pytest.mark.parametrize("gap", [4, 5, 8])
def test_the_two_sides_of_a_thin_wall_stay_apart(rng, gap):
    half = gap * 0.01 / 2
    points = noisy(rng, np.c_[rng.random((10_000, 2)), rng.choice([-half, half], 10_000)], 0.01)
    assert rms(smooth(points, 2).points[:, 2].abs() - half) < 0.3 * 0.01


def test_a_wall_of_varying_thickness_is_not_taken_for_noise(rng):
    points = sphere(rng, 20_000)
    points *= 1 + rng.choice([-1, 1], (20_000, 1)) * (0.06 + 0.025 * points[:, :1])
    found = estimate_scales(noisy(rng, points, 0.02), 2)
    assert found.wall and found.noise == pytest.approx(0.02, rel=0.2)


def test_uniform_noise_is_not_taken_for_a_thin_wall(rng):
    points = torch.from_numpy(np.c_[rng.random((8000, 2)), rng.uniform(-0.03, 0.03, 8000)])
    assert rms(smooth(points, 2).points[:, 2]) < 0.003


def test_copies_of_a_point_change_nothing(rng):
    points = noisy(rng, sphere(rng, 2000, 2), 0.02)
    twice = smooth(torch.cat([points, points]), 1).points
    assert torch.equal(twice[:2000], twice[2000:])
    assert rms(twice.norm(dim=1) - 1) < 0.15 * 0.02


@pytest.mark.parametrize("noise", [0.0, 0.005])
def test_outliers_are_flagged_and_a_sparse_part_is_not(rng, noise):
    points = sphere(rng, 30_000)
    points = noisy(rng, points[(points[:, 0] > 0) | (rng.random(30_000) < 0.05)], noise)
    scattered = torch.from_numpy(rng.uniform(-1, 1, (300, 3)))
    flagged = find_outliers(torch.cat([points, scattered]), 2)
    assert flagged[-300:][(scattered.norm(dim=1) - 1).abs() > 0.08].float().mean() > 0.95
    assert flagged[:-300][points[:, 0] < 0].float().mean() < 0.02
    assert flagged[:-300].float().mean() < 0.001
