"""Between space, the manifold and its charts. Everything here is in the model's frame."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from gamla_core.meshes.measures import length
from gamla_core.model.control_mesh import ControlMesh
from gamla_core.model.manifold import Manifold
from gamla_core.model.patches import SHEET_WIDTH, Patches
from gamla_core.model.protocols import Equation
from gamla_core.model.spline import SplineAtlas
from gamla_core.numerics.neighbours import nearby_together

# In control mesh spacings.
BOUNDARY_MARGIN = 1.5
_NEAR = 2.5
_CONVERGED = 3e-3
_MOST_STEPS = 16


class ClosestPoints(NamedTuple):
    """The nearest points of a surface, and its unit normals there."""

    feet: Tensor
    normals: Tensor


def _newton_step(values: Tensor, jacobians: Tensor) -> Tensor:
    """The shortest move that changes a surface's R, which has one component, by `values`."""
    return jacobians[:, 0] * values / jacobians[:, 0].square().sum(1, keepdim=True).clamp(min=1e-24)


def _at_most(moves: Tensor, limit: float) -> Tensor:
    return moves * (limit / moves.norm(dim=1, keepdim=True).clamp(min=limit))


def project_to_level(equation: Equation, points: Tensor, spacing: float, level: float | Tensor = 0.0) -> Tensor:
    """Follow R's gradient to R = `level`, from points within a few spacings of it."""
    points, active = points.clone(), torch.arange(len(points), device=points.device)
    levels = level + torch.zeros_like(points[:, :1])
    for _ in range(_MOST_STEPS // 2):
        values, jacobians = equation.linearize(points[active])
        moves = _at_most(_newton_step(values - levels[active], jacobians), spacing / 2)
        points[active] -= moves
        active = active[moves.norm(dim=1) > _CONVERGED * spacing]
        if not len(active):
            break
    return points


def normals(equation: Equation, feet: Tensor) -> Tensor:
    """(N, n) unit vectors, the way that R grows."""
    return normalize(equation.linearize(feet)[1][:, 0], dim=1)


def _slide(equation: Equation, points: Tensor, starts: Tensor, spacing: float) -> ClosestPoints:
    """Slide along R = 0 to the nearest point, in shorter steps wherever a step overshot."""
    active, here = torch.arange(len(points), device=points.device), starts
    feet, slopes = torch.empty_like(starts), torch.empty_like(starts)
    pace, previous = torch.ones_like(points[:, :1]), torch.zeros_like(points)
    for _ in range(_MOST_STEPS):
        values, jacobians = equation.linearize(here)
        wanted = points - here
        slide = wanted - _newton_step((jacobians * wanted[:, None]).sum(2), jacobians)
        # The secant between two slides gives the share of this one that reaches the minimum.
        change = ((previous - slide) * previous).sum(1, keepdim=True) / previous.square().sum(1, keepdim=True)
        pace = torch.where(change > 0, pace / change, pace).clamp(0.02, 1)
        moves = _at_most(pace * slide, spacing) - _at_most(_newton_step(values, jacobians), _NEAR * spacing)
        here = here + moves
        feet.index_copy_(0, active, here)
        slopes.index_copy_(0, active, jacobians[:, 0])
        moving = (moves.norm(dim=1) > _CONVERGED * spacing).nonzero()[:, 0]
        active, points, here, pace, previous = (
            part.index_select(0, moving) for part in (active, points, here, pace, slide)
        )
        if not len(active):
            break
    else:
        feet[active] = project_to_level(equation, here, spacing)
        slopes[active] = normals(equation, feet[active])
    return ClosestPoints(feet, normalize(slopes, dim=1))


def _starts(equation: Equation, control_mesh: ControlMesh, points: Tensor, vertices: Tensor) -> Tensor:
    """Points so near their feet that one step on the whole of R mostly settles them."""
    if not isinstance(equation, Patches):
        return points.clone()
    # Unless patches lie closer than the control mesh's vertices, each vertex has the patch of its own number.
    return equation.rough_feet(
        points, vertices if equation.spacing == control_mesh.spacing else equation.nearest(points)
    )


def _nearest_on_surface(manifold: Manifold, points: Tensor) -> tuple[ClosestPoints, Tensor]:
    """Also each point's nearest vertex of the control mesh."""
    equation, control_mesh = manifold.equation, manifold.control_mesh
    assert control_mesh is not None
    rows, spacing = points.cpu().numpy(), control_mesh.spacing
    gaps, closest = (part[:, 0].numpy() for part in control_mesh.index.query(torch.from_numpy(rows), 1))
    doubtful = np.flatnonzero(control_mesh.on_boundary[closest] | (gaps > _NEAR * spacing))
    anchors = control_mesh.in_space(rows[doubtful]).blend(control_mesh.vertices, control_mesh.cells)
    vertices = torch.from_numpy(closest).to(points.device)
    starts, is_far = _starts(equation, control_mesh, points, vertices), gaps[doubtful] > _NEAR * spacing
    starts[doubtful[is_far]] = points.new_tensor(anchors[is_far])
    closest_ = _slide(equation, points, starts, spacing)
    # R = 0 goes on past the data, but the manifold does not.
    beyond = closest_.feet[doubtful].cpu().numpy() - anchors
    lost = length(beyond) > BOUNDARY_MARGIN * spacing
    if lost.any():
        edge = points.new_tensor(anchors[lost]) + _at_most(points.new_tensor(beyond[lost]), BOUNDARY_MARGIN * spacing)
        edge = project_to_level(equation, edge, spacing)
        closest_.feet[doubtful[lost]], closest_.normals[doubtful[lost]] = edge, normals(equation, edge)
    return closest_, vertices


def closest_points(manifold: Manifold, points: Tensor) -> ClosestPoints:
    return ClosestPoints(*nearby_together(lambda block: _nearest_on_surface(manifold, block)[0], points))


def nearest(manifold: Manifold, points: Tensor) -> tuple[Tensor, Tensor | None]:
    """A surface's nearest points and its normals there; for other kinds, the reconstructions alone."""
    if manifold.kind == "surface":
        return closest_points(manifold, points)
    return manifold.chart.decode(manifold.chart.encode(points)), None


def project(manifold: Manifold, points: Tensor) -> Tensor:
    return nearest(manifold, points)[0]


def place(manifold: Manifold, points: Tensor) -> tuple[Tensor, ClosestPoints]:
    """A surface's chart coordinates, and the footing that they belong to."""

    def of_block(block: Tensor) -> tuple[Tensor, ...]:
        closest_, vertices = _nearest_on_surface(manifold, block)
        if not isinstance(chart := manifold.chart, SplineAtlas):
            return chart.encode(closest_.feet), *closest_
        # The vertex nearest to a far point may lie on another sheet than its foot.
        far = (block - closest_.feet).norm(dim=1) > SHEET_WIDTH * chart.control_mesh.spacing
        vertices[far] = chart.control_mesh.index.query(closest_.feet[far], 1)[1][:, 0]
        return chart.encode(closest_.feet, vertices), *closest_

    coordinates, *closest_ = nearby_together(of_block, points)
    return coordinates, ClosestPoints(*closest_)


def distance(manifold: Manifold, points: Tensor, feet: Tensor, normals: Tensor | None) -> Tensor:
    """From points to their `feet`; signed like R where the manifold has two sides. A surface gives its `normals`."""
    distances = (points - feet).norm(dim=1)
    if manifold.ambient_dim - manifold.dim != 1 or (manifold.control_mesh and not manifold.control_mesh.orientable):
        return distances
    return distances.copysign(
        manifold.equation(points)[:, 0] if normals is None else (normals * (points - feet)).sum(1)
    )


def encode(manifold: Manifold, points: Tensor) -> Tensor:
    """G(x). Points beside a surface get the coordinates of their feet."""
    return place(manifold, points)[0] if manifold.kind == "surface" else manifold.chart.encode(points)


def decode(manifold: Manifold, coordinates: Tensor) -> Tensor:
    """The decoder's point, moved straight across to R = 0, which knows the finer detail."""
    if manifold.kind != "surface":
        return manifold.chart.decode(coordinates)
    return nearby_together(lambda block: (_decode_surface(manifold, block),), coordinates)[0]


def _decode_surface(manifold: Manifold, coordinates: Tensor) -> Tensor:
    control_mesh = manifold.control_mesh
    assert control_mesh is not None
    points, tangents = manifold.chart.jet(coordinates)
    across = torch.eye(points.shape[1]).to(points) - tangents.mT @ _spread_inverse(tangents)
    active = torch.arange(len(points), device=points.device)
    for step in range(_MOST_STEPS // 2):
        values, jacobians = manifold.equation.linearize(points[active])
        moves = _at_most(_newton_step(values, jacobians @ across[active]), control_mesh.spacing / (1 + step))
        points[active] -= moves
        active = active[moves.norm(dim=1) > _CONVERGED * control_mesh.spacing / 3]
        if not len(active):
            return points
    points[active] = project_to_level(manifold.equation, points[active], control_mesh.spacing)
    return points


def decode_beside(manifold: Manifold, latent: Tensor) -> Tensor:
    """The points with latent coordinates (z, R): off the manifold along its normal, then corrected to that R."""
    if manifold.control_mesh is None or manifold.kind != "surface":
        return manifold.equation.beside(latent[:, : manifold.dim], latent[:, manifold.dim :])  # type: ignore[attr-defined]
    feet, levels = decode(manifold, latent[:, : manifold.dim]), latent[:, manifold.dim :]
    lifted = feet + _newton_step(levels, manifold.equation.linearize(feet)[1])
    projected = project_to_level(manifold.equation, lifted, manifold.control_mesh.spacing, levels)
    # Beyond the surface's reach no such level lies near, and the plain offset is the better answer.
    return torch.where(
        (projected - lifted).norm(dim=1, keepdim=True) < 0.5 * (lifted - feet).norm(dim=1, keepdim=True),
        projected,
        lifted,
    )


def _spread_inverse(tangents: Tensor) -> Tensor:
    gram = tangents @ tangents.mT + 1e-12 * torch.eye(tangents.shape[1]).to(tangents)
    return torch.linalg.solve_ex(gram, tangents).result
