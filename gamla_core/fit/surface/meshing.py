"""From a cloud to the triangles that the charts are cut from."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial import cKDTree

from gamla_core.errors import InputError
from gamla_core.fit.surface.boundary import carve, extend_boundary, without_cracks
from gamla_core.fit.surface.cloud import POINTS_PER_PATCH, Cloud
from gamla_core.fit.surface.landmarks import choose_landmarks, lattice_spacing
from gamla_core.fit.surface.triangulation import triangulate
from gamla_core.meshes.editing import flip_to_delaunay, split_long_edges
from gamla_core.meshes.measures import area_vectors, dot, length, vertex_normals
from gamla_core.meshes.topology import Topology, compact, mean_by, reverse_faces, sum_by

MOST_VERTICES = 8_000
_AMPLE_VERTICES = 1_500
_LONGEST_EDGE = 2.0
_FEWEST_FACES = 6
_SMALL_COMPONENT = 60
_FEWEST_POINTS_A_VERTEX = 3
_FINER = 1.75
THIN_PLACES_ALLOWED = 15
MOST_COMPONENTS = 500


@dataclass(frozen=True, eq=False)
class Mesh:
    """A control mesh that has no charts yet."""

    vertices: np.ndarray
    faces: np.ndarray
    spacing: float

    @cached_property
    def topology(self) -> Topology:
        return Topology(self.faces)

    @property
    def orientable(self) -> bool:
        return not self.topology.inconsistent.any()


def build_mesh(cloud: Cloud, noise: float, vertices: int = 0) -> Mesh:
    """Triangles wound outwards, or as given normals say; with so many `vertices` at least, if the cloud allows.

    Where thin parts come too close for them, a finer mesh is tried too.
    """
    some = cloud.first(max(vertices, MOST_VERTICES) * POINTS_PER_PATCH)
    count = max(len(some.points) / POINTS_PER_PATCH, min(len(some.points) / _FEWEST_POINTS_A_VERTEX, _AMPLE_VERTICES))
    mesh = _mesh(some, count, noise)
    if mesh is None:
        raise no_surface()
    if thin_places(mesh) > THIN_PLACES_ALLOWED and count > _AMPLE_VERTICES:
        finer = _mesh(cloud.first(2 * len(some.points)), _FINER * count, noise)
        mesh = min(mesh, finer or mesh, key=_flaws)
    given = None if cloud.measured is None else cloud.measured.normals
    if given is None:
        return replace(mesh, faces=_face_outward(mesh.vertices, mesh.faces))
    return as_given(mesh, given.cpu().numpy()[some.tree.query(mesh.vertices)[1]])


def no_surface() -> InputError:
    return InputError(
        "These points form no surface: they are too few, lie along a line, or fill a volume. "
        "Check the columns, or give another dimension."
    )


def as_given(mesh: Mesh, normals: np.ndarray) -> Mesh:
    """Each component wound as most of the `normals` at its vertices say."""
    votes = dot(area_vectors(mesh.vertices, mesh.faces), normals[mesh.faces].sum(axis=1))
    components = mesh.topology.components
    return replace(mesh, faces=reverse_faces(mesh.faces, np.bincount(components, votes)[components] < 0))


def thin_places(mesh: Mesh) -> int:
    """Pairs of vertices that face apart from less than an edge away; there the mesh may join the wrong sides."""
    pairs = cKDTree(mesh.vertices).query_pairs(mesh.spacing, output_type="ndarray")
    return int((dot(*vertex_normals(mesh.vertices, mesh.faces)[pairs.T]) < -0.7).sum()) if mesh.orientable else 0


def _flaws(mesh: Mesh) -> int:
    topology = mesh.topology
    return thin_places(mesh) + 2 * THIN_PLACES_ALLOWED * (int(topology.components.max()) + len(topology.loops))


def _mesh(cloud: Cloud, count: float, noise: float) -> Mesh | None:
    spacing = lattice_spacing(cloud.area, count)
    vertices, nearest = choose_landmarks(cloud, spacing)
    gaps = cloud.gaps[nearest]
    reach = np.maximum(spacing, 1.7 * gaps)
    faces = triangulate(vertices, cloud.normals[nearest], reach)
    used, mesh = on_data(Mesh(vertices, faces, spacing), reach, gaps, cloud, noise)
    if not len(used):
        return None
    faces = flip_to_delaunay(mesh.vertices, mesh.faces)
    return Mesh(*split_long_edges(mesh.vertices, faces, _LONGEST_EDGE * spacing), spacing)


def on_data(mesh: Mesh, reach: np.ndarray, gaps: np.ndarray, cloud: Cloud, noise: float) -> tuple[np.ndarray, Mesh]:
    """The vertices kept, which may be none, and the mesh made to end where the cloud does."""
    vertices, faces = mesh.vertices, mesh.faces
    faces = carve(vertices, faces, gaps, cloud) if len(faces) else faces
    faces = _without_small_components(vertices, faces, mesh.spacing) if len(faces) else faces
    if not len(faces):
        return faces.ravel(), mesh
    used, faces = compact(faces)
    vertices, reach, gaps = vertices[used], reach[used], gaps[used]
    faces = without_cracks(vertices, faces, reach)
    return used, Mesh(extend_boundary(vertices, faces, reach, gaps, cloud, noise), faces, mesh.spacing)


def _without_small_components(vertices: np.ndarray, faces: np.ndarray, spacing: float) -> np.ndarray:
    """Drop components too small to chart, small ones that only double a larger one, and all beyond the limit."""
    components = Topology(faces).components
    sizes = np.bincount(components)
    kept = (sizes >= _FEWEST_FACES) & (np.argsort(np.argsort(-sizes, kind="stable")) < MOST_COMPONENTS)
    small = sizes[components] < min(_SMALL_COMPONENT, sizes.max())
    if small.any():
        apart = cKDTree(vertices[np.unique(faces[~small])]).query(vertices[faces[small]].mean(axis=1))[0]
        least = np.where(sizes < 2 * _FEWEST_FACES, 3, 1.2) * spacing
        kept &= mean_by(components[small], apart - least[components[small]], len(sizes)) >= 0
    return faces[kept[components]]


def _face_outward(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Normals leave the convex side; on ground, and on components that are seen from one side, they agree."""
    components = Topology(faces).components
    count = components.max() + 1
    vectors, middles = area_vectors(vertices, faces), vertices[faces].mean(axis=1)
    facing, areas = sum_by(components, vectors, count), np.bincount(components, length(vectors))
    sense = np.bincount(components, dot(vectors, middles - mean_by(components, middles, count)[components]))
    main = areas.argmax()
    view = np.array([0, 0, 1]) if abs(facing[main, 2]) > 0.7 * areas[main] else np.sign(sense[main]) * facing[main]
    if length(facing[main]) > 0.5 * areas[main]:
        sense = np.where(length(facing) > 0.5 * areas, facing @ view, sense)
    return reverse_faces(faces, sense[components] < 0)
