"""Quad meshes of a fitted surface."""

from typing import Literal, get_args

import numpy as np

from gamla_core.errors import InputError
from gamla_core.geometry import projection
from gamla_core.geometry.applicability import require
from gamla_core.geometry.base_mesh import BaseMesh
from gamla_core.geometry.quads.counting import Quads, closest_count
from gamla_core.geometry.quads.grid import ChartGrid
from gamla_core.geometry.quads.seamless import seamless_quads
from gamla_core.meshes.editing import joined
from gamla_core.meshes.locate import Locator
from gamla_core.meshes.measures import corner_angles, dot, edge_lengths, length, vertex_normals
from gamla_core.meshes.topology import Topology, compact, mean_by
from gamla_core.model.control_mesh import ControlMesh
from gamla_core.model.manifold import Manifold
from gamla_core.numerics import limits
from gamla_core.numerics.linear import gauss_newton_step
from gamla_core.shape import Shape

Layout = Literal["auto", "chart", "seamless"]

_DEVIATION_PROBES = 5_000


def quad_mesh(
    manifold: Manifold, faces: int, layout: Layout, fill_holes: bool, edge_length: float | None, rotation: float
) -> Shape:
    """See `Gamla.quad_mesh`."""
    control_mesh, scale = require(manifold, "quads"), manifold.frame.scale
    if layout not in get_args(Layout):
        raise InputError(f"layout={layout!r} is not known: choose 'auto', 'chart' or 'seamless'.")
    limits.ANGLE.check(rotation=rotation)
    limits.LENGTH.check(edge_length=edge_length)
    by_chart = layout == "chart" or (layout == "auto" and not (control_mesh.has_seams and control_mesh.orientable))
    base_mesh = BaseMesh.of(manifold, control_mesh, by_chart=by_chart, fill_holes=fill_holes)
    wanted = faces if edge_length is None else base_mesh.area / (edge_length / scale) ** 2
    fewest, most = limits.QUADS.low, limits.QUADS.high
    if not fewest <= wanted <= most:
        raise InputError(f"That would be {np.round(float(wanted)):,.12g} quads: ask for between {fewest} and {most:,}.")
    if by_chart:
        coordinates, quads = _chart_quads(base_mesh, wanted, rotation, exact_cell=edge_length is not None)
        vertices, uv = _decoded(base_mesh, coordinates), coordinates[quads]
    else:
        vertices, quads = seamless_quads(base_mesh, wanted)
        coordinates = manifold.chart.encode(manifold.tensor(vertices)).cpu().numpy()
        uv = _corner_coordinates(manifold, vertices, quads, coordinates)
    errors = np.degrees(np.abs(corner_angles(vertices, quads) - np.pi / 2))
    fields = {
        "normal": _normals(base_mesh, vertices, quads),
        "chart": control_mesh.charts[control_mesh.in_chart(coordinates).cell],
        "corner_error": mean_by(quads.ravel(), errors.ravel(), len(vertices)),
    }
    quality = _quality(base_mesh, vertices, quads, errors)
    return Shape(
        manifold.frame.leave(vertices),
        quads,
        fields,
        uv * scale,
        quality,
        _notes(control_mesh, base_mesh, by_chart, rotation, len(quads) / wanted),
    )


def _chart_quads(base_mesh: BaseMesh, wanted: float, rotation: float, *, exact_cell: bool) -> Quads:
    components, grids = Topology(base_mesh.faces).components, []
    for component in range(components.max() + 1):
        used, faces = compact(base_mesh.faces[components == component])
        grids.append(ChartGrid(base_mesh.values[used, 3:], faces, rotation))

    def all_grids(cell: float) -> Quads:
        return joined(grid.quads(cell) for grid in grids)

    cell = np.sqrt(base_mesh.area / wanted)
    coordinates, quads = all_grids(cell) if exact_cell else closest_count(all_grids, cell, wanted)
    if not len(quads):
        raise InputError("The cells are wider than every chart: ask for more quads, or for the seamless layout.")
    return coordinates, quads


def _decoded(base_mesh: BaseMesh, coordinates: np.ndarray) -> np.ndarray:
    vertices = projection.decode(base_mesh.manifold, base_mesh.manifold.tensor(coordinates)).cpu().numpy()
    if base_mesh.measured < len(base_mesh.values):
        location = Locator(base_mesh.values[:, 3:], base_mesh.faces)(coordinates)
        over_hole = (base_mesh.faces[location.cell] >= base_mesh.measured).any(axis=1)
        vertices[over_hole] = base_mesh.project(location.blend(base_mesh.vertices, base_mesh.faces)[over_hole])
    return vertices


def _corner_coordinates(manifold: Manifold, vertices: np.ndarray, quads: np.ndarray, own: np.ndarray) -> np.ndarray:
    """(F, 4, 2). A quad across a seam lies whole in its first corner's chart, which is continued for it."""
    uv, corners = own[quads], vertices[quads]
    torn = np.flatnonzero((length(uv - uv[:, :1]) > 2 * length(corners - corners[:, :1])).any(axis=1))
    anchors = np.repeat(uv[torn, 0], 4, axis=0)
    offsets = manifold.tensor((corners[torn] - corners[torn, :1]).reshape(-1, 3))
    steps = gauss_newton_step(manifold.chart.jet(manifold.tensor(anchors))[1], offsets).cpu().numpy()
    continued = (anchors + steps).reshape(-1, 4, 2)
    agrees = length(uv[torn] - continued) < 0.5 * length(corners[torn] - corners[torn, :1])
    uv[torn] = np.where(agrees[..., None], uv[torn], continued)
    return uv


def _normals(base_mesh: BaseMesh, vertices: np.ndarray, quads: np.ndarray) -> np.ndarray:
    """R's own, on the side that the faces are wound to; over holes, the faces'."""
    wound = vertex_normals(vertices, quads)
    normals = base_mesh.manifold.equation.normals(base_mesh.manifold.tensor(vertices)).cpu().numpy()
    return np.where(
        base_mesh.guessed(vertices)[:, None] > 0, wound, np.copysign(1, dot(normals, wound))[:, None] * normals
    )


def _quality(base_mesh: BaseMesh, vertices: np.ndarray, quads: np.ndarray, errors: np.ndarray) -> dict[str, float]:
    topology, scale = Topology(quads), base_mesh.manifold.frame.scale
    some = vertices[quads[:: len(quads) // _DEVIATION_PROBES + 1]]
    probes = np.einsum("fk,fkn->fn", np.random.default_rng(0).dirichlet(np.ones(4), len(some)), some)
    deviations = length(base_mesh.project(probes) - probes) * scale
    return {
        "Quads": len(quads),
        "Mean edge length": float(edge_lengths(vertices, topology.edges).mean()) * scale,
        "Mean corner error, degrees": float(errors.mean()),
        "95th percentile of corner error, degrees": float(np.quantile(errors, 0.95)),
        "Irregular vertices": int(((np.bincount(quads.ravel()) != 4) & ~topology.on_boundary).sum()),
        "Open edges": len(topology.boundary),
        "Deviation, RMS": float(np.sqrt(np.square(deviations).mean())),
        "Deviation, maximum": float(deviations.max()),
    }


def _notes(
    control_mesh: ControlMesh, base_mesh: BaseMesh, by_chart: bool, rotation: float, share: float
) -> tuple[str, ...]:
    notes = {
        "Each chart has its own grid, so the mesh is open along the seams.": by_chart and control_mesh.has_seams,
        "A surface with no sides cannot be wound one way, so the mesh is open along one seam.": (
            not control_mesh.orientable
        ),
        "The seamless layout follows the surface's bends; rotation applies to the chart layout.": bool(rotation)
        and not by_chart,
        "Filled holes are smooth spans, not measured surface.": len(base_mesh.faces) > len(control_mesh.cells),
        "The shape's rims and thin parts do not allow the count asked for; this is the nearest.": abs(share - 1) > 0.1,
    }
    return tuple(text for text, applies in notes.items() if applies)
