"""Level lines of a value given at the vertices of triangles."""

import numpy as np


def contour(faces: np.ndarray, values: np.ndarray, every: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where the values pass each multiple of `every`.

    Returns the edge (P, 2) that each point lies on, its share of the way along it, and segments (S, 2) of points.
    """
    faces = np.take_along_axis(faces, np.lexsort((faces, values[faces])), axis=1)
    bands = np.floor(values / every).astype(np.int64)[faces]
    counts = bands[:, 2] - bands[:, 0]
    face = np.repeat(np.arange(len(faces)), counts)
    level = bands[face, 0] + 1 + np.arange(len(face)) - np.repeat(np.cumsum(counts) - counts, counts)
    low, middle, high = faces[face].T
    below = level <= bands[face, 1]
    crossings = np.stack(
        [np.c_[low, high, level], np.c_[np.where(below, low, middle), np.where(below, middle, high), level]], axis=1
    )
    points, segments = np.unique(crossings.reshape(-1, 3), axis=0, return_inverse=True)
    start, end = values[points[:, :2].T]
    return points[:, :2], (points[:, 2] * every - start) / (end - start), segments.reshape(-1, 2)
