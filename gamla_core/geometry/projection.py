"""Between space, the manifold and its charts. Everything here is in the model's frame."""

import numpy as np
import torch
from torch import Tensor

from gamla_core.blocks import in_blocks
from gamla_core.manifold import Manifold
from gamla_core.meshes.measures import length
from gamla_core.networks.protocols import Equation
from gamla_core.skeleton import Skeleton

# In skeleton spacings.
RIM_MARGIN = 1.5
_NEAR = 2.5
_SETTLED = 3e-3
_MOST_STEPS = 16
_BLOCK = 65_536


def _newton_step(values: Tensor, jacobians: Tensor) -> Tensor:
    """The shortest move that changes a surface's R, which has one component, by `values`."""
    return jacobians[:, 0] * values / jacobians[:, 0].square().sum(1, keepdim=True).clamp(min=1e-24)


def _at_most(moves: Tensor, limit: float) -> Tensor:
    return moves * (limit / moves.norm(dim=1, keepdim=True).clamp(min=limit))


def land(equation: Equation, points: Tensor, spacing: float, level: float | Tensor = 0.0) -> Tensor:
    """Follow R's gradient to R = `level`, from points within a few spacings of it."""
    points, active = points.clone(), torch.arange(len(points), device=points.device)
    levels = level + torch.zeros_like(points[:, :1])
    for _ in range(_MOST_STEPS // 2):
        values, jacobians = equation.linearize(points[active])
        moves = _at_most(_newton_step(values - levels[active], jacobians), spacing / 2)
        points[active] -= moves
        active = active[moves.norm(dim=1) > _SETTLED * spacing]
        if not len(active):
            break
    return points


def _descend(equation: Equation, points: Tensor, starts: Tensor, spacing: float) -> Tensor:
    """Slide along R = 0 to the nearest point, in shorter steps wherever a step overshot."""
    feet, active = starts.clone(), torch.arange(len(points), device=points.device)
    pace, previous = torch.ones_like(points[:, :1]), torch.zeros_like(points)
    for _ in range(_MOST_STEPS):
        here = feet[active]
        values, jacobians = equation.linearize(here)
        wanted = points[active] - here
        slide = wanted - _newton_step((jacobians * wanted[:, None]).sum(2), jacobians)
        # The secant between two slides gives the share of this one that reaches the minimum.
        change = ((previous - slide) * previous).sum(1, keepdim=True) / previous.square().sum(1, keepdim=True)
        pace = torch.where(change > 0, pace / change, pace).clamp(0.02, 1)
        previous = _at_most(pace * slide, spacing) / pace
        moves = pace * previous - _at_most(_newton_step(values, jacobians), _NEAR * spacing)
        feet[active] = here + moves
        moving = moves.norm(dim=1) > _SETTLED * spacing
        active, pace, previous = active[moving], pace[moving], slide[moving]
        if not len(active):
            return feet
    feet[active] = land(equation, feet[active], spacing)
    return feet


def _nearest_on_surface(equation: Equation, skeleton: Skeleton, points: Tensor) -> tuple[Tensor]:
    rows, spacing = points.cpu().numpy(), skeleton.spacing
    gaps, nearest = (part[:, 0].numpy() for part in skeleton.index.query(torch.from_numpy(rows), 1))
    doubtful = np.flatnonzero(skeleton.on_rim[nearest] | (gaps > _NEAR * spacing))
    anchors = skeleton.in_space(rows[doubtful]).blend(skeleton.vertices, skeleton.cells)
    starts, is_far = points.clone(), gaps[doubtful] > _NEAR * spacing
    starts[doubtful[is_far]] = points.new_tensor(anchors[is_far])
    feet = _descend(equation, points, starts, spacing)
    # R = 0 goes on past the data, but the manifold does not.
    beyond = feet[doubtful].cpu().numpy() - anchors
    lost = length(beyond) > RIM_MARGIN * spacing
    if lost.any():
        edge = points.new_tensor(anchors[lost]) + _at_most(points.new_tensor(beyond[lost]), RIM_MARGIN * spacing)
        feet[doubtful[lost]] = land(equation, edge, spacing)
    return (feet,)


def project(manifold: Manifold, points: Tensor) -> Tensor:
    """The nearest point of a surface; for other kinds, the reconstruction."""
    skeleton = manifold.skeleton
    if skeleton is None or manifold.kind != "surface":
        return manifold.chart.decode(manifold.chart.encode(points))
    return in_blocks(lambda block: _nearest_on_surface(manifold.equation, skeleton, block), points, size=_BLOCK)[0]


def distance(manifold: Manifold, points: Tensor, feet: Tensor) -> Tensor:
    """From points to their `feet`; signed like R where the manifold has two sides."""
    distances = (points - feet).norm(dim=1)
    if manifold.ambient_dim - manifold.dim != 1 or (manifold.skeleton and not manifold.skeleton.sided):
        return distances
    if manifold.kind != "surface":
        return distances.copysign(manifold.equation(points)[:, 0])
    return distances.copysign((manifold.equation.linearize(feet)[1][:, 0] * (points - feet)).sum(1))


def encode(manifold: Manifold, points: Tensor) -> Tensor:
    """G(x). Points beside a surface get the coordinates of their feet."""
    return manifold.chart.encode(project(manifold, points) if manifold.kind == "surface" else points)


def decode(manifold: Manifold, coordinates: Tensor) -> Tensor:
    """The decoder's point, moved straight across to R = 0, which knows the finer detail."""
    skeleton = manifold.skeleton
    if skeleton is None or manifold.kind != "surface":
        return manifold.chart.decode(coordinates)
    points, tangents = manifold.chart.jet(coordinates)
    across = torch.eye(points.shape[1]).to(points) - tangents.mT @ _spread_inverse(tangents)
    active = torch.arange(len(points), device=points.device)
    for step in range(_MOST_STEPS // 2):
        values, jacobians = manifold.equation.linearize(points[active])
        moves = _at_most(_newton_step(values, jacobians @ across[active]), skeleton.spacing / (1 + step))
        points[active] -= moves
        active = active[moves.norm(dim=1) > _SETTLED * skeleton.spacing / 3]
        if not len(active):
            return points
    points[active] = land(manifold.equation, points[active], skeleton.spacing)
    return points


def decode_beside(manifold: Manifold, latent: Tensor) -> Tensor:
    """The points with latent coordinates (z, R): off the manifold along its normal, then corrected to that R."""
    if manifold.skeleton is None or manifold.kind != "surface":
        return manifold.equation.beside(latent[:, : manifold.dim], latent[:, manifold.dim :])  # type: ignore[attr-defined]
    feet, levels = decode(manifold, latent[:, : manifold.dim]), latent[:, manifold.dim :]
    lifted = feet + _newton_step(levels, manifold.equation.linearize(feet)[1])
    landed = land(manifold.equation, lifted, manifold.skeleton.spacing, levels)
    # Beyond the surface's reach no such level lies near, and the plain offset is the better answer.
    return torch.where(
        (landed - lifted).norm(dim=1, keepdim=True) < 0.5 * (lifted - feet).norm(dim=1, keepdim=True), landed, lifted
    )


def _spread_inverse(tangents: Tensor) -> Tensor:
    gram = tangents @ tangents.mT + 1e-12 * torch.eye(tangents.shape[1]).to(tangents)
    return torch.linalg.solve_ex(gram, tangents).result
