"""How faces hang together. Faces are (F, k); side `f * k + i` runs from corner i of face f to the next."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components


def link_matrix(pairs: np.ndarray, size: int, weights: np.ndarray | float = 1.0) -> sparse.csr_array:
    """The symmetric matrix with `weights` at each of the (E, 2) `pairs`."""
    both = np.tile(np.broadcast_to(weights, len(pairs)), 2)
    return sparse.csr_array((both, (pairs.T.ravel(), pairs[:, ::-1].T.ravel())), shape=(size, size))


def laplacian(pairs: np.ndarray, size: int, weights: np.ndarray | float = 1.0) -> sparse.csr_array:
    links = link_matrix(pairs, size, weights)
    return (sparse.diags_array(links.sum(axis=1)) - links).tocsr()


def edge_keys(edges: np.ndarray) -> np.ndarray:
    """One integer for each of the (E, 2) edges, the same in either direction."""
    start, end = edges.T.astype(np.int64)
    return np.minimum(start, end) << 31 | np.maximum(start, end)


def stable_order(keys: np.ndarray) -> np.ndarray:
    """A stable argsort of integers from 0. Sorting them with their places in the low bits is ten times quicker."""
    bits = len(keys).bit_length()
    if int(keys.max(initial=0)) >> 63 - bits:
        return np.argsort(keys, kind="stable")
    return np.sort(keys.astype(np.int64, copy=False) << bits | np.arange(len(keys))) & (1 << bits) - 1


def among(edges: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(E,) whether each of the edges is one of the others, in either direction."""
    keys, known = edge_keys(edges), np.r_[np.sort(edge_keys(others)), -1]
    return known[np.searchsorted(known[:-1], keys)] == keys


def component_labels(pairs: np.ndarray, size: int) -> np.ndarray:
    # Built from sorted rows, the matrix is spared SciPy's search for duplicates.
    starts = np.r_[0, np.cumsum(np.bincount(pairs[:, 0], minlength=size))]
    links = sparse.csr_array((np.ones(len(pairs)), pairs[:, 1][stable_order(pairs[:, 0])], starts), shape=(size, size))
    return connected_components(links, directed=False)[1].astype(np.int64)


def groups(members: np.ndarray, labels: np.ndarray) -> list[np.ndarray]:
    """The `members` that share each label."""
    order = np.argsort(labels, kind="stable")
    return np.split(members[order], np.flatnonzero(np.diff(labels[order])) + 1) if len(members) else []


def independent_set(pairs: np.ndarray, size: int) -> np.ndarray:
    """Take items in order, skipping those paired with one already taken. Pairs are (earlier, later).

    The rounds are few if the order is random (Blelloch, Fineman and Shun, 2012).
    """
    undecided, taken = np.ones(size, dtype=bool), np.zeros(size, dtype=bool)
    earlier, later = pairs.T
    while undecided.any():
        winners = undecided.copy()
        winners[later] = False
        taken |= winners
        undecided &= ~winners
        undecided[later[winners[earlier]]] = False
        live = undecided[earlier] & undecided[later]
        earlier, later = earlier[live], later[live]
    return np.flatnonzero(taken)


def way_back(previous: np.ndarray, end: int) -> list[int]:
    """The vertices from `end` to the source, by the predecessors that a graph search left."""
    path = [end]
    while previous[path[-1]] >= 0:
        path.append(previous[path[-1]])
    return path


def touching(marked: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """(F,) the cells with a corner among the `marked` vertices."""
    return np.logical_or.reduce(marked.take(cells.T))


def grown(marked: np.ndarray, cells: np.ndarray, rings: int) -> np.ndarray:
    """(V,) the `marked` vertices, and those within so many rings of cells."""
    marked = marked.copy()
    for _ in range(rings):
        marked[cells[touching(marked, cells)]] = True
    return marked


def compact(faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The vertices in use, and the faces renumbered to them."""
    is_used = np.bincount(faces.ravel()) > 0
    return np.flatnonzero(is_used), (np.cumsum(is_used) - 1)[faces]


def sum_by(index: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    """Add up the rows of `values` that share an index."""
    count = len(index)
    return sparse.csc_array((np.ones(count), index, np.arange(count + 1)), shape=(size, count)) @ values


def mean_by(index: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    counts = np.maximum(np.bincount(index, minlength=size), 1)
    return (sum_by(index, values, size).T / counts).T


def neighbour_mean(pairs: np.ndarray, size: int, own_weight: float = 0.0) -> sparse.csr_array:
    """The operator that averages over each vertex's neighbours; a lone vertex keeps its value."""
    links = link_matrix(pairs, size) + sparse.eye_array(size) * (own_weight + 1e-12)
    return (sparse.diags_array(1 / links.sum(axis=1)) @ links).tocsr()


class Assembly:
    """Adds up a (k, k) block for each cell into a sparse matrix, as finite elements do. The pattern is found once."""

    def __init__(self, cells: np.ndarray, size: int) -> None:
        diagonal = np.arange(size) * (size + 1)
        keys = np.r_[(cells[:, :, None] + size * cells[:, None]).ravel(), diagonal]
        self._order = stable_order(keys)
        self._firsts = np.flatnonzero(np.diff(keys[self._order], prepend=-1))
        columns, rows = np.divmod(keys[self._order[self._firsts]], size)
        self._pattern = rows.astype(np.int32), np.searchsorted(columns, np.arange(size + 1)).astype(np.int32)
        self._size = size

    def __call__(self, blocks: np.ndarray, diagonal: np.ndarray | float = 0.0) -> sparse.csc_array:
        entries = np.concatenate([blocks.ravel(), np.broadcast_to(diagonal, self._size)])
        sums = np.add.reduceat(entries[self._order], self._firsts)
        return sparse.csc_array((sums, *self._pattern), shape=(self._size, self._size))


@dataclass(frozen=True, eq=False)
class Topology:
    """Adjacency of faces that share each edge at most twice, however they are wound."""

    faces: np.ndarray

    @cached_property
    def size(self) -> int:
        return int(self.faces.max(initial=-1)) + 1

    @cached_property
    def sides(self) -> np.ndarray:
        corners = np.arange(self.faces.shape[1])
        return self.faces.take(np.c_[corners, np.roll(corners, -1)], axis=1).reshape(-1, 2)

    @cached_property
    def _grouped(self) -> tuple[np.ndarray, np.ndarray]:
        start, end = self.faces.ravel(), np.roll(self.faces, -1, axis=1).ravel()
        keys = np.minimum(start, end, dtype=np.int64) * self.size + np.maximum(start, end)
        order = stable_order(keys)
        return order, np.diff(keys[order], prepend=-1) != 0

    @cached_property
    def edges(self) -> np.ndarray:
        """(E, 2), each directed as the first side that uses it."""
        order, first = self._grouped
        return self.ends(order[first])

    @cached_property
    def side_edge(self) -> np.ndarray:
        order, first = self._grouped
        edge = np.empty_like(order)
        edge[order] = np.cumsum(first) - 1
        return edge

    @cached_property
    def joins(self) -> np.ndarray:
        """(J, 2): the two sides of each inner edge."""
        order, first = self._grouped
        second = np.flatnonzero(~first)
        return np.c_[order[second - 1], order[second]]

    @cached_property
    def joined_faces(self) -> np.ndarray:
        return self.joins // self.faces.shape[1]

    @cached_property
    def inconsistent(self) -> np.ndarray:
        """(J,): both faces run along the edge the same way."""
        return np.equal(*self.faces.take(self.joins.T))

    @cached_property
    def open_sides(self) -> np.ndarray:
        order, first = self._grouped
        return np.sort(order[first & np.r_[first[1:], True]])

    @cached_property
    def boundary(self) -> np.ndarray:
        """(B, 2) open edges, directed as their faces are."""
        return self.ends(self.open_sides)

    @cached_property
    def on_boundary(self) -> np.ndarray:
        return np.bincount(self.boundary.ravel(), minlength=self.size) > 0

    @cached_property
    def components(self) -> np.ndarray:
        """(F,) labels of faces connected across edges."""
        return component_labels(self.joined_faces, len(self.faces))

    @cached_property
    def vertex_components(self) -> np.ndarray:
        """(V,) the component of each vertex's faces."""
        components = np.zeros(self.size, dtype=np.int64)
        components[self.faces] = self.components[:, None]
        return components

    @cached_property
    def loops(self) -> list[np.ndarray]:
        """Vertices round each boundary, in order. No two boundaries may touch."""
        onward: dict[int, list[int]] = {}
        for start, end in zip(*np.r_[self.boundary, self.boundary[:, ::-1]].T.tolist(), strict=True):
            onward.setdefault(start, []).append(end)
        loops = []
        while onward:
            loop = [next(iter(onward))]
            while following := [vertex for vertex in onward.pop(loop[-1]) if vertex in onward]:
                loop.append(following[0])
            loops.append(np.array(loop))
        return loops

    @property
    def euler(self) -> int:
        return int(np.count_nonzero(np.bincount(self.faces.ravel()))) - len(self.edges) + len(self.faces)

    @property
    def genus(self) -> int:
        """Handles, summed over components."""
        return (2 * (int(self.components.max()) + 1) - len(self.loops) - self.euler) // 2

    def next_corner(self, sides: np.ndarray, steps: int = 1) -> np.ndarray:
        width = self.faces.shape[1]
        return sides + ((np.arange(width) + steps) % width - np.arange(width))[sides - sides // width * width]

    def ends(self, sides: np.ndarray) -> np.ndarray:
        """(S, 2) the vertices of some sides."""
        return np.stack([self.faces.take(sides), self.faces.take(self.next_corner(sides))], axis=1)

    def fans(self, cut: np.ndarray | None = None) -> np.ndarray:
        """(F, k) labels of the corners that stay one vertex when the joins in the mask `cut` are opened."""
        joins, same = self.joins, self.inconsistent
        if cut is not None:
            joins, same = joins.compress(~cut, axis=0), same[~cut]
        first, second = np.ascontiguousarray(joins.T)
        after = self.next_corner(second)
        ends = (
            np.r_[first, self.next_corner(first)],
            np.r_[np.where(same, second, after), np.where(same, after, second)],
        )
        return component_labels(np.stack(ends).T, self.faces.size).reshape(self.faces.shape)

    def split(self, cut: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Open the joins in `cut`: the old vertex behind each new one, and the new faces."""
        faces = self.fans(cut)
        source = np.empty(faces.max() + 1, dtype=np.int64)
        source[faces] = self.faces
        return source, faces

    def turned_faces(self) -> np.ndarray:
        """(F,) faces to reverse so that winding agrees wherever it can."""
        return turned_by_vote(self.joined_faces, np.where(self.inconsistent, -1.0, 1.0), len(self.faces))


def turned_by_vote(pairs: np.ndarray, votes: np.ndarray, count: int) -> np.ndarray:
    """(count,) faces to reverse, given how firmly each pair is wound alike (positive votes) or not.

    Patches merge as in Borůvka's algorithm, and all the pairs between two of them vote, so one slip turns neither.
    """
    patches, turned = np.arange(count), np.zeros(count, dtype=bool)
    while (votes < 0).any():
        keys, link = np.unique(edge_keys(pairs), return_inverse=True)
        pairs, votes, size = np.c_[keys >> 31, keys & (1 << 31) - 1], np.bincount(link, votes), patches.max() + 1
        order, firmest = np.argsort(np.abs(votes), kind="stable"), np.full(size, -1)
        firmest[pairs[order].ravel()] = np.repeat(order, 2)
        first, second = 2 * pairs[firmest[firmest >= 0]].T
        second += votes[firmest[firmest >= 0]] < 0
        # Each patch is two nodes, as it is wound and reversed, so each merged one is two components.
        own, reverse = (
            component_labels(np.c_[np.r_[first, first + 1], np.r_[second, second ^ 1]], 2 * size).reshape(-1, 2).T
        )
        turns, merged = own > reverse, compact(np.minimum(own, reverse))[1]
        turned, patches = turned ^ turns[patches], merged[patches]
        is_left = np.not_equal(*merged[pairs.T])
        pairs, votes = merged[pairs[is_left]], np.where(np.equal(*turns[pairs.T]), votes, -votes)[is_left]
    return turned


def joins_along(topology: Topology, edges: np.ndarray) -> np.ndarray:
    """(J,) the cut that opens the given (E, 2) edges."""
    return among(topology.ends(topology.joins[:, 0]), edges)


def reverse_faces(faces: np.ndarray, which: np.ndarray) -> np.ndarray:
    return np.where(which[:, None], faces[:, ::-1], faces)


def vertex_manifold_faces(faces: np.ndarray) -> np.ndarray:
    """(F,) faces to keep so that no two parts meet at a single vertex; the smaller fan gives way."""
    kept = np.ones(len(faces), dtype=bool)
    while kept.any():
        source, fans = Topology(faces[kept]).split()
        by_size = np.argsort(-np.bincount(fans.ravel()), kind="stable")
        minor = np.ones(len(source), dtype=bool)
        minor[by_size[np.unique(source[by_size], return_index=True)[1]]] = False
        if not minor.any():
            break
        kept[kept] = ~minor[fans].any(axis=1)
    return kept
