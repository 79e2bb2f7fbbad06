"""What makes a seamless quad mesh fit to print: no loose scraps beside it, and no triangles that cross."""

from dataclasses import replace

import numpy as np

from gamla_core.errors import counted
from gamla_core.geometry.base_mesh import BaseMesh
from gamla_core.geometry.quads.draped import Draped
from gamla_core.geometry.quads.untangling import released
from gamla_core.meshes.measures import face_areas
from gamla_core.meshes.topology import Topology
from gamla_core.meshes.uncrossing import uncrossed

# Open components are scraps if together they have less than this share of the area.
_SCRAPS = 0.02
_ALTERNATIONS = 3


def open_components(topology: Topology, on_open_edge: np.ndarray) -> np.ndarray:
    """Whether each component has one of those vertices."""
    return np.bincount(topology.components, on_open_edge[topology.faces].any(axis=1)) > 0


def with_spans_clear(base_mesh: BaseMesh) -> BaseMesh:
    """A span that passes through measured surface is moved before quads are laid, while that takes few steps."""
    guessed = np.arange(len(base_mesh.values)) >= base_mesh.measured
    return replace(base_mesh, values=uncrossed(base_mesh.values, base_mesh.faces, guessed, only_guessed=True))


def printable(base_mesh: BaseMesh, mesh: Draped, *, for_print: bool) -> tuple[Draped, tuple[str, ...]]:
    """The mesh, and a note on what was left out of it. `for_print`, a folded quad is a lesser evil than a crossing."""
    is_open = open_components(mesh.topology, mesh.topology.on_boundary)
    scraps, areas, notes = is_open[mesh.topology.components], face_areas(mesh.points, mesh.faces), []
    if 0 < (share := areas[scraps].sum() / areas.sum()) < _SCRAPS:
        mesh = replace(mesh, wedges=mesh.wedges[~scraps]).compacted()[0]
        notes.append(f"Left out {counted(int(is_open.sum()), 'loose scrap')} with no volume: {share:.2%} of the area.")
    # Parting triangles can fold a quad, and opening that can cross them again.
    for _ in range(_ALTERNATIONS):
        points = uncrossed(mesh.points, mesh.faces, base_mesh.on_spans(mesh.points))
        mesh = released(replace(mesh, points=points))
        if np.array_equal(mesh.points, points):
            break
    return replace(mesh, points=points) if for_print else mesh, tuple(notes)
