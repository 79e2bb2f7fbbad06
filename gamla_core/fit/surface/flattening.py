"""Lay a mesh flat with the least stretch. Chart coordinates w are complex numbers here."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.spatial import cKDTree

from gamla_core.meshes.measures import (
    area_vectors,
    as_complex,
    as_pairs,
    edge_lengths,
    face_areas,
    laid_flat,
    length,
    tangent_frames,
    unit,
)
from gamla_core.meshes.topology import Assembly, Topology, laplacian
from gamla_core.numerics.sparse_solvers import factorize

# Shear costs this many times what a change of size does, which keeps grid cells square.
_SHEAR_WEIGHT = 2.0
_RIGID_STEPS = 12
_CONVERGED = 2e-3
_PLANAR = 1 - 1e-5
_UNFOLD_ROUNDS = 4
_FEW_FOLDS = 0.02
_EVENING_ROUNDS = 12
_SLIM_STEPS = 15
_UNTANGLING_ROUNDS = 8
_SQUASHED, _MOST_SQUASHED = 0.15, 0.1


@dataclass(frozen=True, eq=False)
class Flattener:
    """For one connected, consistently wound mesh with a boundary."""

    vertices: np.ndarray
    topology: Topology

    @cached_property
    def areas(self) -> np.ndarray:
        return np.maximum(face_areas(self.vertices, self.topology.faces), 1e-14)

    @cached_property
    def _slopes(self) -> np.ndarray:
        """(F, 3) the derivative of each corner's weight by the conjugate of the face's own complex coordinate."""
        corners = laid_flat(self.vertices, self.topology.faces)
        return 1j * (np.roll(corners, 1, axis=1) - np.roll(corners, -1, axis=1)) / (4 * self.areas[:, None])

    @cached_property
    def _shear(self) -> sparse.csr_array:
        return self._by_face(self._slopes)

    @cached_property
    def _turn(self) -> sparse.csr_array:
        return self._by_face(self._slopes.conj())

    def _by_face(self, entries: np.ndarray) -> sparse.csr_array:
        arrays = entries.ravel(), self.topology.faces.ravel(), np.arange(0, entries.size + 1, 3)
        return sparse.csr_array(arrays, shape=(len(entries), len(self.vertices)))

    @cached_property
    def _assembly(self) -> Assembly:
        return Assembly(self.topology.faces, len(self.vertices))

    @cached_property
    def _shear_blocks(self) -> np.ndarray:
        """(F, 3, 3) each face's part of the energy of shear. Its conjugate is that of turning and scaling."""
        return (self._slopes.conj() * self.areas[:, None])[:, :, None] * self._slopes[:, None]

    def scales(self, w: np.ndarray) -> np.ndarray:
        """(F, 2) largest and smallest scale of each face; the second is negative where it is folded."""
        turn, shear = np.abs(self._turn @ w), np.abs(self._shear @ w)
        return np.c_[turn + shear, turn - shear]

    def rigid(self) -> np.ndarray:
        """ARAP by local and global steps (Liu and others, 2008) from a conformal start, stiffening faces that fold."""
        if (w := self._in_own_plane()) is not None:
            return w
        w, stiffness = self._conformal(), np.full(len(self.areas), _SHEAR_WEIGHT)
        pull, blocks = self._by_face(self._slopes * self.areas[:, None]).T, self._shear_blocks
        for _ in range(_UNFOLD_ROUNDS):
            solve = factorize(self._assembly(blocks.conj() + blocks * stiffness[:, None, None], 1e-10))
            turns = self._turn @ w
            for _ in range(_RIGID_STEPS):
                w = solve(pull @ (turns * (1 / (np.abs(turns) + 1e-300))))
                turns, before = self._turn @ w, turns
                if np.abs(turns - before).mean() < _CONVERGED:
                    break
            largest, smallest = self.scales(w).T
            if not 0 < (smallest <= 0).mean() < _FEW_FOLDS:
                break
            stiffness[smallest < 0.3 * largest] *= 8
        return w

    def untangled(self, w: np.ndarray) -> np.ndarray:
        """The same chart, made conformal round the faces that fold or nearly do, over rings that widen as needed."""
        w, faces, stiffness = w.copy(), self.topology.faces, np.ones(len(self.areas))
        is_free = np.zeros(len(w), dtype=bool)
        for _ in range(_UNTANGLING_ROUNDS):
            largest, smallest = self.scales(w).T
            if not 0 < (is_squashed := smallest < _SQUASHED * largest).mean() < _MOST_SQUASHED:
                break
            stiffness[is_squashed] *= 3
            is_free[faces[is_squashed]] = True
            touched = np.bincount(faces[is_squashed].ravel(), minlength=len(w)) > 0
            is_free[faces[touched[faces].any(axis=1)]] = True
            energy = self._assembly(self._shear_blocks * stiffness[:, None, None]).tocsr()[is_free]
            w[is_free] -= factorize(energy[:, is_free] + sparse.eye_array(is_free.sum()) * 1e-3)(energy @ w)
        return w

    def _in_own_plane(self) -> np.ndarray | None:
        vectors = area_vectors(self.vertices, self.topology.faces)
        normal = unit(vectors.sum(axis=0))
        first, second = tangent_frames(normal)
        return self.vertices @ (first + 1j * second) if (unit(vectors) @ normal).min() > _PLANAR else None

    def _conformal(self) -> np.ndarray:
        """The least-squares conformal map, LSCM (Lévy and others, 2002), pinned at two far-apart boundary points."""
        boundary = self.topology.boundary[:, 0]
        first = boundary[length(self.vertices[boundary] - self.vertices[boundary[0]]).argmax()]
        second = boundary[length(self.vertices[boundary] - self.vertices[first]).argmax()]
        pins = np.zeros(len(self.vertices))
        pins[[first, second]] = 1
        solve = factorize(self._assembly(self._shear_blocks, pins))
        pins[first] = -1
        return solve(pins.astype(complex))

    def in_disc(self) -> np.ndarray:
        """Tutte's embedding (1963) in a round disc, which cannot fold, reweighted to even out the squeeze."""
        (loop,), edges, size = self.topology.loops, self.topology.edges, len(self.vertices)
        arcs = np.cumsum(edge_lengths(self.vertices, np.c_[np.roll(loop, 1), loop]))
        w = np.zeros(size, dtype=complex)
        w[loop] = np.sqrt(self.areas.sum() / np.pi) * np.exp(2j * np.pi * arcs / arcs[-1])
        inner, lengths = np.flatnonzero(~self.topology.on_boundary), edge_lengths(self.vertices, edges)
        weights = np.ones(len(edges))
        for _ in range(_EVENING_ROUNDS):
            springs = laplacian(edges, size, weights)[inner]
            w[inner] = factorize(springs[:, inner].astype(complex))(-springs[:, loop] @ w[loop])
            weights *= np.clip(edge_lengths(as_pairs(w), edges) / lengths, 0.2, 2) ** 0.7
        return w.conj() if self.scales(w)[:, 1].mean() < 0 else w

    def without_folds(self) -> np.ndarray:
        """libigl's SLIM (Rabinovich and others, 2017) from the disc: no face turns over, but the boundary may cross."""
        import igl

        arrays = self.vertices, self.topology.faces.astype(np.int32), as_pairs(self.in_disc())
        no_pins = np.zeros(0, np.int32), np.zeros((0, 2), order="F")
        state = igl.slim_precompute(
            *map(np.asfortranarray, arrays), igl.MappingEnergyType.SYMMETRIC_DIRICHLET, *no_pins
        )
        return as_complex(igl.slim_solve(state, _SLIM_STEPS))

    def collides(self, w: np.ndarray, clearance: float, kept_clear: bool = True) -> bool:
        """Whether the boundary crosses itself, or distant parts of the surface come within `clearance` in the chart."""
        boundary = self.topology.boundary
        start, span = w[boundary[:, 0]], w[boundary[:, 1]] - w[boundary[:, 0]]
        a, b = cKDTree(as_pairs(start + span / 2)).query_pairs(clearance, output_type="ndarray").T
        if kept_clear and (edge_lengths(self.vertices, np.c_[boundary[a, 0], boundary[b, 0]]) > 3 * clearance).any():
            return True

        turn = (span[a].conj() * span[b]).imag + 1e-300
        on_a, on_b = (((start[b] - start[a]).conj() * span[other]).imag / turn for other in (b, a))
        crossing = (np.abs(on_a - 0.5) < 0.5) & (np.abs(on_b - 0.5) < 0.5)
        crossing &= np.abs(turn) > 1e-6 * np.abs(span[a] * span[b])
        # Boundaries that nearly touch in space too may cross in the chart: one decoder serves both.
        first, second = (
            np.einsum("ck,ckn->cn", np.c_[1 - share, share][crossing], self.vertices[boundary[edge[crossing]]])
            for edge, share in ((a, on_a), (b, on_b))
        )
        return bool((length(first - second) > clearance / (3 if kept_clear else 300)).any())
