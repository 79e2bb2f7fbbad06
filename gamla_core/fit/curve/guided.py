"""Rows in order along a rough polyline that the user gave."""

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise_distances_argmin_min

from gamla_core.errors import InputError
from gamla_core.fit.curve.polylines import Polyline, Strand, locate
from gamla_core.meshes.measures import length

_STATIONS = 600
# A band is this many times as wide as its median distance from the guide. That takes in all of an even band, and
# three standard deviations of a normal one.
_BAND = 4.5
# Of the distance between two turns.
_OWN_TURN = 0.7
# In the frame, whose unit is the rows' RMS radius.
_FARTHEST = 0.6
_FEWEST_ROWS = 5


def guide_line(guide: np.ndarray) -> Polyline:
    """Clicks cut every bend short, so a spline is laid through them. One that ends where it began is closed."""
    vertices = guide[np.r_[True, length(np.diff(guide, axis=0)) > 1e-9]]
    if len(vertices) < 2:
        raise InputError("The guide is far shorter than the data is wide: give it in the data's own unit.")
    if length(vertices[-1] - vertices[0]) > 1e-9:
        return Polyline(vertices, False).rounded()
    if len(vertices) < 4:
        raise InputError("The guide only goes out and back: drop its last point, or give a loop three points or more.")
    return Polyline(vertices[:-1], True).rounded()


def follow(line: Polyline, points: np.ndarray, extend: bool) -> tuple[Strand, Polyline]:
    """The rows of the band that `line` runs in, and the line that their places are on.

    extend: carry it on by the band's half-width, since its ends are no surer than its sides.
    """
    stations = line.at(np.linspace(0, 1, _STATIONS))
    gaps = pairwise_distances_argmin_min(stations, points[:20_000])[1]
    if np.median(gaps) > _FARTHEST:
        raise InputError("The guide lies away from the points: give it in the data's own columns and unit.")
    width = _band_width(locate([line], points[:20_000]).distance, float(np.quantile(gaps, 0.8)))
    width = min(width, max(_OWN_TURN * _between_turns(stations, line), 2 * np.median(gaps)))
    line = line.extended(width) if extend else line
    places = locate([line], points)
    rows = np.flatnonzero((places.distance <= width) & (line.closed | (places.along > 0) & (places.along < 1)))
    if len(rows) < _FEWEST_ROWS:
        raise InputError(f"Fewer than {_FEWEST_ROWS} points lie along the guide: draw it through more of them.")
    return Strand(rows, places.along[rows], line.length, line.closed), line


def _band_width(distances: np.ndarray, start: float) -> float:
    """Sigma clipping from the inside out, since most rows may belong to something else."""
    width = max(start, distances.min()) + 1e-9
    while (wider := _BAND * float(np.median(distances[distances <= width]))) > width:
        width = wider
    return width


def _between_turns(stations: np.ndarray, line: Polyline) -> float:
    """The usual distance to another turn of the line; endless unless most of it has one beside it."""
    places = np.linspace(0, line.length, len(stations))
    apart, distances = np.abs(places - places[:, None]), cdist(stations, stations)
    apart = np.minimum(apart, line.length - apart) if line.closed else apart
    return float(np.median(np.where(apart > 3 * distances, distances, np.inf).min(axis=1)))
