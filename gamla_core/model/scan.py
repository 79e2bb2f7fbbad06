"""The measurements that a texture is baked from."""

from dataclasses import dataclass, replace

import numpy as np

from gamla_core.dataset import Dataset
from gamla_core.errors import InputError

_MOST_KEPT = 1_000_000


@dataclass(frozen=True, eq=False)
class Scan:
    """points: (N, 3) float32, in the model's frame. colors: (N, 3) uint8. faces: (F, 3), if it is a mesh."""

    points: np.ndarray
    colors: np.ndarray | None
    faces: np.ndarray | None

    @classmethod
    def of(cls, data: Dataset, points: np.ndarray) -> "Scan":
        """`points` are the rows in the model's frame. One colour throughout is filler, as in many LAS files."""
        data = replace(data, points=points).take((np.abs(points) <= np.finfo(np.float32).max).all(axis=1))
        if not len(data):
            raise InputError("The scan for the texture has no row with all three coordinates.")
        colors = data.colors()
        is_coloured = colors is not None and bool((colors != colors[0]).any())
        return cls(data.points.astype(np.float32), colors if is_coloured else None, data.faces)

    def to_keep(self) -> "Scan | None":
        """What a model holds, so that it can be textured without its data: a sample of the coloured points."""
        if self.colors is None:
            return None
        if len(self.points) <= _MOST_KEPT:
            return self
        rows = np.sort(np.random.default_rng(0).choice(len(self.points), _MOST_KEPT, replace=False))
        return Scan(self.points[rows], self.colors[rows], None)
