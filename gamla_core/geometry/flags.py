"""Where a fitted shape is not plain: outliers, creases, and edges that it rounded."""

import numpy as np
from torch import Tensor

from gamla_core.meshes.locate import Locator
from gamla_core.model.control_mesh import ControlMesh
from gamla_core.model.manifold import Manifold

# In the spacing of R's patches, or else of the control mesh.
_SHARPEST_RADIUS = 0.7


def outlier_distance(control_mesh: ControlMesh, p95: float) -> float:
    """Rows farther than this from the manifold belong to none of it."""
    return max(3 * p95, control_mesh.spacing / 2)


def is_sharp(manifold: Manifold, curvatures: np.ndarray) -> np.ndarray:
    """Where the surface bends as tightly as the model can, and so may stand for an edge."""
    return np.abs(curvatures).max(axis=1) * manifold.equation.resolution(manifold.mesh.spacing) * _SHARPEST_RADIUS > 1


def crease_distances(manifold: Manifold, feet: Tensor) -> np.ndarray:
    return Locator(manifold.mesh.vertices, manifold.mesh.creases)(feet.cpu().numpy()).distance
