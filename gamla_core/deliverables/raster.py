"""Scattered values on a chart as a picture that is true to scale."""

from dataclasses import dataclass

import numpy as np
import scipy

_MOST_PIXELS = 400_000
# In pixels.
_BLUR = 1.0
_LEAST_REACH, _MOST_REACH = 3.0, 60.0


@dataclass(frozen=True, eq=False)
class Raster:
    """values: (rows, columns), from the lowest z2 up; NaN without data. origin: the outer corner of pixel (0, 0).

    reach: the length across which gaps were filled from the nearest row.
    """

    values: np.ndarray
    origin: np.ndarray
    pixel: float
    reach: float

    def at(self, z: np.ndarray) -> np.ndarray:
        places = (z - self.origin) / self.pixel - 0.5
        return scipy.ndimage.map_coordinates(self.values, places.T[::-1], order=0, mode="nearest")


def rasterize(z: np.ndarray, values: np.ndarray, extent: np.ndarray, area: float, reach: float) -> Raster:
    """About a row a pixel, lightly blurred and filled within `reach` of a row, so that it has no speckle or stripes."""
    origin = extent.min(axis=0)
    sides = extent.max(axis=0) - origin
    pixel = float(f"{max(area / len(z), sides.prod() / _MOST_PIXELS) ** 0.5:.2g}")
    shape = (sides / pixel).astype(int)[::-1] + 1
    places = np.ravel_multi_index(tuple(((z - origin) / pixel).astype(int).T[::-1]), tuple(shape), mode="clip")
    sums, counts = (np.bincount(places, part, shape.prod()).reshape(shape) for part in (values, np.ones(len(z))))
    # Closing fills the gaps between rows without growing the picture past the data's edge.
    reach = float(np.clip(reach / pixel, _LEAST_REACH, _MOST_REACH))
    margin = int(reach) + 1
    near = scipy.ndimage.distance_transform_edt(np.pad(counts, margin) == 0) <= reach
    covered = (scipy.ndimage.distance_transform_edt(near) > reach - 1.5)[margin:-margin, margin:-margin]
    # Normalized convolution (Knutsson and Westin, 1993). The wide kernel speaks only where the narrow one has no rows.
    sums, counts = (
        scipy.ndimage.gaussian_filter(part, _BLUR, mode="constant")
        + 0.01 * scipy.ndimage.gaussian_filter(part, reach / 2, mode="constant")
        for part in (sums, counts)
    )
    return Raster(
        np.where(covered & (counts > 0), sums / np.maximum(counts, 1e-300), np.nan), origin, pixel, reach * pixel
    )
