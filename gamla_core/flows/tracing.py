"""Principal flows (Panaretos, Pham and Yao) and sub-manifolds (Yao, Eltzner and Pham), in their greedy forms."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from gamla_core.errors import InputError
from gamla_core.flows.curves import Curve, Traced
from gamla_core.flows.field import Field, along
from gamla_core.flows.inputs import Located, locate, locate_like
from gamla_core.flows.spaces import Space
from gamla_core.meshes.measures import dot, length, unit
from gamla_core.numerics import limits
from gamla_core.numerics.threads import one_blas_thread
from gamla_core.progress import OnStep, Step, ignore_step

_MOST_STEPS = 3000
_ROUND = 0.9
_TIP = 0.15

Advance = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
"""From points and headings (B, n) to the next ones. The point is NaN where a walk ends."""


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
    origin, axes = field.start(1, _wanted_start(start, data))
    path = both_ways(data.space, partial(_follow, field, 1), origin, axes[0], field.step)
    roundness, counts = field.roundness(path, field.scale)
    roundness[counts == 0] = 0
    notes = skipped_rows(data)
    if np.median(roundness) > 0.7:
        notes += ("The data has no clear direction at this scale, so the flow means little. Try another scale.",)
    elif (reached := np.mean(KDTree(path).query(field.points)[0] <= data.space.chord(field.scale))) < 0.8:
        notes += (f"Only {reached:.0%} of the points lie within a scale of the flow. Move its start to reach others.",)
    spread = roundness * min(field.scale, field.radius)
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
    origin, axes = field.start(dim, _wanted_start(start, data))
    angles = 2 * np.pi * np.arange(rays) / rays
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    headings = circle if dim == 2 else unit(np.random.default_rng(0).normal(size=(rays, dim)))
    steps = min(_MOST_STEPS, int(min(4 * field.radius, data.space.diameter) / field.step))
    paths: list[np.ndarray] = []
    for batch in field.batches(headings @ axes):
        on_step(Step("Tracing rays", len(paths) / rays))
        paths += walk(partial(_follow, field, dim), origin[None], batch, field.step, steps)
    curves = tuple(Curve(f"ray {number}", path, data.space) for number, path in enumerate(paths, 1))
    notes = skipped_rows(data)
    if dim == room:
        notes += (f"The space itself has {room} dimensions, so the rays are geodesics that end where the data does.",)
    return Traced(curves, field.scale, data.names, notes, start=origin, **data.frame)


def both_ways(space: Space, advance: Advance, origin: np.ndarray, heading: np.ndarray, step: float) -> np.ndarray:
    """Walk from `origin` along `heading`, and then against it unless the first walk came full circle."""
    path = walk(advance, origin[None], heading[None], step)[0]
    if not Curve("", path, space).closed:
        path = walk(advance, path[::-1], -heading[None], step)[0][::-1]
    return path


def walk(
    advance: Advance, past: np.ndarray, headings: np.ndarray, step: float, steps: int = _MOST_STEPS
) -> list[np.ndarray]:
    """Extend `past` along each heading, until `advance` ends or the path meets itself. Its first point closes it."""
    paths = np.empty((len(headings), len(past) + steps + 1, past.shape[1]))
    paths[:, : len(past)] = past
    going, sizes = np.arange(len(paths)), np.full(len(paths), len(past))
    for count in range(len(past), len(past) + steps):
        at, headings = advance(paths[going, count - 1], headings)
        has_moved = ~np.isnan(at[:, 0])
        paths[going, count] = at
        gaps = np.array([cdist(paths[each, count, None], paths[each, : max(count - 11, 0)])[0] for each in going])
        has_met = (gaps < step).any(axis=1)
        closes = has_met & (gaps[:, :1] < 2 * step).any(axis=1)
        paths[going[closes], count + 1] = past[0]
        sizes[going] = count + has_moved + closes
        going, headings = going[has_moved & ~has_met], headings[has_moved & ~has_met]
        if not len(going):
            break
    return [path[:size].copy() for path, size in zip(paths, sizes, strict=True)]


def _follow(field: Field, dim: int, at: np.ndarray, headings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    local = field.local(at)
    is_spread = local.variances[:, :dim, None] > 1e-12 * local.variances[:, :1, None]
    onward = along(local.axes[:, :dim] * is_spread, headings)
    straightness, onward = length(onward), unit(onward)
    ahead = dot(local.weights, (local.offsets @ onward[..., None])[..., 0] > field.step / 2)
    # In a round patch or at the tip of a band the leading axis is down to chance, so it may not turn the curve.
    is_unsure = dim == 1 and (local.roundness() > _ROUND) | (ahead < _TIP)
    goes_on = (local.counts > 0) & (straightness >= np.where(is_unsure, 0.995, 0.5))
    # A few outliers ahead are not the band going on. At infinite scale, though, any point ahead counts.
    goes_on &= ahead > 0.4 * field.step / field.scale
    # The pull to the middle of the band stops the drift that following tangents alone has on a bend.
    drift = local.drift(dim)
    drift /= np.maximum(length(drift), field.step)[:, None]
    reached = field.space.exp(at, field.step * unit(onward + drift))
    return np.where(goes_on[:, None], reached, np.nan), field.space.transport(onward, at, reached)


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
