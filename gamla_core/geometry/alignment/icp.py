"""Point-to-plane ICP (Chen and Medioni, 1992) with Geman-McClure weights, on many poses at once."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import scipy
from scipy.spatial.transform import Rotation

from gamla_core.geometry.alignment.voting import Oriented
from gamla_core.geometry.projection import closest_points
from gamla_core.geometry.quantities import is_design
from gamla_core.meshes.measures import dot, length, unit
from gamla_core.model.manifold import Manifold
from gamla_core.model.mesh_distance import MeshDistance

_GRID_CELLS = 300_000
_LONGEST_STEP = 0.3  # of the points' size


class Contact(NamedTuple):
    """For (..., N, 3) points: distances to the surface, heights above its tangent planes, and its normals."""

    gaps: np.ndarray
    heights: np.ndarray
    normals: np.ndarray


Surface = Callable[[np.ndarray], Contact]


def exact_surface(manifold: Manifold) -> Surface:
    """ICP needs no sign, which for a design can cost more than the distance."""
    mesh = manifold.equation

    def closest(points: np.ndarray) -> Iterable[np.ndarray]:
        if is_design(manifold) and isinstance(mesh, MeshDistance):
            location = mesh.locate(points)
            return location.blend(mesh.vertices, mesh.faces), unit(location.blend(mesh.wedge_normals, mesh.wedges))
        return (part.cpu().numpy() for part in closest_points(manifold, manifold.tensor(points)))

    def contact(points: np.ndarray) -> Contact:
        feet, normals = (part.reshape(points.shape) for part in closest(points.reshape(-1, 3)))
        return Contact(length(points - feet), dot(points - feet, normals), normals)

    return contact


class GridSurface:
    """Closest points looked up in a grid: many times quicker, and good to about a `cell`."""

    def __init__(self, samples: Oriented) -> None:
        low, sides = samples.points.min(axis=0), np.ptp(samples.points, axis=0)
        margin = 0.05 * sides.max()
        self.cell = float(((sides + 2 * margin).prod() / _GRID_CELLS) ** (1 / 3))
        self._low, self._shape = low - margin, ((sides + 2 * margin) / self.cell).astype(int) + 1
        owners = np.full(self._shape, -1)
        owners.flat[self._cells(samples.points)] = np.arange(len(samples.points))
        nearest = scipy.ndimage.distance_transform_edt(owners < 0, return_distances=False, return_indices=True)
        self._owners, self._samples = owners[tuple(nearest)].ravel(), samples

    def _cells(self, points: np.ndarray) -> np.ndarray:
        places = ((points - self._low) / self.cell).astype(np.int64)
        return np.ravel_multi_index(tuple(np.moveaxis(places, -1, 0)), tuple(self._shape), mode="clip")

    def __call__(self, points: np.ndarray) -> Contact:
        owners = self._owners[self._cells(points)]
        offsets, normals = (
            points - self._samples.points.take(owners, axis=0),
            self._samples.normals.take(owners, axis=0),
        )
        heights = dot(offsets, normals)
        return Contact(np.maximum(np.abs(heights), length(offsets) - 1.5 * self.cell), heights, normals)


def moved(poses: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(..., N, 3) for poses (..., 4, 4)."""
    return points @ poses[..., :3, :3].mT + poses[..., None, :3, 3]


def losses(gaps: np.ndarray, scale: float) -> np.ndarray:
    """From 0 on the surface to 1 far beyond `scale`."""
    return gaps**2 / (gaps**2 + scale**2)


def refined(surface: Surface, poses: np.ndarray, points: np.ndarray, scales: Iterable[float]) -> np.ndarray:
    """One step for each of the `scales`."""
    for scale in scales:
        placed = moved(poses, points)
        poses = Linearized.at(placed, surface(placed), scale).step() @ poses
    return poses


class Linearized(NamedTuple):
    """The normal equations in a twist: a turn about `centre`, times `size`, and a shift."""

    gram: np.ndarray
    gradient: np.ndarray
    centre: np.ndarray
    size: np.ndarray

    @classmethod
    def at(cls, points: np.ndarray, contact: Contact, scale: float) -> "Linearized":
        weights = (1 - losses(contact.gaps, scale)) ** 2 + 1e-300
        weights = (weights / weights.sum(axis=-1, keepdims=True))[..., None, :]
        centre = weights @ points
        offsets = points - centre
        size = np.sqrt(weights @ dot(offsets, offsets)[..., None]) + scale
        jacobian = np.concatenate([np.cross(offsets / size, contact.normals), contact.normals], axis=-1)
        weighted = jacobian.mT * weights
        return cls(weighted @ jacobian, weighted @ contact.heights[..., None], centre[..., 0, :], size[..., 0])

    def step(self) -> np.ndarray:
        """Damped, so that nothing drifts in a direction that the surface leaves open."""
        twists = -np.linalg.solve(self.gram + 1e-4 * np.eye(6), self.gradient)[..., 0]
        twists /= np.maximum(length(twists)[..., None] / (_LONGEST_STEP * self.size), 1)
        return motions(twists[..., :3] / self.size, self.centre, twists[..., 3:])


def motions(turns: np.ndarray, centres: np.ndarray, shifts: np.ndarray | float = 0.0) -> np.ndarray:
    """(..., 4, 4) that turn by rotation vectors (..., 3) about `centres`, and then shift."""
    rotations = Rotation.from_rotvec(turns.reshape(-1, 3)).as_matrix().reshape(*turns.shape, 3)
    poses = np.zeros((*turns.shape[:-1], 4, 4))
    poses[..., :3, :3], poses[..., 3, 3] = rotations, 1
    poses[..., :3, 3] = centres + shifts - dot(rotations, centres[..., None, :])
    return poses
