"""Join triangles into polygons, so that few vertices are irregular once those are split into quads.

Triangles are paired greedily, squarest first. Round each flaw left, small groups of faces are then redrawn.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np

from gamla_core.geometry.quads.draped import Draped
from gamla_core.meshes.measures import unit
from gamla_core.meshes.topology import Topology

Ring = tuple[int, ...]
Option = tuple[float, list[Ring], list[Ring]]
"""The change in flaws, the faces to go, and the faces to come."""

_WORST_CORNER = np.radians(160)
_LEAST_SINE = 0.15
_LEVEL = np.cos(np.radians(35))
_SIZES = (3, 4, 5)
_SPLITS = {4: [(3, 3)], 5: [(3, 4)], 6: [(4, 4), (3, 5)], 7: [(4, 5)], 8: [(5, 5)]}


def polygons(mesh: Draped, angles: np.ndarray) -> list[np.ndarray]:
    """Triangles, quads and pentagons, as wedges. `angles` (F, 3) are the triangles'."""
    wedges = mesh.wedges.ravel()
    # A wedge is regular with a face for each right angle that it spans.
    regular = np.maximum(np.round(np.bincount(wedges, angles.ravel()) / (np.pi / 2)), 1)
    regular = np.where(mesh.pinned[mesh.sources], regular, np.where(mesh.tracks[mesh.sources] >= 0, 2, 4))
    excess = (np.bincount(wedges) - regular).astype(int).tolist()
    rings = _Redrawing(mesh, _paired(mesh, angles.ravel(), excess), excess).run()
    return [np.array(group) for size in _SIZES if (group := [ring for ring in rings if len(ring) == size])]


def _paired(mesh: Draped, angles: np.ndarray, excess: list[int]) -> list[Ring]:
    """Lowers each wedge's `excess` of faces by the edges that it loses."""
    topology, wedges = Topology(mesh.wedges), mesh.wedges.ravel()
    joins = topology.joins
    apexes = topology.next_corner(joins, 2)
    merged = angles[joins] + angles[topology.next_corner(joins[:, ::-1])]
    order = np.argsort(np.square(np.c_[merged, angles[apexes]] - np.pi / 2).sum(axis=1), kind="stable")
    order = order[merged.max(axis=1)[order] < _WORST_CORNER]
    # One face at a point of a smooth curve would have a straight angle there.
    fewest = np.where((mesh.tracks >= 0) & ~mesh.pinned, 1, 0)[mesh.sources].tolist()
    quads, single, rings = wedges[np.c_[joins, apexes[:, ::-1]][order][:, [0, 2, 1, 3]]], [True] * len(mesh.wedges), []
    for left, right, start, ahead, end, behind in zip(
        *np.c_[topology.joined_faces[order], quads].T.tolist(), strict=True
    ):
        if single[left] and single[right] and excess[start] >= fewest[start] and excess[end] >= fewest[end]:
            single[left] = single[right] = False
            excess[start] -= 1
            excess[end] -= 1
            rings.append((start, ahead, end, behind))
    return rings + [tuple(ring) for ring in mesh.wedges[single].tolist()]


@cache
def _flaw(excess: int, on_curve: bool, is_corner: bool) -> float:
    """What a wedge with that many faces too many costs, where a triangle or a pentagon costs 1."""
    if excess < -1 or (excess < 0 and on_curve):
        return 2.0 if is_corner and excess == -1 else 9.0
    return abs(excess) ** 1.5 * (1.1 if on_curve else 1.0)


class _Redrawing:
    """Local search: the two faces at an edge, or all at a vertex, become one or two others if fewer flaws remain."""

    def __init__(self, mesh: Draped, rings: list[Ring], excess: list[int]) -> None:
        self._places, self._normals = mesh.points[mesh.sources], mesh.normals
        self._excess, self._sources = excess, mesh.sources.tolist()
        self._kinds = list(zip(*np.c_[mesh.tracks >= 0, mesh.pinned][mesh.sources].T.tolist(), strict=True))
        self._around: list[list[Ring]] = [[] for _ in mesh.points]
        for ring in rings:
            for wedge in ring:
                self._around[self._sources[wedge]].append(ring)
        self._waiting = {wedge for ring in rings if len(ring) != 4 for wedge in ring}
        self._waiting.update(np.flatnonzero(excess).tolist())

    def run(self) -> list[Ring]:
        while self._waiting:
            for _, old, new in sorted(self._improvements(self._waiting.pop())):
                if all(map(self._is_convex, new)):
                    self._count(old, -1)
                    self._count(new, 1)
                    self._waiting.update(*new)
                    break
        return list(dict.fromkeys(ring for rings in self._around for ring in rings))

    def _count(self, rings: list[Ring], change: int) -> None:
        for ring in rings:
            for wedge in ring:
                self._excess[wedge] += change
                (list.append if change > 0 else list.remove)(self._around[self._sources[wedge]], ring)

    def _rise(self, wedge: int, before: int, after: int) -> float:
        """In flaws, between two changes to the number of a wedge's faces."""
        excess, kind = self._excess[wedge], self._kinds[wedge]
        return _flaw(excess + after, *kind) - _flaw(excess + before, *kind)

    def _improvements(self, wedge: int) -> Iterator[Option]:
        star = [ring for ring in self._around[self._sources[wedge]] if wedge in ring]
        fans = [_from(ring, wedge)[1:] for ring in star]
        onward = {fan[0]: (ring, fan) for ring, fan in zip(star, fans, strict=True)}
        for ring, fan in zip(star, fans, strict=True):
            if fan[-1] in onward and fan[-1] not in self._waiting:
                other, theirs = onward[fan[-1]]
                yield from self._refills([ring, other], (wedge, *fan, *theirs[1:]), (wedge, fan[-1]), 0.0)
        if not self._kinds[wedge][0] and 0 < len(star) < 5 and sum(map(len, star)) < 16:
            outline = fans[0]
            for _ in star[1:]:
                outline += onward[outline[-1]][1][1:]
            # A vertex at a tip holds the shape.
            if (self._normals[list(outline)] @ self._normals[wedge]).min() > _LEVEL:
                yield from self._refills(star, outline[:-1], tuple(onward), _flaw(self._excess[wedge], False, False))

    def _refills(self, old: list[Ring], outline: Ring, shared: Ring, saved: float) -> Iterator[Option]:
        """Better ways to fill the `outline` of the `old` faces, which meet in pairs at the wedges `shared`."""
        size = len(outline)
        if len({self._sources[wedge] for wedge in outline}) < size:
            return
        # An improvement must be more than rounding, or the search would not end.
        base = 0.01 - saved - sum(len(ring) != 4 for ring in old) + sum(self._rise(wedge, 0, -1) for wedge in shared)
        if size in _SIZES and base + (size != 4) < 0:
            yield base + (size != 4), old, [outline]
        rises = [self._rise(wedge, -1, 0) if wedge in shared else self._rise(wedge, 0, 1) for wedge in outline]
        for first, second in _SPLITS.get(size, ()):
            for start in range(size):
                end = (start + first - 1) % size
                change = base + rises[start] + rises[end] + (first != 4) + (second != 4)
                if change < 0 and not self._share_a_face(outline[start], outline[end], old):
                    yield change, old, [_from(outline, outline[start])[:first], _from(outline, outline[end])[:second]]

    def _share_a_face(self, start: int, end: int, but: list[Ring]) -> bool:
        theirs = self._around[self._sources[end]]
        return any(ring in theirs and ring not in but for ring in self._around[self._sources[start]])

    def _is_convex(self, ring: Ring) -> bool:
        corners = self._places.take((ring[-1], *ring, ring[0]), axis=0)
        sides = unit(corners[1:] - corners[:-1])
        return np.linalg.det([*zip(sides[:-1], sides[1:], self._normals[list(ring)], strict=True)]).min() > _LEAST_SINE


def _from(ring: Ring, first: int) -> Ring:
    at = ring.index(first)
    return ring[at:] + ring[:at]
