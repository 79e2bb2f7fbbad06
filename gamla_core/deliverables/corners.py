"""The corners of a scanned outline, which sampling rounds off, put back where its straight sides meet."""

import numpy as np

from gamla_core.meshes.measures import arc_lengths, as_complex, as_pairs

# In spacings: where a side is measured from a corner, and how far from the outline the corner may lie.
_SIDE = np.linspace(1.5, 6.5, 12)
_FARTHEST = 1.2
_LEAST_TURN = np.radians(35)
# The share of the turn by which a side may bend. On a circle, the halves of a side differ by 0.34 of it.
_MOST_BEND = 0.17


def with_sharp_corners(loop: np.ndarray, spacing: float) -> np.ndarray:
    """A closed loop (K, 2), whose vertices are about `spacing` apart."""
    arcs, points = arc_lengths(np.r_[loop, loop[:1]]) / spacing, as_complex(loop)
    around, arcs = arcs[-1], arcs[:-1]
    if around < 4 * _SIDE[-1]:
        return loop
    before, after = (np.interp(arcs[:, None] + sense * _SIDE, arcs, points, period=around) for sense in (-1, 1))
    back, ahead = _heading(before), _heading(after)
    turns = np.abs(np.angle(-ahead / back))
    bends = np.max(
        [np.abs(np.angle(np.divide(*map(_heading, np.hsplit(side, 2))))) for side in (before, after)], axis=0
    )
    reach = ((after - before).mean(axis=1) * ahead.conj()).imag / ((back * ahead.conj()).imag + 1e-300)
    corners = before.mean(axis=1) + reach * back
    is_corner = (turns > _LEAST_TURN) & (bends < _MOST_BEND * turns) & (np.abs(corners - points) < _FARTHEST * spacing)
    kept, is_free = np.ones(len(loop), dtype=bool), is_corner
    while is_free.any():
        best = np.where(is_free, bends / (turns + 1e-300), np.inf).argmin()
        apart = np.abs((arcs - arcs[best] + around / 2) % around - around / 2)
        kept, is_free = kept & (apart > _SIDE[0]), is_free & (apart > _SIDE.mean())
        points[best], kept[best] = corners[best], True
    return as_pairs(points[kept])


def _heading(runs: np.ndarray) -> np.ndarray:
    """The least-squares direction of each row of evenly spaced complex points."""
    slopes = runs @ np.linspace(-1, 1, runs.shape[1])
    return slopes / (np.abs(slopes) + 1e-300)
