"""Divide a surface into regions that are primitives, and the free-form rest, by fitting seeds and growing them.

A region between creases is tried whole first, then from ever smaller seeds, which parts it at its fillets (after Besl
and Jain, 1988). A primitive takes the faces whose vertices lie within a band round it. Any smooth surface lies within
the band of some primitive for a while, so a region counts only if a wider band would add little to it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gamla_core.geometry.primitives.fitting import centred, guesses, refined
from gamla_core.geometry.primitives.source import COPLANAR, SourceMesh, groups
from gamla_core.geometry.primitives.surfaces import Cone, Cylinder, Plane, Primitive, Sphere, Torus
from gamla_core.meshes.measures import dihedral_angles, dot, edge_lengths, length
from gamla_core.meshes.topology import component_labels

# The two rims of a bore or a chamfer lie on a sphere too, so that comes after them.
_KINDS = (Plane, Cylinder, Cone, Sphere, Torus)
# Bands: for a design's vertices in bounding radii, and for measured ones in tolerances.
_EXACT, _MEASURED = (1e-5, 2e-4), 0.5
_ROUNDINGS = 25
_BARREN_ROUNDS = 2
_SEED_FACES = (96, 30, 10)
_SEEDS_TOGETHER, _SEED_POINTS, _REGION_POINTS = 48, 32, 1_500
_GROWTH_ROUNDS, _MOST_FAILURES = 8, 3
_USUAL = 0.15
_SCRAPS = 10
_DESIGNED = 0.5
_SMALL, _KINK, _TANGENT_SHARE = 0.08, 300, 0.6
_MOST_LEAN = np.cos(np.radians(22))
# A flat facet this many times as wide as its neighbours is no strip of a curved face.
_WIDE = 2.5
_SHORT = 0.25
# In bounding radii.
_LARGEST_RADIUS = 200.0
# Measured regions are dropped from a smooth stretch of which they cover less than this.
_LEAST_SHARE = 0.4


class Region(NamedTuple):
    """Faces of the source mesh, and the primitive that they lie on, if any."""

    members: np.ndarray
    primitive: Primitive | None


def segment(mesh: SourceMesh, tolerance: float) -> list[Region]:
    """Every face is in one region, which is connected and crosses no crease."""
    search = _Search(mesh, tolerance, np.full(len(mesh.faces), -1))
    if mesh.is_given:
        finest, coarsest = (min(band * mesh.radius, tolerance) for band in _EXACT)
        search.try_whole(finest)
        search.try_whole(coarsest)
        search.run(float(np.clip(_ROUNDINGS * search.rounding(), finest, coarsest)), exact=True)
        # Planes along the axes are exact however coarsely the coordinates were rounded.
        if all(isinstance(each, Plane) for each in search.primitives):
            search.run(coarsest, exact=True)
    search.try_whole(tolerance)
    # What is left of a design is free-form, and so is a stretch with a few measured regions only.
    if np.average(search.labels >= 0, weights=mesh.areas) < _DESIGNED or not mesh.is_given:
        stretches = search.free_components()
        search.run(_MEASURED * tolerance, exact=False)
        for members in stretches:
            if np.average(search.labels[members] >= 0, weights=mesh.areas[members] + 1e-300) < _LEAST_SHARE:
                search.labels[members] = -1
    taken = np.flatnonzero(search.labels >= 0)
    return [
        *(Region(own, search.primitives[search.labels[own[0]]]) for own in groups(taken, search.labels[taken])),
        *(Region(own, None) for own in search.free_components()),
    ]


def side_of(primitive: Primitive, mesh: SourceMesh, members: np.ndarray) -> float:
    """1 if the faces look the way that the primitive's distance grows, else -1."""
    return float(
        np.copysign(1, mesh.areas[members] @ dot(primitive.normals(mesh.centres[members]), mesh.normals[members]))
    )


@dataclass(eq=False)
class _Search:
    """`labels` gives each face's place in `primitives`, or -1 while it is free."""

    mesh: SourceMesh
    tolerance: float
    labels: np.ndarray
    primitives: list[Primitive] = field(default_factory=list)
    bands: list[float] = field(default_factory=list)
    _refused: set[tuple[int, int, float]] = field(default_factory=set)
    _rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    def run(self, band: float, exact: bool) -> None:
        self.try_whole(band)
        for size in _SEED_FACES:
            tried = np.zeros(len(self.labels), dtype=bool)
            barren = 0
            while barren < _BARREN_ROUNDS:
                count = len(self.primitives)
                if exact:
                    self.try_wide_facets(band)
                self.try_seeds(self._seeds(size, tried), band)
                # A design's small faces are easily missed. Measured triangles are alike, and one round speaks for all.
                barren = 0 if len(self.primitives) > count else barren + (1 if exact else _BARREN_ROUNDS)
                self.try_stretches(self.free_components(), band if exact else band / 2)
        self.dissolve_patchwork(band)
        self.absorb_scraps()
        self.try_stretches(self.free_components(), min(_SCRAPS * band, self.tolerance))

    def rounding(self) -> float:
        """How far the vertices of the curved regions found so far lie off them, as a rule."""
        curved = [label for label, each in enumerate(self.primitives) if not isinstance(each, Plane)]
        misses = [np.median(self._residuals(self.primitives[at], np.flatnonzero(self.labels == at))) for at in curved]
        return float(np.median(misses or [0]))

    def free_components(self) -> list[np.ndarray]:
        free = np.flatnonzero(self.labels < 0)
        return groups(free, self.mesh.components(free)) if len(free) else []

    def try_whole(self, band: float) -> None:
        """The free stretches that end at creases all round."""
        is_taken = np.r_[self.labels >= 0, False]
        self.try_stretches(
            [own for own in self.free_components() if not is_taken[self.mesh.neighbours[own]].any()], band
        )

    def try_stretches(self, stretches: list[np.ndarray], band: float) -> None:
        stretches = [own for own in stretches if (own[0], len(own), band) not in self._refused]
        for index, primitive in self._fits(stretches, band):
            members = stretches[index]
            if self.labels[members[0]] < 0:
                if len(members) > _SEED_POINTS / 2:
                    primitive = self._refitted(primitive, members)
                if self._holds(primitive, members, band, side_of(primitive, self.mesh, members)).all():
                    self._claim(primitive, members, band)
        self._refused |= {(own[0], len(own), band) for own in stretches if self.labels[own[0]] < 0}

    def dissolve_patchwork(self, band: float) -> None:
        """A designer's face is tangent to its neighbours. A run of small ones that are not is chance."""
        mesh, labels, count = self.mesh, self.labels, len(self.primitives)
        is_border = np.not_equal(*labels[mesh.topology.joined_faces.T]) & ~mesh.is_crease
        edges, beside = (
            mesh.topology.sides[mesh.topology.joins[is_border, 0]],
            labels[mesh.topology.joined_faces[is_border]].ravel(),
        )
        points, normals = np.repeat(mesh.vertices[edges[:, 0]], 2, axis=0), np.full((len(beside), 3), np.nan)
        for rows in groups(np.flatnonzero(beside >= 0), beside[beside >= 0]):
            normals[rows] = self.primitives[beside[rows[0]]].normals(points[rows])
        is_tangent = np.repeat(length(np.cross(normals[::2], normals[1::2])) < _KINK * band / mesh.radius, 2)
        lengths = np.repeat(edge_lengths(mesh.vertices, edges), 2)
        tangent, whole = (np.bincount(beside + 1, own, count + 1) for own in (lengths * is_tangent, lengths))
        is_small = np.bincount(labels + 1, mesh.areas, count + 1) < (_SMALL * mesh.radius) ** 2
        doubtful = np.flatnonzero((is_small & (tangent < _TANGENT_SHARE * whole))[labels + 1] | (labels < 0))
        for members in groups(doubtful, mesh.components(doubtful)) if len(doubtful) else ():
            if len(own := np.unique(labels[members])) > 2 or own[0] < 0:
                labels[members] = -1

    def try_wide_facets(self, band: float) -> None:
        mesh, topology, free = self.mesh, self.mesh.topology, self.labels < 0
        pairs = topology.joined_faces
        is_smooth = free[pairs].all(axis=1) & ~mesh.is_crease
        is_flat = is_smooth & (self._bends < COPLANAR)
        facets = component_labels(pairs[is_flat], len(free))
        sides = edge_lengths(mesh.vertices, topology.sides)
        sides[topology.joins[is_flat]] = 0
        widths = 2 * np.bincount(facets, mesh.areas) / (np.bincount(np.repeat(facets, 3), sides) + 1e-300)
        beside = np.zeros_like(widths)
        borders = facets[pairs[is_smooth & ~is_flat]]
        np.maximum.at(beside, borders.ravel(), widths[borders[:, ::-1]].ravel())
        wide = np.flatnonzero(free & ((widths > _WIDE * beside) & (np.bincount(facets) > 1))[facets])
        seeds = groups(wide, facets[wide])
        for index, plane in self._fits(seeds, band, (Plane,)):
            self._try_growing(plane, seeds[index], band)

    def try_seeds(self, seeds: list[np.ndarray], band: float) -> None:
        failures = dict.fromkeys(_KINDS, 0)
        for index, primitive in self._fits(seeds, band):
            kind = type(primitive)
            if failures[kind] < _MOST_FAILURES and (self.labels[seeds[index]] < 0).all():
                failures[kind] = 0 if self._try_growing(primitive, seeds[index], band) else failures[kind] + 1

    def absorb_scraps(self) -> None:
        """Give each free stretch to the primitives round it, if together they hold all of it within the tolerance."""
        stretches, labels = self.free_components(), self.labels.copy()
        while True:
            across = np.where(self.mesh.neighbours >= 0, labels[self.mesh.neighbours], -1)
            faces, sides = np.nonzero((across >= 0) & (labels < 0)[:, None])
            takers, misses = across[faces, sides], np.full(len(faces), np.inf)
            for offers in groups(np.arange(len(faces)), takers):
                primitive, own = self.primitives[takers[offers[0]]], faces[offers]
                side = side_of(primitive, self.mesh, np.flatnonzero(self.labels == takers[offers[0]])[:_SEED_POINTS])
                holds = self._holds(primitive, own, min(_SCRAPS * self.bands[takers[offers[0]]], self.tolerance), side)
                misses[offers[holds]] = self._residuals(primitive, own[holds]).sum(axis=1)
            if not np.isfinite(misses).any():
                break
            # The closer half goes first, so that each face falls to the primitive that suits it.
            best_last = np.argsort(-misses)
            best_last = best_last[misses[best_last] <= np.median(misses[np.isfinite(misses)])]
            labels[faces[best_last]] = takers[best_last]
        for members in stretches:
            if (labels[members] >= 0).all():
                self.labels[members] = labels[members]

    @cached_property
    def _bends(self) -> np.ndarray:
        return dihedral_angles(self.mesh.vertices, self.mesh.topology)

    @cached_property
    def _alike(self) -> np.ndarray:
        """The mesh's `neighbours`, but for those across the short side of a long face, where a fillet's strips end."""
        sides, across = edge_lengths(self.mesh.vertices, self.mesh.topology.sides).reshape(-1, 3), self.mesh.neighbours
        longest = sides.max(axis=1)
        return np.where(sides > _SHORT * np.maximum(longest[:, None], longest[across]), across, -1)

    @cached_property
    def _heights(self) -> np.ndarray:
        longest = edge_lengths(self.mesh.vertices, self.mesh.topology.sides).reshape(-1, 3).max(axis=1)
        return 2 * self.mesh.areas / longest

    def _seeds(self, size: int, tried: np.ndarray) -> list[np.ndarray]:
        """Compact sets of `size` free faces, by breadth-first search from faces not yet `tried`."""
        is_free = np.r_[self.labels < 0, False]
        across, seeds = np.where(is_free[self._alike], self._alike, -1), []
        starts = np.flatnonzero(is_free[:-1] & ~tried)
        # By chance, but large faces sooner: a design's long fillet has few, and a small blend has thousands.
        for start in starts[
            np.argsort(np.log(self._rng.random(len(starts))) / -(self.mesh.areas[starts] ** 0.5 + 1e-30))
        ]:
            if tried[start]:
                continue
            seed, seen = [start], {start, -1}
            for face in seed:
                seed += (new := [other for other in across[face].tolist() if other not in seen])
                seen.update(new)
                if len(seed) >= size:
                    seeds.append(np.array(seed))
                    break
            tried[seed[: size // 3 if len(seed) >= size else None]] = True
            if len(seeds) == _SEEDS_TOGETHER:
                break
        return seeds

    def _fits(
        self, seeds: list[np.ndarray], band: float, kinds: tuple[type[Primitive], ...] = _KINDS
    ) -> Iterator[tuple[int, Primitive]]:
        """The primitives that hold a sample of each seed, the simplest first. Seeds claimed meanwhile drop out."""
        mesh = self.mesh
        if not seeds:
            return
        corners = [np.unique(mesh.faces[seed]) for seed in seeds]
        (faces, face_weights), (vertices, weights) = _padded(seeds), _padded(corners)
        face_weights *= mesh.areas[faces] ** 0.5 + 1e-150
        points, counts = mesh.vertices[vertices], np.array([len(own) for own in corners])
        for kind in kinds:
            rows = np.flatnonzero((self.labels[faces[:, 0]] < 0) & (counts > kind.freedoms - (kind is Plane)))
            if not len(rows):
                continue
            if kind is Plane:
                starts = guesses(Plane, points[rows], points[rows], weights[rows])
            else:
                starts = guesses(kind, mesh.centres[faces[rows]], mesh.normals[faces[rows]], face_weights[rows])
            rows = np.tile(rows, len(starts))
            fits = kind(
                *(np.concatenate([getattr(each, name) for each in starts]) for name in ("point", "axis", "sizes"))
            )
            fits = fits if kind is Plane else refined(fits, points[rows], weights[rows], steps=25)
            misses = np.abs(fits.distance(points[rows])).max(axis=1)
            order = np.argsort(misses)
            order = order[misses[order] <= band]
            for best in order[np.sort(np.unique(rows[order], return_index=True)[1])]:
                if self._is_credible(fits[best], seeds[rows[best]], counts[rows[best]]):
                    yield int(rows[best]), fits[best]

    def _is_credible(self, primitive: Primitive, members: np.ndarray, vertices: int) -> bool:
        """A few vertices fit a curved surface by chance, so then the faces between them must lie on it too."""
        if isinstance(primitive, Plane):
            return True
        radii = primitive.sizes if isinstance(primitive, Torus) else primitive.sizes[:1]
        if radii.min() <= 0 or radii.max() > _LARGEST_RADIUS * self.mesh.radius:
            return False
        sag = np.abs(primitive.distance(self.mesh.centres[members])).max()
        return vertices > 2 * primitive.freedoms or sag <= self.tolerance

    def _try_growing(self, primitive: Primitive, members: np.ndarray, band: float) -> bool:
        side = side_of(primitive, self.mesh, members)
        for _ in range(_GROWTH_ROUNDS):
            grown = self._reach(primitive, members, band, side)
            if len(grown) < len(members) / 2:
                return False
            is_settled = len(grown) <= len(members)
            primitive, members = self._refitted(primitive, grown), grown
            if is_settled:
                break
        if np.median(self._residuals(primitive, members)) > _USUAL * band:
            return False
        if not isinstance(primitive, Plane | Cylinder):
            simpler = self._fits([members], band, _KINDS[: _KINDS.index(type(primitive))])
            refits = (self._refitted(each, members) for _, each in simpler)
            primitive = next((each for each in refits if self._residuals(each, members).max() <= band), primitive)
        self._claim(primitive, members, band)
        return True

    def _reach(self, primitive: Primitive, members: np.ndarray, band: float, side: float) -> np.ndarray:
        """The connected free faces on the primitive among which most of `members` are."""
        mesh, free = self.mesh, np.flatnonzero(self.labels < 0)
        first, second, third = (np.abs(primitive.distance(mesh.vertices)) <= band)[mesh.faces[free].T]
        near = free[first & second & third]
        near = near[self._is_aligned(primitive, near, band, side)]
        if not (is_member := np.isin(near, members, kind="table")).any():
            return near[:0]
        components = mesh.components(near)
        return near[components == np.bincount(components[is_member]).argmax()]

    def _holds(self, primitive: Primitive, members: np.ndarray, band: float, side: float) -> np.ndarray:
        return (self._residuals(primitive, members).max(axis=1) <= band) & self._is_aligned(
            primitive, members, band, side
        )

    def _is_aligned(self, primitive: Primitive, members: np.ndarray, band: float, side: float) -> np.ndarray:
        """A face that is hardly wider than the band may lean any way within it."""
        cosines = side * dot(primitive.normals(self.mesh.centres[members]), self.mesh.normals[members])
        return (cosines > _MOST_LEAN) | (self._heights[members] < 3 * band)

    def _residuals(self, primitive: Primitive, members: np.ndarray) -> np.ndarray:
        """(F, 3) at the faces' corners."""
        return np.abs(primitive.distance(self.mesh.vertices[self.mesh.faces[members].ravel()])).reshape(-1, 3)

    def _refitted(self, primitive: Primitive, members: np.ndarray) -> Primitive:
        points = self.mesh.vertices[_spread(np.unique(self.mesh.faces[members]), _REGION_POINTS)]
        return refined(centred(primitive, points)[None], points[None], np.ones((1, len(points))), steps=8)[0]

    def _claim(self, primitive: Primitive, members: np.ndarray, band: float) -> None:
        self.labels[members] = len(self.primitives)
        self.bands.append(band)
        self.primitives.append(primitive)


def _spread(items: np.ndarray, most: int) -> np.ndarray:
    return items if len(items) <= most else items[np.linspace(0, len(items) - 1, most).astype(int)]


def _padded(lists: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """A sample of each list as one array, and weights that are 0 where a short list is repeated."""
    samples = [_spread(own, _SEED_POINTS) for own in lists]
    counts = np.array([len(own) for own in samples])
    return np.array([np.resize(own, counts.max()) for own in samples]), 1.0 * (
        np.arange(counts.max()) < counts[:, None]
    )
