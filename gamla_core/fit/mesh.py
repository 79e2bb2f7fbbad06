"""The recipe for a surface that comes as a mesh. Nothing is estimated: R is the distance to the mesh itself."""

import numpy as np

from gamla_core.dataset import Dataset, listing
from gamla_core.fit.diagnostics.findings import Finding
from gamla_core.fit.surface.creased import creased_manifold
from gamla_core.fit.surface.landmarks import lattice_spacing
from gamla_core.fit.task import Task
from gamla_core.meshes.creases import CreasedMesh, find_creases
from gamla_core.meshes.locate import ExactLocator
from gamla_core.meshes.measures import face_areas, length
from gamla_core.meshes.repair import BeyondRepairError, repair
from gamla_core.meshes.topology import Topology
from gamla_core.model.manifold import Manifold
from gamla_core.model.mesh_distance import MeshDistance

_VERTICES = 6_000
# Each needs a chart at least. A mesh of more is, as a rule, loose triangles or foliage.
_MOST_COMPONENTS = 2_000
# In the mesh's radius.
_LOOSE = 0.01


def repaired(data: Dataset) -> tuple[Dataset | None, list[Finding]]:
    """A data set with faces as a manifold mesh, or None if it can only be taken as points; and what to say of that."""
    assert data.faces is not None
    faces = data.faces[data.valid[data.faces].all(axis=1)]
    if not face_areas(data.points, faces).sum() > 0:
        return None, [
            Finding("no_area", "good", "The mesh's faces have no area, so its vertices were fitted as points.")
        ]
    is_used = np.bincount(faces.ravel(), minlength=len(data)) > 0
    centre = (data.points[is_used].min(axis=0) + data.points[is_used].max(axis=0)) / 2
    radius = length(data.points[is_used] - centre).max()
    points = (data.points - centre) / radius
    try:
        vertices, faces, repairs = repair(points, faces)
        if (count := Topology(faces).components.max() + 1) > _MOST_COMPONENTS:
            raise BeyondRepairError(f"it is in {count:,} pieces, and the limit is {_MOST_COMPONENTS:,}")
    except BeyondRepairError as error:
        text = f"The mesh could not be used as it is, because {error}. Points on its faces were fitted as a cloud."
        return None, [Finding("beyond_repair", "good", text)]
    findings = [Finding("repaired", "good", f"The mesh was repaired: {listing(repairs)}.")] if repairs else []
    loose = points[data.valid & ~is_used]
    if len(loose) and (count := (ExactLocator(vertices, faces)(loose).distance > _LOOSE).sum()):
        text = (
            f"Vertices that belong to no face lie off the surface ({count:,}), and are not in the model: colour by "
            "distance to see them, or save the file as points to fit them all."
        )
        findings.append(Finding("loose_vertices", "doubtful", text))
    return Dataset(vertices * radius + centre, faces=faces), findings


def fit_mesh(task: Task, data: Dataset) -> Manifold:
    """`data` is as `repaired` gives it."""
    assert data.faces is not None
    task.tell("Finding creases", 0.15)
    vertices, topology = task.frame.enter(data.points), Topology(data.faces)
    spacing = lattice_spacing(face_areas(vertices, data.faces).sum(), _VERTICES)
    mesh = CreasedMesh.of(vertices, topology, find_creases(vertices, topology, spacing))
    return creased_manifold(task, mesh, MeshDistance.to(mesh), spacing, 0.25)
