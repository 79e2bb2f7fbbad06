"""The floor or table under a scanned object: the plane that holds the most points."""

import numpy as np

from gamla_core.dataset import Dataset
from gamla_core.errors import InputError
from gamla_core.isolating.checks import length

_ROWS_TRIED = 10_000
_PLANES_TRIED = 1_000
# How near a point must be to vote for a plane, as a share of the scan's size.
_BAND = 0.004
_LEAST_SHARE = 0.05
_REFITS = 6
_SIGMAS = 4
_SIGMA_PER_MAD = 1.4826


def on_floor(data: Dataset, tolerance: float | None = None) -> np.ndarray:
    """tolerance: how far from the plane a row may lie; by default four times the plane's own noise."""
    centre, normal, usual = largest_plane(data.points)
    return np.abs((data.points - centre) @ normal) <= (usual if tolerance is None else length(tolerance, "tolerance"))


def largest_plane(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """A point, the normal and a tolerance, by RANSAC (Fischler and Bolles, 1981) and trimmed least squares."""
    if points.shape[1] != 3:
        raise InputError("A floor needs three columns.")
    rng = np.random.default_rng(0)
    sample = points[rng.choice(len(points), min(len(points), _ROWS_TRIED), replace=False)]
    middle = np.median(sample, axis=0)
    sample = sample - middle
    band = _BAND * float(np.linalg.norm(np.ptp(np.percentile(sample, [5, 95], axis=0), axis=0)))

    a, b, c = sample[rng.integers(len(sample), size=(3, _PLANES_TRIED))]
    normals = np.cross(b - a, c - a)
    proper = normals.any(axis=1)
    planes = zip(a[proper], normals[proper] / np.linalg.norm(normals[proper], axis=1, keepdims=True), strict=True)
    votes = (np.abs(sample @ normal - point @ normal) <= band for point, normal in planes)
    near = max(votes, key=np.count_nonzero, default=np.zeros(len(sample), bool))
    if near.mean() < _LEAST_SHARE:
        raise InputError(f"No plane holds {_LEAST_SHARE:.0%} of the rows. Remove the floor with a loop or a box.")

    for _ in range(_REFITS):
        centre = sample[near].mean(axis=0)
        normal = np.linalg.svd(sample[near] - centre, full_matrices=False).Vh[-1]
        heights = np.abs((sample - centre) @ normal)
        # The upper bound keeps the band from climbing a curved surface.
        tolerance = float(np.clip(_SIGMAS * _SIGMA_PER_MAD * np.median(heights[near]), band / 100, 4 * band))
        near = heights <= tolerance
    return middle + centre, normal, tolerance
