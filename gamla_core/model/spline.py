"""Round one for curves and surfaces: a layer of cubic B-spline units as the decoder, and its inverse as G."""

import math
from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np
import torch
from torch import Tensor

from gamla_core.model.control_mesh import ControlMesh
from gamla_core.numerics.blocks import columns, contract, in_blocks

# Rows are the four units that are active in a cell; columns are the powers of the place within it.
_CUBIC = torch.tensor([[1, -3, 3, -1], [4, 0, -6, 3], [1, 3, 3, -3], [0, 0, 0, 1]], dtype=torch.float64) / 6
_DERIVE = torch.diag(torch.tensor([1, 2, 3], dtype=torch.float64), -1)
_BLOCK = 8_192
_WALKED_TOGETHER = 32_768
# In cells.
_CONVERGED = 3e-4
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
        return torch.tensor([math.prod(grid[axis + 1 :]) for axis in range(len(grid))], device=self.origin.device)

    @cached_property
    def _stencil(self) -> Tensor:
        steps = torch.cartesian_prod(*[torch.arange(4)] * len(self.origin)).view(-1, len(self.origin))
        return (steps.to(self._strides) * self._strides).sum(1)

    @cached_property
    def _table(self) -> Tensor:
        return self.weights.flatten(0, -2).T.contiguous()

    def units(self, coordinates: Tensor, highest: int) -> tuple[Tensor, Tensor]:
        """The active units (4^m, N), and along each axis their derivatives up to `highest`, (m, highest + 1, 4, N)."""
        place = (coordinates.T.contiguous() - self.origin[:, None]) / self.step
        last = place.new_tensor(self.weights.shape[:-1])[:, None] - 3
        place = place.clamp(min=0).minimum(last)
        cell = place.detach().floor().minimum(last - 1)
        within = place - cell
        powers = torch.stack([torch.ones_like(within), within, within * within, within * within * within], dim=1)
        basis = torch.cat([_CUBIC @ torch.matrix_power(_DERIVE / self.step, order) for order in range(highest + 1)])
        first = (cell.long() * self._strides[:, None]).sum(0)
        return first + self._stencil[:, None], (basis.to(place) @ powers).unflatten(1, (-1, 4))

    def derivatives(self, coordinates: Tensor, orders: tuple[tuple[int, ...], ...]) -> Tensor:
        """(N, len(orders), n): one derivative for each tuple of orders along the axes."""
        return in_blocks(partial(self._derivatives, orders=orders), coordinates, size=_BLOCK)[0]

    def _derivatives(self, coordinates: Tensor, orders: tuple[tuple[int, ...], ...]) -> tuple[Tensor]:
        # Points run along the last axis, where element-wise work is fastest.
        indices, along = self.units(coordinates, max(map(max, orders)))
        active = columns(self._table, indices).unflatten(1, (4,) * len(along))

        @cache
        def summed(last: tuple[int, ...]) -> Tensor:
            return contract(summed(last[1:]).unbind(-2), along[-len(last), last[0]]) if last else active

        derivatives = torch.stack([summed(order) for order in orders]).permute(2, 0, 1)
        summed.cache_clear()
        return (derivatives,)

    def __call__(self, coordinates: Tensor) -> Tensor:
        return self.derivatives(coordinates, ((0,) * len(self.origin),))[:, 0]

    def jet(self, coordinates: Tensor) -> tuple[Tensor, Tensor]:
        """Points (N, n) and tangents (N, m, n)."""
        derivatives = self.derivatives(coordinates, ((0,), (1,)) if len(self.origin) == 1 else ((0, 0), (1, 0), (0, 1)))
        return derivatives[:, 0], derivatives[:, 1:]

    def invert(self, points: Tensor, start: Tensor, steps: int = 10) -> Tensor:
        """Coordinates of the foot points, by at most so many Gauss-Newton steps from a `start` near them."""

        def walk(points: Tensor, coordinates: Tensor) -> tuple[Tensor]:
            solution, active = coordinates.clone(), torch.arange(len(points), device=points.device)
            for _ in range(steps):
                decoded, tangents = self.jet(coordinates)
                moves = solve_tangents(tangents, points - decoded).clamp(-self.step, self.step)
                coordinates = coordinates + moves
                solution.index_copy_(0, active, coordinates)
                moving = (moves.square().sum(1) > (_CONVERGED * self.step) ** 2).nonzero()[:, 0]
                if not len(moving):
                    break
                active, points, coordinates = (part.index_select(0, moving) for part in (active, points, coordinates))
            return (solution,)

        return in_blocks(walk, points, start, size=_WALKED_TOGETHER)[0]


def solve_tangents(tangents: Tensor, offsets: Tensor) -> Tensor:
    """(N, m): the mix of one or two `tangents` that comes nearest to `offsets`."""
    tangents, offsets = tangents.permute(1, 2, 0), offsets.T
    first = tangents[0]
    a, d = contract(first, first) + 1e-12, contract(first, offsets)
    if len(tangents) == 1:
        return (d / a)[:, None]
    second = tangents[1]
    b, c, e = contract(first, second), contract(second, second) + 1e-12, contract(second, offsets)
    return (torch.stack([c * d - b * e, a * e - b * d]) / (a * c - b * b)).T


@dataclass(frozen=True, eq=False)
class SplineAtlas:
    """One grid holds every chart, with gutters between them. The control mesh tells G where to start."""

    decoder: Spline
    control_mesh: ControlMesh

    @cached_property
    def _planes(self) -> Tensor:
        """(3 * 3, V): the decoder's point and tangents at each vertex."""
        places = torch.from_numpy(self.control_mesh.vertex_coordinates).to(self.decoder.origin)
        return self.decoder.derivatives(places, ((0, 0), (1, 0), (0, 1))).flatten(1).T.contiguous()

    def encode(self, points: Tensor, nearest: Tensor | None = None) -> Tensor:
        """`nearest` spares the search for each point's nearest vertex of the control mesh."""
        control_mesh, rows, step = self.control_mesh, points.cpu(), self.decoder.step
        nearest = control_mesh.index.query(rows, 1)[1][:, 0] if nearest is None else nearest.cpu()
        planes = columns(self._planes, nearest.to(points.device)).T.unflatten(1, (3, -1))
        moves = solve_tangents(planes[:, 1:], points - planes[:, 0])
        residuals = (points - planes[:, 0] - contract(planes[:, 1:].unbind(1), moves.T[..., None])).norm(dim=1)
        start = moves.clamp(-step, step) + points.new_tensor(
            control_mesh.vertex_coordinates.take(nearest.numpy(), axis=0)
        )
        # A vertex at a seam has several places, and one across a thin part the wrong one. The nearest cell decides.
        unsure = np.flatnonzero(control_mesh.at_seam[nearest.numpy()] | (residuals > _OFF_PLANE * step).cpu().numpy())
        cells = control_mesh.in_space(rows.numpy()[unsure])
        start[unsure] = points.new_tensor(cells.blend(control_mesh.coordinates, control_mesh.corners))
        return self.decoder.invert(points, start)

    def decode(self, coordinates: Tensor) -> Tensor:
        return self.decoder(coordinates)

    def jet(self, coordinates: Tensor) -> tuple[Tensor, Tensor]:
        return self.decoder.jet(coordinates)
