"""The two ways to lay a lattice on a surface, and the steps from either to a finished quad mesh."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gamla_core.geometry import projection
from gamla_core.geometry.base_mesh import BaseMesh
from gamla_core.geometry.quads.draped import Draped
from gamla_core.geometry.quads.extraction import Lattice, extract_quads
from gamla_core.geometry.quads.fields import Fields
from gamla_core.geometry.quads.fitting import projected, straddling
from gamla_core.geometry.quads.relaxing import relaxed
from gamla_core.geometry.quads.surface import Surface, blend
from gamla_core.geometry.quads.untangling import released, untangled
from gamla_core.meshes.measures import as_complex, as_pairs, edge_lengths, unit
from gamla_core.meshes.topology import grown, mean_by

_MOST_LAID_OUT = 24_000
_MOST_RELAXED = 100_000
_CLOSE_ENOUGH = 0.07
_TRIES = 5
_RINGS = 3
_PINNED_TURN = np.radians(60)


def seamless_quads(base_mesh: BaseMesh, faces: float) -> Draped:
    """About `faces` quads with the surface's own topology, whatever its charts."""
    surface, halvings = Surface(*base_mesh.refined(), base_mesh.creases), _halvings(faces)
    wanted = faces / 4**halvings
    fields = Fields(surface, wanted / 4)
    mesh = _closest_count(lambda cell: extract_quads(surface, fields.lattice(cell)), fields.cell(), wanted)
    mesh = projected(base_mesh, _finished(mesh, halvings, lambda mesh: np.ones(len(mesh.points), dtype=bool)))
    return released(straddling(base_mesh, mesh) if len(mesh.wedges) <= _MOST_RELAXED else mesh)


def chart_quads(base_mesh: BaseMesh, faces: float, rotation: float, *, exact_cell: bool) -> tuple[Draped, np.ndarray]:
    """Each chart's own grid (GAMLA Fig. 5D), drawn out to the feature curves; and the vertices' chart coordinates."""
    flat, halvings = base_mesh.values[:, 3:], _halvings(faces)
    wanted, turn = faces / 4**halvings, np.exp(1j * np.radians(rotation))
    cell, formed = 2 * np.sqrt(base_mesh.area / wanted), Surface(base_mesh.vertices, base_mesh.faces, base_mesh.creases)
    surface = replace(formed, vertices=np.c_[flat, np.zeros(len(flat))])
    surface = replace(surface, pins=_pins(formed, surface, cell))

    def grids(cell: float) -> Draped:
        return extract_quads(surface, _grid(surface, cell * turn))

    mesh = _finished(grids(cell) if exact_cell else _closest_count(grids, cell, wanted), halvings, _near_curves)
    # Each quad begins at its lower left corner in the grid.
    first = (as_complex(mesh.points)[mesh.faces] / turn / (1 + 1j)).real.argmin(axis=1, keepdims=True)
    mesh = replace(mesh, wedges=np.take_along_axis(mesh.wedges, (first + np.arange(4)) % 4, axis=1))
    return released(_in_space(base_mesh, formed, mesh)), mesh.points[:, :2]


def _halvings(faces: float) -> int:
    """Large meshes are laid out coarsely, then subdivided."""
    return max(0, int(np.ceil(np.log(faces / _MOST_LAID_OUT) / np.log(4))))


def _closest_count(make: Callable[[float], Draped], cell: float, wanted: float) -> Draped:
    """`make` gives the mesh for a cell size. Corners, holes and handles put a floor under its count."""
    tries = []
    for attempt in range(_TRIES):
        tries.append(make(cell))
        ratio = len(tries[-1].wedges) / wanted
        is_at_floor = attempt and ratio > 1.2 and len(tries[-1].wedges) > 0.9 * len(tries[-2].wedges)
        if abs(ratio - 1) < _CLOSE_ENOUGH or is_at_floor:
            break
        # Counts come in whole rows, so later corrections are gentler.
        cell *= np.clip(ratio, 0.3, 3) ** (0.55 / (1 + attempt / 3))
    return min(tries, key=lambda mesh: abs(len(mesh.wedges) - wanted))


def _finished(mesh: Draped, halvings: int, free: Callable[[Draped], np.ndarray]) -> Draped:
    mesh = untangled(relaxed(mesh, free(mesh), steps=6))
    for _ in range(halvings):
        mesh = mesh.subdivided(mesh.wedges)
        if len(mesh.wedges) <= _MOST_RELAXED:
            mesh = relaxed(mesh, free(mesh), steps=3)
        mesh = untangled(mesh)
    return mesh


def _pins(formed: Surface, flat: Surface, cell: float) -> np.ndarray:
    """Vertices to keep where a chart's edge is straight but curls tightly in space, as a small hole's wall does."""
    pins = [np.empty(0, dtype=np.int64)]
    for loop in flat.topology.loops:
        curls = (formed.turns * ~formed.ragged * ~flat.corners)[loop] * (flat.turns[loop] < formed.turns[loop] / 2)
        steps = np.flatnonzero(np.diff(np.cumsum(curls) // _PINNED_TURN)) + 1
        spans = edge_lengths(formed.vertices, np.c_[loop, np.roll(loop, 1)]).cumsum()[steps]
        close = np.diff(spans) < cell
        pins.append(loop[np.r_[steps[:-1][close], steps[1:][close]]])
    return np.concatenate(pins)


def _grid(surface: Surface, step: complex) -> Lattice:
    """Squares with the side `step`, centred on each flat chart so that a rectangle's edges fall near grid lines."""
    coordinates, charts = as_complex(surface.vertices)[surface.faces] / step, surface.topology.components
    for chart in range(charts.max() + 1):
        own = as_pairs(coordinates[charts == chart]).reshape(-1, 2)
        low, high = own.min(axis=0), own.max(axis=0)
        coordinates[charts == chart] -= as_complex((low + high - np.round(high - low)) / 2)
    steps = np.c_[as_pairs(step * np.array([1, 1j])), [0, 0]]
    return Lattice(coordinates, np.broadcast_to(steps, (len(charts), 2, 3)))


def _near_curves(mesh: Draped) -> np.ndarray:
    """(V,) the vertices that may leave a chart's grid."""
    return grown(mesh.tracks >= 0, mesh.faces, _RINGS)


def _in_space(base_mesh: BaseMesh, formed: Surface, mesh: Draped) -> Draped:
    """A mesh of the flat charts on the `formed` surface."""
    manifold, (hosts, weights) = base_mesh.manifold, mesh.surface.walk(mesh.hosts, mesh.points[mesh.sources])
    points = mean_by(mesh.sources, blend(weights, formed.vertices, formed.faces, hosts), len(mesh.points))
    normals = unit(blend(weights, formed.normals, formed.wedges, hosts))
    if len(base_mesh.creases):
        return projected(base_mesh, replace(mesh, points=points, normals=normals))
    measured = base_mesh.guessed(points) == 0
    points[measured] = projection.decode(manifold, manifold.tensor(mesh.points[measured, :2])).cpu().numpy()
    return replace(mesh, points=points, normals=base_mesh.feet(points[mesh.sources], normals)[1])
