"""Find the cell size that gives the number of quads asked for."""

from collections.abc import Callable

import numpy as np

Quads = tuple[np.ndarray, np.ndarray]

_CLOSE_ENOUGH = 0.05
_TRIES = 5


def closest_count(make: Callable[[float], Quads], cell: float, wanted: float) -> Quads:
    """`make` gives vertices and quads for a cell size."""
    tries = []
    for attempt in range(_TRIES):
        tries.append(make(cell))
        ratio = len(tries[-1][1]) / wanted
        if abs(ratio - 1) < _CLOSE_ENOUGH:
            break
        # Counts come in whole rows, so later corrections are gentler.
        cell *= np.clip(ratio, 0.3, 3) ** (0.5 / (1 + attempt / 2))
    return min(tries, key=lambda made: abs(len(made[1]) - wanted))
