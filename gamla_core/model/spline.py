"""Round one for curves and surfaces: a uniform cubic B-spline as the decoder, and its inverse as G."""

import math
from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np
from torch import Tensor

from gamla_core.model.control_mesh import ControlMesh
from gamla_core.model.protocols import Chart
from gamla_core.numerics.backend import columns, contract, host, indices, like, norm, take, transposed, xp
from gamla_core.numerics.blocks import in_blocks
from gamla_core.numerics.linear import gauss_newton_step

# Rows are the four units that are active in a cell; columns are the powers of the place within it.
_CUBIC = np.array([[1, -3, 3, -1], [4, 0, -6, 3], [1, 3, 3, -3], [0, 0, 0, 1]]) / 6
_DERIVE = np.diag([1.0, 2.0, 3.0], -1)
_SPLINE_BLOCK = 8_192
_WEIGHTS_AT_ONCE = 1_000_000
_INVERTED_TOGETHER = 32_768
# In cells.
_INVERTED = 3e-4
_OFF_PLANE = 0.1


@dataclass(frozen=True, eq=False)
class Spline:
    """A map from m coordinates to n. `weights` is (*grid, n); the first cell starts at `origin` and is `step` wide."""

    weights: Tensor
    origin: Tensor
    step: float

    @cached_property
    def _strides(self) -> Tensor:
        grid = self.weights.shape[:-1]
        return indices(self.origin, [math.prod(grid[axis + 1 :]) for axis in range(len(grid))])

    @cached_property
    def _stencil(self) -> Tensor:
        steps = np.indices((4,) * len(self.origin)).reshape(len(self.origin), -1)
        return indices(self.origin, host(self._strides) @ steps)

    @cached_property
    def _table(self) -> Tensor:
        return transposed(self.weights.reshape(-1, self.weights.shape[-1]))

    def units(self, coordinates: Tensor, highest: int) -> tuple[Tensor, Tensor]:
        """The active units (4^m, N), and along each axis their derivatives up to `highest`, (m, highest + 1, 4, N)."""
        place = (transposed(coordinates) - self.origin[:, None]) / self.step
        last = like(place, self.weights.shape[:-1])[:, None] - 3
        place = xp.minimum(place.clip(min=0), last)
        cell = indices(place, xp.minimum(place, last - 1))
        within = place - cell
        powers = xp.stack([xp.ones_like(within), within, within * within, within * within * within], 1)
        basis = np.vstack([_CUBIC @ np.linalg.matrix_power(_DERIVE / self.step, order) for order in range(highest + 1)])
        first = (cell * self._strides[:, None]).sum(0)
        along = (like(place, basis) @ powers).reshape(len(place), highest + 1, 4, len(coordinates))
        return first + self._stencil[:, None], along

    def derivatives(self, coordinates: Tensor, orders: tuple[tuple[int, ...], ...]) -> Tensor:
        """(N, len(orders), n): one derivative for each tuple of orders along the axes."""
        size = min(_SPLINE_BLOCK, _WEIGHTS_AT_ONCE // (len(self._stencil) * len(self._table)) + 1)
        return in_blocks(partial(self._derivatives, orders=orders), coordinates, size=size)[0]

    def _derivatives(self, coordinates: Tensor, orders: tuple[tuple[int, ...], ...]) -> tuple[Tensor]:
        units, along = self.units(coordinates, max(map(max, orders)))
        active = columns(self._table, units).reshape(len(self._table), *(4,) * len(along), len(coordinates))

        @cache
        def summed(last: tuple[int, ...]) -> Tensor:
            return contract(xp.moveaxis(summed(last[1:]), -2, 0), along[-len(last), last[0]]) if last else active

        derivatives = xp.moveaxis(xp.stack([summed(order) for order in orders]), 2, 0)
        summed.cache_clear()
        return (derivatives,)

    def __call__(self, coordinates: Tensor) -> Tensor:
        return self.derivatives(coordinates, ((0,) * len(self.origin),))[:, 0]

    def jet(self, coordinates: Tensor) -> tuple[Tensor, Tensor]:
        """Points (N, n) and tangents (N, m, n)."""
        both = self.value_and_slopes(coordinates)
        return both[:, 0], both[:, 1:]

    def value_and_slopes(self, coordinates: Tensor) -> Tensor:
        """(N, 1 + m, n)."""
        orders = np.eye(len(self.origin) + 1, len(self.origin), -1, dtype=int)
        return self.derivatives(coordinates, tuple(map(tuple, orders.tolist())))

    def invert(self, points: Tensor, start: Tensor, steps: int = 10) -> Tensor:
        """Coordinates of the foot points, by at most so many Gauss-Newton steps from a `start` near them."""

        def walk(points: Tensor, coordinates: Tensor) -> tuple[Tensor]:
            solution, active = coordinates + 0, xp.arange(len(points), device=points.device)
            for _ in range(steps):
                decoded, tangents = self.jet(coordinates)
                moves = gauss_newton_step(tangents, points - decoded).clip(-self.step, self.step)
                solution[active] = coordinates = coordinates + moves
                (moving,) = xp.where((moves**2).sum(1) > (_INVERTED * self.step) ** 2)
                if not len(moving):
                    break
                active, points, coordinates = (take(part, moving) for part in (active, points, coordinates))
            return (solution,)

        return in_blocks(walk, points, start, size=_INVERTED_TOGETHER)[0]


@dataclass(frozen=True, eq=False)
class SplineAtlas(Chart):
    """One grid holds every chart, with gutters between them. The control mesh tells G where to start."""

    decoder: Spline
    control_mesh: ControlMesh

    @cached_property
    def _planes(self) -> Tensor:
        """(3 * 3, V): the decoder's point and tangents at each vertex."""
        places = like(self.decoder.origin, self.control_mesh.vertex_coordinates)
        return transposed(self.decoder.value_and_slopes(places).reshape(len(places), -1))

    def encode(self, points: Tensor) -> Tensor:
        return self.encode_feet(points, self.control_mesh.nearest_vertices(points)[1])

    def encode_feet(self, feet: Tensor, vertices: Tensor) -> Tensor:
        mesh, step, nearest = self.control_mesh, self.decoder.step, host(vertices)
        planes = columns(self._planes, vertices).T.reshape(-1, 3, 3)
        moves = gauss_newton_step(planes[:, 1:], feet - planes[:, 0])
        residuals = norm(feet - planes[:, 0] - contract(planes[:, 1:].swapaxes(0, 1), moves.T[..., None]))
        start = moves.clip(-step, step) + like(feet, mesh.vertex_coordinates.take(nearest, axis=0))
        # A vertex at a seam has several places, and one across a thin part the wrong one. The nearest cell decides.
        unsure = np.flatnonzero(mesh.at_seam[nearest] | host(residuals > _OFF_PLANE * step))
        start[unsure] = like(feet, mesh.in_space(host(feet)[unsure]).blend(mesh.coordinates, mesh.corners))
        return self.decoder.invert(feet, start)

    def decode(self, coordinates: Tensor) -> Tensor:
        return self.decoder(coordinates)

    def jet(self, coordinates: Tensor) -> tuple[Tensor, Tensor]:
        return self.decoder.jet(coordinates)
