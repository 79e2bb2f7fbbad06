"""The curves of edges: a line or a circle where one lies on the faces that meet there, and otherwise a B-spline."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.interpolate import BSpline, make_lsq_spline

from gamla_core.geometry.primitives.surfaces import Primitive
from gamla_core.meshes.measures import dot, length, unit

# Surfaces that meet at less than about 8 degrees are taken to touch: a point settles between them, and does not slide.
_DAMPING = 0.01
_NEWTON_STEPS = 8
_END_WEIGHT = 1e3
SAMPLES_A_SPAN = 3
"""At least, or a spline could swing between its samples."""
_FLATTEST_ARC = 1e-3


class Line(NamedTuple):
    start: np.ndarray
    end: np.ndarray


class Circle(NamedTuple):
    """Runs counter-clockwise about `axis`, from `centre + radius * outward`."""

    centre: np.ndarray
    axis: np.ndarray
    outward: np.ndarray
    radius: float


Curve = Line | Circle | BSpline
Excess = Callable[[np.ndarray], np.ndarray]
"""For a curve's points that stand for the given ones: each one's error, as a share of what is allowed."""


def onto(primitives: Sequence[Primitive], points: np.ndarray) -> np.ndarray:
    """The nearby points that lie on all the primitives, or as nearly as can be, by damped Gauss-Newton steps."""
    if len(primitives) < 2:
        return primitives[0].project(points) if primitives else points
    for _ in range(_NEWTON_STEPS):
        distances, normals = (
            np.stack(part, axis=1) for part in zip(*(each.linearize(points)[:2] for each in primitives), strict=True)
        )
        if np.abs(distances).max() < 1e-9:
            break
        gram = normals.mT @ normals + _DAMPING * np.eye(3)
        moves = np.linalg.solve(gram, normals.mT @ distances[..., None])[..., 0]
        points = points - moves
        if np.abs(moves).max() < 1e-9:
            break
    return points


def line_or_circle(points: np.ndarray, excess: Excess) -> tuple[Line | Circle, np.ndarray] | None:
    """The one that runs through the first and last of `points` and stands for all, with its own points for them."""
    start, end, span = points[0], points[-1], points[-1] - points[0]
    is_closed = not span.any()
    if not is_closed:
        feet = start + np.clip((points - start) @ span / (span @ span), 0, 1)[:, None] * span
        if excess(feet).max() <= 1:
            return Line(start, end), feet
    count = len(points)
    first, second = points[[count // 3, 2 * count // 3] if is_closed else [count // 2, -1]] - start
    normal = np.cross(first, second)
    if length(normal) <= _FLATTEST_ARC * length(first) * length(second):
        return None
    centre = start + np.cross(dot(first, first) * second - dot(second, second) * first, normal) / (2 * normal @ normal)
    axis, radius = unit(normal), float(length(start - centre))
    feet = centre + radius * unit(points - centre - np.outer((points - centre) @ axis, axis))
    return (Circle(centre, axis, unit(start - centre), radius), feet) if excess(feet).max() <= 1 else None


def spline_through(
    parameters: np.ndarray, points: np.ndarray, excess: Excess, least: float = 0.0, knots: np.ndarray | None = None
) -> BSpline:
    """A least-squares cubic with the ends of `points`. Spans in excess are halved, down to the `least`.

    It starts with one span, or with `knots` that are among the `parameters`.
    """
    weights = np.r_[_END_WEIGHT, np.ones(len(points) - 2), _END_WEIGHT]
    breaks = np.flatnonzero(np.isin(parameters, parameters[[0, -1]] if knots is None else knots))
    while True:
        spline = make_lsq_spline(parameters, points, parameters[np.r_[0, 0, 0, breaks, -1, -1, -1]], w=weights)
        spline.c[[0, -1]] = points[[0, -1]]
        errors = excess(spline(parameters))
        halved = (np.maximum.reduceat(errors, breaks[:-1]) > 1) & (np.diff(breaks) >= 2 * SAMPLES_A_SPAN)
        halved &= np.diff(parameters[breaks]) >= 2 * least
        if not halved.any():
            return spline
        breaks = np.union1d(breaks, ((breaks[:-1] + breaks[1:]) // 2)[halved])
