"""Between a quad mesh and the texels of a square picture on it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from gamla_core.meshes.diagonals import triangle_corners
from gamla_core.meshes.measures import as_complex, corner_angles, tangential, unit
from gamla_core.meshes.texture_packing import rasterized
from gamla_core.meshes.topology import sum_by


@dataclass(frozen=True, eq=False)
class Unwrapped:
    """Triangles with one place in the picture for each vertex, so that a vertex on a seam is there several times.

    sources: (W,) the quad mesh's vertex behind each. uv: (W,) complex, in the unit square.
    """

    sources: np.ndarray
    points: np.ndarray
    normals: np.ndarray
    uv: np.ndarray
    faces: np.ndarray

    @classmethod
    def of(cls, vertices: np.ndarray, normals: np.ndarray, quads: np.ndarray, uv: np.ndarray) -> "Unwrapped":
        """`uv` is (F, 4, 2)."""
        places, place = np.unique(as_complex(uv).ravel(), return_inverse=True)
        keys, wedges = np.unique(quads.ravel().astype(np.int64) * len(places) + place, return_inverse=True)
        sources, place = np.divmod(keys, len(places))
        return cls(
            sources, vertices[sources], normals[sources], places[place], wedges[triangle_corners(quads, vertices)]
        )

    @cached_property
    def tangents(self) -> np.ndarray:
        """(W, 3) the way that u grows, weighted by angle as in MikkTSpace, which renderers use."""
        spans, steps = (values[self.faces[:, 1:]] - values[self.faces[:, :1]] for values in (self.points, self.uv))
        along = unit(spans[:, 0] * steps.imag[:, 1:] - spans[:, 1] * steps.imag[:, :1])
        spread = corner_angles(self.points, self.faces)[..., None] * along[:, None]
        return unit(tangential(sum_by(self.faces.ravel(), spread.reshape(-1, 3), len(self.points)), self.normals))


class Texels:
    """The texels that a mesh covers in a picture of `side` by `side`, each with its triangle's vertices and weights."""

    def __init__(self, mesh: Unwrapped, side: int) -> None:
        flat = mesh.uv[mesh.faces] * side
        owners = rasterized(flat, (side, side))
        rows, columns = np.nonzero(owners >= 0)
        self.uv = (columns + 1j * rows + (1 + 1j) / 2) / side
        self.corners = mesh.faces[owners[rows, columns]]
        offsets = (mesh.uv[self.corners] - self.uv[:, None]).astype(np.complex64)
        areas = (np.roll(offsets, -1, axis=1).conj() * np.roll(offsets, 1, axis=1)).imag
        # A texel's centre may lie a little outside its triangle. Beside a sliver, that must not take it far.
        weights = np.clip(areas / np.maximum(areas.sum(axis=1, keepdims=True), 1e-30), -1, 2)
        weights[weights.sum(axis=1) < 0.5] = 1
        self.weights = weights / weights.sum(axis=1, keepdims=True)
        numbers = np.zeros((side, side), dtype=np.int32)
        numbers[rows, columns] = np.arange(len(rows))
        nearest = scipy.ndimage.distance_transform_edt(owners < 0, return_distances=False, return_indices=True)
        self._nearest = numbers[tuple(nearest)][::-1]

    def blend(self, values: np.ndarray) -> np.ndarray:
        """Per-vertex `values` at the texels."""
        return np.einsum("tk,tk...->t...", self.weights, values.astype(np.float32)[self.corners])

    def picture(self, values: np.ndarray) -> np.ndarray:
        """A value a texel, laid out with the top row first. Gutters repeat the nearest, so that seams do not show."""
        return values[self._nearest]


def looked_up(picture: np.ndarray, uv: np.ndarray) -> np.ndarray:
    """The texels under complex `uv`."""
    side = len(picture)
    rows, columns = ((part * side).astype(int).clip(0, side - 1) for part in (1 - uv.imag, uv.real))
    return picture[rows, columns]
