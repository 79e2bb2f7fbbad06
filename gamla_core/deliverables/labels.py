"""Where to put the numbers of a map's regions."""

import numpy as np

# In pixels: the places that a label may take round its point, nearest first, and the room that it needs.
_OFFSETS = np.ravel(np.array([[28], [52], [76]]) * np.exp(1j * (np.pi / 4 + np.arange(12) * np.pi / 6)))
_ROOM = 26


def label_offsets(places: np.ndarray) -> np.ndarray:
    """(K, 2) pixels from each of the `places` (K, 2) to its label, which covers no earlier label and no place."""
    points = places @ [1, 1j]
    taken = list(points)
    for point in points:
        room = np.abs((point + _OFFSETS)[:, None] - taken).min(axis=1)
        taken.append(point + _OFFSETS[room.clip(max=_ROOM).argmax()])
    offsets = np.array(taken[len(points) :]) - points
    return np.c_[offsets.real, offsets.imag]
