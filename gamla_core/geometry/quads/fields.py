"""Which way quads run over a triangle mesh, how large they are, and where their corners fall.

Directions are a smoothest cross field (Knöppel et al. 2013), and positions a pair of stripe patterns along it (Knöppel
et al. 2015). Both are linear solves with unit-length steps between them. Tangent vectors are complex numbers.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from gamla_core.meshes.measures import (
    cotangent_weights,
    dot,
    length,
    tangent_frames,
    unit,
    vertex_areas,
    vertex_normals,
)
from gamla_core.meshes.topology import Topology, laplacian, neighbour_mean, sum_by
from gamla_core.numerics.sparse_solvers import factorize

# Weights are per cell of area, so that a mesh looks alike at any resolution.
_ALIGNMENT = 6.0
_BOUNDARY_ALIGNMENT = 1.0
_CROSS_INERTIA = 0.01
_SIZE_STIFFNESS = 0.1
_STRIPE_INERTIA = 0.02
_ADAPTIVITY = 0.5
_SIZE_RANGE = (0.6, 1.4)


@dataclass(frozen=True, eq=False)
class Lattice:
    """For each vertex its nearest lattice point, in space; for each edge whether both ends have the same one."""

    points: np.ndarray
    coincide: np.ndarray
    closeness: np.ndarray


@dataclass(frozen=True, eq=False)
class Fields:
    vertices: np.ndarray
    topology: Topology
    cell: float

    @cached_property
    def _normals(self) -> np.ndarray:
        return vertex_normals(self.vertices, self.topology.faces)

    @cached_property
    def _frames(self) -> np.ndarray:
        """(V, 3) complex; a dot product with it gives a vector's tangent part."""
        first, second = tangent_frames(self._normals)
        return first + 1j * second

    @cached_property
    def _spans(self) -> tuple[np.ndarray, np.ndarray]:
        """Each edge at its true length, in the plane of its start and in that of its end."""
        start, end = self.topology.edges.T
        span = self.vertices[end] - self.vertices[start]
        here, there = (length(span) * np.exp(1j * np.angle(dot(span, self._frames[side]))) for side in (start, end))
        return here, there

    @cached_property
    def _weights(self) -> np.ndarray:
        return cotangent_weights(self.vertices, self.topology)

    @cached_property
    def _masses(self) -> np.ndarray:
        return vertex_areas(self.vertices, self.topology.faces) / self.cell**2

    @cached_property
    def _degrees(self) -> np.ndarray:
        return self._at_ends(self._weights, self._weights)

    def _at_ends(self, at_start: np.ndarray, at_end: np.ndarray) -> np.ndarray:
        return sum_by(self.topology.edges.T.ravel(), np.r_[at_start, at_end], len(self.vertices))

    @cached_property
    def _bending(self) -> tuple[np.ndarray, np.ndarray]:
        """Per cell: the excess of the strongest bend over the weakest (at twice its angle), and the total bend."""
        start, end = self.topology.edges.T
        here, there = self._spans
        turn = self._normals[end] - self._normals[start]
        skew = self._at_ends(dot(turn, self._frames[start]) * here, dot(turn, self._frames[end]) * there)
        squares = self._at_ends(np.abs(here) ** 2, np.abs(here) ** 2)
        total = np.sqrt(2 * self._at_ends(dot(turn, turn), dot(turn, turn)) / squares)
        return self.cell * skew / squares, self.cell * total

    @cached_property
    def _boundary_directions(self) -> np.ndarray:
        """(V,) along the boundary, smoothed to the scale of a cell and shorter where it is ragged; zero off it."""
        boundary, size = self.topology.boundary, len(self.vertices)
        along = (
            sum_by(boundary.ravel(), np.repeat(unit(np.diff(self.vertices[boundary], axis=1)[:, 0]), 2, axis=0), size)
            / 2
        )
        average = neighbour_mean(boundary, size, own_weight=1)
        return dot(average @ (average @ along), self._frames)

    @cached_property
    def _crosses(self) -> np.ndarray:
        """(V,) one of the four directions of each vertex's cross."""
        here, there = self._spans
        start, end = self.topology.edges.T
        size = len(self.vertices)
        carry = sparse.coo_array((self._weights * (there / here) ** 4, (end, start)), shape=(size, size))
        skew = self._bending[0]
        guide = _ALIGNMENT * self._masses * skew**2 + _BOUNDARY_ALIGNMENT * self._boundary_directions**4
        inertia = _CROSS_INERTIA * self._masses
        solve = factorize(sparse.diags_array(self._degrees + np.abs(guide) + inertia) - carry - carry.conj().T)
        field = solve(guide + 1e-9)
        for _ in range(12):
            field = solve(guide + inertia * np.exp(1j * np.angle(field)))
        return np.exp(1j * np.angle(field) / 4)

    @cached_property
    def _matching(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Per edge: its span in the start's cross, the quarter turns to the end's cross, and the angle left over."""
        start, end = self.topology.edges.T
        here, there = self._spans[0] / self._crosses[start], self._spans[1] / self._crosses[end]
        turn = np.angle(here / there)
        quarters = np.round(turn / (np.pi / 2)).astype(int)
        rest = turn - quarters * np.pi / 2
        return here * np.exp(-0.5j * rest), quarters % 4, rest

    @cached_property
    def sizes(self) -> np.ndarray:
        """(V,) in cells. Where grid lines fan out cells grow, as in a conformal map, and at tight bends they shrink."""
        start, end = self.topology.edges.T
        here, there = self._spans
        rest, squares = self._matching[2], self._at_ends(np.abs(here) ** 2, np.abs(here) ** 2)
        slope = 2 * self._at_ends(rest * here, rest * there) / squares
        rise = ((-1j * slope[start] * here.conj()).real + (-1j * slope[end] * there.conj()).real) / 2
        holding = _SIZE_STIFFNESS * self._masses
        system = laplacian(self.topology.edges, len(holding), self._weights) + sparse.diags_array(holding)
        wish = -_ADAPTIVITY * np.log(0.15 + self._bending[1])
        sizes = np.exp(factorize(system)(self._at_ends(-self._weights * rise, self._weights * rise) + holding * wish))
        for _ in range(3):
            sizes = np.clip(sizes * np.sqrt(np.average(sizes**-2, weights=self._masses)), *_SIZE_RANGE)
        return sizes

    def lattice(self, cell: float) -> Lattice:
        """`cell` may differ a little from the fields' own, to correct the count."""
        start, end = self.topology.edges.T
        sizes = self.sizes * cell
        span, quarters, _ = self._matching
        advance = span * (1 / sizes[start] + 1 / sizes[end]) / 2
        phases = self._stripes(advance, quarters)
        jump = phases[start] + advance - phases[end] * 1j**quarters
        points = self.vertices - sizes[:, None] * ((phases * self._crosses)[:, None] * self._frames.conj()).real
        return Lattice(points, np.maximum(np.abs(jump.real), np.abs(jump.imag)) < 0.5, np.abs(phases))

    def _stripes(self, advance: np.ndarray, quarters: np.ndarray) -> np.ndarray:
        """(V,) complex: each vertex's place in its lattice cell, from -1/2 to 1/2 along both arms of its cross."""
        start, end = self.topology.edges.T
        size, rows, columns, entries = len(self.vertices), [], [], []
        # Each arm has a wave, stored as (cos, sin). A quarter turn swaps the arms, and a reversed arm conjugates.
        for arm, step in enumerate((advance.real, advance.imag)):
            other, sense = (arm + quarters) % 2, np.where((arm - quarters) % 4 < 2, 1, -1)
            cos, sin = self._weights * np.cos(2 * np.pi * step), self._weights * np.sin(2 * np.pi * step)
            for row, column, entry in ((0, 0, cos), (0, 1, -sin), (1, 0, sense * sin), (1, 1, sense * cos)):
                rows.append(4 * end + 2 * other + row)
                columns.append(4 * start + 2 * arm + column)
                entries.append(entry)
        carry = sparse.coo_array(
            (np.concatenate(entries), (np.concatenate(rows), np.concatenate(columns))), shape=(4 * size,) * 2
        )
        # A grid line should run along the boundary: the wave across it is held at phase zero.
        along = self._boundary_directions / self._crosses
        held = _BOUNDARY_ALIGNMENT * np.maximum(np.c_[-(along**2).real, (along**2).real], 0) ** 4
        inertia = np.repeat(_STRIPE_INERTIA * self._masses, 2)
        diagonal = np.repeat(np.repeat(self._degrees, 2) + inertia + held.ravel(), 2)
        solve = factorize((sparse.diags_array(diagonal) - carry - carry.T).astype(np.float32))
        waves = np.exp(2j * np.pi * np.random.default_rng(0).random(2 * size)) * 1e-3
        for _ in range(14):
            waves = solve((inertia * waves + held.ravel()).astype(np.complex64).view(np.float32)).view(np.complex64)
            waves /= np.abs(waves) + 1e-30
        return (np.angle(waves).astype(float) / (2 * np.pi)).view(complex)
