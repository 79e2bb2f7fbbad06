"""Between space, the manifold and its charts. Everything here is in the model's frame."""

from typing import NamedTuple

import numpy as np
from torch import Tensor

from gamla_core.geometry.newton import at_most, project_to_level
from gamla_core.meshes.measures import length
from gamla_core.model.manifold import Manifold
from gamla_core.numerics.backend import host, indices, like, norm, take, xp
from gamla_core.numerics.linear import normalized
from gamla_core.numerics.neighbours import nearby_together

# In control mesh spacings.
BOUNDARY_MARGIN = 1.5
_NEAR = 2.5
_SAME_SHEET = 0.2


class ClosestPoints(NamedTuple):
    """The nearest points of a surface, and its unit normals there."""

    feet: Tensor
    normals: Tensor


def _closest_on_surface(manifold: Manifold, points: Tensor) -> tuple[ClosestPoints, Tensor]:
    """Also each point's nearest vertex of the control mesh."""
    gaps, vertices = manifold.mesh.nearest_vertices(points)
    feet, normals, exact = manifold.equation.guess_feet(points, vertices, manifold.mesh.spacing)
    (rest,) = xp.where(~exact)
    if len(rest):
        feet[rest], normals[rest] = _searched(manifold, *(take(part, rest) for part in (points, feet, gaps, vertices)))
    return ClosestPoints(feet, normals), vertices


def _searched(manifold: Manifold, points: Tensor, starts: Tensor, gaps: Tensor, vertices: Tensor) -> ClosestPoints:
    equation, mesh = manifold.equation, manifold.mesh
    is_far = host(gaps) > _NEAR * mesh.spacing
    doubtful = np.flatnonzero(mesh.on_boundary[host(vertices)] | is_far)
    anchors = mesh.in_space(host(points)[doubtful]).blend(mesh.vertices, mesh.cells)
    starts[doubtful[is_far[doubtful]]] = like(points, anchors[is_far[doubtful]])
    feet, gradients, _ = project_to_level(equation, starts, mesh.spacing, towards=points)
    # R = 0 goes on past the data, but the manifold does not.
    beyond = host(feet)[doubtful] - anchors
    lost = length(beyond) > BOUNDARY_MARGIN * mesh.spacing
    if lost.any():
        edge = like(points, anchors[lost]) + at_most(like(points, beyond[lost]), BOUNDARY_MARGIN * mesh.spacing)
        rows = indices(points, doubtful[lost])
        feet[rows], gradients[rows], _ = project_to_level(equation, edge, mesh.spacing)
    return ClosestPoints(feet, normalized(gradients))


def closest_points(manifold: Manifold, points: Tensor) -> ClosestPoints:
    return ClosestPoints(*nearby_together(lambda block: _closest_on_surface(manifold, block)[0], points))


def nearest(manifold: Manifold, points: Tensor) -> tuple[Tensor, Tensor | None]:
    """A surface's nearest points and its normals there; for other kinds, the reconstructions alone."""
    if manifold.kind == "surface":
        return closest_points(manifold, points)
    return manifold.chart.decode(manifold.chart.encode(points)), None


def project(manifold: Manifold, points: Tensor) -> Tensor:
    return nearest(manifold, points)[0]


def place(manifold: Manifold, points: Tensor) -> tuple[Tensor, ClosestPoints]:
    """A surface's chart coordinates, and the closest points that they belong to."""

    def of_block(block: Tensor) -> tuple[Tensor, ...]:
        closest, vertices = _closest_on_surface(manifold, block)
        # The vertex nearest to a far point may lie on another sheet than its foot.
        far = norm(block - closest.feet) > _SAME_SHEET * manifold.mesh.spacing
        vertices[far] = manifold.mesh.nearest_vertices(closest.feet[far])[1]
        return manifold.chart.encode_feet(closest.feet, vertices), *closest

    coordinates, *closest = nearby_together(of_block, points)
    return coordinates, ClosestPoints(*closest)


def distance(manifold: Manifold, points: Tensor, feet: Tensor, normals: Tensor | None) -> Tensor:
    """From points to their `feet`; signed like R where the manifold has two sides. A surface gives its `normals`."""
    distances = norm(points - feet)
    if not manifold.has_sides:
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

    def of_block(block: Tensor) -> tuple[Tensor]:
        points, tangents = manifold.chart.jet(block)
        across = xp.linalg.cross(tangents[:, 0], tangents[:, 1])
        return (project_to_level(manifold.equation, points, manifold.mesh.spacing, along=across).points,)

    return nearby_together(of_block, coordinates)[0]


def decode_beside(manifold: Manifold, latent: Tensor) -> Tensor:
    """The points with latent coordinates (z, R): off the manifold along its normal, then corrected to that R."""
    coordinates, levels = latent[:, : manifold.dim], latent[:, manifold.dim :]
    feet = decode(manifold, coordinates)
    if manifold.kind != "surface":
        return manifold.equation.beside(coordinates, feet, levels)
    lifted = feet + levels * manifold.equation.normals(feet)
    projected = project_to_level(manifold.equation, lifted, manifold.mesh.spacing, levels).points
    # Beyond the surface's reach no such level lies near, and the plain offset is the better answer.
    return xp.where((norm(projected - lifted) < 0.5 * norm(lifted - feet))[:, None], projected, lifted)
