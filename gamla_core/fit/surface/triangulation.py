"""A manifold triangle mesh through unoriented landmarks.

Local Delaunay triangulation (Gopi, Krishnan and Silva, 2000): each landmark triangulates its own tangent plane.
Triangles on which all three corners agree are kept, and the gaps between them are closed. Nothing here needs an
orientation, so one-sided surfaces pass through too.
"""

import numpy as np
from scipy.spatial import cKDTree

from gamla_core.fit.surface.acute_edges import bridges, pinched_vertices, sides_abreast
from gamla_core.fit.surface.landmarks import same_sheet
from gamla_core.meshes.editing import close_gaps, flip_to_delaunay
from gamla_core.meshes.measures import area_vectors, dot, length, tangent_frames, unit
from gamla_core.meshes.topology import Topology, reverse_faces, turned_by_vote, vertex_manifold_faces
from gamla_core.numerics.blocks import cores, side_by_side

_NEIGHBOURS = 16
_WIDEST_CIRCLE = 1.8
_LONGEST_CHORD = 4.0
_WIDEST_NOTCH = np.radians(165)
# A twist across joins this flat is the surface's own; any other is a slip of the triangulation.
_TRUSTED_DOUBT = 0.05
_FEWEST_TWISTED_JOINS = 3


def triangulate(landmarks: np.ndarray, normals: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """(F, 3), wound alike wherever that is possible. `reach` is the usual edge length at each landmark."""
    near = cKDTree(landmarks).query(landmarks, min(_NEIGHBOURS + 1, len(landmarks)), workers=cores())[1][:, 1:]

    def propose(own: np.ndarray) -> np.ndarray:
        offsets = landmarks.take(near[own], axis=0) - landmarks[own, None]
        usable = same_sheet(offsets, normals[own, None], normals.take(near[own], axis=0))
        return stars(own, near[own], offsets, usable, normals[own], reach[own])

    proposed = side_by_side(propose, np.array_split(np.arange(len(landmarks)), len(landmarks) // 512 + 1))
    faces = agreed(np.sort(np.concatenate(proposed), axis=1))
    faces = with_gaps_closed(landmarks, _wind(landmarks, normals, faces, reach), reach) if len(faces) else faces
    return flip_to_delaunay(landmarks, faces) if len(faces) else faces


def agreed(proposed: np.ndarray) -> np.ndarray:
    """The triangles that all three of their corners proposed, in the same order."""
    keys = proposed @ (proposed.max(initial=0) + 1) ** np.arange(3)
    _, first, votes = np.unique(keys, return_index=True, return_counts=True)
    return proposed[first[votes == 3]]


def with_gaps_closed(landmarks: np.ndarray, faces: np.ndarray, reach: np.ndarray) -> np.ndarray:
    if not len(faces):
        return faces
    pinched, faces = pinched_vertices(Topology(faces)), _without_fragments(faces[vertex_manifold_faces(faces)])
    if not len(faces):
        return faces
    faces = np.r_[faces, bridges(landmarks, Topology(faces), pinched, reach)]
    faces = np.r_[faces, close_gaps(landmarks, faces, Topology(faces).loops, _LONGEST_CHORD * reach, _WIDEST_NOTCH)]
    return reverse_faces(faces, Topology(faces).turned_faces())


def stars(
    own: np.ndarray, near: np.ndarray, offsets: np.ndarray, usable: np.ndarray, normals: np.ndarray, reach: np.ndarray
) -> np.ndarray:
    """The Delaunay triangles, anticlockwise, round each of the landmarks `own`, with its neighbours unrolled flat."""
    flat = np.stack([dot(offsets, axis[:, None]) for axis in tangent_frames(normals)], axis=2)
    flat = unit(flat) * length(offsets)[..., None]
    squares = dot(flat, flat)
    turns = (flat[..., ::-1] * [-1, 1]) @ flat.mT
    # The circle through a landmark and its neighbours j and k is centred this far up the bisector of edge j.
    with np.errstate(divide="ignore", invalid="ignore"):
        rise = (squares[:, None] - flat @ flat.mT) / (2 * turns)
    slack = 1e-9 * squares[..., None]
    left = np.where((turns > slack) & usable[:, None], rise, np.inf)
    right = np.where((turns < -slack) & usable[:, None], rise, -np.inf).max(axis=2)
    lowest = left.min(axis=2)
    # Where no third point closes a circle, as for a neighbour straight above, there is no radius.
    radius = np.sqrt(np.multiply(squares, 0.25 + lowest**2, out=np.full_like(lowest, np.inf), where=lowest < np.inf))
    row, column = np.nonzero(usable & (right <= lowest) & (radius < _WIDEST_CIRCLE * reach[:, None]))
    return np.c_[own[row], near[row, column], near[row, left.argmin(axis=2)[row, column]]]


def _wind(landmarks: np.ndarray, normals: np.ndarray, faces: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """Orient the faces, trusting flat joins most, and drop those at which that fails by accident."""
    topology = Topology(faces)
    face_normals = unit(area_vectors(landmarks, faces))
    tilt = 1 - np.abs(dot(face_normals[:, None], normals[faces])).min(axis=1)
    first, second = topology.joined_faces.T
    doubt = 1 - np.abs(dot(face_normals[first], face_normals[second])) + tilt[first] + tilt[second]
    votes = np.where(topology.inconsistent, -1, 1) / (doubt + 2 * _TRUSTED_DOUBT)
    sides, cosines = sides_abreast(landmarks, topology, pinched_vertices(topology), reach)
    turned = turned_by_vote(np.r_[topology.joined_faces, sides // 3], np.r_[votes, -cosines], len(faces))
    wound = Topology(reverse_faces(faces, turned))
    twisted = wound.joined_faces[wound.inconsistent]
    component = wound.components[twisted[:, 0]]
    trusted = np.bincount(component, doubt[wound.inconsistent] < _TRUSTED_DOUBT)
    one_sided = (trusted >= _FEWEST_TWISTED_JOINS) & (trusted > 0.5 * np.bincount(component))
    return np.delete(wound.faces, twisted[~one_sided[component]].ravel(), axis=0)


def _without_fragments(faces: np.ndarray) -> np.ndarray:
    components = Topology(faces).components
    return faces[np.bincount(components)[components] >= 4]
