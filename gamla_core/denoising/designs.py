"""Tell a designed mesh, whose vertices are exact and too few to sample its faces, from a scanned one."""

import numpy as np

from gamla_core.dataset import Dataset
from gamla_core.meshes.measures import area_vectors, length, unit

# A long side, as a share of the shape's diagonal.
_LONG = 0.03
_PARALLEL_DECIMALS = 4


def is_coarse_design(data: Dataset) -> bool:
    """Whether most of the area lies in long faces that are parallel to others, which noise would not leave so."""
    if data.faces is None or data.points.shape[1] != 3:
        return False
    faces = data.faces[data.valid[data.faces].all(axis=1)]
    if not len(faces):
        return False
    corners, vectors = data.points[faces], area_vectors(data.points, faces)
    longest = length(corners - np.roll(corners, 1, axis=1)).max(axis=1)
    long = vectors[longest > _LONG * length(np.ptp(corners, axis=(0, 1)))]
    _, planes, counts = np.unique(unit(long).round(_PARALLEL_DECIMALS), axis=0, return_inverse=True, return_counts=True)
    return length(long[counts[planes] > 1]).sum() > length(vectors).sum() / 2
