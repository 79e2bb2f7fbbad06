"""From a user's rows to points of a space."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gamla_core.dataset import Dataset, default_names
from gamla_core.errors import InputError
from gamla_core.flows.spaces import Flat, Space, Sphere, from_degrees, is_globe
from gamla_core.meshes.measures import length, unit

SPACES = ("auto", "sphere", "flat")
_LATITUDE = re.compile(r"(decimal|.*[\W_])?lat(itude)?([\W_].*)?", re.IGNORECASE)
_LONGITUDE = re.compile(r"(decimal|.*[\W_])?(lon|long|lng|longitude)([\W_].*)?", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Located:
    """points: (N, n) in `space`, with NaN rows in their places. names: one a column. source: as given."""

    points: np.ndarray
    space: Space
    names: tuple[str, ...]
    source: Dataset

    @property
    def valid(self) -> np.ndarray:
        return np.isfinite(self.points).all(axis=1)

    @property
    def on_globe(self) -> bool:
        return is_globe(self.space, len(self.names))

    @property
    def frame(self) -> dict[str, Any]:
        """The unit and the reference system of `points`, which have none on the sphere."""
        return {"unit": self.source.unit, "crs": self.source.crs} if isinstance(self.space, Flat) else {}


def locate(source: Any, space: str = "auto") -> Located:
    """Place an array, DataFrame or Dataset.

    "auto" takes columns named latitude and longitude, and unit vectors, to be on the sphere. "sphere" also
    reads two columns as latitude and longitude in degrees, and scales longer rows to unit length.
    """
    if isinstance(source, Located):
        return source
    if space not in SPACES:
        raise InputError(f"The space must be auto, sphere or flat, not '{space}'.")
    data = _as_dataset(source)
    points, names = data.points, data.column_names
    if space != "flat" and (degrees := degree_columns(names)):
        return _on_globe(data, *map(data.column, degrees))
    if points.shape[1] < 2:
        raise InputError("A flow needs at least two coordinates a row; found one.")
    radii = length(points)
    known = radii[np.isfinite(radii)]
    if space == "flat" or (space == "auto" and not (points.shape[1] > 2 and np.allclose(known, 1, atol=2e-3))):
        return Located(points, Flat(), names, data)
    if points.shape[1] == 2:
        return _on_globe(data, *points.T)
    if (radii == 0).any():
        raise InputError(f"Row {data.rows[(radii == 0).argmax()]} is all zeros, which is no direction on the sphere.")
    return Located(unit(points), Sphere(), names, data)


def locate_like(source: Any, space: Space, names: tuple[str, ...], length_unit: str | None = None) -> np.ndarray:
    """New rows in the space, columns and unit of earlier ones."""
    data = _as_dataset(source)
    if isinstance(space, Flat) and data.names:
        data = data.aligned_to(names).in_unit(length_unit)
    points = locate(data, "flat" if isinstance(space, Flat) else "sphere").points
    if points.shape[1] != len(names):
        raise InputError(f"Expected {len(names)} coordinates a point, as in the data; found {points.shape[1]}.")
    return points


def degree_columns(names: Sequence[str]) -> list[str]:
    """The names of latitude and longitude, or none if either is missing."""
    # The shortest match is the coordinate itself, not "latitude_error".
    matches = [min(filter(rule.fullmatch, names), key=len, default="") for rule in (_LATITUDE, _LONGITUDE)]
    return matches if all(matches) else []


def _as_dataset(source: Any) -> Dataset:
    if isinstance(source, Dataset):
        return source
    names: tuple[str, ...] = ()
    if isinstance(source, pd.DataFrame):
        source = source.select_dtypes("number")
        names = tuple(map(str, source.columns))
    try:
        points = np.atleast_2d(np.asarray(source, dtype=np.float64))
    except (TypeError, ValueError) as error:
        raise InputError(f"The points must be rows of numbers ({error}).") from error
    if points.ndim != 2 or not points.size:
        raise InputError(f"The points must be rows of numbers; their shape is {points.shape}.")
    return Dataset(points, names)


def _on_globe(data: Dataset, latitude: np.ndarray, longitude: np.ndarray) -> Located:
    for name, values, limit in (("latitude", latitude, 90), ("longitude", longitude, 360)):
        if (beyond := np.abs(values) > limit).any():
            row = int(beyond.argmax())
            raise InputError(
                f"Row {data.rows[row]} has {name} {values[row]:g}, beyond {limit} degrees. "
                "Give latitude first and longitude second, or choose the flat space."
            )
    return Located(from_degrees(latitude.astype(float), longitude.astype(float)), Sphere(), default_names(3), data)
