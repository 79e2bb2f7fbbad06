"""What makes a seamless quad mesh fit to print: no loose scraps beside it, and no triangles that cross."""

from dataclasses import replace

import numpy as np

from gamla_core.errors import counted
from gamla_core.geometry.base_mesh import BaseMesh
from gamla_core.geometry.quads.draped import Draped
from gamla_core.geometry.quads.untangling import released
from gamla_core.meshes.crossings import crossing_triangles
from gamla_core.meshes.measures import face_areas
from gamla_core.meshes.topology import Topology, touching
from gamla_core.meshes.uncrossing import uncrossed

# Open components are scraps if together they have less than this share of the area.
_SCRAPS = 0.02
_ALTERNATIONS = 3


def open_components(topology: Topology, on_open_edge: np.ndarray) -> np.ndarray:
    """Whether each component has one of those vertices."""
    return np.bincount(topology.components, touching(on_open_edge, topology.faces)) > 0


def with_spans_clear(base_mesh: BaseMesh) -> BaseMesh:
    """A span that passes through measured surface is moved before quads are laid, while that takes few steps."""
    guessed = np.arange(len(base_mesh.values)) >= base_mesh.measured
    return replace(base_mesh, values=uncrossed(base_mesh.values, base_mesh.faces, guessed, only_guessed=True))


def printable(base_mesh: BaseMesh, mesh: Draped, *, for_print: bool) -> tuple[Draped, int]:
    """The mesh, and how many pairs of triangles still cross. `for_print`, a folded quad is the lesser evil."""
    suspects = np.bincount(crossing_triangles(mesh.points, mesh.faces).ravel(), minlength=len(mesh.points)) > 0
    on_spans = base_mesh.on_spans(mesh.points)
    # Parting triangles can fold a quad, and opening that can cross them again.
    for _ in range(_ALTERNATIONS):
        parted = uncrossed(mesh.points, mesh.faces, on_spans, suspects=suspects)
        opened = released(replace(mesh, points=parted)).points
        suspects |= (parted != mesh.points).any(axis=1) | (opened != parted).any(axis=1)
        mesh = replace(mesh, points=opened)
        if np.array_equal(opened, parted):
            break
    mesh = replace(mesh, points=parted) if for_print else mesh
    return mesh, len(crossing_triangles(mesh.points, mesh.faces, suspects))


def without_scraps(mesh: Draped) -> tuple[Draped, tuple[str, ...]]:
    """The mesh, and a note on what was left out of it."""
    topology = Topology(mesh.faces)
    if not len(topology.boundary):
        return mesh, ()
    is_open = open_components(topology, topology.on_boundary)
    scraps, areas = is_open[topology.components], face_areas(mesh.points, mesh.faces)
    if (share := areas[scraps].sum() / areas.sum()) >= _SCRAPS:
        return mesh, ()
    note = f"Left out {counted(int(is_open.sum()), 'loose scrap')} with no volume: {share:.2%} of the area."
    return replace(mesh, wedges=mesh.wedges[~scraps]).compacted()[0], (note,)
