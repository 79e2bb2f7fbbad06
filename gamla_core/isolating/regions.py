"""Rows inside a box, or inside a loop that was drawn on a view of them."""

import numpy as np
from numpy.typing import ArrayLike

from gamla_core.dataset import Dataset
from gamla_core.errors import InputError
from gamla_core.isolating.checks import numbers
from gamla_core.numerics import limits


def in_box(data: Dataset, low: ArrayLike | None = None, high: ArrayLike | None = None) -> np.ndarray:
    """low, high: a bound or None for each column. The ends count as inside."""
    width = data.points.shape[1]
    rule = f"A box has a low and a high end for each of the {width} columns; an end may be left open."
    start, end = (np.nan if ends is None else numbers(ends, (width,), rule) for ends in (low, high))
    return np.logical_not(((data.points < start) | (data.points > end)).any(axis=1))


def in_loop(data: Dataset, corners: ArrayLike, view: ArrayLike | None = None) -> np.ndarray:
    """Rows at any depth behind a polygon on the screen. Without a `view`, the screen is the first two columns."""
    from matplotlib.path import Path

    width = data.points.shape[1]
    most = limits.LOOP_CORNERS.high
    rule = f"A loop has from 3 to {most:,} corners of two numbers, and its view is a 3 by {width + 1} matrix."
    loop = numbers(corners, (-1, 2), rule)
    camera = np.eye(width + 1)[[0, 1, -1]] if view is None else numbers(view, (3, width + 1), rule)
    if not limits.LOOP_CORNERS.allows(len(loop)) or not (np.isfinite(loop).all() and np.isfinite(camera).all()):
        raise InputError(rule)
    places = on_screen(data.points, camera)
    inside = ((places >= loop.min(axis=0)) & (places <= loop.max(axis=0))).all(axis=1)
    inside[inside] = Path(loop).contains_points(places[inside])
    return inside


def on_screen(points: np.ndarray, view: np.ndarray) -> np.ndarray:
    """(N, 2) places (u / w, v / w), where (u, v, w) = view @ (point, 1); NaN for what is behind the camera."""
    seen = points @ view[:, :-1].T + view[:, -1]
    return seen[:, :2] / np.where(seen[:, 2:] > 0, seen[:, 2:], np.nan)
