"""Each chart's own grid as quads (GAMLA Fig. 5D), with its outermost cells drawn out to the boundary."""

import numpy as np

from gamla_core.geometry.quads.relaxing import Boundary, relax_near_boundary, untangle
from gamla_core.meshes.locate import Locator
from gamla_core.meshes.measures import area_vectors, as_complex, corner_angles
from gamla_core.meshes.topology import Topology, compact, neighbour_mean, vertex_manifold_faces

# In cells. Over half a diagonal, so that even the smallest hole takes a cell out.
_FRAME_WIDTH = 0.9
_FLATTEST_CORNER = np.radians(140)
_RINGS = 2
_SMALLEST_ISLAND = 6


class ChartGrid:
    """Grids of any size on one chart, given as a flat triangle mesh."""

    def __init__(self, coordinates: np.ndarray, faces: np.ndarray, rotation: float) -> None:
        self._turn = np.exp(1j * np.radians(rotation))
        turned = as_complex(coordinates) / self._turn
        self._flat = np.c_[turned.real, turned.imag, np.zeros(len(turned))]
        self._topology = Topology(faces)
        self._boundary, self._inside = Boundary(self._flat, self._topology), Locator(self._flat, faces)

    def quads(self, cell: float) -> tuple[np.ndarray, np.ndarray]:
        """Chart coordinates (V, 2) and quads (F, 4); none if the chart is narrower than a cell."""
        nodes, cells = self._lattice(cell)
        centres = nodes[cells[:, 0]] + [cell / 2, cell / 2, 0]
        # From outside, the nearest point of the chart is on its boundary.
        depth = self._boundary.distance(centres)
        inside = self._inside(centres).distance < 0.5 * depth
        cells, depth = cells[inside], depth[inside]
        vertices, quads = self._plain(nodes, cells) or self._framed(nodes, cells[depth > _FRAME_WIDTH * cell])
        turned = as_complex(vertices) * self._turn
        return np.c_[turned.real, turned.imag], quads

    def _lattice(self, cell: float) -> tuple[np.ndarray, np.ndarray]:
        low, high = self._flat.min(axis=0), self._flat.max(axis=0)
        columns, rows = np.maximum(np.round((high - low)[:2] / cell), 1).astype(int)
        steps = np.mgrid[: columns + 1, : rows + 1, :1].reshape(3, -1).T - [columns / 2, rows / 2, 0]
        first = np.arange(len(steps)).reshape(columns + 1, rows + 1)[:-1, :-1].reshape(-1, 1)
        return (low + high) / 2 + cell * steps, first + [0, rows + 1, rows + 2, 1]

    def _plain(self, nodes: np.ndarray, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        """The grid alone, if the boundary runs along it everywhere."""
        used, quads = compact(cells)
        topology = Topology(quads)
        convex = np.count_nonzero(np.bincount(quads.ravel()) == 1)
        if not len(quads) or convex > 4 + len(topology.boundary) / 30 or not vertex_manifold_faces(quads).all():
            return None
        if (topology.euler, len(topology.loops)) != (self._topology.euler, len(self._topology.loops)):
            return None
        vertices = relax_near_boundary(nodes[used], quads, self._boundary, _RINGS)
        is_sound = corner_angles(vertices, quads).max() < _FLATTEST_CORNER and _upright(vertices, quads).all()
        return (vertices, quads) if is_sound else None

    def _framed(self, nodes: np.ndarray, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The inner cells, and a ring of quads between their staircase and the boundary."""
        cells = cells[vertex_manifold_faces(cells)]
        if not len(cells):
            return nodes[:0], cells
        # A few cells cut off in a lobe of the boundary would each be framed on their own, over the main frame.
        islands = Topology(cells).components
        sizes = np.bincount(islands)
        used, quads = compact(cells[sizes[islands] >= min(_SMALLEST_ISLAND, sizes.max())])
        vertices = nodes[used]
        steps, sides = compact(Topology(quads).boundary)
        outward = np.zeros((len(steps), 3))
        np.add.at(outward, sides, np.cross(np.diff(vertices[steps][sides], axis=1), [0, 0, 0.25]))
        along = neighbour_mean(sides, len(steps), own_weight=2)
        outer = self._boundary.nearest(along @ (vertices[steps] + outward))[0]
        for _ in range(3):
            outer = self._boundary.nearest(along @ outer)[0]
        quads = np.r_[quads, np.c_[steps[sides[:, ::-1]], len(vertices) + sides]]
        vertices = relax_near_boundary(np.r_[vertices, outer], quads, self._boundary, _RINGS)
        vertices = untangle(vertices, quads, np.broadcast_to([0.0, 0, 1], vertices.shape))
        quads = quads[_upright(vertices, quads)]
        used, quads = compact(quads[vertex_manifold_faces(quads)])
        return vertices[used], quads


def _upright(vertices: np.ndarray, quads: np.ndarray) -> np.ndarray:
    return area_vectors(vertices, quads)[:, 2] > 0
