import numpy as np
import pytest
import torch
from sklearn.datasets import load_digits, load_iris, load_wine

import gamla_core as gc
from gamla_core import samples
from gamla_core.fit.curve import forms_curve

DOWN, ACROSS = np.mgrid[-1:1:24j, -1:1:24j]


def spots(across, down, brightness=1.0):
    return brightness * np.exp(-((ACROSS[..., None] - across) ** 2 + (DOWN[..., None] - down) ** 2) / 0.03)


def turntable(degrees, back=0.0):
    """Glowing balls that turn about the upright axis. With `back`, a copy that bright stands half a turn on."""
    radii, phases, heights = np.random.default_rng(0).uniform([0.2, 0, -0.7], [0.7, 2 * np.pi, 0.7], (8, 3)).T
    sideways = radii * np.cos(phases + np.radians(degrees)[:, None])
    return np.array([(spots(each, heights) + spots(-each, heights, back)).sum(axis=2) for each in sideways])


def fitted_shuffled(pictures):
    return gc.Gamla().fit(np.random.default_rng(1).permutation(pictures))


@pytest.mark.parametrize("back", [0.0, 0.85])
def test_shuffled_pictures_of_a_turn_close_in_their_true_order(back):
    pictures = turntable(np.arange(0, 360, 6), back)
    model = fitted_shuffled(pictures)
    assert (model.dim_, model.report_.closed, model.report_.verdict) == (1, 1, "good")
    assert set(np.diff(np.argsort(model.transform(pictures)[:, 0])) % 60) in ({1}, {59})


def test_pictures_whose_noise_outweighs_their_shape_still_close():
    model = fitted_shuffled(samples.make("rotating-shape", 300, noise=0.4).points)
    assert (model.dim_, model.report_.closed, model.report_.verdict) == (1, 1, "good")


def test_half_a_turn_stays_open_and_its_path_shows_the_turn():
    model, truth = fitted_shuffled(turntable(np.arange(0, 180, 6))), turntable(np.arange(30, 120.1, 0.25))
    assert (model.dim_, model.report_.closed) == (1, 0)
    path, truth = model.interpolate(truth[0], truth[-1], 11), truth.reshape(len(truth), -1)
    blend = np.linalg.norm(truth - (truth[0] + truth[-1]) / 2, axis=1).min()
    assert np.linalg.norm(path[:, None] - truth, axis=2).min(axis=1).max() < 0.03 * blend
    # The curve runs through every picture, yet those between them are no anomalies, and another object is one.
    assert (model.predict(turntable(np.arange(3, 170, 6))) == 1).all()
    assert (model.predict(turntable(np.arange(3, 170, 6), back=1.0)) == -1).all()


@pytest.mark.parametrize(
    "rows",
    [
        load_digits().data[:72],
        load_digits(n_class=1).data,
        np.unique(load_iris().data, axis=0),
        load_wine().data,
        np.array([spots(x, y).ravel() for x in np.linspace(-0.3, 0.3, 12) for y in np.linspace(-0.2, 0.2, 6)]),
    ],
)
def test_digits_tables_and_a_grid_of_poses_are_no_curves(rows):
    assert not forms_curve(torch.from_numpy(np.random.default_rng(0).permutation(rows - rows.mean(axis=0))))
