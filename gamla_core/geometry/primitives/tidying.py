"""After regions have been grown: undo those that are chance, and hand out the scraps and teeth between the others."""

from dataclasses import replace

import numpy as np

from gamla_core.geometry.primitives.partition import FREE, Partition, residuals
from gamla_core.geometry.primitives.surfaces import Cone
from gamla_core.meshes.measures import edge_lengths, length
from gamla_core.meshes.topology import groups

LOOSELY = 10.0
"""In bands: how far a scrap may lie off a primitive, within the tolerance."""
# A region is small under this many bounding radii across.
_SMALL = 0.08
# Neighbours are tangent within this many radians for each bounding radius of the band; along this share of a border.
_KINK, _TANGENT_SHARE = 300.0, 0.6
_TEETH_ROUNDS = 8
# A face this many times as large as those beside it is a true corner of its region.
_LARGEST_TOOTH = 4.0


def dissolve_patchwork(partition: Partition, band: float) -> None:
    """A designer's face is tangent to its neighbours. A run of small ones that are not is free-form."""
    mesh, labels, topology = partition.mesh, partition.labels, partition.mesh.topology
    pairs = labels[topology.joined_faces]
    is_border = (pairs[:, 0] != pairs[:, 1]) & ~mesh.is_crease
    edges, beside = np.repeat(topology.sides[topology.joins[is_border, 0]], 2, axis=0), pairs[is_border].ravel()
    normals = np.full((len(beside), 3), np.nan)
    for rows in groups(np.flatnonzero(beside != FREE), beside[beside != FREE]):
        normals[rows] = partition.claims[beside[rows[0]]].primitive.normals(mesh.vertices[edges[rows, 0]])
    is_tangent = np.repeat(length(np.cross(normals[::2], normals[1::2])) < _KINK * band / mesh.radius, 2)
    lengths, count = edge_lengths(mesh.vertices, edges), len(partition.claims) + 1
    tangent, whole = (np.bincount(beside + 1, own, count) for own in (lengths * is_tangent, lengths))
    areas, across = np.bincount(labels + 1, mesh.areas, count), _SMALL * mesh.radius
    # Each ring of faces on a surface of revolution is a cone, however long it is.
    is_cone = np.array([False, *(isinstance(claim.primitive, Cone) for claim in partition.claims)])
    is_small = areas < across * np.where(is_cone, whole / 2, across)
    is_doubtful = (is_small & (tangent < _TANGENT_SHARE * whole))[labels + 1] | (labels == FREE)
    for members in mesh.connected(np.flatnonzero(is_doubtful)):
        if len(own := np.unique(labels[members])) > 2 or own[0] == FREE:
            labels[members] = FREE


def absorb_scraps(partition: Partition) -> None:
    """Give each free stretch to the primitives round it, if together they hold all of it."""
    neighbours, labels = partition.mesh.neighbours, partition.labels.copy()
    while True:
        across = np.where(neighbours >= 0, labels[neighbours], FREE)
        faces, sides = np.nonzero((across != FREE) & (labels == FREE)[:, None])
        offsets = _offsets(partition, faces, across[faces, sides])
        if not np.isfinite(offsets).any():
            break
        # The closer half goes first, so that each face falls to the primitive that suits it.
        best_last = np.argsort(-offsets)
        best_last = best_last[offsets[best_last] <= np.median(offsets[np.isfinite(offsets)])]
        labels[faces[best_last]] = across[faces, sides][best_last]
    for members in partition.stretches():
        if (labels[members] != FREE).all():
            partition.labels[members] = labels[members]


def pull_teeth(partition: Partition, rng: np.random.Generator) -> None:
    """A face with more neighbours in another region than in its own joins that one. This removes spikes and necks."""
    mesh, labels = partition.mesh, partition.labels
    for _ in range(_TEETH_ROUNDS):
        across = np.where(mesh.neighbours >= 0, labels[mesh.neighbours], FREE - 1)
        votes = (across[:, :, None] == across[:, None]).sum(axis=2) * (mesh.neighbours >= 0)
        side = votes.argmax(axis=1)
        teeth = np.flatnonzero(votes.max(axis=1) > (across == labels[:, None]).sum(axis=1))
        teeth = teeth[mesh.areas[teeth] < _LARGEST_TOOTH * mesh.areas[mesh.neighbours[teeth, side[teeth]]]]
        # Neighbours that moved at once could swap for ever.
        teeth = teeth[rng.random(len(teeth)) < 0.7]
        takers = across[teeth, side[teeth]]
        is_held = (takers == FREE) | np.isfinite(_offsets(partition, teeth, takers))
        labels[teeth[is_held]] = takers[is_held]


def _offsets(partition: Partition, faces: np.ndarray, takers: np.ndarray) -> np.ndarray:
    """How far each face lies off its taker's primitive; infinite if that does not hold it even loosely."""
    offsets = np.full(len(faces), np.inf)
    for rows in groups(np.flatnonzero(takers != FREE), takers[takers != FREE]):
        claim = partition.claims[takers[rows[0]]]
        loose = replace(claim, band=min(LOOSELY * claim.band, partition.tolerance))
        held = rows[loose.holds(partition.mesh, faces[rows])]
        offsets[held] = residuals(claim.primitive, partition.mesh, faces[held]).sum(axis=1)
    return offsets
