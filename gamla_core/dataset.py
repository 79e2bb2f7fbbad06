"""What a file holds, as it was stored."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True, eq=False)
class Dataset:
    """Rows of coordinates, and what came with them.

    points: (N, n) float64 in the user's frame; rows with NaN keep their places.
    names: one a column of `points`.
    attributes: (N,) arrays that are not coordinates, such as colour, class or ID.
    faces: (F, 3) triangles, if the file was a mesh.
    image_shape: the shape of one row as a picture, if the rows are images.
    notes: plain sentences on what was skipped or assumed.
    """

    points: np.ndarray
    names: tuple[str, ...] = ()
    attributes: Mapping[str, np.ndarray] = field(default_factory=dict)
    faces: np.ndarray | None = None
    image_shape: tuple[int, ...] | None = None
    notes: tuple[str, ...] = ()
