"""A coarse mesh of a fitted curve or surface: where the data is, and how the charts cover it."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from torch import Tensor

from gamla_core.meshes.locate import ExactLocator, Locator
from gamla_core.meshes.measures import face_areas
from gamla_core.meshes.topology import Topology
from gamla_core.numerics.backend import host, indices, like, xp
from gamla_core.numerics.neighbours import NeighbourIndex


@dataclass(frozen=True, eq=False)
class ControlMesh:
    """Segments (m = 1) or triangles (m = 2) with edges about `spacing` long, in the model's frame.

    vertices: (V, n), on the manifold.
    cells: (F, m + 1) indices of `vertices`.
    coordinates: (U, m) chart coordinates; a vertex on a seam has several.
    corners: (F, m + 1) indices of `coordinates`.
    charts: (F,) the chart of each cell.
    creases: (C, 2) indices of `vertices`: the edges of the cells along which a surface is sharp.
    graded: whether cells may be far smaller or narrower than `spacing`, as they are at creases and fine parts.
    tubes: the charts whose first coordinate is the length along a centre line, and whose second is the girth.
    """

    vertices: np.ndarray
    cells: np.ndarray
    coordinates: np.ndarray
    corners: np.ndarray
    charts: np.ndarray
    spacing: float
    creases: np.ndarray = field(default_factory=lambda: np.empty((0, 2), dtype=np.int64))
    graded: bool = False
    tubes: tuple[int, ...] = ()

    @cached_property
    def topology(self) -> Topology:
        return Topology(self.cells)

    @cached_property
    def orientable(self) -> bool:
        return self.cells.shape[1] == 2 or not self.topology.inconsistent.any()

    @cached_property
    def on_boundary(self) -> np.ndarray:
        """(V,) vertices on a surface's edge, or at a curve's ends."""
        return np.bincount(self.cells.ravel()) == 1 if self.cells.shape[1] == 2 else self.topology.on_boundary

    @cached_property
    def sources(self) -> np.ndarray:
        """(U,) the vertex at each of the chart coordinates."""
        sources = np.empty(len(self.coordinates), dtype=np.int64)
        sources[self.corners] = self.cells
        return sources

    @cached_property
    def coordinate_charts(self) -> np.ndarray:
        charts = np.empty(len(self.coordinates), dtype=np.int64)
        charts[self.corners] = self.charts[:, None]
        return charts

    @cached_property
    def area(self) -> float:
        return float(face_areas(self.vertices, self.cells).sum())

    @property
    def has_seams(self) -> bool:
        return len(self.coordinates) > len(self.vertices)

    @cached_property
    def _index(self) -> NeighbourIndex:
        return NeighbourIndex(xp.asarray(self.vertices))

    def nearest_vertices(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """(N,) distances and indices."""
        gaps, nearest = self._index.query(xp.asarray(host(points)), 1)
        return like(points, gaps[:, 0]), indices(points, nearest[:, 0])

    @cached_property
    def in_space(self) -> Locator:
        return (ExactLocator if self.graded else Locator)(self.vertices, self.cells)

    @cached_property
    def vertex_coordinates(self) -> np.ndarray:
        """(V, m) chart coordinates; at a seam, one of several."""
        own = np.empty((len(self.vertices), self.coordinates.shape[1]))
        own[self.sources] = self.coordinates
        return own

    @cached_property
    def at_seam(self) -> np.ndarray:
        """(V,) vertices of the cells that touch a seam."""
        touching = (np.bincount(self.sources) > 1)[self.cells].any(axis=1)
        return np.bincount(self.cells[touching].ravel(), minlength=len(self.vertices)) > 0

    @cached_property
    def in_chart(self) -> Locator:
        return (ExactLocator if self.graded else Locator)(self.coordinates, self.corners)
