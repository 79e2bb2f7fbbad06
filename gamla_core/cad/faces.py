"""The face for a region: its primitive or a B-spline, within the loops of edges round it."""

from dataclasses import replace

import numpy as np

from gamla_core.cad.borders import Use
from gamla_core.cad.charts import Chart
from gamla_core.cad.edges import Edge, between
from gamla_core.cad.elements import Coedge, Face
from gamla_core.cad.patches import fit_patch
from gamla_core.cad.target import Target
from gamla_core.geometry.primitives.fitting import centred
from gamla_core.geometry.primitives.partition import side_of
from gamla_core.geometry.primitives.source import SourceMesh
from gamla_core.geometry.primitives.surfaces import Plane, Primitive, Sphere
from gamla_core.meshes.measures import as_complex, length, tangent_frames, tangential, unit

# A part of a sphere that reaches no further from its middle can keep clear of both poles.
_CLEAR_OF_POLES = np.cos(np.radians(80))


def analytic_face(
    target: Target,
    mesh: SourceMesh,
    members: np.ndarray,
    primitive: Primitive,
    loops: list[list[Use]],
    edges: list[Edge],
) -> Face:
    points, areas = mesh.vertices[mesh.faces[members].ravel()], mesh.areas[members] + 1e-300
    coedges = [[Coedge(edges[use.chain], use.is_forward) for use in loop] for loop in loops]
    outlines = [np.concatenate([edge.points[:: 1 if forward else -1] for edge, forward, _ in loop]) for loop in coedges]
    spans = [np.cross(own - own[0], np.roll(own - own[0], -1, axis=0)).sum(axis=0) for own in outlines]
    order = np.argsort([-length(span) for span in spans])
    primitive, middle = centred(primitive, points), np.average(mesh.centres[members], axis=0, weights=areas)
    if isinstance(primitive, Sphere) and loops:
        facing = unit(middle - primitive.point)
        is_small = (primitive.normals(points) @ facing).min() > _CLEAR_OF_POLES
        primitive = replace(primitive, axis=tangent_frames(facing)[0] if is_small else unit(spans[order[0]]))
    # The seam of a round surface lies opposite the face; or, if that goes all the way round, at one of its corners.
    outward = unit(tangential(points - primitive.point, primitive.axis))
    start = -unit(tangential(middle - primitive.point, primitive.axis))
    if (outward @ start).max() > 0.97 and loops:
        start = unit(tangential(outlines[order[0]][0] - primitive.point, primitive.axis))
    if isinstance(primitive, Plane) or not loops or abs(start @ primitive.axis) > 1e-9 or length(start) < 0.5:
        start = primitive.frame[0]
    deviations = np.abs(primitive.distance(points))
    return Face(
        primitive,
        [coedges[index] for index in order],
        has_outer_loop=isinstance(primitive, Plane),
        agrees=side_of(primitive, mesh, members) > 0,
        start=start,
        facing=unit(areas @ mesh.normals[members]),
        area=float(areas.sum()),
        rms=float(np.average(deviations**2, weights=np.repeat(areas, 3)) ** 0.5),
        deviation=float(deviations.max()),
        missed=float(np.average(deviations > target.tolerance, weights=np.repeat(areas, 3))),
        gap=max((float(np.abs(primitive.distance(own)).max()) for own in outlines), default=0.0),
    )


def free_form_face(
    target: Target, mesh: SourceMesh, members: np.ndarray, loops: list[list[Use]], edges: list[Edge]
) -> Face | None:
    """None if the region does not lie flat."""
    if not (chart := Chart.of(mesh, members)):
        return None

    def enclosed(loop: list[Use]) -> float:
        outline = as_complex(chart.along(np.concatenate([use.sides for use in loop])))
        return float((outline[:-1].conj() * outline[1:]).imag.sum())

    loops = sorted(loops, key=enclosed, reverse=True)
    uses = [use for loop in loops for use in loop]
    outlines = [
        between(chart.along(use.sides)[:: 1 if use.is_forward else -1], edges[use.chain].places) for use in uses
    ]
    patch = fit_patch(target, mesh, chart, [edges[use.chain] for use in uses], outlines)
    trims = iter(patch.trims)
    return Face(
        patch.surface,
        [[Coedge(edges[use.chain], use.is_forward, next(trims)) for use in loop] for loop in loops],
        has_outer_loop=True,
        agrees=True,
        start=None,
        facing=np.array([0.0, 0.0, 1.0]),
        area=float(mesh.areas[members].sum()),
        rms=float(np.mean(patch.deviations**2) ** 0.5),
        deviation=float(patch.deviations.max()),
        missed=float(np.mean(patch.deviations > target.tolerance)),
        gap=patch.gap,
    )
