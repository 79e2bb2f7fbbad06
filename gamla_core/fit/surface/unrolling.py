"""One chart for a tube: the first coordinate is the chainage, and the second the girth. Coordinates are complex."""

from typing import NamedTuple

import numpy as np

from gamla_core.fit.surface.flattening import Flattener
from gamla_core.meshes.measures import as_pairs, signed_areas
from gamla_core.meshes.topology import Topology, mean_by
from gamla_core.meshes.tubes import Tube

_TURN = 2 * np.pi


class Unrolled(NamedTuple):
    """The mesh opened along its seam. `sources` gives each vertex's original."""

    sources: np.ndarray
    vertices: np.ndarray
    topology: Topology
    flat: np.ndarray


def unroll(tube: Tube, vertices: np.ndarray, topology: Topology, seam: float, is_fixed: np.ndarray) -> Unrolled:
    """A closed tube is cut at `seam` degrees. The nearest vertices slide onto the cut, unless they are fixed."""
    start = np.radians(seam) if tube.opening is None else tube.opening
    vertices = _slid_onto_seam(vertices, topology, _angles(tube, vertices, start - np.pi) - start, is_fixed)
    chainages, offsets = tube.line.locate(vertices)
    # A face lies on the side of the seam that its centre does, and its corners go with it.
    middles = _angles(tube, vertices[topology.faces].mean(axis=1), start)[:, None]
    angles = middles + np.angle(offsets[topology.faces] * np.exp(-1j * middles))
    first, second = topology.joined_faces.T
    sources, faces = topology.split(np.abs(middles[first] - middles[second])[:, 0] > np.pi)
    angles = mean_by(faces.ravel(), angles.ravel(), len(sources))
    flat = chainages[sources] + 1j * tube.girth(chainages[sources], angles, start)
    flat = flat if signed_areas(as_pairs(flat), faces).sum() > 0 else flat.conj()
    opened = Topology(faces)
    return Unrolled(sources, vertices[sources], opened, Flattener(vertices[sources], opened).untangled(flat))


def _angles(tube: Tube, points: np.ndarray, start: float) -> np.ndarray:
    """Within a turn after `start`."""
    return start + (np.angle(tube.line.locate(points)[1]) - start) % _TURN


def _slid_onto_seam(vertices: np.ndarray, topology: Topology, angles: np.ndarray, is_fixed: np.ndarray) -> np.ndarray:
    """The nearer end of each edge that crosses angle zero moves along it, to where it does."""
    edges, ends = topology.edges, angles[topology.edges]
    crossing = (ends.prod(axis=1) < 0) & (np.abs(ends).max(axis=1) < np.pi / 2)
    near, far = np.take_along_axis(edges[crossing], np.abs(ends[crossing]).argsort(axis=1), axis=1).T
    is_free = ~is_fixed[near] & (topology.on_boundary[far] | ~topology.on_boundary[near])
    near, far = near[is_free], far[is_free]
    moves = (vertices[far] - vertices[near]) * (angles[near] / (angles[near] - angles[far]))[:, None]
    shortest_last = np.argsort(-np.linalg.norm(moves, axis=1))
    moved = vertices.copy()
    moved[near[shortest_last]] = (vertices[near] + moves)[shortest_last]
    return moved
