"""The five analytic surfaces of a machined part. Each is a line or a circle turned about an axis.

A primitive may be a batch, with `point` (..., 3) for points (..., N, 3), so that many are fitted at once.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from gamla_core.meshes.measures import length, tangent_frames

Values = np.ndarray | float


@dataclass(frozen=True, eq=False)
class Primitive(ABC):
    """`point` lies on the unit `axis`. Distances are positive away from the axis or centre, and above a plane."""

    point: np.ndarray
    axis: np.ndarray
    sizes: np.ndarray
    kind: ClassVar[str]
    freedoms: ClassVar[int]

    @abstractmethod
    def _profile(self, r: np.ndarray, h: np.ndarray) -> tuple[np.ndarray, Values, Values, list[Values]]:
        """At `r` from the axis and `h` along it: the distance, and its derivatives by r, by h and by each size."""

    @property
    def radius(self) -> float:
        """A cone's is at `point`, and a torus's is that of its tube's centre line."""
        return float(self.sizes[0])

    @property
    def frame(self) -> np.ndarray:
        """(3, 3) right-handed rows, of which the last is the axis."""
        return np.stack([*tangent_frames(self.axis), self.axis])

    def __getitem__(self, index: int | np.ndarray | None) -> Self:
        return type(self)(self.point[index], self.axis[index], self.sizes[index])

    def linearize(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, list[Values]]:
        """Signed distances, their unit gradients, and their derivatives by each of `sizes`."""
        r, h, outward = self._cylindrical(points)
        distances, by_r, by_h, by_sizes = self._profile(r, h)
        normals = outward * (by_r / r)[..., None, :] + self.axis[..., None] * np.atleast_1d(by_h)[..., None, :]
        return distances, normals.mT, by_sizes

    def distance(self, points: np.ndarray) -> np.ndarray:
        return self._profile(*self._cylindrical(points)[:2])[0]

    def normals(self, points: np.ndarray) -> np.ndarray:
        return self.linearize(points)[1]

    def project(self, points: np.ndarray) -> np.ndarray:
        distances, normals, _ = self.linearize(points)
        return points - distances[..., None] * normals

    def scaled(self, scale: float, shift: Values = 0.0) -> Self:
        """The image under x -> scale x + shift."""
        return replace(self, point=self.point * scale + shift, sizes=self.sizes * scale)

    def _size(self, index: int) -> np.ndarray:
        return self.sizes[..., index, None]

    def offsets(self, points: np.ndarray) -> np.ndarray:
        """(..., 3, N) from `point`. Arithmetic is several times quicker with the points along the last axis."""
        return np.subtract(points.mT, self.point[..., None], order="C")

    def _cylindrical(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """r, h, and the offsets (..., 3, N) from the axis."""
        outward = self.offsets(points)
        h = self.axis[..., None, :] @ outward
        outward -= self.axis[..., None] * h
        return np.maximum(length(outward.mT), 1e-150), h[..., 0, :], outward


class Plane(Primitive):
    """Through `point`, with the normal `axis`."""

    kind, freedoms = "plane", 3

    @property
    def radius(self) -> float:
        return np.nan

    def _profile(self, r: np.ndarray, h: np.ndarray) -> tuple[np.ndarray, Values, Values, list[Values]]:
        return h, 0.0, 1.0, []

    def distance(self, points: np.ndarray) -> np.ndarray:
        return (self.axis[..., None, :] @ self.offsets(points))[..., 0, :]


class Cylinder(Primitive):
    """`sizes` holds the radius."""

    kind, freedoms = "cylinder", 5

    def _profile(self, r: np.ndarray, h: np.ndarray) -> tuple[np.ndarray, Values, Values, list[Values]]:
        return r - self._size(0), 1.0, 0.0, [-1.0]


class Cone(Primitive):
    """`sizes` holds the radius at `point`, and the half angle in radians at which it widens along the axis."""

    kind, freedoms = "cone", 6

    @property
    def half_angle(self) -> float:
        return float(self.sizes[1])

    def _profile(self, r: np.ndarray, h: np.ndarray) -> tuple[np.ndarray, Values, Values, list[Values]]:
        beyond, cos, sin = r - self._size(0), np.cos(self._size(1)), np.sin(self._size(1))
        return beyond * cos - h * sin, cos, -sin, [-cos, -beyond * sin - h * cos]

    def scaled(self, scale: float, shift: Values = 0.0) -> Self:
        return replace(self, point=self.point * scale + shift, sizes=self.sizes * [scale, 1])


class Sphere(Primitive):
    """About `point`; `sizes` holds the radius."""

    kind, freedoms = "sphere", 4

    def _profile(self, r: np.ndarray, h: np.ndarray) -> tuple[np.ndarray, Values, Values, list[Values]]:
        reach = np.sqrt(r * r + h * h)
        return reach - self._size(0), r / reach, h / reach, [-1.0]


class Torus(Primitive):
    """About `point`; `sizes` holds the radii of the ring and of its tube."""

    kind, freedoms = "torus", 7

    @property
    def tube_radius(self) -> float:
        return float(self.sizes[1])

    def _profile(self, r: np.ndarray, h: np.ndarray) -> tuple[np.ndarray, Values, Values, list[Values]]:
        beyond = r - self._size(0)
        reach = np.maximum(np.sqrt(beyond * beyond + h * h), 1e-150)
        return reach - self._size(1), beyond / reach, h / reach, [-beyond / reach, -1.0]


KINDS: dict[str, type[Primitive]] = {
    "plane": Plane,
    "sphere": Sphere,
    "cylinder": Cylinder,
    "cone": Cone,
    "torus": Torus,
}
