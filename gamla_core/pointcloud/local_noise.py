"""The noise from place to place, by the residuals of a fit."""

import numpy as np
from scipy.spatial import cKDTree

_POOLED, _MOST_FEET = 40, 30_000
# In medians of the neighbours; for normal noise, nearly four standard deviations.
_OUTLYING = 5.5


def local_noise(feet: np.ndarray, residuals: np.ndarray, places: np.ndarray, codimension: int) -> np.ndarray:
    """(Q,) the standard deviation of one coordinate at `places`, from the residuals' lengths at the nearest feet."""
    step = len(feet) // _MOST_FEET + 1
    tree, residuals = cKDTree(feet[::step]), residuals[::step]
    # Many places share the answers of their nearest feet.
    sites = places if len(places) < tree.n else tree.data
    pooled = residuals[tree.query(sites, min(_POOLED, tree.n))[1]].reshape(len(sites), min(_POOLED, tree.n))
    is_usual = pooled <= _OUTLYING * np.median(pooled, axis=1, keepdims=True)
    noise = np.sqrt(np.mean(np.square(pooled), axis=1, where=is_usual) / codimension)
    return noise if sites is places else noise[tree.query(places)[1]]
