"""Thin a triangle mesh down to its lattice points, by half-edge collapses and flips that never fold it.

Each pass changes an independent set of vertices or edges, all at once.
"""

from dataclasses import dataclass, replace

import numpy as np

from gamla_core.geometry.quads.draped import Draped
from gamla_core.meshes.measures import dot, length, unit
from gamla_core.meshes.topology import edge_keys

_LEAST_FACING = 0.4
_THINNEST = 0.01
_SHARPEST_TURN = np.radians(52)
_SHORTEST_EDGE = 0.45
_MOST_PASSES = 30
_STAGES = 3


@dataclass(eq=False)
class Decimation:
    """metrics: (W, 3, 3) measure lengths in cells. targets: (V, 3) lattice points. surplus: (V,) vertices to remove."""

    mesh: Draped
    metrics: np.ndarray
    targets: np.ndarray
    surplus: np.ndarray

    def run(self) -> "Decimation":
        random = np.random.default_rng(0)
        for stage in range(_STAGES + 1):
            waiting = self.surplus.copy()
            for _ in range(_MOST_PASSES):
                if not waiting.any():
                    break
                chosen = _independent(waiting, self.mesh.topology.edges, random)
                self._collapse(chosen)
                waiting &= ~chosen
            self.mesh, vertices, wedges = self.mesh.compacted()
            self.metrics, self.targets, self.surplus = (
                self.metrics[wedges],
                self.targets[vertices],
                self.surplus[vertices],
            )
            self._flip()
            if stage < _STAGES:
                self._advance()
                self._flip()
                self._mark_crowded()
        return self

    def _lengths(self, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """Between wedges, in cells."""
        places = self.mesh.points[self.mesh.sources]
        spans = places[ends] - places[starts]
        stretched = np.einsum("...ij,...j->...i", self.metrics[starts] + self.metrics[ends], spans)
        return np.sqrt(np.maximum(dot(spans, stretched) / 2, 1e-24))

    def angles(self) -> np.ndarray:
        """(F, 3) as they are in the lattice."""
        after = self._lengths(self.mesh.wedges, np.roll(self.mesh.wedges, -1, axis=1))
        before, opposite = np.roll(after, 1, axis=1), np.roll(after, -1, axis=1)
        return np.arccos(np.clip((after**2 + before**2 - opposite**2) / (2 * after * before), -1, 1))

    def _collapse(self, chosen: np.ndarray) -> None:
        """Merge each chosen vertex into its best neighbour, if any will do."""
        mesh, topology, size = self.mesh, self.mesh.topology, len(self.mesh.points)
        spokes = np.r_[topology.edges, topology.edges[:, ::-1]]
        spokes = spokes[chosen[spokes[:, 0]]]
        on_curve = mesh.feature_numbers(spokes) >= 0
        drop, keep = spokes[on_curve | (mesh.tracks[spokes[:, 0]] < 0)].T
        option, corner = _matches(drop, mesh.faces.ravel())
        triangles = mesh.wedges.ravel()[np.stack([topology.next_corner(corner, count) for count in range(3)], axis=1)]
        reaches = mesh.sources[triangles] == keep[option, None]
        vanishes = reaches.any(axis=1)
        # On a crease, each of the two wedges goes to the kept vertex's wedge on its own side.
        some_wedge = np.empty(size, dtype=np.int64)
        some_wedge[mesh.sources] = np.arange(len(mesh.sources))
        slot = 2 * option + (triangles[:, 0] != some_wedge[drop[option]])
        heirs = np.zeros(2 * len(drop), dtype=np.int64)
        heirs[slot[vanishes]] = triangles[reaches]
        before, after = np.ones((2, len(drop)))
        np.minimum.at(
            before,
            option,
            soundness(mesh, mesh.wedges[(star := chosen[mesh.faces].any(axis=1))])[np.cumsum(star)[corner // 3] - 1],
        )
        np.minimum.at(after, option[~vanishes], soundness(mesh, np.c_[heirs[slot], triangles[:, 1:]][~vanishes]))

        # The link condition (Dey et al. 1999): the ends share no neighbour but the tips of the faces that vanish.
        ring, spoke = _matches(drop, spokes[:, 0])
        made = np.c_[keep[ring], spokes[spoke, 1]]
        exists = _contains(edge_keys(topology.edges), edge_keys(made))
        allowed = np.bincount(ring, exists, len(drop)) == np.bincount(option, vanishes, len(drop))
        allowed &= after >= np.clip(before, -1, _THINNEST)
        onward = on_curve[spoke] & (made[:, 0] != made[:, 1])
        allowed[ring[onward]] &= self._may_shorten(drop[ring[onward]], made[onward])

        costs = self._lengths(some_wedge[drop], heirs[2 * np.arange(len(drop))]) / np.sqrt(np.maximum(after, 1e-9))
        best = np.flatnonzero(allowed)
        best = best[np.argsort(costs[best], kind="stable")]
        taken = np.zeros(len(drop), dtype=bool)
        taken[best[np.unique(drop[best], return_index=True)[1]]] = True
        # No edge may be made twice.
        fresh = np.flatnonzero(taken[ring] & (~exists | onward) & (made[:, 0] != made[:, 1]))
        taken[ring[np.delete(fresh, np.unique(edge_keys(made[fresh]), return_index=True)[1])]] = False

        wedges, owners = mesh.wedges.flatten(), np.arange(size)
        wedges[corner[taken[option]]], owners[drop[taken]] = heirs[slot[taken[option]]], keep[taken]
        features = owners[mesh.features]
        lasting = features[:, 0] != features[:, 1]
        self.mesh = replace(
            mesh,
            wedges=np.delete(wedges.reshape(-1, 3), corner[taken[option] & vanishes] // 3, axis=0),
            features=features[lasting],
            feature_tracks=mesh.feature_tracks[lasting],
        )

    def _may_shorten(self, vertices: np.ndarray, chords: np.ndarray) -> np.ndarray:
        """Whether a feature curve may pass straight between the `chords`' ends, without the vertex between them."""
        mesh = self.mesh
        start, middle, end = mesh.points[[chords[:, 0], vertices, chords[:, 1]]]
        ragged = mesh.surface.ragged[mesh.surface.segments[mesh.tracks[vertices], 0]]
        is_gentle = dot(unit(middle - start), unit(end - middle)) > np.cos(_SHARPEST_TURN * (1 + ragged))
        return is_gentle & (mesh.feature_numbers(chords) < 0)

    def _flip(self) -> None:
        """To a Delaunay triangulation in the lattice's metric, with the feature edges kept."""
        for _ in range(_MOST_PASSES // 3):
            mesh, topology, angles = self.mesh, self.mesh.topology, self.angles()
            on_curve = mesh.feature_numbers(topology.sides) >= 0
            # Two edges of one smooth curve will open out to a straight angle.
            ears = on_curve.reshape(-1, 3) & np.roll(on_curve.reshape(-1, 3), 1, axis=1) & ~mesh.pinned[mesh.faces]
            angles[ears] = np.pi
            joins = topology.joins[~on_curve[topology.joins[:, 0]]]
            excess = angles.ravel()[topology.next_corner(joins, 2)].sum(axis=1) - np.pi
            joins = joins[excess > 0.1][np.argsort(-excess[excess > 0.1], kind="stable")]
            (start, end), (left, right) = (
                mesh.wedges.ravel()[topology.next_corner(joins, count)].T for count in (0, 2)
            )
            pairs, halves = joins // 3, np.stack([np.c_[start, right, left], np.c_[end, left, right]], axis=1)
            keys = edge_keys(mesh.sources[np.c_[left, right]])
            allowed = ~_contains(edge_keys(topology.edges), keys) & (mesh.sources[left] != mesh.sources[right])
            before, after = (soundness(mesh, both).min(axis=1) for both in (mesh.wedges[pairs], halves))
            allowed &= after >= np.minimum(before, _THINNEST)
            crowded = np.bincount(mesh.wedges.ravel())[np.c_[start, end]] <= 2
            allowed &= ~(crowded & ~mesh.pinned[mesh.sources[np.c_[start, end]]]).any(axis=1)
            chosen = np.flatnonzero(allowed)
            # No face may flip twice in a pass, and no edge be made twice.
            claims = np.c_[pairs[chosen], len(mesh.wedges) + keys[chosen]]
            _, earliest, claim = np.unique(claims, return_index=True, return_inverse=True)
            chosen = chosen[(earliest[claim.reshape(-1, 3)] // 3 == np.arange(len(chosen))[:, None]).all(axis=1)]
            if not len(chosen):
                break
            wedges = mesh.wedges.copy()
            wedges[pairs[chosen]] = halves[chosen]
            self.mesh = replace(mesh, wedges=wedges)

    def _advance(self) -> None:
        """Move the vertices to their lattice points, or as far as folds no face."""
        mesh = self.mesh
        least, shares = np.minimum(soundness(mesh, mesh.wedges), _THINNEST), np.where(self.surplus, 0.0, 1.0)
        while True:
            self.mesh = mesh.moved(mesh.points + shares[:, None] * (self.targets - mesh.points))
            folded = mesh.faces[soundness(self.mesh, mesh.wedges) < least]
            if not shares[folded].any():
                return
            shares[folded] = np.where(shares[folded] > 0.5, 0.5, 0)

    def _mark_crowded(self) -> None:
        """Of two vertices that have come to one lattice point, the one with more freedom is surplus."""
        mesh = self.mesh
        sides = np.stack([mesh.wedges.ravel(), np.roll(mesh.wedges, -1, axis=1).ravel()])
        edges = mesh.sources[sides.T[self._lengths(*sides) < _SHORTEST_EDGE]]
        edges = edges[~self.surplus[edges].any(axis=1)]
        rank = ((mesh.tracks >= 0) * 1 + mesh.pinned) * len(mesh.points) + np.arange(len(mesh.points))
        weaker = edges[np.arange(len(edges)), rank[edges].argmin(axis=1)]
        self.surplus[weaker[(mesh.tracks[weaker] < 0) | (mesh.feature_numbers(edges) >= 0)]] = True
        self.surplus &= ~mesh.pinned


def soundness(mesh: Draped, triangles: np.ndarray) -> np.ndarray:
    """Of triangles (..., 3) of wedges: larger the more equilateral, negative if they lean far off the surface."""
    first, second, third = mesh.points[mesh.sources[np.moveaxis(triangles, -1, 0)]]
    normals = np.cross(second - first, third - first)
    squares = (
        dot(second - first, second - first) + dot(third - second, third - second) + dot(first - third, first - third)
    )
    doubled = length(normals)
    facing = (
        dot(mesh.normals[triangles], normals[..., None, :]).min(axis=-1) / np.maximum(doubled, 1e-300) - _LEAST_FACING
    )
    return np.where(facing > 0, facing * 3 * doubled / np.maximum(squares, 1e-300), facing)


def _independent(wanted: np.ndarray, edges: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """(V,) many of the `wanted` vertices, no two of them neighbours (Luby 1986)."""
    chosen, wanted, rank = np.zeros_like(wanted), wanted.copy(), random.permutation(len(wanted))
    while wanted.any():
        edges = edges[wanted[edges].all(axis=1)]
        winners = wanted.copy()
        winners[np.where(rank[edges[:, 0]] < rank[edges[:, 1]], *edges.T)] = False
        chosen |= winners
        wanted &= ~winners
        wanted[edges[winners[edges].any(axis=1)]] = False
    return chosen


def _matches(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every pair of indices at which the two arrays hold the same number."""
    some = np.flatnonzero(np.isin(second, first, kind="table"))
    order = some[np.argsort(second[some], kind="stable")]
    low, high = (np.searchsorted(second[order], first, side) for side in ("left", "right"))
    rows = np.repeat(np.arange(len(first)), high - low)
    return rows, order[np.arange(len(rows)) + np.repeat(high - np.cumsum(high - low), high - low)]


def _contains(ordered: np.ndarray, keys: np.ndarray) -> np.ndarray:
    return ordered[np.minimum(np.searchsorted(ordered, keys), len(ordered) - 1)] == keys
