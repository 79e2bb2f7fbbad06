"""The solved recipe for a surface in space."""

from dataclasses import replace

import numpy as np
from scipy.spatial import cKDTree
from threadpoolctl import threadpool_limits
from torch import Tensor

from gamla_core.fit.surface.atlas import build_atlas, reflattened
from gamla_core.fit.surface.cloud import Cloud, build_cloud, is_noisy, is_plain
from gamla_core.fit.surface.decoder import fit_decoder
from gamla_core.fit.surface.equation import fit_equation
from gamla_core.fit.surface.meshing import build_mesh
from gamla_core.fit.surface.trend import apply_trend
from gamla_core.fit.task import Task
from gamla_core.geometry.newton import project_to_level
from gamla_core.model.control_mesh import ControlMesh
from gamla_core.model.manifold import Manifold
from gamla_core.model.spline import SplineAtlas
from gamla_core.pointcloud.noise_estimation import Scales


# The host's solves are small, and the threads of its BLAS only get in the way of torch's.
@threadpool_limits.wrap(limits=1, user_api="blas")
def fit_surface(task: Task, scales: Scales) -> Manifold:
    """The task's seen rows hold no outliers."""
    points = task.seen.points
    cloud, control_mesh = find_control_mesh(task, scales)
    task.tell("Round one: the decoder", 0.6)
    atlas = SplineAtlas(fit_decoder(control_mesh, points.device), control_mesh)
    task.tell("Round one: the decoder", 0.65, _decoder_error(atlas, task.probe))
    if is_noisy(scales):
        cloud, vertices = apply_trend(atlas, points, cloud, scales)
        control_mesh = reflattened(control_mesh, vertices)
        atlas = SplineAtlas(fit_decoder(control_mesh, points.device), control_mesh)
    task.tell("Round two: the equation", 0.8)
    equation = fit_equation(
        control_mesh, cloud, points.device, correlated_error=is_noisy(scales) and not is_plain(scales)
    )
    projected = (
        project_to_level(equation, points.new_tensor(control_mesh.vertices), control_mesh.spacing).points.cpu().numpy()
    )
    control_mesh = replace(control_mesh, vertices=projected)
    return Manifold(
        "surface", task.frame, 2, SplineAtlas(atlas.decoder, control_mesh), equation, control_mesh, device=points.device
    )


def find_control_mesh(task: Task, scales: Scales) -> tuple[Cloud, ControlMesh]:
    task.tell("Finding tangent planes", 0.15)
    cloud = build_cloud(task.seen, scales, np.random.default_rng(task.seed))
    task.tell("Joining landmarks", 0.3)
    vertices, faces, spacing = build_mesh(cloud, scales.noise)
    task.tell("Round one: unfolding", 0.45, cKDTree(vertices).query(task.probe.cpu().numpy())[0])
    return cloud, build_atlas(vertices, faces, spacing, whole=task.settings.charts == 1, seam=task.settings.seam)


def _decoder_error(atlas: SplineAtlas, probe: Tensor) -> np.ndarray:
    return (atlas.decode(atlas.encode(probe)) - probe).norm(dim=1).cpu().numpy()
