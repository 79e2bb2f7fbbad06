"""Round two: R as a partition of unity of least-squares patches (after Ohtake and others, 2003).

Each patch is a ridge regression of its neighbours' heights, and one ridge for all is chosen by leave-one-out error.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from gamla_core.fit.surface.cloud import POINTS_PER_PATCH, Cloud
from gamla_core.fit.surface.landmarks import lattice_spacing
from gamla_core.fit.surface.meshing import Mesh
from gamla_core.geometry.differential import tangent_planes
from gamla_core.meshes.editing import split_long_edges
from gamla_core.meshes.holes import hole_vertices, spanned
from gamla_core.meshes.measures import area_vectors, face_areas, unit, vertex_normals
from gamla_core.model.patches import KERNEL, Patches, height_features
from gamla_core.numerics.blocks import in_blocks
from gamla_core.numerics.neighbours import NeighbourIndex

_NEIGHBOURS = 32
_RIDGES = (1e-8, 1e-7, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1)
_CORRELATED_RIDGE = 3e-3
_TRIAL_PATCHES = 400
_HOLE_REACH = 1.8
_BLOCK = 512


def fit_equation(mesh: Mesh, cloud: Cloud, device: torch.device, correlated_error: bool) -> Patches:
    """`correlated_error` says that the cloud holds what small local fits left of the noise."""
    places, headings, spacing = _patch_sites(mesh, len(cloud.points) / POINTS_PER_PATCH)
    centres, directions, points, normals = (
        torch.from_numpy(array).to(device) for array in (places, headings, cloud.points, cloud.normals)
    )
    if mesh.orientable:
        normals = normals * _sides(mesh, points, normals)
    near = NeighbourIndex(points).query(centres, _NEIGHBOURS)[1]
    solver = _PatchSolver(points, normals, _roughness().to(device), mesh.orientable)
    trial = slice(None, None, max(1, len(centres) // _TRIAL_PATCHES))
    ridge = solver.best_ridge(centres[trial], directions[trial], near[trial])
    # Neighbours share that error, so leaving points out takes it for detail.
    ridge = max(ridge, _CORRELATED_RIDGE) if correlated_error else ridge
    if mesh.orientable:
        sites = _hole_sites(mesh, spacing, points)
        centres, directions, near = (torch.cat(pair) for pair in zip((centres, directions, near), sites, strict=True))
    axes, radii, coefficients = in_blocks(partial(solver.solve, ridge=ridge), centres, directions, near, size=_BLOCK)
    reaches = (0.7 * radii / _bends(coefficients)).clamp(min=spacing)
    return Patches(centres, axes, radii, reaches, coefficients, spacing, mesh.orientable)


def _bends(coefficients: Tensor) -> Tensor:
    """(P,) the largest second derivative of each height function over its inner part."""
    step = 0.25
    grid = step * torch.arange(-2, 3).to(coefficients)
    heights = (coefficients @ height_features(*torch.cartesian_prod(grid, grid).T).T).view(-1, 5, 5)
    seconds = heights[:, 1:4].diff(2, dim=2), heights[:, :, 1:4].diff(2, dim=1)
    return torch.cat(seconds, dim=1).abs().amax((1, 2)).clamp(min=1e-9) / step**2


def _patch_sites(mesh: Mesh, wanted: float) -> tuple[np.ndarray, np.ndarray, float]:
    """Centres, rough normals and their spacing: the control mesh's vertices, and more if the data is rich."""
    vertices, faces = mesh.vertices, mesh.faces
    normals = vertex_normals(vertices, faces)
    if not mesh.orientable:
        normals[faces] = unit(area_vectors(vertices, faces))[:, None]
    spacing = lattice_spacing(face_areas(vertices, faces).sum(), wanted)
    if spacing > mesh.spacing / 1.4 or not mesh.orientable:
        return vertices, normals, mesh.spacing
    values = split_long_edges(np.c_[vertices, normals], faces, 1.55 * spacing)[0]
    return values[:, :3].copy(), unit(values[:, 3:]), spacing


def _hole_sites(mesh: Mesh, spacing: float, points: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Centres, normals and neighbours of patches that carry R across holes. Each sees a sample thin enough to reach."""
    in_hole = hole_vertices(mesh.vertices, mesh.topology)
    vertices, faces = spanned(mesh.vertices, mesh.faces, in_hole, mesh.spacing)
    own = slice(len(mesh.vertices), None)
    centres, directions = points.new_tensor(vertices[own]), points.new_tensor(vertex_normals(vertices, faces)[own])
    depth = NeighbourIndex(points[:50_000]).query(centres, 1)[0][:, 0] if len(centres) else centres[:, 0]
    centres, directions, depth = (part[depth > 1.5 * spacing] for part in (centres, directions, depth))
    near = torch.zeros(len(centres), min(_NEIGHBOURS, len(points)), dtype=torch.long, device=points.device)
    waiting, count = torch.ones_like(depth, dtype=torch.bool), len(points)
    while waiting.any() and count >= near.shape[1]:
        distances, near[waiting] = NeighbourIndex(points[:count]).query(centres[waiting], _NEIGHBOURS)
        waiting[waiting.clone()] = distances[:, -1] < _HOLE_REACH * depth[waiting]
        count //= 2
    return centres, directions, near


def _sides(mesh: Mesh, points: Tensor, normals: Tensor) -> Tensor:
    """(N, 1) signs that turn each point's normal the way of the control mesh's nearest face."""
    middles, outward = (
        torch.from_numpy(array).to(points)
        for array in (
            mesh.vertices[mesh.faces].mean(axis=1),
            unit(area_vectors(mesh.vertices, mesh.faces)),
        )
    )
    near = NeighbourIndex(middles).query(points, 3)[1]
    heights = ((points[:, None] - middles[near]) * outward[near]).sum(2).abs()
    return (outward[near.gather(1, heights.argmin(1, keepdim=True))[:, 0]] * normals).sum(1, keepdim=True).sign()


def _roughness() -> Tensor:
    """The penalty on a patch's coefficients: its units follow a Matérn process, and its quadric is nearly free."""
    nodes = torch.cartesian_prod(*[torch.tensor(KERNEL.nodes, dtype=torch.float64)] * 2)
    apart = torch.cdist(nodes, nodes)
    values = height_features(*nodes.T)[:, 6:]
    units = values @ torch.linalg.solve((1 + apart + apart**2 / 3) * torch.exp(-apart), values)
    return torch.block_diag(torch.diag(nodes.new_tensor([1e-4, 1e-2, 1e-2, 0.05, 0.05, 0.05])), units)


@dataclass(frozen=True)
class _PatchSolver:
    points: Tensor
    normals: Tensor
    roughness: Tensor
    orientable: bool

    def solve(self, centres: Tensor, directions: Tensor, near: Tensor, ridge: float) -> tuple[Tensor, Tensor, Tensor]:
        axes, radii, features, heights = self._equations(centres, directions, near)
        factor = torch.linalg.cholesky_ex(features.mT @ features + ridge * self.roughness).L
        return axes, radii, torch.cholesky_solve(features.mT @ heights, factor)[..., 0]

    def best_ridge(self, centres: Tensor, directions: Tensor, near: Tensor) -> float:
        """The one that best predicts each patch's inner points when they are left out in turn."""
        _, radii, features, heights = self._equations(centres, directions, near)
        inner, gram, errors = slice(0, max(1, near.shape[1] // 4)), features.mT @ features, []
        for ridge in _RIDGES:
            factor = torch.linalg.cholesky_ex(gram + ridge * self.roughness).L
            hat = features @ torch.cholesky_solve(features[:, inner].mT, factor)
            residuals = (heights[:, inner] - hat.mT @ heights)[..., 0] / (1 - hat.diagonal(dim1=1, dim2=2)).clamp(
                min=1e-9
            )
            errors.append((residuals * radii[:, None]).abs().pow(1.5).mean())
        return _RIDGES[int(torch.stack(errors).argmin())]

    def _equations(self, centres: Tensor, directions: Tensor, near: Tensor) -> tuple[Tensor, ...]:
        """Axes, radii, and the weighted features and heights of each patch's neighbours."""
        offsets, normals = self.points[near] - centres[:, None], self.normals[near]
        facing = normals @ directions[..., None]
        if not self.orientable:
            normals, facing = normals * facing.sign(), facing.abs()
        squares = offsets.square().sum(2)
        radii = squares[:, -1].sqrt().clamp(min=1e-9)
        falloff = 1.02 - squares / radii[:, None].square()
        up = torch.nn.functional.normalize(
            directions + (normals * (facing > 0) * falloff[..., None] ** 4).sum(1), dim=1
        )
        axes = torch.cat([tangent_planes(up), up[:, None]], dim=1)
        u, v, h = (offsets @ axes.mT / radii[:, None, None]).unbind(2)
        # Points that face away lie on another sheet, or where the surface is no height function.
        weights = ((normals @ up[..., None])[..., 0] + 0.2).clamp(0, 1) * falloff.sqrt()
        return axes, radii, height_features(u, v) * weights[..., None], (h * weights)[..., None]
