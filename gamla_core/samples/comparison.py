"""Normals against the truth, and the neighbour-based normals that the paper compares with (GAMLA Fig. 3)."""

import numpy as np

from gamla_core.errors import GamlaError


def angle_errors(normals: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """(N,) degrees between the two lines, whichever way each normal points."""
    return np.degrees(np.arctan2(np.linalg.norm(np.cross(normals, truth), axis=1), np.abs(np.vecdot(normals, truth))))


def open3d_normals(points: np.ndarray, neighbours: int = 30) -> np.ndarray:
    """(N, 3), of the plane through each point's nearest neighbours."""
    try:
        import open3d
    except (ImportError, OSError) as error:
        raise GamlaError(
            f"Open3D could not be loaded ({error}). It is optional: pip install 'gamla-explorer[open3d]'."
        ) from error

    cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(np.ascontiguousarray(points)))
    cloud.estimate_normals(open3d.geometry.KDTreeSearchParamKNN(neighbours))
    return np.array(cloud.normals)
