"""The known manifolds that flows run on. Points and vectors broadcast over leading axes."""

from dataclasses import dataclass

import numpy as np

from gamla_core.meshes.measures import dot, length, unit


@dataclass(frozen=True)
class Flat:
    """Euclidean space."""

    codimension = 0
    diameter = np.inf

    def exp(self, at: np.ndarray, vector: np.ndarray) -> np.ndarray:
        return at + vector

    def log(self, at: np.ndarray, points: np.ndarray) -> np.ndarray:
        return points - at

    def transport(self, vector: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        return vector

    def chord(self, distance: float) -> float:
        return distance


@dataclass(frozen=True)
class Sphere:
    """The unit sphere of any dimension; distances are in radians."""

    codimension = 1
    diameter = np.pi

    def exp(self, at: np.ndarray, vector: np.ndarray) -> np.ndarray:
        angle = length(vector)[..., None]
        return unit(np.cos(angle) * at + np.sinc(angle / np.pi) * vector)

    def log(self, at: np.ndarray, points: np.ndarray) -> np.ndarray:
        cosine = dot(at, points)[..., None]
        across = points - cosine * at
        return np.arctan2(length(across)[..., None], cosine) * unit(across)

    def transport(self, vector: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """Parallel transport along the shorter great-circle arc."""
        return vector - (dot(end, vector) / np.maximum(1 + dot(start, end), 1e-12))[..., None] * (start + end)

    def chord(self, distance: float) -> float:
        """The straight-line distance between points that far apart."""
        return 2 * np.sin(distance / 2) if distance < np.pi else np.inf


Space = Flat | Sphere


def is_globe(space: Space, coordinates: int) -> bool:
    """Whether points have a latitude and a longitude."""
    return isinstance(space, Sphere) and coordinates == 3


def frechet_mean(space: Space, points: np.ndarray) -> np.ndarray:
    """A minimum of the summed squared distances, sought from the most central point."""
    mean = points[length(points - points.mean(axis=0)).argmin()]
    for _ in range(100):
        offsets = space.log(mean, points)
        shift = offsets.mean(axis=0)
        mean = space.exp(mean, shift)
        if length(shift) <= 1e-12 * np.abs(offsets).max():
            break
    return mean


def from_degrees(latitude: np.ndarray | float, longitude: np.ndarray | float) -> np.ndarray:
    """Unit vectors, with z to the north pole and x to longitude 0."""
    north, east = np.broadcast_arrays(np.radians(latitude), np.radians(longitude))
    return np.stack([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)], axis=-1)


def to_degrees(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Latitude, and longitude from -180 to 180."""
    x, y, z = np.moveaxis(points, -1, 0)
    return np.degrees(np.arctan2(z, np.hypot(x, y))), np.degrees(np.arctan2(y, x))
