"""Thin a triangle mesh down to its lattice points, by half-edge collapses and flips that never fold it.

Each pass changes an independent set of vertices or edges, all at once.
"""

from dataclasses import dataclass, replace

import numpy as np

from gamla_core.geometry.quads.draped import Draped
from gamla_core.meshes.editing import flip_edges, flipped_faces
from gamla_core.meshes.measures import dot, unit
from gamla_core.meshes.topology import Topology, among, edge_keys, independent_set, stable_order, touching

_LEAST_FACING = 0.4
_THINNEST = 0.01
_SHARPEST_TURN = np.radians(52)
_WIDEST_TURN = 1.25
_SHORTEST_EDGE = 0.45
_MOST_PASSES = 30
_MOST_FLIPS = 5
_STAGES = 2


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
        places = self.mesh.points.take(self.mesh.sources, axis=0)
        spans = places.take(ends, axis=0) - places.take(starts, axis=0)
        metrics = self.metrics.take(starts, axis=0) + self.metrics.take(ends, axis=0)
        stretched = np.einsum("...ij,...j->...i", metrics, spans)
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
        spokes = spokes.compress(chosen[spokes[:, 0]], axis=0)
        on_curve = mesh.feature_numbers(spokes) >= 0
        drop, keep = spokes[on_curve | (mesh.tracks[spokes[:, 0]] < 0)].T
        option, corner = _matches(drop, mesh.faces.ravel())
        triangles = mesh.wedges.ravel()[np.stack([topology.next_corner(corner, count) for count in range(3)], axis=1)]
        reaches = mesh.sources[triangles] == keep[option, None]
        vanishes = reaches[:, 1] | reaches[:, 2]
        # On a crease, each of the two wedges goes to the kept vertex's wedge on its own side.
        some_wedge = np.empty(size, dtype=np.int64)
        some_wedge[mesh.sources] = np.arange(len(mesh.sources))
        slot = 2 * option + (triangles[:, 0] != some_wedge[drop[option]])
        heirs = np.zeros(2 * len(drop), dtype=np.int64)
        heirs[slot[vanishes]] = triangles[reaches]
        before, after = np.ones((2, len(drop)))
        star = touching(chosen, mesh.faces)
        np.minimum.at(before, option, soundness(mesh, mesh.wedges[star])[np.cumsum(star)[corner // 3] - 1])
        remade = np.c_[heirs[slot], triangles[:, 1:]].compress(~vanishes, axis=0)
        np.minimum.at(after, option[~vanishes], soundness(mesh, remade))

        # The link condition (Dey et al. 1999): the ends share no neighbour but the tips of the faces that vanish.
        ring, spoke = _matches(drop, spokes[:, 0])
        made = np.c_[keep[ring], spokes[spoke, 1]]
        exists = among(made, topology.edges)
        allowed = np.bincount(ring, exists, len(drop)) == np.bincount(option, vanishes, len(drop))
        allowed &= _is_no_worse(before, after)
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
        stays = np.bincount(corner[taken[option] & vanishes] // 3, minlength=len(mesh.wedges)) == 0
        lasting = features[:, 0] != features[:, 1]
        self.mesh = replace(
            mesh,
            wedges=wedges.reshape(-1, 3).compress(stays, axis=0),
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
        mesh, wedges = self.mesh, self.mesh.wedges.copy()
        unsettled = np.ones(len(mesh.points), dtype=bool)
        for _ in range(_MOST_FLIPS):
            near = np.flatnonzero(touching(unsettled[mesh.sources], wedges))
            faces = wedges[near]
            # Wedges part at the creases, so only inner edges are joins.
            topology = Topology(faces)
            apexes = faces.take(topology.next_corner(topology.joins, 2))
            joins = topology.joins.compress(touching(unsettled[mesh.sources], apexes), axis=0)
            first, second = flipped_faces(faces, joins)
            excess = self._opposite_angles(first, second, np.bincount(wedges.ravel())) - np.pi
            order = np.argsort(-excess, kind="stable")[: np.count_nonzero(excess > 0.1)]
            joins, halves = joins[order], np.stack([first[order], second[order]], axis=1)
            before, after = (soundness(mesh, both).min(axis=1) for both in (faces[joins // 3], halves))
            joins = joins[_is_no_worse(before, after) & (mesh.feature_numbers(mesh.sources[halves[..., 0]]) < 0)]
            wedges[near] = flip_edges(faces, joins, mesh.sources[topology.edges], mesh.sources)
            if np.array_equal(wedges[near], faces):
                break
            unsettled[:] = False
            unsettled[mesh.sources[faces[joins // 3]]] = True
        self.mesh = replace(mesh, wedges=wedges)

    def _opposite_angles(self, first: np.ndarray, second: np.ndarray, valences: np.ndarray) -> np.ndarray:
        """Their sum, for the edges whose flips would give the triangles `first` and `second`."""
        mesh, ring = self.mesh, np.stack([first[:, 0], second[:, 0], first[:, 1], first[:, 2]])
        places = mesh.points.take(mesh.sources[ring], axis=0)
        spans = (places[:2, None] - places[2:]).reshape(4, -1, 3).transpose(1, 0, 2)
        stretched = spans @ self.metrics.take(ring, axis=0).sum(axis=0)
        squares = dot(spans, stretched)
        cosines = dot(spans[:, :2], stretched[:, 2:]) / np.sqrt(squares[:, :2] * squares[:, 2:] + 1e-300)
        # A lone triangle at a point of a smooth curve would open out to a straight angle.
        is_ear = (valences[ring] == [[2], [2], [1], [1]]) & ~mesh.pinned[mesh.sources[ring]]
        angles = np.where(is_ear[2:].T, np.pi, np.arccos(np.clip(cosines, -1, 1)))
        return angles.sum(axis=1) * ~is_ear[:2].any(axis=0)

    def _advance(self) -> None:
        """Move the vertices to their lattice points, or as far as folds no face and cuts off no bend of a curve."""
        mesh, shares = self.mesh, np.where(self.surplus, 0.0, 1.0)
        before, turns = soundness(mesh, mesh.wedges), np.maximum(mesh.turns(), _WIDEST_TURN)
        while True:
            self.mesh = mesh.moved(mesh.points + shares[:, None] * (self.targets - mesh.points))
            folded = mesh.faces[~_is_no_worse(before, soundness(self.mesh, mesh.wedges))]
            cutting = mesh.features[(self.mesh.turns() > turns)[mesh.features].any(axis=1)]
            slowed = np.r_[folded.ravel(), cutting.ravel()]
            if not shares[slowed].any():
                return
            shares[slowed] = np.where(shares[slowed] > 0.5, 0.5, 0)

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
    # With the coordinates first, each step is one pass over contiguous numbers.
    wedges = np.moveaxis(triangles, -1, 0)
    places = np.ascontiguousarray(mesh.points.T).take(mesh.sources.take(wedges), axis=1)
    (x, y, z), (u, v, w) = first, second = places[:, 1] - places[:, 0], places[:, 2] - places[:, 0]
    normals = np.stack([y * w - z * v, z * u - x * w, x * v - y * u])
    squares = 2 * (first * (first - second) + second * second).sum(axis=0)
    doubled = np.sqrt(np.square(normals).sum(axis=0))
    leans = np.einsum("nk...,n...->k...", np.ascontiguousarray(mesh.normals.T).take(wedges, axis=1), normals)
    facing = leans.min(axis=0) / np.maximum(doubled, 1e-300) - _LEAST_FACING
    return np.where(facing > 0, facing * 3 * doubled / np.maximum(squares, 1e-300), facing)


def _is_no_worse(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Of soundness. A triangle that is thin already, as on a narrow face, may get thinner."""
    return after >= np.minimum(np.minimum(before, before / 4), _THINNEST)


def _independent(wanted: np.ndarray, edges: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """(V,) many of the `wanted` vertices, no two of them neighbours."""
    order, ranks, chosen = random.permutation(np.flatnonzero(wanted)), np.empty(len(wanted), int), np.zeros_like(wanted)
    ranks[order] = np.arange(len(order))
    rivals = ranks.take(edges.compress(~touching(~wanted, edges), axis=0).T)
    chosen[order[independent_set(np.c_[rivals.min(axis=0), rivals.max(axis=0)], len(order))]] = True
    return chosen


def _matches(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every pair of indices at which the two arrays hold the same number."""
    some = np.flatnonzero(np.isin(second, first, kind="table"))
    order, counts = some[stable_order(second[some])], np.bincount(second[some], minlength=first.max(initial=0) + 1)
    ends, counts = np.cumsum(counts)[first], counts[first]
    rows = np.repeat(np.arange(len(first)), counts)
    return rows, order[np.arange(len(rows)) + np.repeat(ends - np.cumsum(counts), counts)]
