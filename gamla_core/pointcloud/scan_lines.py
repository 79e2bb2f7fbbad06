"""Points that lie along scan lines or sections, far closer along each line than from one to the next.

Their nearest neighbours show a curve, not a surface. So the lines are thinned to knots, each knot is linked to the
lines on both sides, and the links are filled with points: the surface is lofted through the lines.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy.spatial import cKDTree
from torch import Tensor

from gamla_core.meshes.measures import dot, length, tangential, unit
from gamla_core.meshes.topology import component_labels
from gamla_core.numerics.blocks import cores, in_blocks
from gamla_core.numerics.neighbours import NeighbourIndex
from gamla_core.pointcloud.local_fits import LeastSquares, Planes, gather, principal_frames, quadric_misfits
from gamla_core.pointcloud.thinning import poisson_disc

_PROBES, _FEW_POINTS = 128, 3_000
# The second variance of a neighbourhood over its first.
_LINE_LIKE, _KNOTS_IN_LINE = 0.05, 0.15
_SOME_LINES = 0.06
_STEPS_TO_A_GAP, _MOST_FILLED = 7, 200_000
# Links of one surface, as cosines and a ratio of lengths.
_ACROSS, _PARALLEL, _STRAIGHT_ON, _UNEVEN = 0.5, 0.7, 0.5, 2.5
_IN_A_ROW = 0.85
_FEWEST_LINES, _MOST_TURNS_OF_A_CURVE = 5, 30


@dataclass(frozen=True, eq=False)
class ScanLines:
    """knots, tangents: (K, 3), about `step` apart along the lines.

    links: (K, 2) the nearest knots of the lines on either side; a knot's own number where there is none.
    """

    knots: np.ndarray
    tangents: np.ndarray
    links: np.ndarray
    step: float
    noise: float

    @cached_property
    def chords(self) -> np.ndarray:
        return self.knots[self.links] - self.knots[:, None]

    @cached_property
    def is_linked(self) -> np.ndarray:
        return self.links != np.arange(len(self.links))[:, None]

    @property
    def gap(self) -> float:
        return float(np.median(length(self.chords)[self.is_linked]))

    @property
    def is_surface(self) -> bool:
        """Whether the lines are too many to be a few curves, or the turns of one spring."""
        before, at = np.flatnonzero(self.is_linked.any(axis=1)), self.links[self.is_linked.any(axis=1), 0]
        crossed = np.ones(len(at))
        for _ in range(_MOST_TURNS_OF_A_CURVE):
            before, at = at, self._beyond(before, at)
            crossed += before != at
        distances, near = _nearest(self.knots, self.knots, 7)
        own, column = np.nonzero(
            distances < 0.7 * np.where(self.is_linked, length(self.chords), self.gap).min(1)[:, None]
        )
        pairs = np.c_[own, near[own, column]]
        shares = np.bincount(component_labels(pairs, len(self.knots))) / len(self.knots)
        run, strands = np.quantile(crossed, 0.9), 1 / np.square(shares).sum()
        is_wide = run > _MOST_TURNS_OF_A_CURVE or min(run + 1, strands + 0.5) >= _FEWEST_LINES
        return bool(is_wide and self.is_linked.any(axis=1).mean() > 0.5)

    def _beyond(self, before: np.ndarray, at: np.ndarray) -> np.ndarray:
        """The knots that are linked to `at` on the side away from `before`, or `at` itself."""
        ahead = dot(self.chords[at], (self.knots[at] - self.knots[before])[:, None])
        return np.where(ahead.max(axis=1) > 0, self.links[at, ahead.argmax(axis=1)], at)

    @cached_property
    def normals(self) -> np.ndarray:
        """Across the line and the circle through its links. An outermost line takes the next one's, mirrored."""
        across = _circle_tangents(self.chords)
        outer = np.flatnonzero(self.is_linked.sum(axis=1) == 1)
        inner = across[self.links[outer, self.is_linked[outer].argmax(axis=1)]]
        across[outer] = inner - 2 * tangential(inner, across[outer])
        return unit(np.cross(self.tangents, across))

    def lofted(self) -> np.ndarray:
        """New points on cubics that meet both ends of a link square to their normals (Vlachos and others, 2001)."""
        starts, sides = np.nonzero(self.is_linked)
        ends, chords = self.links[starts, sides], self.chords[starts, sides]
        step = max(self.step, length(chords).sum() / (4 * _MOST_FILLED))
        steps = np.maximum(np.rint(length(chords) / step), 1).astype(int)
        normals = self.normals[[starts, ends]]
        # Each end fills its own half.
        counts = (steps - (starts > ends)) // 2
        return _on_cubics(self.knots[starts], chords, normals * dot(normals, chords)[..., None], steps, counts)

    def held_out_error(self) -> float:
        """The median distance of a line from the cubic through two lines on each side of it."""
        own = np.arange(len(self.knots))
        near = self.links.T
        far = np.array([self._beyond(own, side) for side in near])
        misses = dot((4 * self.knots[near].sum(axis=0) - self.knots[far].sum(axis=0)) / 6 - self.knots, self.normals)
        is_inner = (far != near).all(axis=0)
        return float(np.median(np.abs(misses[is_inner]))) if is_inner.any() else np.nan


def find_scan_lines(index: NeighbourIndex) -> ScanLines | None:
    """Among shuffled points (N, 3); None unless some lie on lines that run side by side."""
    if (gap := _rough_gap(index)) is None:
        return None
    knots, step, noise = _knots(index, gap)
    # Outliers that come in pairs hide each other at first.
    for _ in range(2):
        knots = knots[~_is_beside_line(knots)]
    knots = _bridged(knots, gap, min(step, gap / _STEPS_TO_A_GAP))
    knots, step = np.random.default_rng(0).permutation(knots), _step(knots)
    tangents, is_in_line = _tangents(knots)
    if is_in_line.sum() < 50:
        return None
    lines = ScanLines(knots, tangents, _links(knots, tangents, is_in_line, step), step, noise)
    return lines if lines.is_linked[is_in_line].any(axis=1).mean() > 0.5 else None


def _rough_gap(index: NeighbourIndex) -> float | None:
    """How far the neighbourhoods that show a line can grow before they meet the next."""

    def in_line(points: Tensor, near: Tensor) -> Tensor:
        variances = _spreads(points, near)[0]
        return variances[:, 1] < _LINE_LIKE * variances[:, 0]

    points, probes = index.points, index.points[:_PROBES]
    distances, near = index.query(probes, 64)
    # It takes a wide neighbourhood to see a line under noise, and a narrow one where the lines are close.
    is_line = in_line(points, near[:, :12]) | in_line(points, near)
    if is_line.double().mean() < _SOME_LINES:
        are_close = len(points) < _FEW_POINTS and in_line(points, near[:, :4]).double().mean() > 0.6
        return float(distances[:, 6].median()) if are_close else None
    probes, has_shown = probes[is_line], False
    while len(points) > 64:
        distances, near = NeighbourIndex(points).query(probes, 16)
        share = float(in_line(points, near).double().mean())
        if share < 0.4 and (has_shown or not in_line(points, NeighbourIndex(points).query(probes, 64)[1]).any()):
            return float(distances[:, -1].median()) / 1.2
        points, has_shown = points[: len(points) * 2 // 3], has_shown or share > 0.5
    return None


def _knots(index: NeighbourIndex, gap: float) -> tuple[np.ndarray, float, float]:
    """A Poisson-disc sample, moved onto local parabolas to take the noise off; its step; and that noise."""
    points = index.points
    distances, near = index.query(points[: 2 * _PROBES], 64)
    along = float(distances[:, 8].median()) / 4
    step = max(gap / _STEPS_TO_A_GAP, (len(points) * along * gap / _MOST_FILLED) ** 0.5)
    some = points[: max(_FEW_POINTS, round(len(points) * 5 * along / step))]
    knots = some[poisson_disc(cKDTree(some.cpu().numpy()), 0.7 * step)]
    # The widest parabolas that fit as well as narrow ones, and keep to one line.
    misfits = {size: float(quadric_misfits(points, near[:, :size], 1).median()) for size in (8, 16, 32, 64)}
    sizes = [
        size for size in misfits if misfits[size] < 1.3 * misfits[8] and distances[:, size - 1].median() < 0.8 * gap
    ]
    noise = misfits[max(sizes)] if sizes else 0.0

    def onto_parabolas(knots: Tensor) -> tuple[Tensor]:
        around = gather(points, index.query(knots, max(sizes))[1])
        planes = Planes(around, torch.ones_like(around[:, 0]), 1)
        residuals = LeastSquares(planes.terms, torch.ones_like(around[:, 0])).residuals(planes.heights)
        moves = (planes.frames[:, 1:].mT @ residuals[..., :1])[..., 0]
        return (knots - moves * (residuals.square().mean((1, 2)) < (2 * noise) ** 2)[:, None],)

    places = (in_blocks(onto_parabolas, knots, size=8_192)[0] if noise else knots).cpu().numpy()
    return places, _step(places), noise * 2**0.5


def _nearest(knots: np.ndarray, places: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    return cKDTree(knots).query(places, min(count, len(knots)), workers=cores())


def _step(knots: np.ndarray) -> float:
    return float(np.median(cKDTree(knots).query(knots[: 8 * _PROBES], [2, 3])[0].mean(axis=1)))


def _tangents(knots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """By PCA of five knots; and whether most of those lie in a line too."""
    lengths, near = map(torch.from_numpy, _nearest(knots, knots, 5))
    variances, axes = _spreads(torch.from_numpy(knots), near)
    is_straight = variances[:, 1] < _KNOTS_IN_LINE * variances[:, 0]
    is_in_line = (is_straight[near].double().mean(1) > 0.5) & (lengths[:, 2] < 4 * lengths[near, 2].median(1).values)
    return axes[:, 0].numpy(), is_in_line.numpy()


def _is_beside_line(knots: np.ndarray) -> np.ndarray:
    """Outliers: farther from the line through their nearest knots than those are from each other."""
    near = _nearest(knots, knots, 4)[1][:, 1:]
    chords = knots[near[:, [1, -1]]] - knots[near[:, :1]]
    are_in_line = np.abs(dot(unit(chords[:, 0]), unit(chords[:, 1]))) > _IN_A_ROW
    beside = length(tangential(knots - knots[near[:, 0]], unit(chords[:, 0])))
    is_lone = length(knots - knots[near[:, 0]]) > 3 * np.median(length(chords[near, 0]), axis=1).clip(
        max=np.quantile(length(chords[:, 0]), 0.9)
    )
    return is_lone | (are_in_line & (beside > 0.7 * length(chords).min(axis=1)))


def _spreads(points: Tensor, near: Tensor) -> tuple[Tensor, Tensor]:
    return principal_frames(gather(points, near), torch.ones_like(near, dtype=points.dtype))[1:]


def _bridged(knots: np.ndarray, gap: float, step: float) -> np.ndarray:
    """With more knots wherever a line skips several steps, but less than the gap between lines."""
    near = _nearest(knots, knots, 10)[1][:, 1:]
    tangents = _circle_tangents(knots[near[:, :2]] - knots[:, None])
    ahead = dot(unit(knots[near] - knots[:, None]), tangents[:, None])
    is_next = np.stack([ahead, -ahead]) > _IN_A_ROW
    side, own = np.nonzero(is_next.any(axis=2))
    pairs, votes = np.unique(
        np.sort(np.c_[own, near[own, is_next.argmax(axis=2)[side, own]]]), axis=0, return_counts=True
    )
    pairs = pairs[votes == 2]
    chords = knots[pairs[:, 1]] - knots[pairs[:, 0]]
    steps = np.where(length(chords) < 1.3 * gap, np.maximum(length(chords) // step, 1), 1).astype(int)
    leans = tangential(chords, tangents[pairs.T])
    return np.r_[knots, _on_cubics(knots[pairs[:, 0]], chords, leans, steps, steps - 1)]


def _circle_tangents(chords: np.ndarray) -> np.ndarray:
    """Of the circle through each point and the ends of its two chords (N, 2, 3), which inversion makes a line."""
    inverted = chords / np.maximum(dot(chords, chords), 1e-300)[..., None]
    return unit(inverted[:, 0] - inverted[:, 1])


def _on_cubics(
    starts: np.ndarray, chords: np.ndarray, leans: np.ndarray, steps: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """The first `counts` of `steps` points on Hermite cubics. The end tangents are the chords less `leans`."""
    own = np.repeat(np.arange(len(starts)), counts)
    share = ((np.arange(len(own)) - (np.cumsum(counts) - counts)[own] + 1) / steps[own])[:, None]
    bulge = share * (1 - share) * (share * leans[1, own] - (1 - share) * leans[0, own])
    return starts[own] + share * chords[own] + bulge


def _links(knots: np.ndarray, tangents: np.ndarray, is_in_line: np.ndarray, step: float) -> np.ndarray:
    members, own = np.flatnonzero(is_in_line), np.arange(len(knots))
    links, tree = np.c_[own, own], cKDTree(knots[members])
    waiting, coarse = members, members
    # Ever thinner samples reach lines that lie ever farther apart.
    for radius in step * np.array([0, 2, 6, 18]):
        coarse = coarse[poisson_disc(cKDTree(knots[coarse]), radius)]
        if len(waiting) and len(coarse) > 1:
            near = coarse[_nearest(knots[coarse], knots[waiting], 24)[1]]
            links[waiting] = _either_side(knots, tangents, waiting, np.c_[links[waiting], near], 1.5 * step)
            waiting = waiting[(links[waiting] == waiting[:, None]).any(axis=1)]
    # Each link slides along its far line to the knot that lies straight across.
    is_linked = links != own[:, None]
    for _ in range(2):
        feet = knots[:, None] + tangential(knots[links] - knots[:, None], tangents[links])
        links[is_linked] = members[tree.query(feet[is_linked], workers=cores())[1]]
    chords = knots[links] - knots[:, None]
    lengths = length(chords)
    is_linked = (np.abs(dot(tangents[:, None], tangents[links])) > _PARALLEL) & (lengths > 0)
    is_inner = is_linked.all(axis=1) & (dot(*unit(chords).swapaxes(0, 1)) < -_STRAIGHT_ON)
    is_inner &= lengths.max(axis=1) < _UNEVEN * lengths.min(axis=1)
    is_mutual = length(knots[links[links]] - knots[:, None, None]).min(axis=2) < 0.3 * lengths + 1.5 * step
    return np.where(is_linked & is_mutual & (is_inner[:, None] | is_inner[links]), links, own[:, None])


def _either_side(
    knots: np.ndarray, tangents: np.ndarray, own: np.ndarray, near: np.ndarray, least: float
) -> np.ndarray:
    """(Q, 2) the first of the knots `near` that lies across the line, and the first on the other side."""
    chords = knots[near] - knots[own, None]
    lengths, rows = length(chords), np.arange(len(own))
    is_across = (np.abs(dot(chords, tangents[own, None])) < _ACROSS * lengths) & (lengths > least)
    first = is_across.argmax(axis=1)
    is_opposite = is_across & (dot(chords, unit(chords[rows, first])[:, None]) < -_STRAIGHT_ON * lengths)
    partners = near[rows, first], near[rows, is_opposite.argmax(axis=1)]
    return np.where(np.c_[is_across.any(axis=1), is_opposite.any(axis=1)], np.column_stack(partners), own[:, None])
