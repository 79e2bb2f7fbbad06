"""A triangle mesh with its feature curves, which are its creases and its boundary, and walks that stay between them."""

from dataclasses import dataclass, field
from functools import cached_property, reduce

import numpy as np
from scipy import sparse

from gamla_core.meshes.locate import nearest_in_cells
from gamla_core.meshes.measures import area_vectors, dot, length, unit, vertex_normals
from gamla_core.meshes.topology import Topology, component_labels, joins_along, mean_by, neighbour_mean, sum_by
from gamla_core.numerics.blocks import by_rows

_CORNER_TURN = np.radians(50)
_KINK = np.radians(20)
_ZIGZAG = np.radians(4)
_RAGGED_SHARE = 0.12
_SMOOTHINGS = 4
_MOST_STEPS = 40


def blend(weights: np.ndarray, values: np.ndarray, cells: np.ndarray, hosts: np.ndarray) -> np.ndarray:
    """The `values` at the corners of each host among the `cells`, mixed by the barycentric `weights`."""

    def mixed(weights: np.ndarray, hosts: np.ndarray) -> np.ndarray:
        return (weights[:, None] @ values.take(cells.take(hosts, axis=0), axis=0))[:, 0]

    return by_rows(mixed, weights, hosts)


def _outside(weights: np.ndarray) -> np.ndarray:
    return np.flatnonzero(reduce(np.minimum, weights.T) < -1e-9)


@dataclass(frozen=True, eq=False)
class Surface:
    """A wedge is a vertex as seen from one side of the creases through it. Normals belong to wedges.

    pins: vertices of the curves that count as corners, however little they turn.
    """

    vertices: np.ndarray
    faces: np.ndarray
    creases: np.ndarray
    pins: np.ndarray = field(default_factory=lambda: np.empty(0, dtype=np.int64))

    @cached_property
    def topology(self) -> Topology:
        return Topology(self.faces)

    @cached_property
    def feature_sides(self) -> np.ndarray:
        """(3 F,) mask."""
        on_curve = np.ones(self.faces.size, dtype=bool)
        on_curve[self.topology.joins] = joins_along(self.topology, self.creases)[:, None]
        return on_curve

    @cached_property
    def segments(self) -> np.ndarray:
        """(S, 2) the edges of the feature curves."""
        return self.topology.edges[np.unique(self.topology.side_edge[self.feature_sides])]

    @cached_property
    def _opened(self) -> tuple[np.ndarray, np.ndarray]:
        return self.topology.split(self.feature_sides[self.topology.joins[:, 0]])

    @property
    def sources(self) -> np.ndarray:
        """(W,) the vertex of each wedge."""
        return self._opened[0]

    @property
    def wedges(self) -> np.ndarray:
        """(F, 3) the faces, as wedges."""
        return self._opened[1]

    @cached_property
    def normals(self) -> np.ndarray:
        return vertex_normals(self.vertices[self.sources], self.wedges)

    @cached_property
    def face_normals(self) -> np.ndarray:
        return unit(area_vectors(self.vertices, self.faces))

    @cached_property
    def areas(self) -> np.ndarray:
        return np.maximum(length(area_vectors(self.vertices, self.faces)), 1e-24)

    @cached_property
    def gradients(self) -> np.ndarray:
        """(F, 3, 3): of each corner's barycentric weight."""
        corners = self.vertices[self.faces]
        opposite = np.roll(corners, -2, axis=1) - np.roll(corners, -1, axis=1)
        return np.cross(self.face_normals[:, None], opposite) / (2 * self.areas[:, None, None])

    @cached_property
    def _degrees(self) -> np.ndarray:
        return np.bincount(self.segments.ravel(), minlength=len(self.vertices))

    @cached_property
    def _links(self) -> np.ndarray:
        """(K, 2): the two ends, as indices of `segments.ravel()`, that meet at each vertex inside a curve."""
        ends = self.segments.ravel()
        order = np.argsort(ends, kind="stable")
        return order[self._degrees[ends[order]] == 2].reshape(-1, 2)

    def _directions(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(V, 3) each: how a curve through `points` arrives at a vertex and leaves it. Zero at junctions."""
        ends, (arriving, leaving) = self.segments.ravel(), np.zeros((2, *points.shape))
        here, (before, after) = ends[self._links[:, 0]], ends[self._links ^ 1].T
        arriving[here], leaving[here] = unit(points[here] - points[before]), unit(points[after] - points[here])
        return arriving, leaving

    @cached_property
    def ragged(self) -> np.ndarray:
        """(V,) on a curve that zigzags from vertex to vertex, as the edge of a scan does."""
        arriving, leaving = self._directions(self.vertices)
        reverses = dot(*(leaving - arriving)[self.segments.T]) < -(_ZIGZAG**2)
        curves = component_labels(self.segments, len(self.vertices))
        return mean_by(curves[self.segments[:, 0]], reverses * 1.0, len(curves))[curves] > _RAGGED_SHARE

    @cached_property
    def _along(self) -> sparse.csr_array:
        return neighbour_mean(self.segments, len(self.vertices), own_weight=2)

    @cached_property
    def _course(self) -> tuple[np.ndarray, np.ndarray]:
        """The curves' directions, without their zigzags."""
        points, loose = self.vertices, (self.ragged & (self._degrees == 2))[:, None]
        for _ in range(_SMOOTHINGS):
            points = np.where(loose, self._along @ points, points)
        return self._directions(points)

    @cached_property
    def tangents(self) -> np.ndarray:
        """(V, 3) along the curves; zero off them."""
        return unit(self._course[0] + self._course[1])

    @cached_property
    def turns(self) -> np.ndarray:
        """(V,) the angle by which a curve turns at each vertex."""
        return 2 * np.arcsin(np.minimum(length(self._course[1] - self._course[0]) / 2, 1))

    @cached_property
    def corners(self) -> np.ndarray:
        """(V,) where curves end, meet, or turn more sharply than their bend nearby explains."""
        turns, ends = self.turns, self.segments.ravel()
        here, beside = ends[self._links[:, 0]], ends[self._links ^ 1]
        own, others = turns[here], turns[beside]
        clean = (own > _CORNER_TURN) | (own - others.min(axis=1) > _KINK)
        # Smoothing has spread a ragged curve's corner over about five vertices, and lowered its peak to a quarter.
        rounded = (own > others.max(axis=1)) & (own > _CORNER_TURN / 4)
        rounded &= own > 1.5 * turns[ends[self._onward[self._links ^ 1] ^ 1]].min(axis=1)
        corners = self._degrees > 0
        corners[here] = np.where(self.ragged[here], rounded, clean)
        corners[self.pins] = True
        return corners

    @cached_property
    def _onward(self) -> np.ndarray:
        """(2 S,) the end of the next segment that each end meets; at a junction, itself."""
        onward = np.arange(self.segments.size)
        onward[self._links] = self._links[:, ::-1]
        return onward

    @cached_property
    def curvatures(self) -> np.ndarray:
        """(V,) of the curves, away from corners."""
        spans = np.repeat(length(np.diff(self.vertices[self.segments], axis=1)[:, 0]), 2)
        return self.turns * ~self.corners / np.maximum(sum_by(self.segments.ravel(), spans / 2, len(self.turns)), 1e-24)

    @cached_property
    def _across(self) -> np.ndarray:
        """(F, 3) the face opposite each corner, or -1 beyond a feature curve."""
        across = np.full(self.faces.size, -1)
        across[self.topology.joins] = self.topology.joined_faces[:, ::-1]
        across[self.feature_sides] = -1
        return np.roll(across.reshape(-1, 3), -1, axis=1)

    def walk(self, hosts: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From the faces `hosts` to those under `points`, and the barycentric weights there.

        This visibility walk crosses no crease, and cannot jump to the other side of a thin wall.
        """
        hosts, weights = hosts.copy(), np.empty((len(points), 3))
        active, previous = np.arange(len(points)), np.full(len(points), -1)
        for step in range(_MOST_STEPS + 1):
            here = hosts[active]
            offsets = points.take(active, axis=0) - self.vertices.take(self.faces[:, 0][here], axis=0)
            shares = np.einsum("qkn,qn->qk", self.gradients.take(here, axis=0), offsets)
            shares[:, 0] += 1
            weights[active], out = shares, _outside(shares)
            active, here, shares, across = active[out], here[out], shares[out], self._across.take(here[out], axis=0)
            shares[(across < 0) | (across == previous[out, None])] = 0
            going = _outside(shares)
            if not len(going) or step == _MOST_STEPS:
                break
            active, previous = active[going], here[going]
            hosts[active] = across[going, shares.take(going, axis=0).argmin(axis=1)]
        outside = _outside(weights)
        weights[outside] = nearest_in_cells(points[outside], self.vertices[self.faces[hosts[outside]]])[0]
        return hosts, weights

    def slide(self, segments: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Along the curves from `segments`, but past no corner: the segments nearest to `points`, and the feet."""
        segments, feet = segments.copy(), np.empty_like(points)
        active, entry = np.arange(len(points)), np.full(len(points), -1)
        while len(active):
            start, end = self.vertices[self.segments[segments[active]].T]
            share = dot(points[active] - start, end - start) / np.maximum(dot(end - start, end - start), 1e-300)
            feet[active] = start + np.clip(share, 0, 1)[:, None] * (end - start)
            exits = 2 * segments[active] + (share > 1)
            going = (np.abs(share - 0.5) > 0.5) & (exits != entry) & ~self.corners[self.segments.ravel()[exits]]
            active, entry = active[going], self._onward[exits[going]]
            segments[active] = entry // 2
        return segments, feet
