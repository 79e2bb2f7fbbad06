"""Which way quads run over a surface, how long their sides are, and where their corners fall.

Directions are a smoothest cross field (Knöppel et al. 2013). The spacing of the grid lines along each arm is corrected
for curl (after Ray et al. 2006), so that few lines have to end. Positions are a pair of stripe patterns (Knöppel et al.
2015). Feature curves hold the cross, and one stripe. Tangent vectors are complex numbers.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import cg

from gamla_core.geometry.quads.extraction import Lattice
from gamla_core.geometry.quads.surface import Surface
from gamla_core.meshes.measures import dot, length, tangent_frames
from gamla_core.meshes.topology import Topology, sum_by
from gamla_core.numerics.sparse_solvers import factorize

# Weights are per cell of area, so that a mesh looks alike at any resolution.
_ALIGNMENT = 2.0
_CROSS_INERTIA = 0.01
_STRIPE_INERTIA = 0.06
_STRIPE_TOLERANCE = 0.05
_MOST_VERTICES_A_CELL = 30
_CLEAN_HOLD, _RAGGED_HOLD = 4.0, 1.0
_DENSITY_HOLD = 0.002
_EVENNESS = 0.005
_ADAPTIVITY = 6.0
_TIGHTEST = 6.0
_SPARSEST, _DENSEST = 0.42, 5.0
_WIDEST_TURN = 0.9


def wished_density(bends: np.ndarray) -> np.ndarray:
    """Grid lines per cell where the normal turns by `bends` per cell: for an even sag, or if tight an even turn."""
    bends = np.minimum(bends, _TIGHTEST)
    return np.sqrt(1 + _ADAPTIVITY * bends + bends**2)


def _frames(normals: np.ndarray) -> np.ndarray:
    """(N, 3) complex; a dot product with it gives a vector's tangent part."""
    first, second = tangent_frames(normals)
    return first + 1j * second


def _phase(numbers: np.ndarray) -> np.ndarray:
    return (numbers + 1e-30) / np.abs(numbers + 1e-30)


def _following(at_corners: np.ndarray) -> np.ndarray:
    return np.roll(at_corners, -1, axis=1)


@dataclass(frozen=True, eq=False)
class Fields:
    """For a lattice of about `cells` cells. Arrays (F, 3) hold a value for each corner, or the side after it."""

    surface: Surface
    cells: float

    @cached_property
    def _cell(self) -> float:
        return float(np.sqrt(self.surface.areas.sum() / self.cells))

    @cached_property
    def _masses(self) -> np.ndarray:
        """(F,) a corner's share of the area, in cells."""
        return self.surface.areas / (3 * self._cell**2)

    @cached_property
    def _face_frames(self) -> np.ndarray:
        return _frames(self.surface.face_normals)

    @cached_property
    def _spans(self) -> np.ndarray:
        corners = self.surface.vertices[self.surface.faces]
        return dot(_following(corners) - corners, self._face_frames[:, None])

    @cached_property
    def _slopes(self) -> np.ndarray:
        """(F, 3) the gradients of the corners' weights, per cell."""
        return self._cell * dot(self.surface.gradients, self._face_frames[:, None])

    @cached_property
    def _weights(self) -> np.ndarray:
        """(F, 3) cotangent weights, held positive so that thin triangles do no harm."""
        return np.clip(-3 * self._masses[:, None] * (self._slopes * _following(self._slopes).conj()).real, 0.02, 20)

    @cached_property
    def _transport(self) -> np.ndarray:
        """(F, 3) the turn that takes a vector from a wedge's frame to the face's."""
        return _phase(dot(self._face_frames[:, None], _frames(self.surface.normals).conj()[self.surface.wedges]))

    @cached_property
    def _tangents(self) -> np.ndarray:
        """(F, 3) along the feature curve through each corner, if there is just one."""
        surface = self.surface
        return dot((surface.tangents * ~surface.corners[:, None])[surface.faces], self._face_frames[:, None])

    @cached_property
    def _holds(self) -> np.ndarray:
        return np.where(self.surface.ragged, _RAGGED_HOLD, _CLEAN_HOLD)

    @cached_property
    def _turning(self) -> np.ndarray:
        """(F, 3) complex: the gradient of each component of the normal, per cell."""
        return np.einsum("fk,fkn->fn", self._slopes, self.surface.normals[self.surface.wedges])

    def _at_wedges(self, at_corners: np.ndarray) -> np.ndarray:
        wedges = self.surface.wedges
        return sum_by(wedges.ravel(), np.broadcast_to(at_corners, wedges.shape).ravel(), len(self.surface.sources))

    @cached_property
    def _guide(self) -> np.ndarray:
        """(W,) the cross that bends and feature curves ask for, to the fourth power and as long as its weight."""
        surface, back = self.surface, self._transport.conj()
        masses = self._at_wedges(self._masses[:, None])
        # The excess of the strongest bend over the weakest, at twice its angle.
        skew = self._at_wedges((self._masses * dot(self._turning, self._face_frames))[:, None] * back**2) / masses / 2
        on_curve = surface.feature_sides.reshape(-1, 3)
        sides = on_curve * _phase(self._spans) ** 4
        along = np.where(
            surface.corners[surface.faces],
            sides + np.roll(sides, 1, axis=1),
            (on_curve * 1 + np.roll(on_curve, 1, axis=1)) * _phase(self._tangents) ** 4,
        )
        curves = self._at_wedges(along * back**4) * self._holds[surface.sources] / 2
        return _ALIGNMENT * masses * (skew / np.maximum(np.abs(skew), 1)) ** 2 + curves

    @cached_property
    def _crosses(self) -> np.ndarray:
        """(F, 3) an arm of each corner's cross. On a feature curve it is the one along it, on either side."""
        wedges, turns, size = self.surface.wedges, self._transport**4, len(self._guide)
        entries = self._weights * turns * _following(turns).conj()
        carry = sparse.coo_array((entries.ravel(), (_following(wedges).ravel(), wedges.ravel())), shape=(size, size))
        inertia = _CROSS_INERTIA * self._at_wedges(self._masses[:, None])
        degrees = self._at_wedges(self._weights + np.roll(self._weights, 1, axis=1))
        solve = factorize(sparse.diags_array(degrees + np.abs(self._guide) + inertia) - carry - carry.conj().T)
        field = solve(self._guide + 1e-9)
        for _ in range(10):
            field = solve(self._guide + inertia * _phase(field))
        arms = np.exp(1j * np.angle(field) / 4)
        arms *= 1j ** _quarters(self._at_wedges(self._tangents * self._transport.conj()) / arms)
        return arms[wedges] * self._transport

    @cached_property
    def _arms(self) -> np.ndarray:
        """(F,) the first arm of each face's cross."""
        return np.exp(1j * np.angle((self._crosses**4).sum(axis=1)) / 4)

    @cached_property
    def _matching(self) -> np.ndarray:
        """(F, 3) quarter turns from the face's first arm to each corner's."""
        return _quarters(self._crosses / self._arms[:, None])

    @cached_property
    def _unknowns(self) -> np.ndarray:
        """(2, F, 3): for each arm of a face, the number of the same arm of each corner's vertex."""
        return 2 * self.surface.faces + (self._matching + np.arange(2)[:, None, None]) % 2

    @cached_property
    def _bends(self) -> tuple[np.ndarray, np.ndarray]:
        """(2 V,) each: how far the normal or a curve turns per cell along each arm, and the area about it."""
        surface, unknowns = self.surface, self._unknowns.ravel()
        turning = self._turning / self._arms[:, None]
        bends = np.stack([length(turning.real), length(turning.imag)])
        masses = np.bincount(unknowns, np.tile(np.repeat(self._masses, 3), 2))
        bends = np.bincount(unknowns, np.repeat((bends * self._masses).ravel(), 3)) / masses
        bends[::2] = np.maximum(bends[::2], self._cell * surface.curvatures * ~surface.ragged)
        return bends, masses

    @cached_property
    def _densities(self) -> np.ndarray:
        """(2, F, 3) grid lines per cell along each arm of a face, up to a common factor.

        Where lines fan out their density must fall along them, or some must end. Across them it can follow bends.
        """
        slopes, count = self._slopes / self._arms[:, None], len(self._arms)
        leans = np.angle(self._crosses / self._arms[:, None] / 1j**self._matching)
        is_regular = np.abs(leans - _following(leans)).max(axis=1) < np.pi / 4
        conformal = 1j * dot(slopes, leans) * is_regular
        bends, masses = self._bends
        wishes = wished_density(bends)
        holds = _DENSITY_HOLD * masses * wishes**2
        system, right = sparse.diags_array(holds), holds * np.log(wishes)
        for arm, part in np.ndindex(2, 2):
            take = np.imag if part else np.real
            entries = take(slopes).ravel(), self._unknowns[arm].ravel(), 3 * np.arange(count + 1)
            slope = sparse.csr_array(entries, shape=(count, len(holds)))
            weighted = slope.T * (3 * self._masses * (_EVENNESS if arm == part else 1))
            system, right = system + weighted @ slope, right + weighted @ take(conformal)
        densities = np.exp(factorize(system)(right))
        densities /= np.sqrt(np.average(densities[::2] * densities[1::2], weights=masses[::2]))
        # A tight spot gets the lines that it needs, even though they must end beside it.
        return np.clip(np.maximum(densities, bends / _WIDEST_TURN), _SPARSEST, _DENSEST)[self._unknowns]

    def _advances(self, cell: float) -> np.ndarray:
        """(F, 3) how many lines of each family a side crosses."""
        spans, densities = self._spans / self._arms[:, None], (self._densities + np.roll(self._densities, -1, 2)) / 2
        return (spans.real * densities[0] + 1j * spans.imag * densities[1]) / cell

    def cell(self) -> float:
        """The size at which the lattice has the cells wanted. A strip between creases takes a row, however narrow."""
        regions = Topology(self.surface.wedges).components
        areas = np.bincount(regions, self.surface.areas * self._densities.mean(axis=2).prod(axis=0))
        rows = np.bincount(np.repeat(regions, 3), np.abs(self._advances(1)).ravel() * self.surface.feature_sides) / 2
        sizes = self._cell * np.geomspace(0.5, 8, 200)
        counts = [np.maximum(areas / size**2, rows / size).sum() for size in sizes]
        return float(np.interp(-self.cells, np.negative(counts), sizes))

    def lattice(self, cell: float) -> Lattice:
        advances = self._advances(cell)
        phases = self._stripes(advances)[self.surface.faces] * 1j**self._matching
        reached = phases[:, :1] + np.c_[np.zeros(len(phases)), advances[:, 0], -advances[:, 2]]
        axes = self._arms[:, None] * [1, 1j] * cell / self._densities.mean(axis=2).T
        return Lattice(phases + np.round(reached - phases), (axes[..., None] * self._face_frames.conj()[:, None]).real)

    def _stripes(self, advances: np.ndarray) -> np.ndarray:
        """(V,) complex: each vertex's place in its lattice cell, from -1/2 to 1/2 along both arms of its cross."""
        surface, weights = self.surface, self._weights.ravel()
        (start, end), size = surface.topology.sides.T, len(surface.vertices)
        advances, quarters = (
            (advances / 1j**self._matching).ravel(),
            (_following(self._matching) - self._matching).ravel(),
        )
        # A grid line runs along each feature curve, and two cross at a corner: those waves are held at phase zero.
        on_curve = np.bincount(surface.segments.ravel(), minlength=size) > 0
        held = (self._holds[:, None] * np.c_[surface.corners, on_curve]).ravel()
        inertia = np.repeat(_STRIPE_INERTIA * np.bincount(start, np.repeat(self._masses, 3)), 2)
        degrees = np.repeat(np.bincount(start, weights) + np.bincount(end, weights), 2)
        # The system is scaled to a unit diagonal (Jacobi's preconditioner).
        scales, rows, columns, entries = (degrees + inertia + held) ** -0.5, [], [], []
        # Each arm has a wave, stored as (cos, sin). A quarter turn swaps the arms, and a reversed arm conjugates.
        for arm, step in enumerate((advances.real, advances.imag)):
            source, target = 2 * start + arm, 2 * end + (arm + quarters) % 2
            sense, sizes = np.where((arm - quarters) % 4 < 2, 1, -1), weights * scales[source] * scales[target]
            cos, sin = (sizes * part((2 * np.pi * step).astype("f4")) for part in (np.cos, np.sin))
            rows += [2 * target, 2 * target, 2 * target + 1, 2 * target + 1]
            columns += [2 * source, 2 * source + 1] * 2
            entries += [cos, -sin, sense * sin, sense * cos]
        places = np.concatenate(rows, dtype="i4"), np.concatenate(columns, dtype="i4")
        carry = sparse.csr_array((np.concatenate(entries, dtype="f4"), places), shape=(4 * size,) * 2)
        system = sparse.eye_array(4 * size, dtype="f4", format="csr") - carry - carry.T
        waves, solution = np.exp(2j * np.pi * np.random.default_rng(0).random(2 * size)) * 1e-3, None
        # Unless cells are very large, inertia keeps the system well conditioned, and conjugate gradients are quicker.
        solve = factorize(system) if size > _MOST_VERTICES_A_CELL * self.cells else None
        for _ in range(10):
            pull = scales * inertia * waves
            right = (pull + scales * held).astype(np.complex64).view(np.float32)
            tolerance = _STRIPE_TOLERANCE * np.linalg.norm(pull)
            solution = solve(right) if solve else cg(system, right, solution, rtol=0, atol=tolerance)[0]
            waves = _phase(solution.view(np.complex64))
        return (np.angle(waves).astype(float) / (2 * np.pi)).view(complex)


def _quarters(turns: np.ndarray) -> np.ndarray:
    return np.round(np.angle(turns) / (np.pi / 2)).astype(int)
