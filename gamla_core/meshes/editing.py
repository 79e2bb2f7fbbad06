"""Changes to a triangle mesh that keep it a manifold."""

import heapq
import math
from collections.abc import Iterable

import numpy as np

from gamla_core.meshes.measures import angle_gaps, area_vectors, centres, corner_angles, dot, edge_lengths, unit
from gamla_core.meshes.topology import Topology, among, edge_keys, grown, touching


def joined(parts: Iterable[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    """Several (vertices, cells) as one mesh."""
    vertices, cells = zip(*parts, strict=True)
    starts = np.cumsum([0, *map(len, vertices[:-1])])
    return np.concatenate(vertices), np.concatenate([own + start for own, start in zip(cells, starts, strict=True)])


def split_long_edges(
    values: np.ndarray, faces: np.ndarray, longest: float, dims: int = 3
) -> tuple[np.ndarray, np.ndarray]:
    """Halve edges until none is over `longest`. `values` holds positions in its first `dims` columns, then fields."""
    while True:
        topology = Topology(faces)
        halved = next_to_halve(topology, edge_lengths(values[:, :dims], topology.edges), longest)
        if not halved.any():
            return values, faces
        middle = len(values) + np.cumsum(halved) - 1
        sides = np.flatnonzero(halved[topology.side_edge])
        start, end, apex = (faces.ravel()[topology.next_corner(sides, steps)] for steps in range(3))
        new = middle[topology.side_edge[sides]]
        values = np.r_[values, centres(values, topology.edges[halved])]
        faces = np.r_[np.delete(faces, sides // 3, axis=0), np.c_[start, new, apex], np.c_[new, end, apex]]


def next_to_halve(topology: Topology, lengths: np.ndarray, longest: float) -> np.ndarray:
    """(E,) the edges over `longest` that are the longest of every face they belong to."""
    long, rank = np.flatnonzero(lengths > longest), np.zeros(len(lengths), dtype=np.int64)
    rank[long[np.argsort(lengths[long])]] = 1 + np.arange(len(long))
    sides = topology.side_edge.reshape(-1, 3).T
    ranks, halved = rank.take(sides), rank > 0
    halved[sides[ranks < ranks.max(axis=0)]] = False
    return halved


def split_edges(topology: Topology, marked: np.ndarray) -> np.ndarray:
    """Faces with a new vertex on each `marked` edge, numbered on from the old. Two in one face are joined."""
    added = np.where(marked, topology.size + np.cumsum(marked) - 1, -1)[topology.side_edge].reshape(-1, 3)
    counts = (added >= 0).sum(axis=1)
    # Each face is turned so that its first side is the odd one out.
    order = (((added >= 0) == (counts == 1)[:, None]).argmax(axis=1)[:, None] + np.arange(3)) % 3
    (a, b, c), (ab, bc, ca) = (np.take_along_axis(part, order, axis=1).T for part in (topology.faces, added))
    patterns = (
        [(a, b, c)],
        [(a, ab, c), (ab, b, c)],
        [(a, b, bc), (a, bc, ca), (bc, c, ca)],
        [(a, ab, ca), (b, bc, ab), (c, ca, bc), (ab, bc, ca)],
    )
    return np.concatenate(
        [np.column_stack(face)[counts == count] for count, faces in enumerate(patterns) for face in faces]
    )


def flip_to_delaunay(
    vertices: np.ndarray, faces: np.ndarray, passes: int = 6, taken: np.ndarray | None = None
) -> np.ndarray:
    """Swap the diagonals that make needlessly thin triangles, except across creases or onto `taken` edges."""
    faces, unsettled = faces.copy(), np.ones(len(vertices), dtype=bool)
    for _ in range(passes):
        # A flip bears only on the faces at its corners; the edges of a ring more are the ones that it could double.
        near = np.flatnonzero(touching(grown(unsettled, faces, 1), faces))
        topology = Topology(faces[near])
        joins = topology.joins.compress(~topology.inconsistent, axis=0)
        joins = joins.compress(touching(unsettled, topology.faces)[joins.T // 3].all(axis=0), axis=0)
        excess = corner_angles(vertices, topology.faces).take(topology.next_corner(joins, 2).T).sum(axis=0) - np.pi
        joins = joins[np.argsort(-excess)[: np.count_nonzero(excess > 0.05)]]
        before = dot(*(unit(area_vectors(vertices, topology.faces[side // 3])) for side in joins.T))
        after = dot(*(unit(area_vectors(vertices, new)) for new in flipped_faces(topology.faces, joins)))
        joins = joins[after > np.minimum(before, 0.7)]
        faces[near] = flip_edges(
            topology.faces, joins, topology.edges if taken is None else np.r_[topology.edges, taken]
        )
        if np.array_equal(faces[near], topology.faces):
            break
        unsettled = np.bincount(topology.faces[joins // 3].ravel(), minlength=len(vertices)) > 0
    return faces


def flipped_faces(faces: np.ndarray, joins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The two triangles that would replace those at each join."""
    topology, corners = Topology(faces), faces.ravel()
    start, end = corners[joins[:, 0]], corners[topology.next_corner(joins[:, 0])]
    left, right = corners[topology.next_corner(joins, 2)].T
    return np.c_[start, right, left], np.c_[end, left, right]


def flip_edges(
    faces: np.ndarray, joins: np.ndarray, taken: np.ndarray, sources: np.ndarray | None = None
) -> np.ndarray:
    """Flip the joins, the earlier where two conflict, but onto no `taken` edge. Those are of the corners' `sources`."""
    first, second = flipped_faces(faces, joins)
    made = first[:, 1:] if sources is None else sources[first[:, 1:]]
    keys = edge_keys(made)
    chosen = np.flatnonzero(~among(made, taken) & (made[:, 0] != made[:, 1]))
    # No face may flip twice, and no edge be made twice.
    claims = np.c_[joins[chosen] // 3, len(faces) + keys[chosen]]
    _, earliest, claim = np.unique(claims, return_index=True, return_inverse=True)
    chosen = chosen[(earliest[claim.reshape(-1, 3)] // 3 == np.arange(len(chosen))[:, None]).all(axis=1)]
    faces = faces.copy()
    faces[joins[chosen, 0] // 3], faces[joins[chosen, 1] // 3] = first[chosen], second[chosen]
    return faces


def close_gaps(
    vertices: np.ndarray, faces: np.ndarray, loops: list[np.ndarray], reach: np.ndarray, widest: float
) -> np.ndarray:
    """Triangles that close `loops` inwards, narrowest notch first.

    A notch stays open if it is wider than the angle `widest`, or than the `reach` of its vertex.
    """
    on_loop = np.zeros(len(vertices), dtype=bool)
    on_loop[np.concatenate([np.empty(0, dtype=int), *loops])] = True
    faces, own = faces[touching(on_loop, faces)], np.flatnonzero(on_loop).tolist()
    edges = Topology(faces).edges
    taken = {frozenset(edge) for edge in edges[on_loop[edges].all(axis=1)].tolist()}
    places = dict(zip(own, vertices[own].tolist(), strict=True))
    gaps, added = angle_gaps(vertices, faces).tolist(), []
    for loop in loops:
        added += _close_loop(loop.tolist(), places, gaps, taken, reach, widest)
    return np.array(added, dtype=np.int64).reshape(-1, 3)


def _close_loop(
    loop: list[int],
    places: dict[int, list[float]],
    gaps: list[float],
    taken: set[frozenset[int]],
    reach: np.ndarray,
    widest: float,
) -> list[tuple[int, int, int]]:
    after = dict(zip(loop, loop[1:] + loop[:1], strict=True))
    before = {following: vertex for vertex, following in after.items()}

    def angle(vertex: int, left: int, right: int) -> float:
        a, b, c = (math.dist(places[i], places[j]) for i, j in ((vertex, left), (vertex, right), (left, right)))
        return math.acos(max(-1.0, min(1.0, (a * a + b * b - c * c) / max(2 * a * b, 1e-300))))

    def width(vertex: int) -> float:
        # The angle in space cannot tell a notch from a cape; the faces' own angles can.
        opening = angle(vertex, before[vertex], after[vertex])
        return opening if gaps[vertex] < math.pi else max(gaps[vertex], 2 * math.pi - opening)

    widths = {vertex: width(vertex) for vertex in loop}
    queue = sorted((value, vertex) for vertex, value in widths.items())
    added = []
    while queue and len(after) >= 3:
        value, vertex = heapq.heappop(queue)
        if vertex not in after or value != widths[vertex] or value > widest:
            continue
        left, right = before[vertex], after[vertex]
        if len(after) > 3 and (
            frozenset((left, right)) in taken or math.dist(places[left], places[right]) > reach[vertex]
        ):
            continue
        added.append((right, vertex, left))
        taken.add(frozenset((left, right)))
        gaps[left] -= angle(left, vertex, right)
        gaps[right] -= angle(right, vertex, left)
        after[left], before[right] = right, left
        del after[vertex]
        for neighbour in (left, right):
            widths[neighbour] = width(neighbour)
            heapq.heappush(queue, (widths[neighbour], neighbour))
    return added
