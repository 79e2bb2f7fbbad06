"""The connected pieces of a surface, numbered from 0 by falling area."""

import numpy as np
import pandas as pd

from gamla_core.geometry.applicability import require
from gamla_core.geometry.flags import outlier_distance
from gamla_core.meshes.measures import face_areas
from gamla_core.meshes.topology import Topology
from gamla_core.model.manifold import Manifold


def piece_numbers(vertices: np.ndarray, topology: Topology) -> np.ndarray:
    """(F,) of each face."""
    areas = np.bincount(topology.components, face_areas(vertices, topology.faces))
    return np.argsort(np.argsort(-areas, kind="stable"))[topology.components]


def pieces(manifold: Manifold) -> pd.DataFrame:
    require(manifold, "pieces")
    mesh = manifold.mesh
    numbers, vertices = piece_numbers(mesh.vertices, mesh.topology), manifold.frame.leave(mesh.vertices)
    corners = pd.DataFrame(vertices[mesh.cells.ravel()], columns=list("xyz")).groupby(np.repeat(numbers, 3))
    areas, low, high = np.bincount(numbers, face_areas(vertices, mesh.cells)), corners.min(), corners.max()
    sizes = pd.DataFrame({"area": areas, "share": areas / areas.sum()})
    return pd.concat([sizes, (low + high) / 2, (high - low).add_prefix("size_")], axis=1).rename_axis("piece")


def piece_of_points(manifold: Manifold, points: np.ndarray) -> np.ndarray:
    """(N,) for finite points in the model's frame; -1 for those that lie on none."""
    mesh, report = manifold.mesh, manifold.report
    assert report is not None
    location = mesh.in_space(points)
    is_near = location.distance <= mesh.spacing / 2 + outlier_distance(mesh, report.inlier_p95 / manifold.frame.scale)
    return np.where(is_near, piece_numbers(mesh.vertices, mesh.topology)[location.cell], -1)
