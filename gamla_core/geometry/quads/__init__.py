"""Quad meshes of a fitted surface."""

from dataclasses import replace
from functools import partial
from typing import Literal, get_args

import numpy as np

from gamla_core.errors import InputError
from gamla_core.geometry.applicability import require
from gamla_core.geometry.baking import textured
from gamla_core.geometry.base_mesh import BaseMesh
from gamla_core.geometry.quads.draped import Draped
from gamla_core.geometry.quads.layouts import chart_quads, seamless_quads
from gamla_core.geometry.quads.solid import open_components, printable, with_spans_clear, without_scraps
from gamla_core.meshes.crossings import crossing_triangles
from gamla_core.meshes.holes import hole_vertices, openings
from gamla_core.meshes.measures import as_complex, as_pairs, centres, corner_angles, edge_lengths, length, unit
from gamla_core.meshes.topology import Topology, grown, mean_by, touching
from gamla_core.meshes.unwrapping import spans_beside, unwrap
from gamla_core.model.control_mesh import ControlMesh
from gamla_core.model.manifold import Manifold
from gamla_core.model.scan import Scan
from gamla_core.numerics import limits
from gamla_core.numerics.blocks import by_rows
from gamla_core.numerics.linear import gauss_newton_step
from gamla_core.shape import Shape

Layout = Literal["auto", "chart", "seamless"]

_DEVIATION_PROBES = 5_000
_FAR_OVER = 1.2
_RINGS_ROUND_SPANS = 3
_UNFIT_TO_PRINT = {
    "Open edges": "The mesh has an outer edge or a seam, which stays open, so it is not a closed volume.",
    "Crossing pairs of triangles": "Some triangles cross, so the mesh is not fit to print as it is.",
}


def quad_mesh(
    manifold: Manifold,
    faces: int,
    layout: Layout,
    fill_holes: bool,
    edge_length: float | None,
    rotation: float,
    scan: Scan | None,
) -> Shape:
    """See `Gamla.quad_mesh`."""
    control_mesh, scale = require(manifold, "quads"), manifold.frame.scale
    if layout not in get_args(Layout):
        raise InputError(f"layout={layout!r} is not known: choose 'auto', 'chart' or 'seamless'.")
    limits.ANGLE.check(rotation=rotation)
    limits.LENGTH.check(edge_length=edge_length)
    loops = hole_vertices if layout == "chart" else openings
    to_span = loops(control_mesh.vertices, control_mesh.topology) & fill_holes
    is_open = open_components(control_mesh.topology, control_mesh.on_boundary & ~to_span)
    by_chart = layout == "chart" or (bool(is_open.all()) and not is_seamless(layout, control_mesh))
    base_mesh = BaseMesh.of(manifold, control_mesh, by_chart=by_chart, to_span=to_span)
    if to_span.any() and not by_chart:
        base_mesh = with_spans_clear(base_mesh)
    wanted = faces if edge_length is None else base_mesh.area / (edge_length / scale) ** 2
    fewest, most = limits.QUADS.low, limits.QUADS.high
    if not fewest <= wanted <= most:
        raise InputError(f"That would be {np.round(float(wanted)):,.12g} quads: ask for between {fewest} and {most:,}.")
    notes: tuple[str, ...] = ()
    crossings = None
    if by_chart:
        mesh, coordinates = chart_quads(base_mesh, wanted, rotation, exact_cell=edge_length is not None)
        uv = coordinates[mesh.faces]
    else:
        mesh = seamless_quads(base_mesh, wanted)
        if fill_holes or not is_open.any():
            mesh, notes = without_scraps(mesh)
            mesh, crossings = printable(base_mesh, mesh, for_print=fill_holes)
        coordinates = manifold.chart.encode(manifold.tensor(mesh.points)).cpu().numpy()
        uv = _corner_coordinates(manifold, mesh, coordinates)
    vertices, quads = mesh.points, mesh.faces
    errors = np.degrees(np.abs(by_rows(partial(corner_angles, vertices), quads) - np.pi / 2))
    fields = {
        "normal": unit(mean_by(mesh.sources, mesh.normals, len(vertices))),
        "chart": control_mesh.charts[by_rows(lambda some: control_mesh.in_chart(some).cell, coordinates)],
        "corner_error": mean_by(quads.ravel(), errors.ravel(), len(vertices)),
    }
    quality = _quality(base_mesh, mesh, errors, crossings)
    notes += _notes(control_mesh, base_mesh, by_chart, rotation, len(quads), wanted)
    if fill_holes or not quality["Open edges"]:
        notes += tuple(text for figure, text in _UNFIT_TO_PRINT.items() if quality[figure])
    filled = base_mesh.on_spans(vertices)
    spanning = touching(filled, quads)
    shape = Shape(vertices, quads, fields | ({"filled": filled} if fill_holes else {}), quality=quality, notes=notes)
    if scan is not None or spanning.any():
        # Without a texture, only the spans need laying flat, with the charts round them.
        own = np.flatnonzero(touching(grown(filled, quads, _RINGS_ROUND_SPANS), quads) | (scan is not None))
        flat, islands = unwrap(vertices, quads[own], as_complex(uv[own]), spanning[own])
        uv[spanning] = as_pairs(spans_beside(flat, islands, spanning[own], control_mesh.coordinates))
        shape = shape if scan is None else textured(shape, flat, islands, base_mesh, scan)
    uv *= scale
    return replace(shape, vertices=manifold.frame.leave(vertices), uv=uv)


def is_seamless(layout: str, control_mesh: ControlMesh) -> bool:
    """Whether `layout` comes to the seamless one. A chart's grid would end at seams, and cross creases askew."""
    needs_it = len(control_mesh.creases) > 0 or (control_mesh.has_seams and control_mesh.orientable)
    return layout == "seamless" or (layout == "auto" and needs_it)


def _corner_coordinates(manifold: Manifold, mesh: Draped, own: np.ndarray) -> np.ndarray:
    """(F, 4, 2). A quad on or across a seam lies whole in its centre's chart, which is continued for it."""
    uv, sides = own.take(mesh.faces, axis=0), [mesh.faces[:, [0, corner]] for corner in (1, 2, 3)]
    is_long = np.any([edge_lengths(own, side) > 2 * edge_lengths(mesh.points, side) for side in sides], axis=0)
    torn = np.flatnonzero(is_long | touching(mesh.tracks >= 0, mesh.faces))
    if not len(torn):
        return uv
    middles = centres(mesh.points, mesh.faces[torn])
    anchors = manifold.chart.encode(manifold.tensor(middles)).repeat_interleave(4, dim=0)
    offsets = mesh.points[mesh.faces[torn]] - middles[:, None]
    steps = gauss_newton_step(manifold.chart.jet(anchors)[1], manifold.tensor(offsets.reshape(-1, 3)))
    continued = (anchors + steps).cpu().numpy().reshape(-1, 4, 2)
    agrees = length(uv[torn] - continued) < 0.5 * length(offsets)
    uv[torn] = np.where(agrees[..., None], uv[torn], continued)
    return uv


def _quality(base_mesh: BaseMesh, mesh: Draped, errors: np.ndarray, crossings: int | None) -> dict[str, float]:
    """`crossings` is None if they have not been counted yet."""
    vertices, quads, topology, scale = mesh.points, mesh.faces, Topology(mesh.faces), base_mesh.manifold.frame.scale
    some = vertices[quads[:: len(quads) // _DEVIATION_PROBES + 1]]
    probes = np.einsum("fk,fkn->fn", np.random.default_rng(0).dirichlet(np.ones(4), len(some)), some)
    deviations = length(base_mesh.project(probes)[0] - probes) * scale
    return {
        "Quads": len(quads),
        "Mean edge length": float(by_rows(partial(edge_lengths, vertices), topology.edges).mean()) * scale,
        "Mean corner error, degrees": float(errors.mean()),
        "95th percentile of corner error, degrees": float(np.quantile(errors, 0.95)),
        "Irregular vertices": int(((np.bincount(quads.ravel()) != 4) & ~topology.on_boundary).sum()),
        "Open edges": len(topology.boundary),
        "Crossing pairs of triangles": len(crossing_triangles(vertices, quads)) if crossings is None else crossings,
        "Deviation, RMS": float(np.sqrt(np.square(deviations).mean())),
        "Deviation, maximum": float(deviations.max()),
    }


def _notes(
    control_mesh: ControlMesh, base_mesh: BaseMesh, by_chart: bool, rotation: float, count: int, wanted: float
) -> tuple[str, ...]:
    is_off = abs(count / wanted - 1) > 0.1
    has_no_room = count > _FAR_OVER * wanted
    details = "creases, corners and holes" if len(control_mesh.creases) else "holes, handles and thin parts"
    notes = {
        "Each chart has its own grid, so the mesh is open along the seams.": by_chart and control_mesh.has_seams,
        "A surface with no sides cannot be wound one way, so the mesh is open along one seam.": (
            not control_mesh.orientable
        ),
        "The seamless layout follows the surface's bends; rotation applies to the chart layout.": bool(rotation)
        and not by_chart,
        "Filled holes are smooth spans, not measured surface.": len(base_mesh.faces) > len(control_mesh.cells),
        f"The shape has more {details} than {wanted:,.0f} quads can follow. All are kept, which takes {count:,}; "
        "ask for more to get squarer quads.": has_no_room,
        f"Quads come in whole rows, so {count:,} is the nearest to {wanted:,.0f} that was found.": is_off
        and not has_no_room,
    }
    return tuple(text for text, applies in notes.items() if applies)
