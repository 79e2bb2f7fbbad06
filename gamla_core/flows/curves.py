"""Traced curves, and their forms for figures and files."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, replace

import numpy as np
import pandas as pd

from gamla_core.flows.spaces import Space, Sphere, is_globe, to_degrees
from gamla_core.meshes.measures import length
from gamla_core.shape import Shape

_EARTH_RADIUS_KM = 6371


@dataclass(frozen=True, eq=False)
class Curve:
    """points: (K, n), in order; a closed curve ends with its first point."""

    name: str
    points: np.ndarray
    space: Space

    @property
    def closed(self) -> bool:
        return len(self.points) > 2 and bool((self.points[0] == self.points[-1]).all())

    @property
    def along(self) -> np.ndarray:
        """(K,) arc length from the first point."""
        return np.r_[0, np.cumsum(length(self.space.log(self.points[:-1], self.points[1:])))]

    @property
    def length(self) -> float:
        return float(self.along[-1])


@dataclass(frozen=True, eq=False)
class Traced:
    """Curves found at `scale`, which is in radians on the sphere and in the data's units in flat space.

    start: (n,) the point that a flow or rays were traced from.
    """

    curves: tuple[Curve, ...]
    scale: float
    names: tuple[str, ...]
    notes: tuple[str, ...]
    _: KW_ONLY
    start: np.ndarray | None = None
    unit: str | None = None
    crs: str | None = None

    @property
    def space(self) -> Space:
        return self.curves[0].space

    @property
    def on_globe(self) -> bool:
        return is_globe(self.space, len(self.names))

    def distance_text(self, distance: float) -> str:
        """A length with its unit."""
        if not np.isfinite(distance):
            return "infinite"
        if self.on_globe:
            return f"{distance:.3g} rad ({distance * _EARTH_RADIUS_KM:,.{0 if distance > 2e-3 else 3}f} km on Earth)"
        return f"{distance:.4g} {'rad' if isinstance(self.space, Sphere) else self.unit or ''}".strip()

    def summary(self) -> dict[str, str]:
        """The main figures, as text."""
        longest = max(self.curves, key=lambda curve: curve.length)
        return {
            "Space": "sphere" if isinstance(self.space, Sphere) else "flat",
            "Scale": self.distance_text(self.scale),
            "Length" if len(self.curves) == 1 else "Longest ray": self.distance_text(longest.length)
            + (", closed" if longest.closed else ""),
        }

    def to_frame(self) -> pd.DataFrame:
        """A row a point: its curve, arc length, coordinates and, on the globe, latitude and longitude."""
        points = np.vstack([curve.points for curve in self.curves])
        names = np.repeat([curve.name for curve in self.curves], [len(curve.points) for curve in self.curves])
        parts = [
            pd.DataFrame({"curve": names, "along": np.concatenate([curve.along for curve in self.curves])}),
            pd.DataFrame(points, columns=list(self.names)),
        ]
        if self.on_globe:
            parts.append(pd.DataFrame(np.column_stack(to_degrees(points)), columns=["latitude", "longitude"]))
        return pd.concat(parts, axis=1)

    def to_shape(self) -> Shape:
        lines = polylines(curve.points for curve in self.curves)
        return replace(lines, unit=self.unit, crs=self.crs, settings={"scale": self.scale})


def polylines(lines: Iterable[np.ndarray]) -> Shape:
    """Segments that join the points of each line in order."""
    lines = list(lines)
    ends = np.cumsum([len(line) for line in lines])
    first = np.delete(np.arange(ends[-1]), ends - 1)
    return Shape(np.vstack(lines), np.column_stack([first, first + 1]))
