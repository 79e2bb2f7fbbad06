"""The five analytic surfaces of a machined part. Each is a line or a circle turned about an axis.

A primitive may be a batch, with `point` (..., 3) for points (..., N, 3), so that many are fitted at once.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from gamla_core.meshes.measures import dot, length, tangent_frames

Values = np.ndarray | float


@dataclass(frozen=True, eq=False)
class Primitive(ABC):
    """`point` lies on the unit `axis`. Distances are positive away from the axis or centre, and above a plane.

    (u, v) are lengths: u round the axis at `radius`, from the first of `frame`, and v along the profile.
    """

    point: np.ndarray
    axis: np.ndarray
    sizes: np.ndarray
    kind: ClassVar[str]
    freedoms: ClassVar[int]

    @abstractmethod
    def _profile(self, r: np.ndarray, h: np.ndarray) -> tuple[np.ndarray, Values, Values, list[Values]]:
        """At `r` from the axis and `h` along it: the distance, and its derivatives by r, by h and by each size."""

    @abstractmethod
    def _along_profile(self, r: np.ndarray, h: np.ndarray) -> np.ndarray:
        """v."""

    @abstractmethod
    def _on_profile(self, v: np.ndarray) -> tuple[Values, Values]:
        """r and h."""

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
        normals = np.asarray(by_r)[..., None] * outward + np.asarray(by_h)[..., None] * self.axis[..., None, :]
        return distances, normals, by_sizes

    def distance(self, points: np.ndarray) -> np.ndarray:
        return self._profile(*self._cylindrical(points)[:2])[0]

    def normals(self, points: np.ndarray) -> np.ndarray:
        return self.linearize(points)[1]

    def project(self, points: np.ndarray) -> np.ndarray:
        distances, normals, _ = self.linearize(points)
        return points - distances[..., None] * normals

    def encode(self, points: np.ndarray) -> np.ndarray:
        """(N, 2): the (u, v) of the closest points. u runs from -pi to pi times `radius`."""
        x, y, h = self.frame @ (points - self.point).T
        return np.c_[np.arctan2(y, x) * self.radius, self._along_profile(np.hypot(x, y), h)]

    def decode(self, coordinates: np.ndarray) -> np.ndarray:
        turn, (r, h) = coordinates[:, 0] / self.radius, self._on_profile(coordinates[:, 1])
        return self.point + np.c_[r * np.cos(turn), r * np.sin(turn), h] @ self.frame

    def scaled(self, scale: float, shift: Values = 0.0) -> Self:
        """The image under x -> scale x + shift."""
        return replace(self, point=self.point * scale + shift, sizes=self.sizes * scale)

    def _size(self, index: int) -> np.ndarray:
        return self.sizes[..., index, None]

    def _cylindrical(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        offsets, axis = points - self.point[..., None, :], self.axis[..., None, :]
        h = (offsets @ axis.mT)[..., 0]
        outward = offsets - h[..., None] * axis
        r = np.maximum(length(outward), 1e-150)
        return r, h, outward / r[..., None]


class Plane(Primitive):
    """Through `point`, with the normal `axis`. (u, v) are Cartesian."""

    kind, freedoms = "plane", 3

    @property
    def radius(self) -> float:
        return np.nan

    def _profile(self, r: np.ndarray, h: np.ndarray) -> tuple[np.ndarray, Values, Values, list[Values]]:
        return h, 0.0, 1.0, []

    def _along_profile(self, r: np.ndarray, h: np.ndarray) -> np.ndarray:
        return r

    def _on_profile(self, v: np.ndarray) -> tuple[Values, Values]:
        return v, 0.0

    def distance(self, points: np.ndarray) -> np.ndarray:
        return dot(points - self.point[..., None, :], self.axis[..., None, :])

    def encode(self, points: np.ndarray) -> np.ndarray:
        return (points - self.point) @ self.frame[:2].T

    def decode(self, coordinates: np.ndarray) -> np.ndarray:
        return self.point + coordinates @ self.frame[:2]


class Cylinder(Primitive):
    """`sizes` holds the radius."""

    kind, freedoms = "cylinder", 5

    def _profile(self, r: np.ndarray, h: np.ndarray) -> tuple[np.ndarray, Values, Values, list[Values]]:
        return r - self._size(0), 1.0, 0.0, [-1.0]

    def _along_profile(self, r: np.ndarray, h: np.ndarray) -> np.ndarray:
        return h

    def _on_profile(self, v: np.ndarray) -> tuple[Values, Values]:
        return self.radius, v


class Cone(Primitive):
    """`sizes` holds the radius at `point`, and the half angle in radians at which it widens along the axis."""

    kind, freedoms = "cone", 6

    @property
    def half_angle(self) -> float:
        return float(self.sizes[1])

    def _profile(self, r: np.ndarray, h: np.ndarray) -> tuple[np.ndarray, Values, Values, list[Values]]:
        beyond, cos, sin = r - self._size(0), np.cos(self._size(1)), np.sin(self._size(1))
        return beyond * cos - h * sin, cos, -sin, [-cos, -beyond * sin - h * cos]

    def _along_profile(self, r: np.ndarray, h: np.ndarray) -> np.ndarray:
        return (r - self.radius) * np.sin(self.half_angle) + h * np.cos(self.half_angle)

    def _on_profile(self, v: np.ndarray) -> tuple[Values, Values]:
        return self.radius + v * np.sin(self.half_angle), v * np.cos(self.half_angle)

    def scaled(self, scale: float, shift: Values = 0.0) -> Self:
        return replace(self, point=self.point * scale + shift, sizes=self.sizes * [scale, 1])


class Sphere(Primitive):
    """About `point`; `sizes` holds the radius. u and v are longitude and latitude."""

    kind, freedoms = "sphere", 4

    def _profile(self, r: np.ndarray, h: np.ndarray) -> tuple[np.ndarray, Values, Values, list[Values]]:
        reach = np.hypot(r, h)
        return reach - self._size(0), r / reach, h / reach, [-1.0]

    def _along_profile(self, r: np.ndarray, h: np.ndarray) -> np.ndarray:
        return np.arctan2(h, r) * self.radius

    def _on_profile(self, v: np.ndarray) -> tuple[Values, Values]:
        return self.radius * np.cos(v / self.radius), self.radius * np.sin(v / self.radius)


class Torus(Primitive):
    """About `point`; `sizes` holds the radii of the ring and of its tube. v starts at the outer equator."""

    kind, freedoms = "torus", 7

    @property
    def tube_radius(self) -> float:
        return float(self.sizes[1])

    def _profile(self, r: np.ndarray, h: np.ndarray) -> tuple[np.ndarray, Values, Values, list[Values]]:
        beyond = r - self._size(0)
        reach = np.maximum(np.hypot(beyond, h), 1e-150)
        return reach - self._size(1), beyond / reach, h / reach, [-beyond / reach, -1.0]

    def _along_profile(self, r: np.ndarray, h: np.ndarray) -> np.ndarray:
        return np.arctan2(h, r - self.radius) * self.tube_radius

    def _on_profile(self, v: np.ndarray) -> tuple[Values, Values]:
        turn = v / self.tube_radius
        return self.radius + self.tube_radius * np.cos(turn), self.tube_radius * np.sin(turn)


KINDS: dict[str, type[Primitive]] = {
    "plane": Plane,
    "sphere": Sphere,
    "cylinder": Cylinder,
    "cone": Cone,
    "torus": Torus,
}
