"""Synthetic points on the globe."""

import numpy as np

from gamla_core.dataset import Dataset


def synthetic_bands(count: int = 1200, seed: int = 0) -> Dataset:
    """Latitude and longitude of two labelled, noisy, winding bands."""
    rng = np.random.default_rng(seed)
    north = rng.random(count) < 0.5
    along = rng.uniform(-55, 55, count)
    latitude = np.where(north, 22, 0) + 13 * np.sin(np.radians(3.6 * along + np.where(north, 0, 20)))
    points = np.column_stack([latitude, along - 30]) + rng.normal(0, 1.8, (count, 2))
    band = np.where(north, "north", "south").astype(object)
    note = "These points are synthetic: drawn from a random model, not measured."
    return Dataset(points, ("latitude", "longitude"), {"band": band}, notes=(note,), label_column="band")
