"""A mesh whose vertices stay tied to a surface: each to its own side of it, or to its own feature curve."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from gamla_core.geometry.quads.surface import Surface, blend
from gamla_core.meshes.measures import centres, length, tangent_frames, unit
from gamla_core.meshes.topology import Topology, compact, edge_keys, sum_by
from gamla_core.numerics.blocks import by_rows


@dataclass(frozen=True, eq=False)
class Draped:
    """points, pinned, tracks: (V,) each vertex's place, whether it is a corner, and the surface's segment that it
        lies on, or -1.
    sources, hosts, normals: (W,) each wedge's vertex, the surface's face under it, and the normal there.
    wedges: (F, k) the faces, as wedges.
    features, feature_tracks: (C, 2) the edges that follow feature curves, and (C,) a segment under each.
    """

    surface: Surface
    points: np.ndarray
    pinned: np.ndarray
    tracks: np.ndarray
    sources: np.ndarray
    hosts: np.ndarray
    normals: np.ndarray
    wedges: np.ndarray
    features: np.ndarray
    feature_tracks: np.ndarray

    @classmethod
    def of(cls, surface: Surface) -> "Draped":
        """The surface's own triangles."""
        numbers = np.arange(len(surface.segments))
        tracks, hosts = np.full(len(surface.vertices), -1), np.empty_like(surface.sources)
        tracks[surface.segments], hosts[surface.wedges] = numbers[:, None], np.arange(len(surface.faces))[:, None]
        vertices, wedges = (surface.vertices, surface.corners, tracks), (surface.sources, hosts, surface.normals)
        return cls(surface, *vertices, *wedges, surface.wedges, surface.segments, numbers)

    @cached_property
    def faces(self) -> np.ndarray:
        return self.sources[self.wedges]

    @cached_property
    def topology(self) -> Topology:
        return Topology(self.faces)

    def ups(self) -> np.ndarray:
        """(F, 3) the surface's normal under each face."""
        return by_rows(lambda wedges: unit(centres(self.normals, wedges)), self.wedges)

    def feature_numbers(self, edges: np.ndarray) -> np.ndarray:
        """(E,) the row of `features` that each edge is, or -1."""
        keys, wanted = np.r_[edge_keys(self.features), np.iinfo(np.int64).max], edge_keys(edges)
        order = np.argsort(keys)
        rows = order[np.searchsorted(keys[order], wanted)]
        return np.where(keys[rows] == wanted, rows, -1)

    def freedoms(self) -> np.ndarray:
        """(V, 2, 3) the directions in which each vertex may move: two, one along a curve, or none."""
        directions, sliding = np.empty((len(self.points), 2, 3)), self.tracks >= 0
        directions[self.sources] = np.stack(tangent_frames(self.normals), axis=1)
        ends = self.surface.segments[self.tracks[sliding]]
        along = unit(np.diff(self.surface.vertices[ends], axis=1))
        directions[sliding] = along * [[1], [0]]
        directions[self.pinned] = 0
        return directions

    def turns(self) -> np.ndarray:
        """(V,) about the angle by which the feature edges turn at each vertex; zero at corners and off the curves."""
        along = unit(np.diff(self.points[self.features], axis=1)) * [[1], [-1]]
        return length(sum_by(self.features.ravel(), along.reshape(-1, 3), len(self.points))) * ~self.pinned

    def moved(self, targets: np.ndarray) -> "Draped":
        """With each vertex as near to its target as its part of the surface allows."""
        surface, tracks = self.surface, self.tracks.copy()
        moving = reduce(np.logical_or, (targets != self.points).T) & ~self.pinned
        points = np.where(moving[:, None], targets, self.points)
        sliding = moving & (tracks >= 0)
        tracks[sliding], points[sliding] = surface.slide(tracks[sliding], points[sliding])
        hosts, normals, own = self.hosts.copy(), self.normals.copy(), np.flatnonzero(moving[self.sources])
        vertices = self.sources[own]
        hosts[own], weights = surface.walk(hosts[own], points.take(vertices, axis=0))
        normals[own] = unit(blend(weights, surface.normals, surface.wedges, hosts[own]))
        inner = tracks[vertices] < 0
        points[vertices[inner]] = blend(weights[inner], surface.vertices, surface.faces, hosts[own[inner]])
        return replace(self, points=points, tracks=tracks, hosts=hosts, normals=normals)

    def with_middles(self, sides: np.ndarray) -> tuple["Draped", np.ndarray]:
        """A vertex halfway along each of `sides`, (N, 2) wedges, and its (N,) wedges. No face uses them yet."""
        _, first, wedge = np.unique(edge_keys(sides), return_index=True, return_inverse=True)
        sides = sides[first]
        _, first, vertex = np.unique(edge_keys(self.sources[sides]), return_index=True, return_inverse=True)
        edges = self.sources[sides[first]]
        rows = self.feature_numbers(edges)
        cut, middles = rows[rows >= 0], len(self.points) + np.flatnonzero(rows >= 0)
        features, tracks = self.features.copy(), np.r_[self.feature_tracks, -1][rows]
        features[cut, 1] = middles
        grown = self.with_vertices(centres(self.points, edges), tracks, vertex, sides[:, 0])
        return replace(
            grown,
            features=np.r_[features, np.c_[middles, self.features[cut, 1]]],
            feature_tracks=np.r_[grown.feature_tracks, grown.feature_tracks[cut]],
        ), len(self.sources) + wedge

    def with_vertices(self, places: np.ndarray, tracks: np.ndarray, sources: np.ndarray, near: np.ndarray) -> "Draped":
        """More vertices, whose wedges find their way to `places` from the wedges `near`."""
        unplaced = replace(
            self,
            points=np.r_[self.points, np.full_like(places, np.nan)],
            pinned=np.r_[self.pinned, np.zeros(len(places), dtype=bool)],
            tracks=np.r_[self.tracks, tracks],
            sources=np.r_[self.sources, len(self.points) + sources],
            hosts=np.r_[self.hosts, self.hosts[near]],
            normals=np.r_[self.normals, self.normals[near]],
        )
        return unplaced.moved(np.r_[self.points, places])

    def subdivided(self, *groups: np.ndarray) -> "Draped":
        """One quad at each corner of each face. A group holds faces, as wedges, with the same number of corners."""
        mesh, middles = self.with_middles(np.concatenate([Topology(faces).sides for faces in groups]))
        quads = []
        for faces, own in zip(groups, np.split(middles, np.cumsum([faces.size for faces in groups])), strict=False):
            own, count = own.reshape(faces.shape), np.arange(len(faces))
            hubs = np.broadcast_to(len(mesh.sources) + count[:, None], faces.shape)
            quads.append(np.stack([faces, own, hubs, np.roll(own, 1, axis=1)], axis=2).reshape(-1, 4))
            # The centre of a Coons patch, which bends with the sides.
            places = 2 * centres(mesh.points, mesh.sources[own]) - centres(mesh.points, mesh.sources[faces])
            mesh = mesh.with_vertices(places, np.full(len(faces), -1), count, own[:, 0])
        return replace(mesh, wedges=np.concatenate(quads))

    def compacted(self) -> tuple["Draped", np.ndarray, np.ndarray]:
        """Without what no face uses; and the vertices and the wedges that are left."""
        kept_wedges, wedges = compact(self.wedges)
        kept, sources = compact(self.sources[kept_wedges])
        vertices = self.points[kept], self.pinned[kept], self.tracks[kept]
        own = sources, self.hosts[kept_wedges], self.normals[kept_wedges]
        features = np.searchsorted(kept, self.features)
        return Draped(self.surface, *vertices, *own, wedges, features, self.feature_tracks), kept, kept_wedges
