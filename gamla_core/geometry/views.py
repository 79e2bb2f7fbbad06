"""A fitted surface as shapes to draw: its triangles, its charts' outlines and their grid lines."""

import numpy as np

from gamla_core.geometry import differential, projection
from gamla_core.geometry.applicability import require
from gamla_core.meshes.contours import contour
from gamla_core.meshes.editing import joined
from gamla_core.meshes.measures import as_complex, dihedral_angles, stretches
from gamla_core.meshes.topology import Topology, compact, joins_along, mean_by
from gamla_core.model.manifold import Manifold
from gamla_core.numerics import limits
from gamla_core.shape import Shape

_HAIR = 0.02


def surface(manifold: Manifold) -> Shape:
    """Triangles on R = 0, with vertices split at seams so that each has one chart coordinate "z"."""
    control_mesh = require(manifold, "surface")
    vertices = control_mesh.vertices[control_mesh.sources]
    # A hair's breadth inside its own chart, a vertex on a crease has the normal of its own side.
    middles = np.repeat(control_mesh.vertices[control_mesh.cells].mean(axis=1), 3, axis=0)
    inside = vertices + _HAIR * (mean_by(control_mesh.corners.ravel(), middles, len(vertices)) - vertices)
    fields = {
        "normal": manifold.equation.normals(manifold.tensor(inside)).cpu().numpy(),
        "chart": control_mesh.coordinate_charts,
        "z": control_mesh.coordinates * manifold.frame.scale,
        "stretch": stretches(differential.chart_scales(manifold, manifold.tensor(control_mesh.coordinates))),
    }
    return Shape(manifold.frame.leave(vertices), control_mesh.corners, fields, uv=fields["z"][control_mesh.corners])


def outline(manifold: Manifold) -> Shape:
    """Segments round each chart and each hole."""
    control_mesh = require(manifold, "surface")
    used, segments = compact(Topology(control_mesh.corners).boundary)
    fields = {"z": control_mesh.coordinates[used] * manifold.frame.scale, "chart": control_mesh.coordinate_charts[used]}
    return Shape(manifold.frame.leave(control_mesh.vertices[control_mesh.sources[used]]), segments, fields)


def creases(manifold: Manifold) -> Shape:
    """Segments along sharp edges, with the field "angle": the degrees by which the surface turns there."""
    control_mesh = require(manifold, "surface")
    topology = control_mesh.topology
    sharp = joins_along(topology, control_mesh.creases)
    used, segments = compact(topology.sides[topology.joins[sharp, 0]])
    angles = np.degrees(dihedral_angles(control_mesh.vertices, topology)[sharp])
    fields = {"angle": mean_by(segments.ravel(), np.repeat(angles, 2), len(used))}
    return Shape(manifold.frame.leave(control_mesh.vertices[used]), segments, fields)


def grid_lines(manifold: Manifold, count: int, rotation: float) -> Shape:
    """Lines of constant z1 and z2 (GAMLA Fig. 4C and 4D), `count` to the side of a square as large as the surface."""
    control_mesh = require(manifold, "surface")
    limits.LINES.check(count=count)
    limits.ANGLE.check(rotation=rotation)
    turned = as_complex(control_mesh.coordinates) * np.exp(-1j * np.radians(rotation)) * count / control_mesh.area**0.5
    families = []
    for across, along in ((turned.real, turned.imag), (turned.imag, turned.real)):
        across = across - across.min() + 0.5
        ends, shares, lines = contour(control_mesh.corners, across, every=1.0)
        line, place = ((1 - shares) * values[ends[:, 0]] + shares * values[ends[:, 1]] for values in (across, along))
        # In order along each line, so that they can be drawn as strokes.
        lines = np.take_along_axis(lines, place[lines].argsort(axis=1), axis=1)
        lines = lines[np.lexsort((place[lines[:, 0]], line[lines[:, 0]].round()))]
        start, end = control_mesh.coordinates[ends.T]
        families.append(
            (np.c_[start + shares[:, None] * (end - start), control_mesh.coordinate_charts[ends[:, 0]]], lines)
        )
    crossings, segments = joined(families)
    vertices = projection.decode(manifold, manifold.tensor(crossings[:, :2])).cpu().numpy()
    fields = {"z": crossings[:, :2] * manifold.frame.scale, "chart": crossings[:, 2].astype(np.int64)}
    return Shape(manifold.frame.leave(vertices), segments, fields)
