"""Surfaces with known geometry, and models of them that are fitted once."""

from functools import cache

import numpy as np

import gamla_core as gc


def square(count, seed=0):
    return np.random.default_rng(seed).random((2, count))


def noisy(points, noise, seed=1):
    return points + noise * np.random.default_rng(seed).normal(size=points.shape)


def rms(values):
    return np.sqrt(np.square(values).sum() / len(values))


def saddle(u, v):
    x, y = 2 * u - 1, 2 * v - 1
    return np.c_[x, y, 0.5 * x * y]


def quadric(u, v):
    """GAMLA Eq. 5."""
    x, y = 2.5 * u - 1, 2.5 * v - 1
    return np.c_[x, y, -0.2 * x + 0.5 * x * x + 0.2 * x * y]


def holed(u, v):
    points = saddle(u, v)
    return points[np.hypot(points[:, 0], points[:, 1]) > 0.35]


def roll(u, v):
    """GAMLA Eq. 9."""
    t = 1.5 * np.pi * (1 + 2 * u)
    return np.c_[0.04 * t * np.cos(t), 0.8 * v, 0.04 * t * np.sin(t)]


def roll_unrolled(u, v):
    t = 1.5 * np.pi * (1 + 2 * u)
    return np.c_[0.02 * (t * np.hypot(1, t) + np.arcsinh(t)), 0.8 * v]


def sphere(u, v):
    """Of radius 2."""
    ring = np.sqrt(1 - (2 * v - 1) ** 2)
    return 2 * np.c_[ring * np.cos(2 * np.pi * u), ring * np.sin(2 * np.pi * u), 2 * v - 1]


def torus(u, v):
    """With radii 1 and 0.4."""
    ring = 1 + 0.4 * np.cos(2 * np.pi * v)
    return np.c_[ring * np.cos(2 * np.pi * u), ring * np.sin(2 * np.pi * u), 0.4 * np.sin(2 * np.pi * v)]


def pipe(u, v):
    """Of radius 0.5 and length 2."""
    return np.c_[0.5 * np.cos(2 * np.pi * u), 0.5 * np.sin(2 * np.pi * u), 2 * v]


def moebius(u, v):
    t, w = 2 * np.pi * u, 0.7 * (v - 0.5)
    ring = 1 + w * np.cos(t / 2)
    return np.c_[ring * np.cos(t), ring * np.sin(t), w * np.sin(t / 2)]


def two_objects(u, v):
    half = len(u) // 2
    return np.r_[sphere(u[:half], v[:half]) / 2 + 4, saddle(u[half:], v[half:])]


def cube(u, v):
    face = np.arange(len(u)) % 6
    points = np.c_[u, v, face % 2]
    return np.take_along_axis(points, (np.arange(3) + face[:, None] // 2) % 3, axis=1)


@cache
def fitted(shape, count=10_000, noise=0.0, **settings):
    return gc.Gamla(dim=2, **settings).fit(noisy(shape(*square(count)), noise))


def edge_uses(faces):
    """Directed edges, and how often each undirected one is used."""
    directed = np.stack([faces, np.roll(faces, -1, axis=1)], axis=2).reshape(-1, 2)
    return directed, np.unique(np.sort(directed, axis=1), axis=0, return_counts=True)[1]


def euler(faces):
    return len(np.unique(faces)) - len(edge_uses(faces)[1]) + len(faces)


def paint(points):
    """A smooth colour for each place, from 0 to 255."""
    return 128 + 100 * np.sin(1.5 * points)


def painted(points):
    return gc.Dataset(points, attributes=dict(zip(("red", "green", "blue"), paint(points).round().T, strict=True)))
