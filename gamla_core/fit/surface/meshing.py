"""From a cloud to the triangles that the charts are cut from."""

import numpy as np

from gamla_core.errors import InputError
from gamla_core.fit.surface.cloud import POINTS_PER_PATCH, Cloud
from gamla_core.fit.surface.landmarks import choose_landmarks, lattice_spacing
from gamla_core.fit.surface.rims import carve, push_rims, without_cracks
from gamla_core.fit.surface.triangulation import triangulate
from gamla_core.meshes.editing import flip_to_delaunay, split_long_edges
from gamla_core.meshes.measures import area_vectors, dot, length
from gamla_core.meshes.topology import Topology, compact, mean_by, reverse_faces, sum_by

_MOST_VERTICES = 8_000
_AMPLE_VERTICES = 1_500
_LONGEST_EDGE = 2.0
_FEWEST_FACES = 6
_MOST_PIECES = 200


def build_mesh(cloud: Cloud, noise: float) -> tuple[np.ndarray, np.ndarray, float]:
    """Vertices, outward-wound triangles, and their usual edge length."""
    cloud = cloud.first(_MOST_VERTICES * POINTS_PER_PATCH)
    count = max(len(cloud.points) / POINTS_PER_PATCH, min(len(cloud.points) / 3, _AMPLE_VERTICES))
    spacing = lattice_spacing(cloud.area, count)
    vertices, nearest = choose_landmarks(cloud, spacing)
    gaps = cloud.gaps[nearest]
    reach = np.maximum(spacing, 1.7 * gaps)
    faces = triangulate(vertices, cloud.normals[nearest], reach)
    faces = _without_crumbs(carve(vertices, faces, gaps, cloud)) if len(faces) else faces
    if not len(faces):
        raise InputError(
            "These points form no surface: they are too few, lie along a line, or fill a volume. Check the columns, or give another dimension."
        )
    used, faces = compact(faces)
    vertices, reach, gaps = vertices[used], reach[used], gaps[used]
    faces = without_cracks(vertices, faces, reach)
    vertices = push_rims(vertices, faces, reach, gaps, cloud, noise)
    vertices, faces = split_long_edges(vertices, flip_to_delaunay(vertices, faces), _LONGEST_EDGE * spacing)
    return vertices, _face_outward(vertices, faces), spacing


def _without_crumbs(faces: np.ndarray) -> np.ndarray:
    pieces = Topology(faces).pieces
    sizes = np.bincount(pieces)
    largest = np.argsort(-sizes, kind="stable")[:_MOST_PIECES]
    return faces[np.isin(pieces, largest) & (sizes[pieces] >= _FEWEST_FACES)]


def _face_outward(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Normals leave the convex side; on ground, and on pieces that are seen from one side, they agree."""
    pieces = Topology(faces).pieces
    count = pieces.max() + 1
    vectors, middles = area_vectors(vertices, faces), vertices[faces].mean(axis=1)
    facing, areas = sum_by(pieces, vectors, count), np.bincount(pieces, length(vectors))
    sense = np.bincount(pieces, dot(vectors, middles - mean_by(pieces, middles, count)[pieces]))
    main = areas.argmax()
    view = np.array([0, 0, 1]) if abs(facing[main, 2]) > 0.7 * areas[main] else np.sign(sense[main]) * facing[main]
    if length(facing[main]) > 0.5 * areas[main]:
        sense = np.where(length(facing) > 0.5 * areas, facing @ view, sense)
    return reverse_faces(faces, sense[pieces] < 0)
