"""How far points lie from the true shape of a generated sample."""

import numpy as np
import torch

from gamla_core import samples
from gamla_core.numerics.neighbours import NeighbourIndex

_MEASURED, _MEASURED_IMAGES = 5_000, 300
_DENSE, _DENSE_IMAGES = 300_000, 3_600


class Truth:
    """A dense, clean draw of the sample `name`, for which `is_known(name)` holds."""

    def __init__(self, name: str) -> None:
        self._images = samples.make(name, 1).image_shape is not None
        clean = samples.make(name, _DENSE_IMAGES if self._images else _DENSE, 0.0, seed=1)
        self._points, self._normals = clean.points, samples.true_normals(clean)
        self._index = NeighbourIndex(torch.from_numpy(clean.points))

    @staticmethod
    def is_known(name: str | None) -> bool:
        return name in samples.SAMPLES and samples.SAMPLES[name].noise is not None

    def error(self, points: np.ndarray) -> float:
        """The RMS distance of an even share of the points; on a surface, to the tangent plane at the nearest place."""
        points = points[:: len(points) // (_MEASURED_IMAGES if self._images else _MEASURED) + 1]
        if self._images:
            residuals = torch.cdist(torch.tensor(points), self._index.points).amin(1).numpy()
        else:
            residuals, nearest = (part[:, 0].numpy() for part in self._index.query(torch.tensor(points), 1))
            if self._normals is not None:
                residuals = np.vecdot(points - self._points[nearest], self._normals[nearest])
        return float(np.sqrt(np.mean(residuals**2)))
