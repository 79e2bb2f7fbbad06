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
from gamla_core.fit.surface.trend import calm
from gamla_core.fit.task import Task
from gamla_core.geometry.projection import land
from gamla_core.model.control_mesh import Skeleton
from gamla_core.model.manifold import Manifold
from gamla_core.model.spline import SplineAtlas
from gamla_core.pointcloud.smoothing import Survey


# The host's solves are small, and the threads of its BLAS only get in the way of torch's.
@threadpool_limits.wrap(limits=1, user_api="blas")
def fit_surface(task: Task, points: Tensor, found: Survey) -> Manifold:
    """`points` are the task's rows, less the strays."""
    cloud, skeleton = find_skeleton(task, points, found)
    task.tell("Round one: the decoder", 0.6)
    atlas = SplineAtlas(fit_decoder(skeleton, points.device), skeleton)
    task.tell("Round one: the decoder", 0.65, _decoder_error(atlas, task.probe))
    if is_noisy(found):
        cloud, vertices = calm(atlas, points, cloud, found)
        skeleton = reflattened(skeleton, vertices)
        atlas = SplineAtlas(fit_decoder(skeleton, points.device), skeleton)
    task.tell("Round two: the equation", 0.8)
    equation = fit_equation(skeleton, cloud, points.device, wavering=is_noisy(found) and not is_plain(found))
    landed = land(equation, points.new_tensor(skeleton.vertices), skeleton.spacing).cpu().numpy()
    skeleton = replace(skeleton, vertices=landed)
    return Manifold(task.frame, 2, SplineAtlas(atlas.decoder, skeleton), equation, skeleton, device=points.device)


def find_skeleton(task: Task, points: Tensor, found: Survey) -> tuple[Cloud, Skeleton]:
    task.tell("Finding tangent planes", 0.15)
    cloud = build_cloud(points, found, np.random.default_rng(task.seed))
    task.tell("Joining landmarks", 0.3)
    vertices, faces, spacing = build_mesh(cloud, found.noise)
    task.tell("Round one: unfolding", 0.45, cKDTree(vertices).query(task.probe.cpu().numpy())[0])
    return cloud, build_atlas(vertices, faces, spacing, whole=task.charts == 1, seam=task.seam)


def _decoder_error(atlas: SplineAtlas, probe: Tensor) -> np.ndarray:
    return (atlas.decode(atlas.encode(probe)) - probe).norm(dim=1).cpu().numpy()
