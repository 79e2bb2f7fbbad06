"""From a lattice on a surface to quads, by steps that can change neither its topology nor its feature curves."""

from dataclasses import dataclass, replace

import numpy as np

from gamla_core.geometry.quads.decimation import Decimation
from gamla_core.geometry.quads.draped import Draped
from gamla_core.geometry.quads.pairing import polygons
from gamla_core.geometry.quads.surface import Surface
from gamla_core.meshes.editing import next_to_halve
from gamla_core.meshes.measures import as_pairs, dot, unit
from gamla_core.meshes.topology import component_labels, mean_by

_LONGEST_SIDE = 0.95


@dataclass(frozen=True, eq=False)
class Lattice:
    """coordinates: (F, 3) complex, of each face's corners; whole at lattice points.
    steps: (F, 2, 3) the way in space from a lattice point to the next, along each coordinate.
    """

    coordinates: np.ndarray
    steps: np.ndarray


def extract_quads(surface: Surface, lattice: Lattice) -> Draped:
    """Keep one vertex for each lattice point, join the triangles left into polygons, and split those into quads."""
    mesh, lattice = _refined(Draped.of(surface), lattice)
    nearest = np.round(lattice.coordinates)
    offsets = as_pairs(nearest - lattice.coordinates)
    vertices, size = mesh.faces.ravel(), len(mesh.points)
    targets = mesh.points + mean_by(vertices, (offsets @ lattice.steps).reshape(-1, 3), size)
    remoteness = mean_by(vertices, dot(offsets, offsets).ravel(), size)
    coincide = mesh.topology.sides[(nearest == np.roll(nearest, -1, axis=1)).ravel()]
    coarse = Decimation(mesh, _metrics(mesh, lattice), targets, _surplus(mesh, coincide, remoteness)).run()
    return coarse.mesh.subdivided(*polygons(coarse.mesh, coarse.angles())).compacted()[0]


def _refined(mesh: Draped, lattice: Lattice) -> tuple[Draped, Lattice]:
    """Halve the edges that could pass over a lattice point, each when it is the longest of both its faces."""
    coordinates, steps = lattice.coordinates, lattice.steps
    while True:
        topology, spans = mesh.topology, (np.roll(coordinates, -1, axis=1) - coordinates).ravel()
        lengths = np.zeros(len(topology.edges))
        np.maximum.at(lengths, topology.side_edge, np.maximum(np.abs(spans.real), np.abs(spans.imag)))
        sides = np.flatnonzero(next_to_halve(topology, lengths, _LONGEST_SIDE)[topology.side_edge])
        if not len(sides):
            return mesh, Lattice(coordinates, steps)
        corners = np.stack([topology.next_corner(sides, count) for count in range(3)], axis=1)
        mesh, middles = mesh.with_middles(mesh.wedges.ravel()[corners[:, :2]])
        mesh = replace(mesh, wedges=_halved(mesh.wedges, corners, middles))
        coordinates = _halved(coordinates, corners, coordinates.ravel()[corners[:, :2]].mean(axis=1))
        steps = np.r_[steps, steps[sides // 3]]


def _halved(at_corners: np.ndarray, corners: np.ndarray, at_middles: np.ndarray) -> np.ndarray:
    """A face keeps the first half of its split side, and a new face takes the second."""
    values = at_corners.flatten()
    added = np.c_[at_middles, values[corners[:, 1:]]]
    values[corners[:, 1]] = at_middles
    return np.r_[values.reshape(-1, 3), added]


def _metrics(mesh: Draped, lattice: Lattice) -> np.ndarray:
    """(W, 3, 3) tensors that measure lengths in cells."""
    squares = dot(lattice.steps, lattice.steps)[..., None]
    normals = unit(np.cross(lattice.steps[:, 0], lattice.steps[:, 1])) / np.sqrt(squares.min(axis=1))
    axes = np.concatenate([lattice.steps / squares, normals[:, None]], axis=1)
    tensors = np.repeat((axes.mT @ axes).reshape(-1, 9), 3, axis=0)
    return mean_by(mesh.wedges.ravel(), tensors, len(mesh.sources)).reshape(-1, 3, 3)


def _surplus(mesh: Draped, coincide: np.ndarray, remoteness: np.ndarray) -> np.ndarray:
    """(V,) all but the best vertex at each lattice point. Each feature curve that passes there keeps one of its own."""
    on_curve, size = mesh.tracks >= 0, len(mesh.points)
    order = np.lexsort((remoteness, ~on_curve, ~mesh.pinned))

    def outranked(links: np.ndarray) -> np.ndarray:
        beaten = np.ones(size, dtype=bool)
        beaten[order[np.unique(component_labels(links, size)[order], return_index=True)[1]]] = False
        return beaten

    along = coincide[mesh.feature_numbers(coincide) >= 0]
    return np.where(on_curve, outranked(along), outranked(coincide)) & ~mesh.pinned
