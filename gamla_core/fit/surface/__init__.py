"""A surface in space: a cloud, its control mesh, flat charts, the equation R, and last the decoder."""

import numpy as np
from scipy.spatial import cKDTree
from threadpoolctl import threadpool_limits

from gamla_core.fit.surface.atlas import build_atlas
from gamla_core.fit.surface.cloud import Cloud, build_cloud, is_noisy
from gamla_core.fit.surface.creased import creased_manifold
from gamla_core.fit.surface.decoder import fit_decoder
from gamla_core.fit.surface.equation import fit_equation
from gamla_core.fit.surface.meshing import build_mesh
from gamla_core.fit.surface.sharpening import sharpen
from gamla_core.fit.surface.trend import apply_trend
from gamla_core.fit.task import Task
from gamla_core.model.control_mesh import ControlMesh
from gamla_core.model.curved_mesh import CurvedMesh
from gamla_core.model.manifold import Manifold
from gamla_core.pointcloud.noise_estimation import Scales
from gamla_core.pointcloud.sharpness import may_have_creases


# The host's solves are small, and the threads of its BLAS only get in the way of torch's.
@threadpool_limits.wrap(limits=1, user_api="blas")
def fit_surface(task: Task, scales: Scales) -> Manifold:
    """The task's seen rows hold no outliers."""
    device = task.seen.points.device
    cloud, control_mesh = find_control_mesh(task, scales)
    if is_noisy(scales):
        task.tell("Round one: smoothing along the charts", 0.6)
        cloud, control_mesh = apply_trend(control_mesh, task.seen.points, cloud, scales)
    task.tell("Round two: the equation", 0.75)
    equation = fit_equation(control_mesh, cloud, device, correlated_error=is_noisy(scales))
    if control_mesh.orientable and may_have_creases(task.seen.points, scales):
        task.tell("Finding creases", 0.78)
        if (mesh := sharpen(control_mesh, equation, task.seen, scales)) is not None:
            return creased_manifold(task, mesh, CurvedMesh.to(mesh), control_mesh.spacing, 0.85)
    task.tell("Fitting the decoder to the equation", 0.85, equation(task.probe).cpu().numpy())
    atlas = fit_decoder(control_mesh, equation, device)
    return Manifold("surface", task.frame, 2, atlas, equation, atlas.control_mesh, device=device)


def find_control_mesh(task: Task, scales: Scales) -> tuple[Cloud, ControlMesh]:
    task.tell("Finding tangent planes", 0.15)
    cloud = build_cloud(task.seen, scales, np.random.default_rng(task.seed))
    task.tell("Joining landmarks", 0.3)
    vertices, faces, spacing = build_mesh(cloud, scales.noise)
    task.tell("Round one: unfolding", 0.45, cKDTree(vertices).query(task.probe.cpu().numpy())[0])
    return cloud, build_atlas(vertices, faces, spacing, whole=task.settings.charts == 1, seam=task.settings.seam)
