"""A surface in space: a cloud, its control mesh, flat charts, the equation R, and last the decoder."""

from functools import partial

import numpy as np
from scipy.spatial import cKDTree

from gamla_core.fit.surface.atlas import build_atlas
from gamla_core.fit.surface.cloud import Cloud, build_cloud, is_noisy
from gamla_core.fit.surface.creased import CREASED_VERTICES, creased_manifold, creased_mesh, detailed_vertices
from gamla_core.fit.surface.decoder import fit_decoder
from gamla_core.fit.surface.equation import fit_equation
from gamla_core.fit.surface.landmarks import lattice_spacing
from gamla_core.fit.surface.meshing import Mesh, build_mesh
from gamla_core.fit.surface.sharpening import sharpen_walls
from gamla_core.fit.surface.trend import apply_trend
from gamla_core.fit.surface.walls import WALL_VERTICES, mesh_walls
from gamla_core.fit.task import Task
from gamla_core.geometry.pieces import piece_numbers
from gamla_core.meshes.creases import CreasedMesh
from gamla_core.meshes.measures import face_areas
from gamla_core.meshes.topology import compact
from gamla_core.model.control_mesh import ControlMesh
from gamla_core.model.curved_mesh import CurvedMesh
from gamla_core.model.manifold import Manifold
from gamla_core.numerics.blocks import together
from gamla_core.pointcloud.given_normals import ThinWalls
from gamla_core.pointcloud.noise_estimation import Scales
from gamla_core.pointcloud.sharpness import may_have_creases


def fit_surface(task: Task, scales: Scales, walls: ThinWalls | None) -> Manifold:
    """The task's seen rows hold no outliers."""
    if walls is not None:
        cloud = _cloud(task, scales, WALL_VERTICES)
        mesh, normals = mesh_walls(cloud, scales.noise, walls)
        task.tell("Finding creases", 0.4)
        return _sharpened(task, mesh, sharpen_walls(mesh, normals, task.seen, scales.noise))
    may_be_creased = not scales.smoothed and may_have_creases(task.seen.points, scales)
    vertices = detailed_vertices(task.seen, scales) if may_be_creased else 0
    cloud = _cloud(task, scales, vertices)
    mesh = _without_crumbs(build_mesh(cloud, scales.noise, vertices), task.settings.kept_pieces)
    if may_be_creased:
        task.tell("Finding creases", 0.4)
        if (fine := creased_mesh(mesh, cloud, task.seen, scales)) is not None:
            return _sharpened(task, mesh, fine)
    return _smooth(task, mesh, cloud, scales)


def fit_smooth_surface(task: Task, scales: Scales) -> Manifold:
    """As `fit_surface`, but any creases are rounded."""
    cloud = _cloud(task, scales, 0)
    return _smooth(task, _without_crumbs(build_mesh(cloud, scales.noise), task.settings.kept_pieces), cloud, scales)


def _smooth(task: Task, mesh: Mesh, cloud: Cloud, scales: Scales) -> Manifold:
    device, is_correlated = task.seen.points.device, is_noisy(scales)
    task.tell("Round one: unfolding", 0.45, cKDTree(mesh.vertices).query(task.probe.cpu().numpy())[0])
    chart, equation = partial(_charted, task, mesh), None
    if is_correlated or not mesh.orientable:
        control_mesh = chart()
    else:
        control_mesh, equation = together(chart, partial(fit_equation, mesh, cloud, device, False))
    if is_correlated:
        task.tell("Round one: smoothing along the charts", 0.6)
        cloud, control_mesh = apply_trend(control_mesh, task.seen.points, cloud, scales)
    task.tell("Round two: the equation", 0.75)
    # Patches are numbered as the vertices are, and a tube's chart may have left a few of those out.
    if equation is None or len(control_mesh.vertices) != len(mesh.vertices):
        equation = fit_equation(
            Mesh(control_mesh.vertices, control_mesh.cells, mesh.spacing), cloud, device, is_correlated
        )
    task.tell("Fitting the decoder to the equation", 0.85, equation(task.probe).cpu().numpy())
    atlas = fit_decoder(control_mesh, equation, device)
    return Manifold("surface", task.frame, 2, atlas, equation, atlas.control_mesh, device=device)


def _cloud(task: Task, scales: Scales, vertices: int) -> Cloud:
    task.tell("Finding tangent planes", 0.15)
    cloud = build_cloud(task.seen, scales, np.random.default_rng(task.seed), vertices)
    task.tell("Joining landmarks", 0.3)
    return cloud


def _sharpened(task: Task, mesh: Mesh, fine: CreasedMesh) -> Manifold:
    spacing = max(mesh.spacing, lattice_spacing(face_areas(mesh.vertices, mesh.faces).sum(), CREASED_VERTICES / 2))
    return creased_manifold(task, fine, CurvedMesh.to(fine), spacing, 0.7)


def _without_crumbs(mesh: Mesh, kept: list[int] | None) -> Mesh:
    """The points are those of the `kept` pieces, but a second fit may part a few small ones from them."""
    if kept is None:
        return mesh
    used, faces = compact(mesh.faces[piece_numbers(mesh.vertices, mesh.topology) < len(kept)])
    return Mesh(mesh.vertices[used], faces, mesh.spacing)


def _charted(task: Task, mesh: Mesh) -> ControlMesh:
    is_paper = task.settings.recipe == "paper"
    whole = is_paper or task.settings.charts == 1
    return build_atlas(mesh.vertices, mesh.faces, mesh.spacing, whole=whole, seam=task.settings.seam, few_cuts=is_paper)
