"""The control mesh and charts of a surface whose R is the distance to a mesh, given or found from points."""

from dataclasses import replace

from gamla_core.fit.surface.atlas import build_atlas
from gamla_core.fit.task import Task
from gamla_core.meshes.creases import CreasedMesh
from gamla_core.meshes.remeshing import remesh
from gamla_core.model.linear_atlas import LinearAtlas
from gamla_core.model.manifold import Manifold
from gamla_core.model.mesh_distance import MeshDistance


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
