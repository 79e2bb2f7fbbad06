"""Make a mesh end where its data ends."""

import numpy as np
from scipy.spatial import cKDTree

from gamla_core.fit.surface.cloud import Cloud
from gamla_core.meshes.editing import close_gaps
from gamla_core.meshes.holes import hole_vertices
from gamla_core.meshes.measures import (
    area_vectors,
    boundary_conormals,
    centres,
    corner_angles,
    dot,
    length,
    tangential,
    unit,
)
from gamla_core.meshes.topology import Topology, component_labels, neighbour_mean, touching, vertex_manifold_faces
from gamla_core.numerics.blocks import cores

# In units of the gap between points. Chance leaves a disc of radius r empty once in exp(pi r^2) places.
_HOLE_RADIUS = 2.4
_BARE_RADIUS = 1.4
_FLATTEST_BOUNDARY_CORNER = np.radians(125)
_BOUNDARY_NEIGHBOURS = 32
_REGION_RINGS = 8
_NARROWEST_HOLE = 0.8


def carve(vertices: np.ndarray, faces: np.ndarray, gaps: np.ndarray, cloud: Cloud) -> np.ndarray:
    """The faces that lie on data: an empty region goes if it reaches a boundary, or is too wide for chance."""
    topology = Topology(faces)
    probes = np.r_[centres(vertices, faces), centres(vertices, topology.edges)]
    distances, nearest = cloud.tree.query(probes, workers=cores())
    # A chord across a ridge is far from the data in height only.
    sideways = length(tangential(probes - cloud.points.take(nearest, axis=0), cloud.normals.take(nearest, axis=0)))
    own = np.r_[np.arange(len(faces))[None], len(faces) + topology.side_edge.reshape(-1, 3).T]
    emptiness = np.maximum(sideways, 0.5 * distances).take(own).max(axis=0)
    bare = distances.take(own).max(axis=0) > _bare_radii(topology, gaps).take(faces.T).max(axis=0)
    certain = emptiness > _HOLE_RADIUS * gaps.take(faces.T).max(axis=0)
    certain[topology.open_sides // 3] = True
    region = component_labels(topology.joined_faces[~touching(~bare, topology.joined_faces)], len(faces))
    faces = faces[~(bare & (np.bincount(region, certain) > 0)[region])]
    for _ in range(3):
        whole = faces[vertex_manifold_faces(faces)]
        if len(faces := _without_slivers(vertices, whole)) == len(whole):
            return faces
    return faces[vertex_manifold_faces(faces)]


def _bare_radii(topology: Topology, gaps: np.ndarray) -> np.ndarray:
    """(V,) how far from data counts as bare. A scan's thin fringe is held to the density of what lies behind it."""
    average, density = neighbour_mean(topology.edges, len(gaps)), gaps**-2
    for _ in range(_REGION_RINGS):
        density = average @ density
    return _BARE_RADIUS * np.minimum(gaps, 1.25 * density**-0.5)


def _without_slivers(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    topology = Topology(faces)
    apexes = topology.next_corner(topology.open_sides, 2)
    flat = corner_angles(vertices, faces[apexes // 3])[np.arange(len(apexes)), apexes % 3] > _FLATTEST_BOUNDARY_CORNER
    return np.delete(faces, apexes[flat & ~topology.on_boundary[faces.ravel()[apexes]]] // 3, axis=0)


def without_cracks(vertices: np.ndarray, faces: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """Close the openings that would have no width left once their boundaries had reached the data."""
    topology = Topology(faces)
    if not topology.loops:
        return faces
    in_hole, cracks = hole_vertices(vertices, topology), []
    for loop in topology.loops:
        points = vertices[loop] - vertices[loop].mean(axis=0)
        following = np.roll(points, -1, axis=0)
        width = length(np.cross(points, following).sum(axis=0)) / length(following - points).sum()
        if in_hole[loop[0]] and width < _NARROWEST_HOLE * reach[loop].min():
            cracks.append(loop)
    return np.r_[faces, close_gaps(vertices, faces, cracks, np.full(len(vertices), np.inf), np.inf)]


def _room_ahead(points: np.ndarray, outward: np.ndarray) -> np.ndarray:
    """How far each boundary point is from a stretch of boundary that faces it."""
    distances, near = cKDTree(points).query(points, min(10, len(points)))
    facing = (dot(outward[:, None], outward[near]) < -0.2) & (dot(points[near] - points[:, None], outward[:, None]) > 0)
    return np.where(facing, distances, np.inf).min(axis=1)


def extend_boundary(
    vertices: np.ndarray, faces: np.ndarray, reach: np.ndarray, gaps: np.ndarray, cloud: Cloud, noise: float
) -> np.ndarray:
    """Move boundary vertices out to the last points. Landmarks sit amid their data, half a cell short of its edge."""
    topology = Topology(faces)
    boundary = np.flatnonzero(topology.on_boundary)
    if not len(boundary):
        return vertices
    outward, faces = boundary_conormals(vertices, topology)[boundary], faces[touching(topology.on_boundary, faces)]
    face_normals = unit(area_vectors(vertices, faces))
    near = cloud.tree.query(vertices[boundary], min(_BOUNDARY_NEIGHBOURS, len(cloud.points)))[1].reshape(
        len(boundary), -1
    )
    offsets = cloud.points[near] - vertices[boundary, None]
    ahead = dot(offsets, outward[:, None])
    in_lane = (length(tangential(offsets, outward[:, None])) < 0.8 * reach[boundary, None]) & (
        ahead < 1.3 * reach[boundary, None]
    )
    # The last point falls short of the edge by part of a gap, and noise carries it past.
    push = np.maximum(np.where(in_lane, ahead, 0).max(axis=1) + 0.15 * gaps[boundary] - noise, 0)
    push = np.minimum(push, _room_ahead(vertices[boundary], outward) / 3)
    moves = np.zeros_like(vertices)
    moves[boundary] = push[:, None] * outward
    # Sampling makes a boundary wobble by less than a gap, which is evened out; corners are larger, and stay.
    along_boundary, smoothed = neighbour_mean(topology.boundary, len(vertices), own_weight=2), vertices + moves
    for _ in range(6):
        smoothed = along_boundary @ smoothed
    wobble = dot((smoothed - vertices - moves)[boundary], outward)
    moves[boundary] += (wobble * np.exp(-np.square(wobble / gaps[boundary]) * np.where(wobble < 0, 2, 0.5)))[
        :, None
    ] * outward
    allowed = 1.2 * _bare_radii(topology, gaps)[topology.boundary].max(axis=1)
    for _ in range(6):
        off_data = cloud.tree.query((vertices + moves)[topology.boundary].mean(axis=1))[0] > allowed
        moves[topology.boundary[off_data]] *= 0.5
        squashed = dot(area_vectors(vertices + moves, faces), face_normals) < 0.3 * length(
            area_vectors(vertices, faces)
        )
        moves[faces[squashed]] *= 0.5
    return vertices + moves
