"""Everything that a model says about each row."""

import numpy as np
from torch import Tensor

from gamla_core.geometry import differential, projection
from gamla_core.geometry.applicability import why_not
from gamla_core.manifold import Manifold
from gamla_core.meshes.measures import stretches
from gamla_core.skeleton import Skeleton

# In skeleton spacings.
_OFF_THE_CHART = 0.5
_SHARPEST_RADIUS = 0.7


def stray_distance(skeleton: Skeleton, p95: float) -> float:
    """Rows farther than this from the manifold belong to none of it."""
    return max(3 * p95, skeleton.spacing / 2)


def is_sharp(skeleton: Skeleton, curvatures: np.ndarray) -> np.ndarray:
    """Where the surface bends as tightly as the model can, and so may stand for an edge."""
    return np.abs(curvatures).max(axis=1) * skeleton.spacing * _SHARPEST_RADIUS > 1


def supports(skeleton: Skeleton, coordinates: np.ndarray) -> np.ndarray:
    """(N,) whether chart coordinates lie on the data."""
    return skeleton.in_chart(coordinates).distance < _OFF_THE_CHART * skeleton.spacing


def describe(manifold: Manifold, points: Tensor) -> dict[str, np.ndarray]:
    """Named columns, in the user's units, for finite points in the model's frame."""
    scale, skeleton = manifold.frame.scale, manifold.skeleton
    feet = projection.project(manifold, points)
    coordinates = manifold.chart.encode(points if skeleton is None else feet)
    distances = projection.distance(manifold, points, feet).cpu().numpy() * scale
    columns = {f"z{axis}": values * scale for axis, values in enumerate(coordinates.cpu().numpy().T, 1)}
    columns["distance"] = distances
    if skeleton is None:
        return columns
    assert manifold.report is not None
    found = skeleton.in_chart(coordinates.cpu().numpy())
    columns["chart"] = skeleton.charts[found.cell]
    columns["stray"] = np.abs(distances) / scale > stray_distance(skeleton, manifold.report.p95 / scale)
    columns["supported"] = found.distance < _OFF_THE_CHART * skeleton.spacing
    columns["rim"] = found.blend(skeleton.on_rim * 1.0, skeleton.cells) > 0
    if why_not(manifold, "curvature"):
        return columns
    normals, curvatures, directions = (
        part.cpu().numpy() for part in differential.principal_curvatures(manifold.equation, feet)
    )
    k1, k2 = curvatures.T / scale
    columns["stretch"] = stretches(differential.chart_scales(manifold, coordinates))
    columns["sharp"] = is_sharp(skeleton, curvatures)
    columns |= dict(zip(("nx", "ny", "nz"), normals.T, strict=True))
    columns |= {"gaussian": k1 * k2, "mean": (k1 + k2) / 2, "k1": k1, "k2": k2}
    names = (f"d{which}{axis}" for which in "12" for axis in "xyz")
    return columns | dict(zip(names, directions.reshape(-1, 6).T, strict=True))
