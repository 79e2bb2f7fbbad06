"""An edge for each chain of the borders, made once for both of its faces."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicHermiteSpline
from scipy.ndimage import gaussian_filter1d

from gamla_core.cad.borders import Chain
from gamla_core.cad.curves import Curve, line_or_circle, onto, spline_through
from gamla_core.cad.target import Target
from gamla_core.geometry.primitives.surfaces import Primitive
from gamla_core.meshes.measures import arc_lengths, length, tangential, unit

_SAMPLES_A_SEGMENT, _FEWEST_SAMPLES = 4, 8
# In tolerances: how far a curve may stray from the border, or one that is held; and off a primitive in any case.
_STRAY, _HELD, _SNUG = 0.2, 0.01, 0.005
# In steps between samples.
_LEAST_SPAN = 1.3


@dataclass(frozen=True, eq=False)
class Edge:
    """`curve` runs between the corners `start` and `end`, which are vertices of the mesh.

    points: (N, 3) on the curve, at a spline's `parameters`. places: (N,) where along the chain, in its segments.
    normals: (N, 3) that both faces should have there, if they meet smoothly and one of them is free-form.
    """

    start: int
    end: int
    curve: Curve
    points: np.ndarray
    parameters: np.ndarray
    places: np.ndarray
    normals: np.ndarray | None = None


def fitted_edge(
    target: Target, path: np.ndarray, ends: np.ndarray, chain: Chain, beside: Sequence[Primitive | None], is_held: bool
) -> Edge:
    """Along the chain's `path`, between `ends`, and on the primitives `beside` it, where None is a free-form face.

    Beside a free-form face it is always a spline, whose parameter that face's trimming curve can share.
    If it `is_held`, it keeps closely to the path, even where that leaves the primitives.
    """
    primitives, is_free_form = [each for each in beside if each], None in beside
    ways = arc_lengths(path)
    counts = np.maximum(np.ceil(np.diff(ways) / target.step), _SAMPLES_A_SEGMENT).astype(int)
    counts = np.maximum(counts, -(-_FEWEST_SAMPLES // len(counts)))
    places = np.r_[np.concatenate([at + np.arange(count) / count for at, count in enumerate(counts)]), len(counts)]
    parameters, points = np.interp(places, np.arange(len(path)), ways), between(path, places)
    if target.is_coarse and not (is_held and primitives):
        points = CubicHermiteSpline(ways, path, _tangents(path))(parameters)
    normals = None
    if chain.is_smooth and not primitives:
        # At a rough spot the closest points and their normals jump about, and no face could follow them.
        feet, normals = target.nearest(points)
        moves, normals = gaussian_filter1d([feet - points, normals], _SAMPLES_A_SEGMENT / 3, axis=1)
        points = points if is_held else points + moves
    elif chain.is_smooth and is_free_form:
        normals = primitives[0].normals(points)
    if not is_held:
        points = onto(primitives, _with_ends(points, parameters, ends))
    points = _with_ends(points, parameters, ends)
    stray = (_HELD if is_held and primitives else _STRAY) * target.tolerance
    gaps = [max(1.5 * np.abs(each.distance(points)).max(), _SNUG * target.tolerance) for each in primitives]

    def excess(curve: np.ndarray) -> np.ndarray:
        off = [np.abs(each.distance(curve)) / gap for each, gap in zip(primitives, gaps, strict=True)]
        return np.max([length(curve - points) / stray, *off], axis=0)

    start, end = chain.vertices[[0, -1]].tolist()
    if not is_free_form and (simple := line_or_circle(points, excess)):
        return Edge(start, end, *simple, parameters, places)
    # Between two B-splines it is smoother than either, so that both can follow it closely.
    is_smoothed = not primitives and len(chain.regions) == 2 and chain.is_smooth and target.is_coarse
    curve = spline_through(parameters, points, excess, _LEAST_SPAN * target.step * is_smoothed)
    if is_free_form:
        finer = np.linspace(0, len(places) - 1, 2 * len(places) - 1)
        places, parameters = between(np.c_[places, parameters], finer).T
        if normals is not None:
            normals = unit(tangential(between(normals, finer), unit(curve(parameters, 1))))
    return Edge(start, end, curve, curve(parameters), parameters, places, normals)


def between(path: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The points at `places` along a polyline, counted in its segments."""
    return np.column_stack([np.interp(places, np.arange(len(path)), column) for column in path.T])


def _tangents(path: np.ndarray) -> np.ndarray:
    """The longer segment has the say, so that a straight run stays straight beside a tight bend."""
    is_closed = (path[0] == path[-1]).all()
    padded = np.r_[path[[-2 if is_closed else 0]], path, path[[1 if is_closed else -1]]]
    return unit(padded[2:] - padded[:-2])


def _with_ends(points: np.ndarray, parameters: np.ndarray, ends: np.ndarray) -> np.ndarray:
    share = (parameters / parameters[-1])[:, None]
    moved = points + (1 - share) * (ends[0] - points[0]) + share * (ends[1] - points[-1])
    moved[[0, -1]] = ends
    return moved
