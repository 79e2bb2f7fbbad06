"""Cross-sections along an axis or a tube's centre line, with the girth and area of each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import scipy
from numpy.typing import ArrayLike

from gamla_core.deliverables.chainage import axis_of
from gamla_core.errors import InputError, counted
from gamla_core.geometry.applicability import require
from gamla_core.geometry.quantities import triangles
from gamla_core.geometry.sections import as_direction, as_segments, as_vector, cut, is_closed
from gamla_core.meshes.measures import as_complex, length, tangential, unit
from gamla_core.numerics import limits
from gamla_core.shape import Shape
from gamla_core.wording import round_step

if TYPE_CHECKING:
    from gamla_core.fitted import FittedModel

_USUAL_COUNT = 15
# Of the girth. The chord of a half circle is 0.64 of its arc; a flatter line encloses nothing.
_WIDEST_GAP = 0.75
_CIRCLE_POINTS = 1_000


@dataclass(frozen=True, eq=False)
class Section:
    """`lines` are polylines (K, 3) in the plane through `origin`, the zero of its drawing, across `normal`."""

    chainage: float
    origin: np.ndarray
    normal: np.ndarray
    lines: list[np.ndarray]

    @cached_property
    def axes(self) -> np.ndarray:
        return drawing_axes(self.normal)

    @cached_property
    def flat(self) -> list[np.ndarray]:
        """The lines (K, 2) as they are drawn."""
        return [(line - self.origin) @ self.axes.T for line in self.lines]

    @cached_property
    def is_open(self) -> bool:
        return not all(map(is_closed, self.lines))

    @cached_property
    def sizes(self) -> dict[str, Any]:
        """Open lines are closed by the shortest chords, which add up to `gap`. The area is by the shoelace formula."""
        lines = [as_complex((line - self.lines[0][0]) @ self.axes.T) for line in self.lines]
        firsts, lasts = np.array([line[[0, -1]] for line in lines]).T
        following = scipy.optimize.linear_sum_assignment(np.abs(lasts[:, None] - firsts))[1]
        starts = np.concatenate([*(line[:-1] for line in lines), lasts])
        ends = np.concatenate([*(line[1:] for line in lines), firsts[following]])
        steps, fans = np.abs(ends - starts), (starts.conj() * ends).imag / 2
        girth, gap = steps[: -len(lines)].sum(), float(steps[-len(lines) :].sum())
        gap = gap if self.is_open else 0.0
        area = abs(fans.sum()) if gap < _WIDEST_GAP * girth else np.nan
        centre = (
            np.average(starts + ends, weights=fans) / 3 if area > 0 else np.average(starts + ends, weights=steps) / 2
        )
        place = dict(zip("xyz", self.lines[0][0] + np.array([centre.real, centre.imag]) @ self.axes, strict=True))
        diameter, (own_starts, own_ends) = (
            2 * np.sqrt(area / np.pi),
            np.array([starts, ends])[:, : -len(lines)] - centre,
        )
        circle = diameter * _circle(own_starts / diameter, own_ends / diameter) if area > 0 else np.nan
        diameters = {"diameter": diameter, "circle_diameter": circle}
        return {"girth": girth, "area": area, **diameters, "gap": gap, "lines": len(lines), **place}


@dataclass(frozen=True, eq=False)
class Sections:
    """In order of chainage. Lengths are in `unit`, the model's."""

    sections: tuple[Section, ...]
    unit: str | None
    crs: str | None
    notes: tuple[str, ...]

    def table(self) -> pd.DataFrame:
        """A row a section: chainage, girth, area, two diameters, gap, count of lines, and centroid."""
        rows = [{"chainage": section.chainage, **section.sizes} for section in self.sections]
        return pd.DataFrame(rows).assign(unit=self.unit or "")

    @property
    def shape(self) -> Shape:
        """Segments in space, with the fields "line" and "chainage"."""
        shape = as_segments([line for section in self.sections for line in section.lines])
        chainages = np.array([section.chainage for section in self.sections for _ in section.lines])
        fields = {**shape.fields, "chainage": chainages[shape.fields["line"]]}
        return replace(shape, fields=fields, unit=self.unit, crs=self.crs)


def _circle(starts: np.ndarray, ends: np.ndarray) -> float:
    """The diameter of the least-squares circle through complex segments that lie about 0.5 from zero."""
    # Evenly spaced points, so that it does not matter how a straight side is divided.
    ways = np.r_[0, np.cumsum(np.abs(ends - starts))]
    shares, segments = np.modf(
        np.interp((np.arange(_CIRCLE_POINTS) + 0.5) / _CIRCLE_POINTS, ways / ways[-1], range(len(ways)))
    )
    points = starts[segments.astype(int)] + shares * (ends - starts)[segments.astype(int)]

    def slopes(circle: np.ndarray) -> np.ndarray:
        outward = np.sign(points - complex(*circle[:2]))
        return -np.array([outward.real, outward.imag, np.ones(len(points))])

    radius = scipy.optimize.leastsq(
        lambda c: np.abs(points - complex(*c[:2])) - c[2], [0, 0, 0.5], Dfun=slopes, col_deriv=True, full_output=True
    )[0][2]
    # Through straight lines it grows without bound.
    return 2 * float(radius) if radius < 2 * np.abs(points).max() else np.nan


def drawing_axes(normal: np.ndarray) -> np.ndarray:
    """(2, 3) right and up, as seen from where the normal points. z is up, or y on a nearly level plane."""
    up = unit(tangential(np.eye(3)[2 if abs(normal[2]) < 0.9 else 1], normal))
    return np.stack([np.cross(up, normal), up])


def section_series(
    model: "FittedModel",
    every: float | None = None,
    *,
    at: Sequence[float] | None = None,
    along: ArrayLike | None = None,
    through: ArrayLike | None = None,
) -> Sections:
    """Sections at each multiple of `every`, or `at` these chainages; by default, about ten.

    along: "x", "y", "z" or a direction; None follows the centre line of a tunnel, pipe or trunk.
    through: a point at chainage 0; by default that is where the surface begins.

    >>> from gamla_core import Gamla, deliverables, samples
    >>> model = Gamla().fit(samples.make("sphere", 2_000, noise=0))  # of radius 0.5
    >>> table = deliverables.section_series(model, at=[0, 0.3], along="z", through=[0, 0, 0]).table()
    >>> table["diameter"].round(2).tolist()
    [1.0, 0.8]
    """
    manifold = model.manifold_
    require(manifold, "section")
    limits.LENGTH.check(every=every)
    limits.NUMBER.check_each(at=at)
    if every is not None and at is not None:
        raise InputError("Give either a distance between sections or a list of chainages, not both.")
    point = None if through is None else as_vector(through, "point")
    if along is None:
        axis = axis_of(manifold, "name an axis to cut along, such as z")
        zero = 0.0 if point is None else float(axis.locate(point[None])[0][0])
        span, reach = np.array([0, axis.length]) - zero, axis.reach
        chainages = _chainages(span, every, at)
        origins, frames = axis.frames(chainages + zero)
        normals = frames[:, 0]
    else:
        normal = as_direction(along, "direction")
        heights = manifold.frame.leave(triangles(manifold)[0]) @ normal
        zero = heights.min() if point is None else point @ normal
        span, reach = np.array([heights.min(), heights.max()]) - zero, np.inf
        chainages = _chainages(span, every, at)
        origins, normals = (chainages + zero)[:, None] * normal, np.tile(normal, (len(chainages), 1))
    sections = []
    for chainage, origin, normal in zip(chainages, origins, normals, strict=True):
        # The plane across a bent tube may cut it again farther on.
        if lines := [line for line in cut(manifold, origin, normal) if np.median(length(line - origin)) < reach]:
            sections.append(Section(float(chainage), origin, normal, lines))
    extent = f"which lies from chainage {span[0]:.6g} to {span[1]:.6g}"
    if not sections:
        raise InputError(f"{'The plane misses' if len(chainages) == 1 else 'No plane cuts'} the surface, {extent}.")
    missed, gapped = len(chainages) - len(sections), sum(each.is_open for each in sections)
    notes = {
        f"Left out: {counted(missed, 'plane')} that missed the surface, {extent}.": missed,
        f"The surface is open in {counted(gapped, 'section')}. Area and diameter close the gap with straight lines, "
        "unless it is nearly as long as the girth.": gapped,
    }
    return Sections(tuple(sections), manifold.unit, manifold.crs, tuple(text for text, count in notes.items() if count))


def _chainages(span: np.ndarray, every: float | None, at: Sequence[float] | None) -> np.ndarray:
    """Multiples of `every` leave out the two ends, where a plane only touches."""
    if at is not None:
        return np.unique(np.asarray(at, dtype=np.float64))
    every = every or round_step(float(np.ptp(span)) / _USUAL_COUNT or 1.0)
    if (count := np.ptp(span) / every) > limits.LONGEST_LIST:
        raise InputError(f"That would be {count:,.0f} sections, past {limits.LONGEST_LIST:,}: cut them farther apart.")
    margin = 1e-3 * count
    first, last = np.ceil(span[0] / every + margin), np.floor(span[1] / every - margin)
    return np.array([float(f"{step * every:.12g}") for step in np.arange(first, last + 1)]) + 0.0
