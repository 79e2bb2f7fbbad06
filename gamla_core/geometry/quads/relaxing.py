"""Slide the vertices of a quad mesh until its cells are as square as they can be."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.spatial import cKDTree

from gamla_core.meshes.locate import Locator
from gamla_core.meshes.measures import dot, length, tangential, unit, vertex_normals
from gamla_core.meshes.topology import Topology, compact, laplacian, neighbour_mean
from gamla_core.numerics.sparse_solvers import factorize

_CORNER_TURN = np.radians(50)
_SQUARING = 0.15
_INERTIA = 0.5
_UNTANGLINGS = 20


class Boundary:
    """The edge of the data, as segments that the edge of a quad mesh keeps to."""

    def __init__(self, vertices: np.ndarray, topology: Topology) -> None:
        self.vertices, self._topology = vertices, topology

    @cached_property
    def _locator(self) -> Locator:
        return Locator(self.vertices, self._topology.boundary)

    def distance(self, points: np.ndarray) -> np.ndarray:
        return self._locator(points).distance

    def nearest(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The nearest points of the boundary, and its direction there."""
        location, segments = self._locator(points), self._topology.boundary
        return location.blend(self.vertices, segments), unit(
            np.diff(self.vertices[segments[location.cell]], axis=1)[:, 0]
        )

    def corners(self, cell: float) -> np.ndarray:
        """Points at which the boundary turns sharply, judged over the length of a `cell`."""
        corners = [np.empty((0, 3))]
        for loop in self._topology.loops:
            points = self.vertices[loop]
            steps = max(2, round(cell / length(points - np.roll(points, 1, axis=0)).mean()))
            if len(loop) > 4 * steps:
                before, after = np.roll(points, steps, axis=0), np.roll(points, -steps, axis=0)
                straightness = dot(unit(points - before), unit(after - points))
                rivals = np.min([np.roll(straightness, shift) for shift in range(-steps, steps + 1)], axis=0)
                corners.append(points[(straightness == rivals) & (straightness < np.cos(_CORNER_TURN))])
        return np.concatenate(corners)


def relax(
    vertices: np.ndarray,
    quads: np.ndarray,
    boundary: Boundary,
    *,
    project: Callable[[np.ndarray], np.ndarray] = lambda points: points,
    fixed: np.ndarray | None = None,
    rounds: int = 3,
    steps: int = 5,
) -> np.ndarray:
    """Each round takes `steps` in the tangent planes, then lets `project` put the vertices back on the surface."""
    vertices, topology, size = vertices.copy(), Topology(quads), len(vertices)
    fixed = np.zeros(size, dtype=bool) if fixed is None else fixed.copy()
    edge = np.flatnonzero(topology.on_boundary & ~fixed)
    if len(edge):
        vertices[edge] = boundary.nearest(vertices[edge])[0]
        _pin_corners(vertices, fixed, edge, topology, boundary)
        edge = edge[~fixed[edge]]
    springs = laplacian(topology.sides, size)
    solve = factorize(springs + sparse.diags_array(_INERTIA + 1e6 * fixed + 6.0 * topology.on_boundary))
    ends = topology.sides.ravel()
    spread = sparse.csc_array(
        (np.tile([-1.0, 1.0], quads.size), ends, np.arange(0, len(ends) + 1, 2)), shape=(size, quads.size)
    )
    for _ in range(rounds):
        normals = vertex_normals(vertices, quads)
        for _ in range(steps):
            pull = tangential(spread @ _square_sides(vertices[quads]) - springs @ vertices, normals)
            pull[fixed] = 0
            if len(edge):
                vertices[edge], along = boundary.nearest(vertices[edge])
                pull[edge] = dot(pull[edge], along)[:, None] * along
            vertices += tangential(solve(pull), normals)
        if len(edge):
            vertices[edge] = boundary.nearest(vertices[edge])[0]
        vertices = project(vertices)
    return vertices


def relax_near_boundary(vertices: np.ndarray, quads: np.ndarray, boundary: Boundary, rings: int) -> np.ndarray:
    """Relax a flat mesh only within `rings` edges of its boundary, so that the rest stays the grid that it is."""
    free = Topology(quads).on_boundary.copy()
    for _ in range(rings):
        free[quads[free[quads].any(axis=1)]] = True
    used, band = compact(quads[free[quads].any(axis=1)])
    vertices = vertices.copy()
    vertices[used] = relax(vertices[used], band, boundary, fixed=~free[used])
    return vertices


def untangle(vertices: np.ndarray, quads: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """Draw the corners of folded quads towards their neighbours. They leave an intricate boundary if they must."""
    vertices, suspects = vertices.copy(), quads
    average = neighbour_mean(Topology(quads).sides, len(vertices), own_weight=2)
    for _ in range(_UNTANGLINGS):
        sides = vertices[np.roll(suspects, -1, axis=1)] - vertices[suspects]
        turns = dot(np.cross(np.roll(sides, 1, axis=1), sides), normals[suspects].sum(axis=1, keepdims=True))
        tangled = np.unique(suspects[(turns <= 0).any(axis=1)])
        if not len(tangled):
            break
        vertices[tangled] += tangential(average[tangled] @ vertices - vertices[tangled], normals[tangled])
        suspects = quads[np.isin(quads, tangled, kind="table").any(axis=1)]
    return vertices


def _pin_corners(
    vertices: np.ndarray, fixed: np.ndarray, edge: np.ndarray, topology: Topology, boundary: Boundary
) -> None:
    cell = float(np.median(length(np.diff(vertices[topology.boundary], axis=1))))
    corners = boundary.corners(cell)
    gaps, nearest = cKDTree(vertices[edge]).query(corners, k=min(5, len(edge)))
    # A vertex with one quad was made for a corner, so it is worth fetching from farther off.
    gaps = gaps - 1.5 * cell * (np.bincount(topology.faces.ravel())[edge[nearest]] == 1)
    best = np.arange(len(corners)), gaps.argmin(axis=1)
    close = gaps[best] < 2 * cell
    vertices[edge[nearest[best][close]]], fixed[edge[nearest[best][close]]] = corners[close], True


def _square_sides(corners: np.ndarray) -> np.ndarray:
    """(4 F, 3): the sides of the rectangle nearest to each quad, drawn a little towards a square."""
    first = corners[:, 1] - corners[:, 0] + corners[:, 2] - corners[:, 3]
    second = corners[:, 3] - corners[:, 0] + corners[:, 2] - corners[:, 1]
    wide, high = length(first)[:, None] / 2, length(second)[:, None] / 2
    rising, falling = unit(unit(first) + unit(second)), unit(unit(first) - unit(second))
    even = _SQUARING * (high - wide) / 2
    first, second = (rising + falling) * (wide + even) / 2**0.5, (rising - falling) * (high - even) / 2**0.5
    return np.stack([first, second, -first, -second], axis=1).reshape(-1, 3)
