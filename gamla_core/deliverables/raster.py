"""Scattered values on a chart as a picture that is true to scale."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

_MOST_PIXELS = 400_000
_BLUR = 1.0  # pixels
_FILLED = 3.0  # pixels from the nearest row


@dataclass(frozen=True, eq=False)
class Raster:
    """values: (rows, columns), from the lowest z2 up; NaN without data. origin: the outer corner of pixel (0, 0)."""

    values: np.ndarray
    origin: np.ndarray
    pixel: float

    def at(self, z: np.ndarray) -> np.ndarray:
        places = (z - self.origin) / self.pixel - 0.5
        return ndimage.map_coordinates(self.values, places.T[::-1], order=0, mode="nearest")


def rasterize(z: np.ndarray, values: np.ndarray, extent: np.ndarray, area: float) -> Raster:
    """About a row a pixel, lightly blurred, so that neither gaps nor single rows speckle it."""
    origin = extent.min(axis=0)
    sides = extent.max(axis=0) - origin
    pixel = float(f"{max(area / len(z), sides.prod() / _MOST_PIXELS) ** 0.5:.2g}")
    shape = (sides / pixel).astype(int)[::-1] + 1
    places = np.ravel_multi_index(tuple(((z - origin) / pixel).astype(int).T[::-1]), tuple(shape), mode="clip")
    sums, counts = (np.bincount(places, part, shape.prod()).reshape(shape) for part in (values, np.ones(len(z))))
    # Closing fills the gaps between rows without growing the picture past the data's edge.
    reach = int(_FILLED) + 1
    near = ndimage.distance_transform_edt(np.pad(counts, reach) == 0) <= _FILLED
    covered = (ndimage.distance_transform_edt(near) > _FILLED - 1.5)[reach:-reach, reach:-reach]
    sums, counts = (ndimage.gaussian_filter(part, _BLUR, mode="constant") for part in (sums, counts))
    return Raster(np.where(covered & (counts > 0), sums / np.maximum(counts, 1e-300), np.nan), origin, pixel)
