"""Local contraction (Yao, Su, Li and Yau, 2023): a point goes to the mean of a cylinder across the manifold."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from gamla_core.denoising.balls import Balls, Groups, thinned, within

_NEAREST = 5
_FEWEST_IN_CYLINDER = 11
_MOST_IN_BALL = 2_400

Profile = Callable[[Tensor], Tensor]
"""A point's weight, from the square of its distance as a share of the radius."""


@dataclass(frozen=True)
class Radii:
    """Of the ball whose mean gives the axis, and of the cylinder across and along that axis: r0, r1 and r2."""

    ball: float
    lateral: float
    axial: float

    @property
    def reach(self) -> float:
        return max(self.ball, math.hypot(self.lateral, self.axial))


def released_radii(noise: float, count: int) -> Radii:
    """The authors' radii, which presume a shape of about unit radius and noise below one."""
    lateral = 5 * noise / math.log10(count)
    return Radii(2 * lateral, lateral, 2 * lateral * math.sqrt(-math.log(noise)))


def flat(squares: Tensor) -> Tensor:
    return torch.lt(squares, 1, out=torch.empty_like(squares))


def tapered(squares: Tensor) -> Tensor:
    return (1 - squares).clamp_min(0).square()


def flat_topped(squares: Tensor) -> Tensor:
    return (1 - (2 * squares.sqrt() - 1).clamp(0, 1).square()) ** 3


def weighted_mean(samples: Tensor, weights: Tensor) -> Tensor:
    """(G, Q, n) from (G, C, n) and (G, Q, C); zero where nothing has weight."""
    return weights @ samples / weights.sum(2, keepdim=True).clamp_min(1e-20)


def cylinder_weights(along: Tensor, squares: Tensor, radii: Radii, profile: Profile) -> Tensor:
    """Of samples that lie so far `along` a cylinder's axis, at these squared distances from its middle."""
    axial = along.square()
    return profile(axial / radii.axial**2) * profile((squares - axial).clamp_min(0) / radii.lateral**2)


class Contraction:
    """ysl23 as released, for samples (N, n) of a shape of about unit radius. `taper` takes the slides' cylinder."""

    def __init__(self, samples: Tensor, noise: float, *, taper: bool = False, seed: int = 0) -> None:
        self.radii, self._profile = released_radii(noise, len(samples)), tapered if taper else flat
        reach = self.radii.reach
        self._balls = Balls(thinned(samples, reach, _MOST_IN_BALL, seed), reach, _NEAREST)

    def __call__(self, queries: Tensor) -> Tensor:
        return queries + self._balls.map(self._moves, queries)

    def _moves(self, groups: Groups) -> tuple[Tensor, Tensor]:
        queries, samples, squares = groups.queries, groups.samples, groups.squares(groups.queries)
        in_ball = within(squares, self.radii.ball, _NEAREST)
        towards = weighted_mean(samples, in_ball) - queries
        axes = torch.nn.functional.normalize(towards, dim=2)
        along = axes @ samples.mT - (axes * queries).sum(2, keepdim=True)
        weights = cylinder_weights(along, squares, self.radii, self._profile)
        enough = weights.sign().sum(2, keepdim=True) >= _FEWEST_IN_CYLINDER
        return torch.where(enough, weighted_mean(samples, weights) - queries, towards), queries
