"""Everything that a model says about each row."""

import numpy as np
import torch
from torch import Tensor

from gamla_core.anomalies import scoring
from gamla_core.anomalies.attribution import causes, has_causes
from gamla_core.anomalies.expectation import expected_points
from gamla_core.dataset import Columns
from gamla_core.geometry import curves, differential, projection
from gamla_core.geometry.flags import crease_distances, is_sharp, outlier_distance
from gamla_core.geometry.pieces import piece_numbers
from gamla_core.meshes.measures import stretches
from gamla_core.model.control_mesh import ControlMesh
from gamla_core.model.graph_atlas import GraphAtlas
from gamla_core.model.manifold import Manifold
from gamla_core.pointcloud.local_noise import local_noise

_BEYOND_NOISE = 4.5


def describe(manifold: Manifold, points: Tensor, false_alarm_rate: float) -> Columns:
    """Named columns, in the user's units, for finite points in the model's frame."""
    scale, control_mesh, baseline = manifold.frame.scale, manifold.control_mesh, scoring.baseline_of(manifold)
    if manifold.kind == "surface":
        coordinates, (feet, normals) = projection.place(manifold, points)
    else:
        coordinates = manifold.chart.encode(points)
        feet, normals = manifold.chart.decode(coordinates), None
    columns = {f"z{axis}": values * scale for axis, values in enumerate(coordinates.cpu().numpy().T, 1)}
    columns["distance"] = projection.distance(manifold, points, feet, normals).cpu().numpy() * scale
    scores, nearby = scoring.scores(manifold, points, feet)
    if control_mesh is not None:
        columns |= _on_control_mesh(manifold, control_mesh, coordinates.cpu().numpy(), columns["distance"])
        if baseline.residuals is not None:
            known, codimension = baseline.residuals, manifold.ambient_dim - manifold.dim
            columns["noise"] = local_noise(known[:, :-1], known[:, -1], feet.cpu().numpy(), codimension) * scale
            columns["stray"] &= np.abs(columns["distance"]) > _BEYOND_NOISE * columns["noise"]
        if normals is None:
            columns |= _on_curve(manifold, coordinates)
        else:
            columns |= _on_surface(manifold, projection.ClosestPoints(feet, normals), coordinates)
    elif nearby and baseline.inliers:
        columns["beyond"] = np.maximum(nearby.gap - nearby.usual_gap, 0) * scale
        columns["supported"] = scoring.relative_gaps(nearby) <= baseline.inliers.widest
    if manifold.atlas:
        columns |= _on_atlas(manifold, manifold.atlas, coordinates, feet)
    flagged = scores > scoring.threshold(baseline, false_alarm_rate)
    columns |= {"score": scores, "p_value": scoring.p_values(baseline, scores), "anomaly": flagged}
    if has_causes(manifold):
        which = torch.from_numpy(flagged)
        expected = expected_points(manifold, points[which], feet[which], scores[flagged])
        for name, values in causes(manifold, points[which].cpu().numpy(), expected, 1).items():
            columns[name] = np.full(len(points), "" if values.dtype == object else np.nan, dtype=values.dtype)
            columns[name][flagged] = values
    return columns


def _on_control_mesh(
    manifold: Manifold, control_mesh: ControlMesh, coordinates: np.ndarray, distances: np.ndarray
) -> Columns:
    assert manifold.report is not None
    location, scale = control_mesh.in_chart(coordinates), manifold.frame.scale
    has_pieces = manifold.kind == "surface" and manifold.report.pieces > 1
    return {
        **({"piece": piece_numbers(control_mesh.vertices, control_mesh.topology)[location.cell]} if has_pieces else {}),
        "chart": control_mesh.charts[location.cell],
        "stray": np.abs(distances) / scale > outlier_distance(control_mesh, manifold.report.inlier_p95 / scale),
        "supported": location.distance < scoring.OFF_THE_CHART * control_mesh.spacing,
        "rim": location.blend(control_mesh.on_boundary * 1.0, control_mesh.cells) > 0,
    }


def _on_atlas(manifold: Manifold, atlas: GraphAtlas, coordinates: Tensor, feet: Tensor) -> Columns:
    landmarks = atlas.landmarks_at(coordinates)[1].cpu().numpy()
    columns = {"piece": atlas.pieces[landmarks]} if atlas.pieces.any() else {}
    columns["chart"] = atlas.charts[landmarks]
    columns["stretch"] = stretches(differential.chart_scales(manifold, coordinates))
    if manifold.dim == 2:
        gaussian = differential.gaussian_curvatures(manifold, coordinates)
        columns["gaussian"] = gaussian.cpu().numpy() / manifold.frame.scale**2
    if manifold.ambient_dim == manifold.dim + 1:
        normals = manifold.equation.normals(feet).cpu().numpy()
        columns |= {f"n{axis}": values for axis, values in enumerate(normals.T, 1)}
    return columns


def _on_curve(manifold: Manifold, coordinates: Tensor) -> Columns:
    _, normals, curvatures = (part.cpu().numpy() for part in curves.bending(manifold, coordinates))
    in_plane = dict(zip(("nx", "ny"), normals.T, strict=True)) if manifold.ambient_dim == 2 else {}
    return in_plane | {"curvature": curvatures / manifold.frame.scale}


def _on_surface(manifold: Manifold, at: projection.ClosestPoints, coordinates: Tensor) -> Columns:
    curvatures, directions = (part.cpu().numpy() for part in differential.principal_curvatures(manifold.equation, at))
    k1, k2 = curvatures.T / manifold.frame.scale
    names = (f"d{which}{axis}" for which in "12" for axis in "xyz")
    creases = (
        {"crease_distance": crease_distances(manifold, at.feet) * manifold.frame.scale}
        if len(manifold.mesh.creases)
        else {}
    )
    return {
        **creases,
        "stretch": stretches(differential.chart_scales(manifold, coordinates)),
        "sharp": is_sharp(manifold, curvatures),
        **dict(zip(("nx", "ny", "nz"), at.normals.cpu().numpy().T, strict=True)),
        **{"gaussian": k1 * k2, "mean": (k1 + k2) / 2, "k1": k1, "k2": k2},
        **dict(zip(names, directions.reshape(-1, 6).T, strict=True)),
    }
