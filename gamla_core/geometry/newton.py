"""Newton's method onto a level set of a surface's R. Everything here is in the model's frame."""

from typing import NamedTuple

from torch import Tensor

from gamla_core.model.protocols import Equation
from gamla_core.numerics.backend import norm, take, xp

_GUIDED_STEPS = 16
_PLAIN_STEPS = 8
# In spacings. The last step is still taken, so the error left is of the order of its square.
_CONVERGED = 3e-3


class Projection(NamedTuple):
    """The points reached, R's gradients there, and which of them `converged` under their constraint."""

    points: Tensor
    gradients: Tensor
    converged: Tensor


def at_most(moves: Tensor, limit: float) -> Tensor:
    return moves * (limit / norm(moves).clip(min=limit))[:, None]


def project_to_level(
    equation: Equation,
    starts: Tensor,
    spacing: float,
    level: float | Tensor = 0.0,
    *,
    along: Tensor | None = None,
    towards: Tensor | None = None,
) -> Projection:
    """From `starts` (N, 3) within a few spacings of R = `level`, a number or (N, 1), onto it.

    Points follow R's gradient, or their own directions `along`. Given targets to move `towards`, they also slide on
    the level set to the place closest to those. Any that fail under such a constraint go on without it.
    """
    guided = along is not None or towards is not None
    here, active = starts, xp.arange(len(starts), device=starts.device)
    points, gradients, converged = xp.empty_like(starts), xp.empty_like(starts), active >= 0
    levels, pace, previous = level + xp.zeros_like(starts[:, :1]), xp.ones_like(starts[:, :1]), xp.zeros_like(starts)
    for step in range(_GUIDED_STEPS if guided else _PLAIN_STEPS):
        values, jacobians = equation.linearize(here)
        slopes = jacobians[:, 0]
        directions = slopes if along is None else take(along, active)
        rise = (slopes * directions).sum(1)[:, None]
        newton = directions * (rise / (rise * rise).clip(min=1e-48))
        # A fixed direction can graze the level set, where full steps would run away.
        moves = at_most(newton * (take(levels, active) - values), spacing / (1 if along is None else 1 + step))
        if towards is not None:
            wanted = take(towards, active) - here
            slide = wanted - newton * (slopes * wanted).sum(1)[:, None]
            # The secant between two slides gives the share of this one that reaches the minimum.
            change = (((previous - slide) * previous).sum(1) / (previous**2).sum(1).clip(min=1e-300))[:, None]
            pace, previous = (pace / xp.where(change > 0, change, 1.0)).clip(0.02, 1), slide
            moves = moves + at_most(pace * slide, spacing)
        here = here + moves
        points[active], gradients[active] = here, slopes
        (moving,) = xp.where(norm(moves) > _CONVERGED * spacing)
        active, here, pace, previous = (take(part, moving) for part in (active, here, pace, previous))
        if not len(active):
            break
    converged[active] = False
    if guided and len(active):
        points[active], gradients[active], _ = project_to_level(equation, here, spacing, take(levels, active))
    return Projection(points, gradients, converged)
