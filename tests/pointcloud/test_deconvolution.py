"""Thin walls and tubes under noise as deep as they are thick, and the kinds of noise that only look like them."""

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

import gamla_core as gc
from gamla_core import denoising
from gamla_core.pointcloud.noise_estimation import estimate_scales
from gamla_core.pointcloud.shape_prior import WEIGHTS, trained_prior
from training import shape_prior as training


@pytest.fixture
def rng():
    return np.random.default_rng(5)


def slab(rng, count, half):
    """Points of a closed box with these half sides."""
    axes = rng.choice(3, count, p=(1 / half) / (1 / half).sum())
    points = rng.uniform(-1, 1, (count, 3))
    points[np.arange(count), axes] = rng.choice([-1, 1], count)
    return points * half


def ball(rng, count, radius):
    points = rng.normal(size=(count, 3))
    return radius * points / np.linalg.norm(points, axis=1, keepdims=True)


def test_a_wall_keeps_its_thickness(rng):
    half, turn = np.array([18, 14, 1.25]), Rotation.random(rng=rng).as_matrix()
    points = slab(rng, 10_000, half) + rng.normal(size=(10_000, 3))
    result = denoising.run(0.01 * points @ turn + 4e5, dim=2)
    moved = np.abs(100 * (result.points - 4e5) @ turn.T)
    heights = moved[(moved[:, :2] < half[:2] - 3).all(1), 2]
    assert result.noise == pytest.approx(0.01, rel=0.1)
    assert heights.mean() == pytest.approx(1.25, abs=0.12)
    assert heights.std() < 0.2


def test_a_tube_keeps_its_radius(rng):
    around, tube = rng.uniform(0, 2 * np.pi, (2, 6000))
    ring = 25 + 2 * np.cos(tube)
    points = np.c_[ring * np.cos(around), ring * np.sin(around), 2 * np.sin(tube)] + rng.normal(size=(6000, 3))
    moved = gc.denoise(points, dim=2)
    radii = np.hypot(np.hypot(moved[:, 0], moved[:, 1]) - 25, moved[:, 2])
    assert radii.mean() == pytest.approx(2, abs=0.12)
    assert radii.std() < 0.2


def test_a_small_ball_keeps_its_radius(rng):
    radii = np.linalg.norm(gc.denoise(ball(rng, 3000, 6) + rng.normal(size=(3000, 3)), dim=2), axis=1)
    # The noisy points lie 0.17 outside on average.
    assert radii.mean() == pytest.approx(6, abs=0.06)
    assert radii.std() < 0.15


def test_a_fit_has_both_sides_of_a_wall(rng):
    half = np.array([16, 12, 1.6])
    model = gc.Gamla(dim=2, random_state=0).fit(slab(rng, 6000, half) + rng.normal(size=(6000, 3)))
    assert model.volume_ == pytest.approx(8 * half.prod(), rel=0.12)


@pytest.mark.parametrize("kind", ["uniform", "uneven"])
def test_other_noise_is_not_taken_for_walls(rng, kind):
    points = ball(rng, 12_000, 22)
    uneven = rng.normal(size=points.shape) * 1.5 ** (points[:, :1] / 22)
    noise = rng.uniform(-(3**0.5), 3**0.5, points.shape) if kind == "uniform" else uneven
    scales = estimate_scales(torch.from_numpy(points + noise), 2)
    assert not scales.is_normal
    assert scales.noise == pytest.approx(1, rel=0.15)


def test_the_training_script_learns_what_the_shipped_prior_knows(rng):
    torch.manual_seed(0)
    prior, view = training.untrained(), training.random_view(training.random_scene(rng), rng)
    optimizer, losses = training.Soap(prior.parameters()), []
    for _ in range(3):
        losses.append(training.losses(prior, view)[0])
        training.losses(prior, view).sum().backward()
        optimizer.step(1e-4)
    assert losses[-1] < losses[0]
    assert training.losses(trained_prior(torch.device("cpu")), view)[0] < 0.85 * losses[0]
    assert WEIGHTS.stat().st_size < 2e6
