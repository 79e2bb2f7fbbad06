"""Where rows of any width are drawn."""

import numpy as np

from gamla_core.dataset import Dataset
from gamla_core.figures.coloring import sample_rows
from gamla_core.figures.scene import Scene

# The axes are found from a sample of at most so many rows, and so many values.
_MOST_ROWS, _MOST_VALUES = 500, 5_000_000


class Space:
    """A data set's own coordinates or, beyond three columns, its first three principal components."""

    def __init__(self, data: Dataset) -> None:
        self.data, self.is_projected = data, data.points.shape[1] > 3
        self.names, self.unit = data.column_names, data.unit
        if self.is_projected:
            seen = data.points[sample_rows(len(data), min(_MOST_ROWS, _MOST_VALUES // data.points.shape[1] + 3))]
            self._centre, spread = np.nanmean(seen, axis=0), np.nanstd(seen, axis=0)
            scale = np.where(spread > 0, spread, 1) if data.kind == "measurements" else 1
            standard = np.nan_to_num((seen - self._centre) / scale)
            axes = np.linalg.svd(standard, full_matrices=False).Vh[:3] / scale
            # Two rows have only two axes.
            self._axes = np.pad(axes, ((0, 3 - len(axes)), (0, 0))).T
            self.names, self.unit = ("PC 1", "PC 2", "PC 3"), None
        self.places = self(data.points)

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """The places of rows (..., n)."""
        return points @ self._axes - self._centre @ self._axes if self.is_projected else points

    def scene(self, margin: float = 0.03) -> Scene:
        """An empty scene round the data set's `places`."""
        true_aspect = self.is_projected or self.data.kind == "coordinates"
        return Scene(self.places, self.names, self.unit, margin=margin, true_aspect=true_aspect)
