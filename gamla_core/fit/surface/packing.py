"""Turn charts square to their axes and pack them on shelves, first fit by decreasing height.

Coordinates are complex numbers.
"""

import numpy as np
from scipy.spatial import ConvexHull

from gamla_core.meshes.measures import as_pairs

# The decoder's cell, in control mesh spacings. A unit reaches two cells each way, so gutters keep charts apart.
DECODER_CELL = 1.6
SPLINE_GUTTER = 6 * DECODER_CELL


def pack(flats: list[np.ndarray], gutter: float) -> list[np.ndarray]:
    flats = [flat - complex(flat.real.min(), flat.imag.min()) for flat in flats]
    boxes = np.array([as_pairs(flat).max(axis=0) for flat in flats]) + gutter
    width = max(boxes[:, 0].max(), 1.25 * np.sqrt(boxes.prod(axis=1).sum()))
    shelves: list[complex] = []
    top = 0.0
    for index in np.argsort(-boxes[:, 1], kind="stable"):
        shelf = next((i for i, end in enumerate(shelves) if end.real + boxes[index, 0] <= width), len(shelves))
        if shelf == len(shelves):
            shelves.append(1j * top)
            top += boxes[index, 1]
        flats[index] = flats[index] + shelves[shelf]
        shelves[shelf] += boxes[index, 0]
    return flats


def squared(flat: np.ndarray, place: np.ndarray) -> np.ndarray:
    """In its smallest bounding rectangle, long side first, growing with the axis of space that it follows most."""
    hull = flat[ConvexHull(as_pairs(flat), qhull_options="QJ").vertices]
    # That rectangle has a side along an edge of the hull (Freeman and Shapira, 1975).
    turns = np.exp(-1j * (np.angle(hull - np.roll(hull, 1)) + [[0], [np.pi / 2]])).ravel()
    widths = np.ptp((turns[:, None] * hull).real, axis=1)
    heights = np.roll(widths, len(widths) // 2)
    flat = flat * turns[np.where(widths >= heights, widths * heights, np.inf).argmin()]
    trend = (flat.real - flat.real.mean()) @ place
    return flat * (-1 if trend[np.abs(trend).argmax()] < 0 else 1)
