"""Divide a surface into regions that are primitives, and the free-form rest, by fitting seeds and growing them.

A region between creases is tried whole first, and then from ever smaller seeds, which parts it at its fillets (after
Besl and Jain, 1988). A primitive takes the faces whose vertices lie within a band round it: for a design, one as
narrow as its coordinates are exact, and for a measured surface, half the tolerance.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from gamla_core.geometry.primitives.partition import FREE, Claim, Partition, residuals
from gamla_core.geometry.primitives.seeds import KINDS, compact_seeds, fits, refitted, wide_facets
from gamla_core.geometry.primitives.source import SourceMesh
from gamla_core.geometry.primitives.surfaces import Plane, Primitive
from gamla_core.geometry.primitives.tidying import LOOSELY, absorb_scraps, dissolve_patchwork, pull_teeth

# A design's band: between these, in bounding radii, and this many times its vertices' usual distance from their faces.
_EXACT, _ROUNDINGS = (1e-5, 2e-4), 25.0
# What is left of a mesh that has this share of exact faces is free-form.
_DESIGNED = 0.5
# So is a smooth stretch with less than this share of measured ones.
_LEAST_SHARE = 0.4
_SEED_FACES = (96, 30, 10)
_GROWTH_ROUNDS, _MOST_FAILURES = 8, 3
# Any smooth surface lies within the band of some primitive for a while, but then it fills that band. In bands:
_LARGEST_MEDIAN = 0.15


class Region(NamedTuple):
    """Faces of the source mesh, and the primitive that they lie on, if any."""

    members: np.ndarray
    primitive: Primitive | None


def segment(mesh: SourceMesh, tolerance: float) -> list[Region]:
    """Every face is in one region, which hangs together without crossing a crease."""
    search = _Search(mesh, tolerance, np.full(len(mesh.faces), FREE))
    if mesh.is_given:
        finest, coarsest = (min(band * mesh.radius, tolerance) for band in _EXACT)
        search.try_whole(finest)
        search.try_whole(coarsest)
        search.run(float(np.clip(_ROUNDINGS * search.rounding(), finest, coarsest)), is_exact=True)
        # Planes along the axes are exact however coarsely the coordinates were rounded.
        if all(isinstance(claim.primitive, Plane) for _, claim in search.regions()) and search.share() > 0:
            search.run(coarsest, is_exact=True)
    search.try_whole(tolerance)
    if not mesh.is_given or search.share() < _DESIGNED:
        stretches = search.stretches()
        search.run(tolerance / 2, is_exact=False)
        for members in stretches:
            if search.share(members) < _LEAST_SHARE:
                search.labels[members] = FREE
    return [
        *(Region(part, claim.primitive) for members, claim in search.regions() for part in mesh.connected(members)),
        *(Region(members, None) for members in search.stretches()),
    ]


@dataclass(eq=False)
class _Search(Partition):
    _refused: set[tuple[int, int, float]] = field(default_factory=set)
    _rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    def share(self, members: np.ndarray | slice = slice(None)) -> float:
        """Of the area that is on primitives."""
        return float(np.average(self.labels[members] != FREE, weights=self.mesh.areas[members] + 1e-300))

    def rounding(self) -> float:
        """How far the vertices of the curved regions lie off them, as a rule."""
        curved = [(own, claim.primitive) for own, claim in self.regions() if not isinstance(claim.primitive, Plane)]
        return float(np.median([np.median(residuals(each, self.mesh, own)) for own, each in curved] or [0]))

    def run(self, band: float, is_exact: bool) -> None:
        for size in _SEED_FACES:
            tried, barren = np.zeros(len(self.labels), dtype=bool), 0
            # A design's small faces are easily missed, but among measured triangles one round speaks for all.
            while barren <= is_exact:
                count = len(self.claims)
                for seed, plane in fits(self, wide_facets(self), band, [Plane]) if is_exact else ():
                    self._try_growing(plane, seed, band)
                self._try_seeds(compact_seeds(self, size, tried, self._rng), band)
                barren = 0 if len(self.claims) > count else barren + 1
                self._try_stretches(self.stretches(), band if is_exact else band / 2)
        dissolve_patchwork(self, band)
        absorb_scraps(self)
        pull_teeth(self, self._rng)
        self._try_stretches(self.stretches(), min(LOOSELY * band, self.tolerance))

    def try_whole(self, band: float) -> None:
        """The free stretches that end at creases all round."""
        is_taken = np.r_[self.labels != FREE, False]
        self._try_stretches([own for own in self.stretches() if not is_taken[self.mesh.neighbours[own]].any()], band)

    def _try_stretches(self, stretches: list[np.ndarray], band: float) -> None:
        stretches = [own for own in stretches if (own[0], len(own), band) not in self._refused]
        for members, primitive in fits(self, stretches, band):
            claim = Claim.on(self.mesh, members, refitted(primitive, self.mesh, members), band)
            if claim.holds_all(self.mesh, members):
                self.add(claim, members)
        self._refused |= {(own[0], len(own), band) for own in stretches if self.labels[own[0]] == FREE}

    def _try_seeds(self, seeds: list[np.ndarray], band: float) -> None:
        failures = dict.fromkeys(KINDS, 0)
        for seed, primitive in fits(self, seeds, band):
            if failures[kind := type(primitive)] < _MOST_FAILURES:
                failures[kind] = 0 if self._try_growing(primitive, seed, band) else failures[kind] + 1

    def _try_growing(self, primitive: Primitive, members: np.ndarray, band: float) -> bool:
        mesh = self.mesh
        claim = Claim.on(mesh, members, primitive, band)
        for grown in range(1, _GROWTH_ROUNDS + 1):
            before, members = len(members), self._reach(claim, members)
            if len(members) < before / 2:
                return False
            claim = replace(claim, primitive=refitted(claim.primitive, mesh, members))
            fills_band = np.median(residuals(claim.primitive, mesh, members)) > _LARGEST_MEDIAN * band
            if len(members) <= before or (fills_band and grown >= _GROWTH_ROUNDS / 2):
                break
        if fills_band:
            return False
        simpler = fits(self, [members], 2 * band, KINDS[: KINDS.index(type(primitive))])
        rivals = (Claim.on(mesh, members, refitted(each, mesh, members), 2 * band) for _, each in simpler)
        self.add(next((rival for rival in rivals if rival.holds_all(mesh, members)), claim), members)
        return True

    def _reach(self, claim: Claim, members: np.ndarray) -> np.ndarray:
        """The connected free faces that the claim holds, among which are most of `members`."""
        mesh = self.mesh
        first, second, third = (np.abs(claim.primitive.distance(mesh.vertices)) <= claim.band).take(mesh.faces).T
        near = np.flatnonzero(first & second & third & (self.labels == FREE))
        near = near[claim.holds(mesh, near)]
        if not (is_member := np.isin(near, members, kind="table")).any():
            return near[:0]
        components = mesh.components(near)
        return near[components == np.bincount(components[is_member]).argmax()]
