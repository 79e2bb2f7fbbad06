"""A mesh of a surface with thin walls or narrow slits, through points with oriented normals.

It is the usual local Delaunay triangulation, but the normals say who is whose neighbour: none through a face, and one
across an edge only once that is unfolded. So a wall may be thinner than the points' own spacing.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from gamla_core.fit.surface.cloud import POINTS_PER_PATCH, Cloud
from gamla_core.fit.surface.landmarks import lattice_spacing
from gamla_core.fit.surface.meshing import MOST_VERTICES, Mesh, as_given, no_surface, on_data
from gamla_core.fit.surface.triangulation import agreed, stars, with_gaps_closed
from gamla_core.meshes.editing import flip_edges
from gamla_core.meshes.measures import dot, tangential, unit
from gamla_core.meshes.topology import Topology, independent_set
from gamla_core.numerics.blocks import cores
from gamla_core.pointcloud.given_normals import ThinWalls, thin_walls
from gamla_core.pointcloud.samples import Samples

WALL_VERTICES = 24_000
# In the mesh's spacing: a wall too thin for unoriented points, the room round a landmark, and the gap left at an edge.
_THIN, _EXCLUSION, _GAP = 0.9, 0.7, 0.35
# Likewise: what a turn of one radian counts for, and the radius within which a landmark's plane hides others.
_TURN, _SCREEN = 0.7, 0.75
_NEIGHBOURS = 20
_ALIGNED, _OPPOSED = np.cos(np.radians([35, 135]))


class _Lengths(NamedTuple):
    """Sheets that face the same way lie over `apart`; a point within `slack` of a plane may lie on it."""

    spacing: float
    apart: float
    slack: float

    def lifted(self, points: np.ndarray, normals: np.ndarray) -> np.ndarray:
        return np.c_[points, _TURN * self.spacing * normals]

    def may_meet(self, offsets: np.ndarray, mine: np.ndarray, theirs: np.ndarray) -> np.ndarray:
        """Whether one bend or edge can join two points: each lies behind the other's plane, or each in front."""
        above, below = dot(offsets, mine), dot(offsets, theirs)
        limits = np.where(dot(mine, theirs) > _ALIGNED, self.apart, self.slack)
        return (above * below < 0) | (np.minimum(np.abs(above), np.abs(below)) < limits)


def find_walls(samples: Samples) -> ThinWalls | None:
    """None if the usual mesh will do, or there are no normals to go by."""
    if samples.normals is None:
        return None
    walls = thin_walls(samples)
    usual = lattice_spacing(walls.area, min(len(samples) / POINTS_PER_PATCH, MOST_VERTICES))
    return walls if min(walls.wall, walls.slit) < _THIN * usual else None


def mesh_walls(cloud: Cloud, noise: float, walls: ThinWalls) -> tuple[Mesh, np.ndarray]:
    """Also the normals at its vertices."""
    cloud = cloud.first(WALL_VERTICES * POINTS_PER_PATCH)
    assert cloud.measured is not None and cloud.measured.normals is not None
    spacing = lattice_spacing(walls.area, len(cloud.points) / POINTS_PER_PATCH)
    lengths = _Lengths(spacing, min(walls.wall, spacing) / 2 + noise, 3 * noise + 0.04 * spacing)
    chosen, normals = _landmarks(cloud.points, cloud.measured.normals.cpu().numpy(), lengths)
    landmarks, gaps = cloud.points[chosen], cloud.gaps[chosen]
    reach = np.maximum(spacing, 2.2 * gaps)
    faces = with_gaps_closed(landmarks, _agreed_triangles(landmarks, normals, reach, lengths), reach)
    used, mesh = on_data(Mesh(landmarks, faces, spacing), reach, gaps, cloud, noise)
    if not len(used):
        raise no_surface()
    return as_given(replace(mesh, faces=_with_whole_rims(mesh.faces, normals[used])), normals[used]), normals[used]


def _landmarks(points: np.ndarray, normals: np.ndarray, lengths: _Lengths) -> tuple[np.ndarray, np.ndarray]:
    """A Poisson-disc sample of each face, however narrow, and its mean normals."""
    tree = cKDTree(lengths.lifted(points, normals), balanced_tree=False)
    pairs = tree.query_pairs(_EXCLUSION * lengths.spacing, output_type="ndarray")
    chosen = independent_set(pairs[lengths.may_meet(np.subtract(*points[pairs.T]), *normals[pairs.T])], len(points))
    chosen = chosen[normals[chosen].any(axis=1)]
    around = normals[tree.query(tree.data[chosen], POINTS_PER_PATCH)[1]]
    return chosen, unit((around * (dot(around, around[:, :1]) > _ALIGNED)[..., None]).sum(axis=1))


def _agreed_triangles(landmarks: np.ndarray, normals: np.ndarray, reach: np.ndarray, lengths: _Lengths) -> np.ndarray:
    neighbours, screens = (
        cKDTree(each).query(each, min(_NEIGHBOURS, len(each)), workers=cores())[1][:, 1:]
        for each in (lengths.lifted(landmarks, normals), landmarks)
    )
    proposed = []
    for own in np.array_split(np.arange(len(landmarks)), len(landmarks) // 512 + 1):
        near, screen = neighbours[own], screens[own]
        offsets, mine, theirs = landmarks[near] - landmarks[own, None], normals[own, None], normals[near]
        hides = _passes_through(offsets, landmarks[screen] - landmarks[own, None], normals[screen], lengths)
        # The planes of a small hole's wall stick out of it, and must not part it from the faces round it.
        hides &= (dot(mine, theirs) > _ALIGNED)[..., None] | (
            np.minimum(mine @ normals[screen].mT, theirs @ normals[screen].mT) < _OPPOSED
        )
        usable = (dot(mine, theirs) > _OPPOSED) & lengths.may_meet(offsets, mine, theirs) & ~hides.any(axis=2)
        flat = _unfolded(offsets, mine, theirs, _GAP * lengths.spacing)
        proposed.append(stars(own, near, flat, usable, normals[own], reach[own]))
    faces = np.concatenate(proposed)
    return agreed(np.take_along_axis(faces, (faces.argmin(axis=1)[:, None] + np.arange(3)) % 3, axis=1))


def _passes_through(offsets: np.ndarray, centres: np.ndarray, normals: np.ndarray, lengths: _Lengths) -> np.ndarray:
    """(L, k, m): whether the way along each of k offsets passes through each of m discs."""
    start = -dot(centres, normals)[:, None]
    end = start + offsets @ normals.mT
    crosses = (start * end < 0) & (np.minimum(np.abs(start), np.abs(end)) > lengths.slack)
    share = start / np.where(crosses, start - end, 1)
    squares = (
        share * (share * dot(offsets, offsets)[..., None] - 2 * offsets @ centres.mT) + dot(centres, centres)[:, None]
    )
    return crosses & (squares < (_SCREEN * lengths.spacing) ** 2)


def _unfolded(offsets: np.ndarray, mine: np.ndarray, theirs: np.ndarray, gap: float) -> np.ndarray:
    """Offsets turned about the line where the two tangent planes meet, with a `gap` there that keeps faces whole."""
    turn = -dot(offsets, mine) / np.maximum(1 + dot(mine, theirs), 0.1) + np.copysign(gap, dot(offsets, theirs - mine))
    return tangential(offsets, mine) + turn[..., None] * tangential(theirs, mine)


def _with_whole_rims(faces: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """An edge that joins a wall's two sides across its rim is flipped, if that joins two vertices of the rim."""
    for _ in range(3):
        topology = Topology(faces)
        joins = topology.joins[~topology.inconsistent]
        ends, apexes = topology.sides[joins[:, 0]], faces.ravel()[topology.next_corner(joins, 2)]
        faces = flip_edges(
            faces, joins[(dot(*normals[ends.T]) < _OPPOSED) & (dot(*normals[apexes.T]) > -0.3)], topology.edges
        )
    return faces
