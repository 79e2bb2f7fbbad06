"""Round one for curves and surfaces: a layer of cubic B-spline units as the decoder, and its inverse as G."""

import math
from dataclasses import dataclass
from functools import cached_property, partial

import torch
from torch import Tensor

from gamla_core.blocks import in_blocks
from gamla_core.skeleton import Skeleton

# Rows are the four units that are active in a cell; columns are the powers of the place within it.
_CUBIC = torch.tensor([[1, -3, 3, -1], [4, 0, -6, 3], [1, 3, 3, -3], [0, 0, 0, 1]], dtype=torch.float64) / 6
_DERIVE = torch.diag(torch.tensor([1, 2, 3], dtype=torch.float64), -1)
_BLOCK = 8_192
ENCODE_STEPS = 3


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

    def units(self, coordinates: Tensor, orders: tuple[tuple[int, ...], ...]) -> tuple[Tensor, Tensor]:
        """Indices (N, 4^m) of the active units, and their derivatives (N, len(orders), 4^m) of the given orders."""
        place = (coordinates - self.origin) / self.step
        last = place.new_tensor(self.weights.shape[:-1]) - 3
        place = place.clamp(min=0).minimum(last)
        cell = place.detach().floor().minimum(last - 1)
        within = (place - cell).T
        powers = torch.stack([torch.ones_like(within), within, within * within, within * within * within], dim=-1)
        values = torch.ones(1, 1, 1).to(place)
        for axis, axis_orders in enumerate(zip(*orders, strict=True)):
            basis = torch.cat([_CUBIC @ torch.matrix_power(_DERIVE / self.step, order) for order in axis_orders])
            along = (powers[axis] @ basis.T.to(place)).unflatten(1, (-1, 4))
            values = (values[..., None] * along[:, :, None]).flatten(2)
        return (cell.long() * self._strides).sum(1, keepdim=True) + self._stencil, values

    def derivatives(self, coordinates: Tensor, orders: tuple[tuple[int, ...], ...]) -> Tensor:
        """(N, len(orders), n)."""
        return in_blocks(partial(self._derivatives, orders=orders), coordinates, size=_BLOCK)[0]

    def _derivatives(self, coordinates: Tensor, orders: tuple[tuple[int, ...], ...]) -> tuple[Tensor]:
        indices, values = self.units(coordinates, orders)
        return (values @ self.weights.flatten(0, -2).index_select(0, indices.flatten()).unflatten(0, indices.shape),)

    def __call__(self, coordinates: Tensor) -> Tensor:
        return self.derivatives(coordinates, ((0,) * len(self.origin),))[:, 0]

    def jet(self, coordinates: Tensor) -> tuple[Tensor, Tensor]:
        """Points (N, n) and tangents (N, m, n)."""
        found = self.derivatives(coordinates, ((0,), (1,)) if len(self.origin) == 1 else ((0, 0), (1, 0), (0, 1)))
        return found[:, 0], found[:, 1:]

    def invert(self, points: Tensor, start: Tensor, steps: int = ENCODE_STEPS) -> Tensor:
        """Coordinates of the foot points, by Gauss-Newton steps from a `start` within about a cell of them."""
        coordinates = start
        for _ in range(steps):
            decoded, tangents = self.jet(coordinates)
            coordinates = coordinates + solve_tangents(tangents, points - decoded).clamp(-self.step, self.step)
        return coordinates


def solve_tangents(tangents: Tensor, offsets: Tensor) -> Tensor:
    """(N, m): the mix of one or two `tangents` that comes nearest to `offsets`."""
    first = tangents[:, 0]
    a, d = (first * first).sum(1) + 1e-12, (first * offsets).sum(1)
    if tangents.shape[1] == 1:
        return (d / a)[:, None]
    second = tangents[:, 1]
    b, c, e = (first * second).sum(1), (second * second).sum(1) + 1e-12, (second * offsets).sum(1)
    return torch.stack([c * d - b * e, a * e - b * d], dim=1) / (a * c - b * b)[:, None]


@dataclass(frozen=True, eq=False)
class SplineAtlas:
    """One grid holds every chart, with gutters between them. The skeleton tells G where to start."""

    decoder: Spline
    skeleton: Skeleton

    def encode(self, points: Tensor) -> Tensor:
        found = self.skeleton.in_space(points.cpu().numpy())
        start = torch.from_numpy(found.blend(self.skeleton.coordinates, self.skeleton.corners)).to(points)
        return self.decoder.invert(points, start)

    def decode(self, coordinates: Tensor) -> Tensor:
        return self.decoder(coordinates)

    def jet(self, coordinates: Tensor) -> tuple[Tensor, Tensor]:
        return self.decoder.jet(coordinates)
