"""Cut a mesh into few large charts by halving it until each part lies flat, and set them side by side."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from gamla_core.fit.surface.cutting import cut_to_disc, halves, shortest_path
from gamla_core.fit.surface.flattening import Flattener
from gamla_core.fit.surface.packing import SPLINE_GUTTER, pack, squared
from gamla_core.fit.surface.seams import straightened
from gamla_core.fit.surface.unrolling import unroll
from gamla_core.meshes.editing import joined
from gamla_core.meshes.measures import angle_gaps, arc_lengths, as_complex, as_pairs, edge_lengths, length, mean_stretch
from gamla_core.meshes.topology import (
    Topology,
    compact,
    component_labels,
    groups,
    joins_along,
    reverse_faces,
    vertex_manifold_faces,
)
from gamla_core.meshes.tubes import find_tube
from gamla_core.model.control_mesh import ControlMesh

_MOST_STRETCH = 0.1
_MOST_TUBE_STRETCH = 0.2
_LEAST_TAPER = 0.03
_MOST_FOLDED = 0.01
_TIGHTEST = 0.4
_MOST_BEND = 3.3 * np.pi
_SLITS = 2
_SLITS_FOR_ONE_CHART, _SLITS_WITHOUT_FOLDS = 10, (0, 1, 2, 4, 6)
_FLAT_ENOUGH = 0.14
_DEVELOPABLE = 0.003
# In spacings.
_CLEARANCE = 3.0
_LINEAR_GUTTER = 2.0


class _Room(NamedTuple):
    """Boundary edges within `reach` in a chart may not cross; with `kept_clear`, distant parts may not come so near."""

    reach: float
    kept_clear: bool


@dataclass(frozen=True, eq=False)
class _Sheet:
    """Some of the mesh's faces (`members`), opened along any cuts: `sources` gives each own vertex's original."""

    members: np.ndarray
    sources: np.ndarray
    vertices: np.ndarray
    topology: Topology

    @classmethod
    def of(cls, vertices: np.ndarray, faces: np.ndarray, members: np.ndarray) -> "_Sheet":
        whole = Topology(faces[members])
        if whole.inconsistent.any():
            whole = Topology(reverse_faces(whole.faces, whole.turned_faces()))
        sources, own = whole.split(whole.inconsistent)
        return cls(members, sources, vertices[sources], Topology(own))

    def opened(self, cut: np.ndarray) -> "_Sheet":
        sources, faces = self.topology.split(cut)
        return _Sheet(self.members, self.sources[sources], self.vertices[sources], Topology(faces))

    def opened_between(self, sources: np.ndarray, targets: np.ndarray, costs: np.ndarray | float = 1.0) -> "_Sheet":
        path = shortest_path(self.vertices, self.topology, sources, targets, costs)
        return self.opened(joins_along(self.topology, path))

    @cached_property
    def flattener(self) -> Flattener:
        return Flattener(self.vertices, self.topology)

    @cached_property
    def flat(self) -> np.ndarray:
        return self.flattener.rigid()

    @cached_property
    def scales(self) -> np.ndarray:
        return self.flattener.scales(self.flat)

    @cached_property
    def stretch(self) -> float:
        return mean_stretch(self.scales, self.flattener.areas)

    @cached_property
    def long_loops(self) -> list[np.ndarray]:
        return sorted(self.topology.loops, key=lambda loop: -arc_lengths(self.vertices[np.r_[loop, loop[0]]])[-1])

    @cached_property
    def curvature(self) -> float:
        """The integral of the Gaussian curvature."""
        return float(angle_gaps(self.vertices, self.topology.faces)[~self.topology.on_boundary].sum())

    @property
    def is_fork(self) -> bool:
        """Where limbs part, each opening past two brings a curvature near -2π; a hole in a sheet brings none."""
        branches = len(self.topology.loops) - 2
        return branches > 0 and self.curvature < -np.pi * branches

    def is_injective(self, room: _Room) -> bool:
        return self.scales.min() > 0 and not self.flattener.collides(self.flat, *room)

    @property
    def is_strained(self) -> bool:
        return self.stretch > _MOST_STRETCH or np.quantile(self.scales[:, 1], 0.005) < _TIGHTEST

    def is_good(self, room: _Room) -> bool:
        return not self.is_strained and self.is_injective(room)

    def slit(self) -> "_Sheet":
        """Opened from the boundary to the place that is squeezed most."""
        squeeze = np.bincount(self.topology.faces.ravel(), np.repeat(self.scales.prod(axis=1), 3))
        squeeze = np.where(self.topology.on_boundary, np.inf, squeeze / np.bincount(self.topology.faces.ravel()))
        return self.opened_between(self.long_loops[0], np.array([squeeze.argmin()]))


class _Chart(NamedTuple):
    sheet: _Sheet
    flat: np.ndarray
    is_tube: bool = False


def build_atlas(
    vertices: np.ndarray,
    faces: np.ndarray,
    spacing: float,
    *,
    whole: bool,
    seam: float,
    creases: np.ndarray | None = None,
    few_cuts: bool = False,
) -> ControlMesh:
    """With `whole`, each component becomes one chart at any cost. `seam` turns the cut of a tube, in degrees.

    `few_cuts` accepts more stretch for shorter cuts in such a chart, which a continuous encoder must bridge.
    Given `creases`, even none, the charts are for a `LinearAtlas`, which needs no room between them. Creases are
    seams, or fold lines where a component unfolds as sheet metal does.
    """
    topology, graded = Topology(faces), creases is not None
    creases = np.empty((0, 2), dtype=np.int64) if creases is None else creases
    regions = component_labels(topology.joined_faces[~joins_along(topology, creases)], len(faces))
    on_crease = np.bincount(creases.ravel(), minlength=len(vertices)) > 0
    vertices, charts, room = vertices.copy(), [], _Room(_CLEARANCE * spacing, not graded)
    pending = [(members, True) for members in groups(np.arange(len(faces)), topology.components)]
    while pending:
        members, is_component = pending.pop()
        sheet = _Sheet.of(vertices, faces, members)
        if len(members) == 1:
            charts.append(_Chart(sheet, _lone_face(sheet)))
            continue
        if is_component and (tube := _as_tube(sheet, room, seam, on_crease[sheet.sources])):
            vertices[tube.sheet.sources] = tube.sheet.vertices
            charts.append(tube)
            continue
        opened = _as_one_chart(sheet, room) if is_component or not sheet.is_fork else None
        if not whole and np.ptp(regions[members]) and (opened is None or opened.stretch > _DEVELOPABLE):
            pending += [(part, False) for part in groups(members, regions[members])]
        elif opened is not None:
            charts.append(_Chart(opened, opened.flat))
        elif whole:
            charts.append(_Chart(*_forced_into_one_chart(sheet, room, few_cuts)))
        else:
            side = halves(sheet.vertices, sheet.topology)
            for half in (members[side], members[~side]):
                pending += [(part, False) for part in groups(half, Topology(faces[half]).components)]
    charts.sort(key=lambda chart: -chart.sheet.flattener.areas.sum())
    control_mesh = _assemble(vertices, charts, spacing, _LINEAR_GUTTER if graded else SPLINE_GUTTER)
    return straightened(replace(control_mesh, creases=creases, graded=graded))


def reflattened(control_mesh: ControlMesh, vertices: np.ndarray) -> ControlMesh:
    """The same charts, laid flat again for vertices that have moved a little."""
    charts = []
    for chart in range(control_mesh.charts.max() + 1):
        members = np.flatnonzero(control_mesh.charts == chart)
        used, own = compact(control_mesh.corners[members])
        sheet = _Sheet(members, control_mesh.sources[used], vertices[control_mesh.sources[used]], Topology(own))
        if chart in control_mesh.tubes:
            charts.append(_Chart(sheet, as_complex(control_mesh.coordinates[used]), is_tube=True))
        elif sheet.is_injective(_Room(_CLEARANCE * control_mesh.spacing, True)):
            charts.append(_Chart(sheet, sheet.flat))
        else:
            return replace(control_mesh, vertices=vertices)
    return _assemble(vertices, charts, control_mesh.spacing, SPLINE_GUTTER)


def _as_tube(sheet: _Sheet, room: _Room, seam: float, on_crease: np.ndarray) -> _Chart | None:
    """A component unrolled along its centre line, if it is a tube. A few faces that still fold may be left out."""
    is_orientable = len(np.unique(sheet.sources)) == len(sheet.sources)
    if not is_orientable or (tube := find_tube(sheet.vertices, sheet.topology)) is None:
        return None
    if on_crease.any() and tube.opening is not None:
        return None
    sources, vertices, topology, flat = unroll(tube, sheet.vertices, sheet.topology, seam, on_crease)
    opened = _Sheet(sheet.members, sheet.sources[sources], vertices, topology)
    scales = opened.flattener.scales(flat)
    is_kept = scales[:, 1] > 0
    stretch = mean_stretch(scales[is_kept], opened.flattener.areas[is_kept])
    # A cone or a duct of sheet metal unrolls with no stretch at all, which is what its pattern needs.
    is_flat = np.median(np.abs(angle_gaps(vertices, topology.faces))) < _DEVELOPABLE and not topology.components.any()
    if stretch > _DEVELOPABLE and is_flat and opened.stretch < min(stretch / 4, _DEVELOPABLE):
        turn = np.vdot(opened.flat - opened.flat.mean(), flat)
        is_prism = np.ptp(tube.sizes) < _LEAST_TAPER
        return _Chart(opened, opened.flat * turn / abs(turn), is_prism) if opened.is_injective(room) else None
    if stretch > _MOST_TUBE_STRETCH or (on_crease.any() and stretch > _MOST_STRETCH / 4):
        return None
    if _overlaid_share(vertices, flat, room.reach / _CLEARANCE) > 2 * _MOST_FOLDED:
        return None
    # A graded mesh must keep every face.
    if is_kept.mean() < 1 - _MOST_FOLDED * room.kept_clear:
        return None
    is_kept[is_kept] = vertex_manifold_faces(sheet.topology.faces[is_kept])
    used, faces = compact(topology.faces[is_kept])
    kept = _Sheet(sheet.members[is_kept], opened.sources[used], vertices[used], Topology(faces))
    return _Chart(kept, flat[used], is_tube=True)


def _overlaid_share(vertices: np.ndarray, flat: np.ndarray, spacing: float) -> float:
    """Of the vertices, those whose neighbour in the chart is far away, as in a sheet rolled past a whole turn."""
    nearest = cKDTree(as_pairs(flat)).query(as_pairs(flat), 2)[1][:, 1]
    return float(np.mean(length(vertices[nearest] - vertices) > np.abs(flat[nearest] - flat) + 1.5 * spacing))


def _as_one_chart(sheet: _Sheet, room: _Room) -> _Sheet | None:
    """The sheet as one good chart, with at most a few cuts; None if it has to be divided."""
    topology = sheet.topology
    if not topology.loops or topology.genus > 0 or abs(sheet.curvature) > _MOST_BEND:
        return None
    if len(topology.loops) > 1 and sheet.stretch > _MOST_STRETCH / 5:
        unrolled = sheet.opened_between(*sheet.long_loops[:2])
        if unrolled.stretch < sheet.stretch / 2 and unrolled.is_good(room):
            return unrolled
        if not sheet.is_good(room) and unrolled.stretch < sheet.stretch:
            sheet = unrolled
    for _ in range(_SLITS):
        if not sheet.is_strained or sheet.stretch > 3 * _MOST_STRETCH:
            break
        sheet = sheet.slit()
    return sheet if sheet.is_good(room) else None


def _lone_face(sheet: _Sheet) -> np.ndarray:
    """A triangle in its own plane. One with no width is given a little, since it could not be halved any further."""
    lengths = edge_lengths(sheet.vertices, sheet.topology.sides)
    (base, right, left), flat = np.roll(lengths, -lengths.argmax()) + 1e-12, np.zeros(3, dtype=complex)
    along = (base**2 + left**2 - right**2) / (2 * base)
    height = np.sqrt(max(left**2 - along**2, (1e-6 * base) ** 2))
    flat[np.roll(sheet.topology.faces[0], -lengths.argmax())] = 0, base, along + 1j * height
    return flat


def _forced_into_one_chart(sheet: _Sheet, room: _Room, few_cuts: bool) -> tuple[_Sheet, np.ndarray]:
    tries = [sheet.opened(cut_to_disc(sheet.vertices, sheet.topology))]
    for _ in range(max(_SLITS_WITHOUT_FOLDS) if few_cuts else _SLITS_FOR_ONE_CHART):
        tries.append(tries[-1].slit())
    if not few_cuts and (rigid := [each for each in tries if each.is_injective(room)]):
        best = min(rigid, key=lambda each: each.stretch)
        return best, best.flat
    chosen, least = None, np.inf
    for each in (tries[slits] for slits in _SLITS_WITHOUT_FOLDS):
        flat = each.flattener.without_folds()
        scales = each.flattener.scales(flat)
        stretch = mean_stretch(scales, each.flattener.areas) if scales.min() > 0 else np.inf
        if stretch < least and not each.flattener.collides(flat, *room):
            chosen, least = (each, flat), stretch
        if least < _FLAT_ENOUGH:
            break
    return chosen or (tries[-1], tries[-1].flattener.in_disc())


def _assemble(vertices: np.ndarray, charts: list[_Chart], spacing: float, gutter: float) -> ControlMesh:
    sheets = [chart.sheet for chart in charts]
    flats = [flat if is_tube else squared(flat, sheet.vertices) for sheet, flat, is_tube in charts]
    places, corners = joined(
        zip(pack(flats, gutter * spacing), (sheet.topology.faces for sheet in sheets), strict=True)
    )
    sources = np.concatenate([sheet.sources for sheet in sheets])
    numbers = np.repeat(np.arange(len(sheets)), [len(sheet.members) for sheet in sheets])
    tubes = tuple(number for number, chart in enumerate(charts) if chart.is_tube)
    used, cells = compact(sources[corners])
    return ControlMesh(vertices[used], cells, as_pairs(places), corners, numbers, spacing, tubes=tubes)
