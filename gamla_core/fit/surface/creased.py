"""A surface whose R is the distance to a mesh with creases, given or found from points."""

from dataclasses import replace

from gamla_core.fit.surface.atlas import build_atlas
from gamla_core.fit.surface.cloud import Cloud, is_noisy
from gamla_core.fit.surface.equation import fit_equation
from gamla_core.fit.surface.meshing import Mesh
from gamla_core.fit.surface.sharpening import sharpen
from gamla_core.fit.task import Task
from gamla_core.meshes.creases import CreasedMesh
from gamla_core.meshes.remeshing import remesh
from gamla_core.model.linear_atlas import LinearAtlas
from gamla_core.model.manifold import Manifold
from gamla_core.model.mesh_distance import MeshDistance
from gamla_core.pointcloud.noise_estimation import Scales
from gamla_core.pointcloud.samples import Samples

CREASED_VERTICES = 12_000


def detailed_vertices(samples: Samples, scales: Scales) -> int:
    """A part with creases has small holes and narrow faces too, however flat the rest of it is."""
    return min(CREASED_VERTICES, len(samples) * 4 // scales.resolving)


def creased_mesh(mesh: Mesh, cloud: Cloud, samples: Samples, scales: Scales) -> CreasedMesh | None:
    """The sharp surface of the shuffled `samples`, from their smooth `mesh` and `cloud`; None if it has no creases."""
    if not mesh.orientable:
        return None
    return sharpen(mesh, fit_equation(mesh, cloud, samples.points.device, is_noisy(scales)), samples, scales.noise)


def creased_manifold(task: Task, mesh: CreasedMesh, equation: MeshDistance, spacing: float, done: float) -> Manifold:
    """`done` is the share of the fit that is already over."""
    task.tell("Remeshing", done)
    even = remesh(mesh, spacing)
    task.tell("Round one: unfolding", (done + 0.93) / 2)
    whole, seam = task.settings.charts == 1, task.settings.seam
    control_mesh = build_atlas(even.vertices, even.faces, spacing, whole=whole, seam=seam, creases=even.creases)
    control_mesh = replace(control_mesh, vertices=equation.contact(control_mesh.vertices).feet)
    return Manifold(
        "surface", task.frame, 2, LinearAtlas(control_mesh), equation, control_mesh, device=task.seen.points.device
    )
