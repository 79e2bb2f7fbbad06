"""Everything that a model says about each row."""

import numpy as np
import torch
from torch import Tensor

from gamla_core.dataset import default_names
from gamla_core.geometry import anomalies, curves, differential, projection, scoring
from gamla_core.manifold import Manifold
from gamla_core.meshes.measures import stretches
from gamla_core.networks.patches import Patches
from gamla_core.skeleton import Skeleton

# In the spacing of R's patches, or else of the skeleton.
_SHARPEST_RADIUS = 0.7

Columns = dict[str, np.ndarray]


def stray_distance(skeleton: Skeleton, p95: float) -> float:
    """Rows farther than this from the manifold belong to none of it."""
    return max(3 * p95, skeleton.spacing / 2)


def is_sharp(manifold: Manifold, curvatures: np.ndarray) -> np.ndarray:
    """Where the surface bends as tightly as the model can, and so may stand for an edge."""
    finest = manifold.equation if isinstance(manifold.equation, Patches) else manifold.skeleton
    assert finest is not None
    return np.abs(curvatures).max(axis=1) * finest.spacing * _SHARPEST_RADIUS > 1


def has_causes(manifold: Manifold) -> bool:
    """Whether single columns mean something, as a table's do and a picture's or a shape's do not."""
    return manifold.image_shape is None and not manifold.is_shape


def describe(manifold: Manifold, points: Tensor, false_alarm_rate: float) -> Columns:
    """Named columns, in the user's units, for finite points in the model's frame."""
    scale, skeleton, baseline = manifold.frame.scale, manifold.skeleton, scoring.baseline_of(manifold)
    if manifold.kind == "surface":
        coordinates, (feet, normals) = projection.place(manifold, points)
    else:
        coordinates = manifold.chart.encode(points)
        feet, normals = manifold.chart.decode(coordinates), None
    columns = {f"z{axis}": values * scale for axis, values in enumerate(coordinates.cpu().numpy().T, 1)}
    columns["distance"] = projection.distance(manifold, points, feet, normals).cpu().numpy() * scale
    scores, nearby = scoring.scores(manifold, points, feet)
    if skeleton is not None:
        columns |= _on_skeleton(manifold, skeleton, coordinates.cpu().numpy(), columns["distance"])
        if normals is None:
            columns |= _on_curve(manifold, coordinates)
        else:
            columns |= _on_surface(manifold, projection.Footing(feet, normals), coordinates)
    elif nearby and baseline.crowd:
        columns["beyond"] = np.maximum(nearby.gap - nearby.usual_gap, 0) * scale
        columns["supported"] = scoring.relative_gaps(nearby) <= baseline.crowd.widest
    flagged = scores > scoring.threshold(baseline, false_alarm_rate)
    columns |= {"score": scores, "p_value": scoring.p_values(baseline, scores), "anomaly": flagged}
    if has_causes(manifold):
        which = torch.from_numpy(flagged)
        expected = anomalies.expected_points(manifold, points[which], feet[which])[0]
        for name, values in causes(manifold, points[which].cpu().numpy(), expected, 1).items():
            columns[name] = np.full(len(points), "" if values.dtype == object else np.nan, dtype=values.dtype)
            columns[name][flagged] = values
    return columns


def causes(manifold: Manifold, points: np.ndarray, expected: np.ndarray, count: int) -> Columns:
    """The `count` columns of each row that are most off, with what was expected and the excess, in their own units."""
    names = np.array(manifold.names or default_names(manifold.ambient_dim), dtype=object)
    order, rows = np.argsort(-np.abs(points - expected), axis=1)[:, :count], np.arange(len(points))
    points, expected = manifold.frame.leave(points), manifold.frame.leave(expected)
    columns = {}
    for rank, column in enumerate(order.T, 1):
        prefix = f"cause{rank}" if rank > 1 else "cause"
        columns[prefix] = names[column]
        columns[f"{prefix}_expected"] = expected[rows, column]
        columns[f"{prefix}_excess"] = (points - expected)[rows, column]
    return columns


def _on_skeleton(manifold: Manifold, skeleton: Skeleton, coordinates: np.ndarray, distances: np.ndarray) -> Columns:
    assert manifold.report is not None
    found, scale = skeleton.in_chart(coordinates), manifold.frame.scale
    return {
        "chart": skeleton.charts[found.cell],
        "stray": np.abs(distances) / scale > stray_distance(skeleton, manifold.report.p95 / scale),
        "supported": found.distance < scoring.OFF_THE_CHART * skeleton.spacing,
        "rim": found.blend(skeleton.on_rim * 1.0, skeleton.cells) > 0,
    }


def _on_curve(manifold: Manifold, coordinates: Tensor) -> Columns:
    _, normals, curvatures = (part.cpu().numpy() for part in curves.bending(manifold, coordinates))
    in_plane = dict(zip(("nx", "ny"), normals.T, strict=True)) if manifold.ambient_dim == 2 else {}
    return in_plane | {"curvature": curvatures / manifold.frame.scale}


def _on_surface(manifold: Manifold, at: projection.Footing, coordinates: Tensor) -> Columns:
    curvatures, directions = (part.cpu().numpy() for part in differential.principal_curvatures(manifold.equation, at))
    k1, k2 = curvatures.T / manifold.frame.scale
    names = (f"d{which}{axis}" for which in "12" for axis in "xyz")
    return {
        "stretch": stretches(differential.chart_scales(manifold, coordinates)),
        "sharp": is_sharp(manifold, curvatures),
        **dict(zip(("nx", "ny", "nz"), at.normals.cpu().numpy().T, strict=True)),
        **{"gaussian": k1 * k2, "mean": (k1 + k2) / 2, "k1": k1, "k2": k2},
        **dict(zip(names, directions.reshape(-1, 6).T, strict=True)),
    }
