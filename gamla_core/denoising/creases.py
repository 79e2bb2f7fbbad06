"""Moving least squares rounds an edge. Near a crease, points go onto the sharpened surface instead."""

import numpy as np
import torch
from scipy.spatial import cKDTree
from torch import Tensor

from gamla_core.errors import InputError
from gamla_core.fit.surface.cloud import build_cloud
from gamla_core.fit.surface.creased import creased_mesh, detailed_vertices
from gamla_core.fit.surface.meshing import build_mesh
from gamla_core.meshes.measures import length
from gamla_core.model.curved_mesh import CurvedMesh
from gamla_core.numerics.blocks import cores
from gamla_core.numerics.ordering import shuffled
from gamla_core.pointcloud.noise_estimation import Scales
from gamla_core.pointcloud.samples import Samples
from gamla_core.pointcloud.sharpness import may_have_creases
from gamla_core.progress import OnStep, Step

# In standard deviations of the noise.
_FARTHEST = 4.5


def with_creases(rows: Tensor, smoothed: Tensor, scales: Scales, seed: int, on_step: OnStep) -> Tensor:
    """For the measured `rows` of a surface. `smoothed` itself is returned if there are no creases."""
    samples = Samples(rows[shuffled(len(rows), seed, rows.device)].double())
    # Thin parts look creased, and a mesh would follow them less well than the smoothed points do.
    if scales.is_mostly_thin or not may_have_creases(samples.points, scales):
        return smoothed
    on_step(Step("Finding creases", 0.8))
    vertices = detailed_vertices(samples, scales)
    cloud = build_cloud(samples, scales, np.random.default_rng(seed), vertices)
    try:
        mesh = creased_mesh(build_mesh(cloud, scales.noise, vertices), cloud, samples, scales)
    except InputError:
        return smoothed
    if mesh is None:
        return smoothed
    # Rounding reaches about as far as the local fits do.
    reach, points = scales.spacing * (scales.neighbours / np.pi) ** 0.5, rows.double().cpu().numpy()
    on_creases = cKDTree(mesh.vertices[np.unique(mesh.creases)])
    gaps = on_creases.query(points, distance_upper_bound=2 * reach, workers=cores())[0]
    near = np.flatnonzero(np.isfinite(gaps))
    feet = CurvedMesh.to(mesh).contact(points[near]).feet
    # A point that far off belongs to some detail that the mesh has missed.
    shares = np.minimum(2 - gaps[near] / reach, 1) * (length(feet - points[near]) < _FARTHEST * scales.noise)
    sharp = smoothed.clone()
    sharp[near] = sharp[near].lerp(torch.from_numpy(feet).to(rows), torch.from_numpy(shares[:, None]).to(rows))
    return sharp
