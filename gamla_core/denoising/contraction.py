"""Local contraction (Yao, Su, Li and Yau, 2023): a point goes to the mean of a cylinder across the manifold."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from gamla_core.denoising.balls import Balls, thinned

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
    return (squares < 1).to(squares.dtype)


def tapered(squares: Tensor) -> Tensor:
    return (1 - squares).clamp_min(0).square()


def flat_topped(squares: Tensor) -> Tensor:
    return (1 - (2 * squares.sqrt() - 1).clamp(0, 1).square()) ** 3


def weighted_mean(offsets: Tensor, weights: Tensor) -> Tensor:
    """(Q, n) from (Q, n, k) and (Q, k); zero where nothing has weight."""
    return (offsets @ weights[..., None])[..., 0] / weights.sum(1, keepdim=True).clamp_min(1e-20)


def cylinder_weights(offsets: Tensor, towards: Tensor, radii: Radii, profile: Profile) -> Tensor:
    """(Q, k), for the cylinder about each query whose axis runs along `towards` (Q, n)."""
    axial = (torch.nn.functional.normalize(towards, dim=1)[:, None] @ offsets)[:, 0].square()
    lateral = (offsets.square().sum(1) - axial).clamp_min(0)
    return profile(axial / radii.axial**2) * profile(lateral / radii.lateral**2)


class Contraction:
    """ysl23 as released, for samples (N, n) of a shape of about unit radius. `taper` takes the slides' cylinder."""

    def __init__(self, samples: Tensor, noise: float, *, taper: bool = False, seed: int = 0) -> None:
        self.radii, self._profile = released_radii(noise, len(samples)), tapered if taper else flat
        reach = self.radii.reach
        self._balls = Balls(thinned(samples, reach, _MOST_IN_BALL, seed), reach, _NEAREST)

    def __call__(self, queries: Tensor) -> Tensor:
        return queries + self._balls.map(self._moves, queries)[0]

    def _moves(self, offsets: Tensor, distances: Tensor, indices: Tensor) -> tuple[Tensor]:
        in_ball = flat((distances / self.radii.ball).square())
        in_ball[:, :_NEAREST] = 1
        towards = weighted_mean(offsets, in_ball)
        weights = cylinder_weights(offsets, towards, self.radii, self._profile)
        enough = (weights > 0).sum(1, keepdim=True) >= _FEWEST_IN_CYLINDER
        return (torch.where(enough, weighted_mean(offsets, weights), towards),)
