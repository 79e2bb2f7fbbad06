"""Generated inputs whose truth is known."""

from importlib import import_module
from typing import Any

import numpy as np
import trimesh

import gamla_core as gc
from gamla_core import samples
from gamla_core.dataset import COLOR_NAMES
from gamla_core.meshes.measures import unit

NOISE = 0.005


def rms(values: np.ndarray) -> float:
    """Of scalars, or of the lengths of rows."""
    return float(np.sqrt(np.square(values).sum() / len(values)))


def pebble(count: int, noise: float = 0.0, seed: int = 0) -> np.ndarray:
    """A closed, lumpy surface of radius about 1."""
    rng = np.random.default_rng(seed)
    directions = unit(rng.normal(size=(count, 3)))
    return directions * _radius(directions)[:, None] + rng.normal(0, noise, (count, 3))


def pebble_distance(points: np.ndarray) -> np.ndarray:
    """Signed, and exact to first order."""
    return _level(points) / np.linalg.norm(_slope(points), axis=1)


def pebble_normals(points: np.ndarray) -> np.ndarray:
    return unit(_slope(points))


def s_curve(count: int, noise: float = 0.0, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """A sheet bent into an S, and its true flat coordinates."""
    rng = np.random.default_rng(seed)
    along, across = rng.uniform([-1.5 * np.pi, 0], [1.5 * np.pi, 3], (count, 2)).T
    points = np.column_stack([np.sin(along), across, np.sign(along) * (np.cos(along) - 1)])
    return points + rng.normal(0, noise, points.shape), np.column_stack([along, across])


def painted(count: int) -> gc.Dataset:
    """The closed surface, in coloured stripes."""
    points = pebble(count, NOISE / 5)
    colours = (127 + 127 * np.sin(20 * points.T)).astype(np.uint8)
    return gc.Dataset(points, ("x", "y", "z"), attributes=dict(zip(COLOR_NAMES, colours, strict=True)))


def scene(count: int) -> gc.Dataset:
    """The closed surface on a floor, with 1% of the points astray."""
    rng, strays = np.random.default_rng(0), count // 100
    floor = rng.uniform([-3, -3, -1.2], [3, 3, -1.2], (count // 2 - strays, 3)) + rng.normal(
        0, NOISE, (count // 2 - strays, 3)
    )
    return gc.Dataset(np.r_[pebble(count // 2, NOISE), floor, rng.uniform(-3, 3, (strays, 3))], ("x", "y", "z"))


def bracket(splits: int = 0) -> gc.Dataset:
    """The sample, with each triangle split in four so many times."""
    data = samples.make("bracket")
    vertices, faces = data.points, data.faces
    for _ in range(splits):
        vertices, faces = trimesh.remesh.subdivide(vertices, faces)
    return gc.Dataset(vertices, data.names, faces=faces, unit=data.unit)


def bracket_scan(count: int, seed: int = 0) -> np.ndarray:
    """With 0.05 mm of noise."""
    data = bracket()
    points = trimesh.sample.sample_surface(trimesh.Trimesh(data.points, data.faces), count, seed=seed)[0]
    return np.asarray(points) + np.random.default_rng(seed).normal(0, 0.05, points.shape)


def open3d_cloud(points: np.ndarray) -> Any:
    open3d = import_module("open3d")
    return open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points))


def digits(count: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The MNIST sample in 0..1: six sevenths to fit, and the rest to judge by."""
    rows = np.random.default_rng(0).permutation(samples.make("mnist").points)[:count] / 255
    return rows[len(rows) // 7 :], rows[: len(rows) // 7]


def round_trip_error(model: "gc.Gamla", rows: np.ndarray) -> float:
    return rms(model.inverse_transform(model.transform(rows)) - rows) ** 2


def _radius(directions: np.ndarray) -> np.ndarray:
    x, y, z = directions.T
    return 1 + 0.18 * np.sin(4 * x) * np.cos(3 * y) + 0.1 * np.sin(5 * z + 2 * x) + 0.02 * np.cos(11 * y)


def _level(points: np.ndarray) -> np.ndarray:
    return np.linalg.norm(points, axis=1) - _radius(unit(points))


def _slope(points: np.ndarray) -> np.ndarray:
    return np.column_stack([_level(points + step) - _level(points - step) for step in 1e-5 * np.eye(3)]) / 2e-5
