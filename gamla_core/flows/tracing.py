"""Principal flows (Panaretos, Pham and Yao) and sub-manifolds (Yao, Eltzner and Pham), in their greedy forms."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from gamla_core.errors import InputError
from gamla_core.flows.curves import Curve, Traced
from gamla_core.flows.field import Field
from gamla_core.flows.inputs import Located, locate, locate_like
from gamla_core.flows.spaces import Space
from gamla_core.meshes.measures import length, unit
from gamla_core.numerics import limits
from gamla_core.numerics.threads import one_blas_thread
from gamla_core.progress import OnStep, Step, ignore_step

_MOST_STEPS = 3000
_ROUND = 0.9
_TIP = 0.15

Advance = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray] | None]
"""From a point and a heading to the next point and heading, or None at the end."""


@dataclass(frozen=True, eq=False)
class Flow(Traced):
    """One curve. spread: (K,) the data's width at each point, scale * second variance / first variance."""

    spread: np.ndarray

    @property
    def points(self) -> np.ndarray:
        return self.curves[0].points


@one_blas_thread()
def principal_flow(points: Any, scale: float | None = None, *, space: str = "auto", start: Any = None) -> Flow:
    """The curve that follows the leading direction of the data within `scale`, both ways from `start`.

    `scale=None` chooses a scale, and `math.inf` weighs all points alike. `start` defaults to the mean. `space`
    is as in `locate`. The curve covers one connected band, and ends where the data ends or has no direction.

    >>> import numpy as np
    >>> from gamla_core import flows, samples
    >>> flow = flows.principal_flow(samples.make("circle", 500), scale=0.3, start=[1, 0])
    >>> flow.curves[0].closed, round(float(np.linalg.norm(flow.points, axis=1).mean()), 1)
    (True, 1.0)
    """
    data = locate(points, space)
    field = Field(data.space, data.points[data.valid], scale)
    origin = field.start(1, _wanted_start(start, data))
    path = both_ways(data.space, partial(_follow, field, 1), origin, _axes(field, origin)[0], field.step)
    roundness = [near.roundness() if (near := field.local(point)) else 0 for point in path]
    notes = skipped_rows(data)
    if np.median(roundness) > 0.7:
        notes += ("The data has no clear direction at this scale, so the flow means little. Try another scale.",)
    elif (reached := np.mean(KDTree(path).query(field.points)[0] <= data.space.chord(field.scale))) < 0.8:
        notes += (f"Only {reached:.0%} of the points lie within a scale of the flow. Move its start to reach others.",)
    spread = np.array(roundness) * min(field.scale, field.radius)
    return Flow((Curve("flow", path, data.space),), field.scale, data.names, notes, spread, start=origin, **data.frame)


@one_blas_thread()
def principal_submanifold(
    points: Any,
    scale: float | None = None,
    *,
    dim: int = 2,
    rays: int = 48,
    space: str = "auto",
    start: Any = None,
    on_step: OnStep = ignore_step,
) -> Traced:
    """Rays from `start`, each kept within the `dim` leading directions of the data round it."""
    limits.DIMENSION.check(dim=dim)
    limits.LINES.check(rays=rays)
    data = locate(points, space)
    room = data.points.shape[1] - data.space.codimension
    if not 2 <= dim <= room:
        raise InputError(f"A sub-manifold here has from 2 to {room} dimensions, not {dim}.")
    field = Field(data.space, data.points[data.valid], scale, dim if dim < room else 1)
    origin = field.start(dim, _wanted_start(start, data))
    angles = 2 * np.pi * np.arange(rays) / rays
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    headings = circle if dim == 2 else unit(np.random.default_rng(0).normal(size=(rays, dim)))
    steps = min(_MOST_STEPS, int(min(4 * field.radius, data.space.diameter) / field.step))
    curves = []
    for number, heading in enumerate(headings @ _axes(field, origin)[:dim], 1):
        on_step(Step("Tracing rays", number / rays))
        path = walk(partial(_follow, field, dim), origin[None], heading, field.step, steps)
        curves.append(Curve(f"ray {number}", path, data.space))
    notes = skipped_rows(data)
    if dim == room:
        notes += (f"The space itself has {room} dimensions, so the rays are geodesics that end where the data does.",)
    return Traced(tuple(curves), field.scale, data.names, notes, start=origin, **data.frame)


def both_ways(space: Space, advance: Advance, origin: np.ndarray, heading: np.ndarray, step: float) -> np.ndarray:
    """Walk from `origin` along `heading`, and then against it unless the first walk came full circle."""
    path = walk(advance, origin[None], heading, step)
    if not Curve("", path, space).closed:
        path = walk(advance, path[::-1], -heading, step)[::-1]
    return path


def walk(advance: Advance, past: np.ndarray, heading: np.ndarray, step: float, steps: int = _MOST_STEPS) -> np.ndarray:
    """Extend `past` until `advance` ends or the path meets itself; meeting its first point closes it."""
    path = np.vstack([past, np.empty((steps + 1, past.shape[1]))])
    count = len(past)
    while count < len(path) - 1 and (moved := advance(path[count - 1], heading)):
        path[count], heading = moved
        count += 1
        gaps = length(path[: max(count - 12, 0)] - path[count - 1])
        if len(gaps) and gaps.min() < step:
            closes = gaps[0] < 2 * step
            return np.vstack([path[:count], path[0]]) if closes else path[:count].copy()
    return path[:count].copy()


def _follow(field: Field, dim: int, at: np.ndarray, heading: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    local = field.local(at)
    if local is None:
        return None
    leading = local.axes[:dim][local.variances[:dim] > 1e-12 * local.variances[0]]
    onward = leading.T @ (leading @ heading)
    straightness, onward = length(onward), unit(onward)
    ahead = local.weights @ (local.offsets @ onward > field.step / 2)
    # In a round patch or at the tip of a band the leading axis is down to chance, so it may not turn the curve.
    unsure = dim == 1 and (local.roundness() > _ROUND or ahead < _TIP)
    if straightness < (0.995 if unsure else 0.5):
        return None
    # A few outliers ahead are not the band going on. At infinite scale, though, any point ahead counts.
    if ahead <= 0.4 * field.step / field.scale:
        return None
    # The pull to the middle of the band stops the drift that following tangents alone has on a bend.
    drift = local.drift(dim)
    drift *= min(1, field.step / max(float(length(drift)), 1e-300))
    reached = field.space.exp(at, field.step * unit(field.step * onward + drift))
    return reached, field.space.transport(onward, at, reached)


def _axes(field: Field, at: np.ndarray) -> np.ndarray:
    """The local axes, each signed so that its largest entry is positive."""
    local = field.local(at)
    if local is None:
        raise InputError(f"Too few points lie within {field.scale:.3g} of the start. Choose a larger scale.")
    largest = np.take_along_axis(local.axes, np.abs(local.axes).argmax(axis=1)[:, None], axis=1)
    return local.axes * np.sign(largest)


def _wanted_start(start: Any, data: Located) -> np.ndarray | None:
    if start is None:
        return None
    point = locate_like(start, data.space, data.names)[0]
    if not np.isfinite(point).all():
        raise InputError("The start has a missing coordinate.")
    limits.NUMBER.check(start=np.abs(point).max())
    return point


def skipped_rows(data: Located) -> tuple[str, ...]:
    missing = data.source.rows[~data.valid]
    return (f"Rows left out for a missing value: {len(missing):,} (first: {missing[0]}).",) if len(missing) else ()
