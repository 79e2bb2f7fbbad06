"""An edge for each chain of the borders, made once for both of its faces."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicHermiteSpline
from scipy.ndimage import gaussian_filter1d

from gamla_core.cad.borders import Chain
from gamla_core.cad.curves import SAMPLES_A_SPAN, Curve, line_or_circle, onto, spline_through
from gamla_core.cad.target import Target
from gamla_core.geometry.primitives.surfaces import Primitive
from gamla_core.meshes.measures import arc_lengths, dot, length, tangential, unit

_SAMPLES_A_SEGMENT, _FEWEST_SAMPLES = 6, 12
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


class Course(NamedTuple):
    """What an edge follows: a `chain` with its vertices at `path`, between `ends`, on the primitives `beside` it.

    Among those, None is a free-form face. If it `is_held`, it keeps closely to the path, even where that leaves them.
    """

    chain: Chain
    path: np.ndarray
    ends: np.ndarray
    beside: list[Primitive | None]
    is_held: bool

    @property
    def primitives(self) -> list[Primitive]:
        return [each for each in self.beside if each]

    @property
    def is_free(self) -> bool:
        """Whether only the surface guides it: it is no crease or boundary, and lies on no primitive."""
        return self.chain.facing is not None and not self.primitives


class _Samples(NamedTuple):
    places: np.ndarray
    parameters: np.ndarray
    points: np.ndarray
    normals: np.ndarray | None


def fitted_edges(target: Target, courses: Sequence[Course]) -> list[Edge]:
    """Beside a free-form face an edge is always a spline, whose parameter that face's trimming curve can share."""
    samples = [_along(target, course) for course in courses]
    if free := [at for at, course in enumerate(courses) if course.is_free]:
        # One search for all: a call costs as much as a thousand points.
        _, _, points, facing = zip(*(samples[at] for at in free), strict=True)
        nearest = np.stack(target.nearest(np.concatenate(points), np.concatenate(facing)))
        for at, own, (feet, normals) in zip(
            free, points, np.split(nearest, np.cumsum(list(map(len, points)))[:-1], axis=1), strict=True
        ):
            # At a rough spot the closest points and their normals jump about, and no face could follow them.
            moves, normals = gaussian_filter1d([feet - own, normals], _SAMPLES_A_SEGMENT / 3, axis=1)
            samples[at] = samples[at]._replace(points=own if courses[at].is_held else own + moves, normals=normals)
    return [_fitted(target, *each) for each in zip(courses, samples, strict=True)]


def _along(target: Target, course: Course) -> _Samples:
    """On the mesh, rounded off where that only sketches the surface."""
    path, facing, primitives = course.path, course.chain.facing, course.primitives
    ways = arc_lengths(path)
    places = _divided(np.diff(ways), target.step, _SAMPLES_A_SEGMENT)
    parameters, points = np.interp(places, np.arange(len(path)), ways), between(path, places)
    if target.is_coarse and not (course.is_held and primitives):
        points = CubicHermiteSpline(ways, path, _tangents(path))(parameters)
    if facing is None or None not in course.beside:
        return _Samples(places, parameters, points, None)
    facing = facing[places.astype(int).clip(max=len(facing) - 1)]
    normals = primitives[0].normals(points) if primitives else facing
    return _Samples(places, parameters, points, normals * np.sign(dot(normals, facing).sum()))


def _fitted(target: Target, course: Course, samples: _Samples) -> Edge:
    (places, parameters, points, normals), primitives = samples, course.primitives
    if not course.is_held:
        points = onto(primitives, _with_ends(points, parameters, course.ends))
    points = _with_ends(points, parameters, course.ends)
    stray = (_HELD if course.is_held and primitives else _STRAY) * target.tolerance
    gaps = [max(1.5 * np.abs(each.distance(points)).max(), _SNUG * target.tolerance) for each in primitives]

    def excess(curve: np.ndarray) -> np.ndarray:
        off = [np.abs(each.distance(curve)) / gap for each, gap in zip(primitives, gaps, strict=True)]
        return np.max([length(curve - points) / stray, *off], axis=0)

    (start, end), is_free_form = course.chain.vertices[[0, -1]].tolist(), None in course.beside
    if not is_free_form and (simple := line_or_circle(points, excess)):
        return Edge(start, end, *simple, parameters, places)
    # Between two B-splines it is smoother than either, so that both can follow it closely.
    curve = spline_through(
        parameters, points, excess, _LEAST_SPAN * target.step * (course.is_free and target.is_coarse)
    )
    if is_free_form:
        # A face would swing between samples that were no closer than its knots.
        breaks, coarse = curve.t[3:-3], parameters
        parameters = between(breaks[:, None], _divided(np.diff(breaks), target.step / 4, 2 * SAMPLES_A_SPAN))[:, 0]
        finer = np.interp(parameters, coarse, np.arange(len(coarse)))
        places = between(places[:, None], finer)[:, 0]
        if normals is not None:
            normals = unit(tangential(between(normals, finer), unit(curve(parameters, 1))))
    return Edge(start, end, curve, curve(parameters), parameters, places, normals)


def between(path: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The points at `places` along a polyline, counted in its segments."""
    return np.column_stack([np.interp(places, np.arange(len(path)), column) for column in path.T])


def _divided(lengths: np.ndarray, step: float, fewest: int) -> np.ndarray:
    """Places along segments of these `lengths`: at most `step` apart, and at least the `fewest` on each."""
    counts = np.maximum(np.ceil(lengths / step), max(fewest, -(-_FEWEST_SAMPLES // len(lengths)))).astype(int)
    return np.interp(np.arange(counts.sum() + 1), np.r_[0, np.cumsum(counts)], np.arange(len(counts) + 1))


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
