"""Evenly spaced points of a cloud, which become the control mesh's vertices."""

import numpy as np
from scipy.spatial import cKDTree

from gamla_core.fit.surface.cloud import Cloud
from gamla_core.meshes.measures import dot, tangential, unit
from gamla_core.meshes.topology import mean_by
from gamla_core.numerics.blocks import cores
from gamla_core.pointcloud.thinning import poisson_disc

# Thinning at this share of the spacing leaves about one point a lattice cell.
_EXCLUSION = 0.7
_RELAXATIONS = 2


def lattice_spacing(area: float, count: float) -> float:
    """The edge of a triangular lattice with `count` vertices on `area`."""
    return float(np.sqrt(area / count / np.sin(np.pi / 3)))


def same_sheet(offsets: np.ndarray, normals: np.ndarray, other_normals: np.ndarray) -> np.ndarray:
    """Whether a smooth arc joins two points without turning back, as it must to reach a thin part's far side."""
    along = unit(offsets)
    facing = dot(normals, other_normals)
    mirrored = facing - 2 * dot(normals, along) * dot(other_normals, along)
    return (np.abs(mirrored) > 0.25) & (np.sign(mirrored) * facing > -0.35)


def choose_landmarks(cloud: Cloud, spacing: float) -> tuple[np.ndarray, np.ndarray]:
    """A Poisson-disc sample after Lloyd's relaxation (1982) in the tangent planes, and each one's nearest point."""
    points, normals = cloud.points, cloud.normals
    nearest = poisson_disc(cloud.tree, _EXCLUSION * spacing)
    landmarks = points[nearest]
    # Searches are quicker when each point lies near the one before.
    in_order = points.take(cloud.tree.indices, axis=0)
    for _ in range(_RELAXATIONS):
        owner = cKDTree(landmarks, balanced_tree=False).query(in_order, workers=cores())[1]
        moved = landmarks + tangential(
            mean_by(owner, in_order - landmarks.take(owner, axis=0), len(landmarks)), normals[nearest]
        )
        nearest = cloud.tree.query(moved, workers=cores())[1]
        landmarks = points[nearest] + tangential(moved - points[nearest], normals[nearest])
    tree = cKDTree(landmarks)
    # In the tree's order, neighbours are close in memory for every later stage.
    apart = tree.indices[np.isin(tree.indices, poisson_disc(tree, 0.2 * spacing))]
    return landmarks[apart], nearest[apart]
