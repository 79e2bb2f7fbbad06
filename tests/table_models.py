"""Fits that several test files share. They train for fewer steps than a user's would."""

from functools import cache
from unittest.mock import patch

import numpy as np

import gamla_core as gc
from gamla_core import samples
from gamla_core.fit import autoencoder, distillation


def rms(values):
    return float(np.sqrt(np.square(values).sum() / len(values)))


@cache
def phenotypes(seed=0):
    with patch.object(autoencoder, "_STEPS_A_ROW", 1):
        return gc.Gamla(standardize=True, random_state=seed).fit(samples.make("controls", 1_200))


def bowl(count, seed=0):
    """A three-dimensional graph in four dimensions."""
    base = np.random.default_rng(seed).uniform(-1, 1, (count, 3))
    return np.c_[base, 0.4 * np.square(base).sum(axis=1)]


@cache
def fitted_bowl():
    with patch.object(autoencoder, "_STEPS_A_ROW", 1):
        return gc.Gamla(3).fit(bowl(800))


def blobs(count, seed=0):
    """Pictures of one spot that moves in two directions."""
    x, y = np.random.default_rng(seed).uniform(3, 8, (2, count, 1, 1))
    rows, columns = np.mgrid[:12, :12]
    return np.exp(-(np.square(rows - y) + np.square(columns - x)) / 6)


@cache
def fitted_blobs():
    with patch.object(autoencoder, "_STEPS_A_ROW", 1):
        return gc.Gamla(2).fit(blobs(300))


def brief_training(steps):
    """For the paper's recipe and compact formulas."""
    return patch.multiple(distillation, _MOST_STEPS=steps, _SAMPLES=4_000)


@cache
def paper_quadric():
    with brief_training(1_200):
        return gc.Gamla(recipe="paper", layers=(3, 3, 2, 3, 3)).fit(samples.make("quadric", 2_000))


def circle(count, radius=2.0, seed=0):
    angles = np.random.default_rng(seed).uniform(0, 2 * np.pi, count)
    return radius * np.c_[np.cos(angles), np.sin(angles)]


def helix(count, seed=0):
    turn = np.random.default_rng(seed).uniform(0, 4 * np.pi, count)
    return np.c_[np.cos(turn), np.sin(turn), turn / 2]


@cache
def fitted_circle():
    return gc.Gamla().fit(circle(800))


@cache
def fitted_helix():
    return gc.Gamla().fit(helix(800))
