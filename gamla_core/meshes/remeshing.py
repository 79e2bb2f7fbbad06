"""Even triangles on a given mesh, with its creases, boundary and topology (after Botsch and Kobbelt, 2004).

Edges are split, collapsed and flipped, many at a time, at lengths that halve down to the one asked for; splitting a
design's slivers all at once would multiply them. A step is refused if a face would lean away from the surface's normals
or a crease would leave its line, so triangles stay small at tight bends and narrow on narrow faces.
"""

from dataclasses import replace

import numpy as np

from gamla_core.meshes.creases import CreasedMesh
from gamla_core.meshes.editing import flip_edges, flipped_faces
from gamla_core.meshes.locate import ExactLocator
from gamla_core.meshes.measures import along_segments, area_vectors, corner_angles, dot, edge_lengths, length, unit
from gamla_core.meshes.topology import Topology, compact, edge_keys, independent_set

# In spacings.
_SHORTEST, _LONGEST = 0.72, 1.45
_OFF_LINE = 0.004
_LEAN = np.radians(15)
# Times the vertices that the spacing alone would leave. Beyond that the surface is rough, and faces may lean more.
_MOST_VERTICES = 3.0
_THIN_WALL_ROUNDS = 3
_FLAT = 1e-5


def remesh(mesh: CreasedMesh, spacing: float) -> CreasedMesh:
    """Edges are about `spacing` long, and vertices lie on `mesh`."""
    surface, rng = _Surface(mesh), np.random.default_rng(0)
    usual = length(area_vectors(mesh.vertices, mesh.faces)).sum() / spacing**2
    widest = edge_lengths(mesh.vertices, Topology(mesh.faces).sides).max()
    for level in range(max(0, int(np.log2(widest / (_LONGEST * spacing)))), -1, -1):
        longest = _LONGEST * spacing * 2**level
        mesh = flipped(_split_long(mesh, longest, surface), 2)
        mesh = _collapsed(mesh, spacing, longest, _LEAN, rng, enough=0.05 if level else 0.02)
    for lean in _LEAN * np.array([1.5, 2.2, 3.3]):
        if len(mesh.vertices) > _MOST_VERTICES * usual:
            mesh = _collapsed(mesh, spacing, _LONGEST * spacing, lean, rng, enough=0.02)
    mesh = flipped(_split_long(mesh, 1.25 * _LONGEST * spacing, surface), 4)
    checked = 0
    for _ in range(_THIN_WALL_ROUNDS):
        topology = Topology(mesh.faces)
        joins = topology.joins[~mesh.is_crease(topology), 0]
        sides, checked = joins[topology.sides[joins].max(axis=1) >= checked], len(mesh.vertices)
        sides = sides[surface.nearer_another_sheet(mesh, Topology(mesh.wedges).sides[sides], _OFF_LINE * spacing)]
        if not len(sides):
            break
        mesh = _split(
            mesh, topology, np.bincount(topology.side_edge[sides], minlength=len(topology.edges)) > 0, surface
        )
    return mesh


class _Surface:
    """The given mesh, on which new vertices are placed."""

    def __init__(self, mesh: CreasedMesh) -> None:
        self._mesh, self._faces = mesh, mesh.faces
        self._locate = ExactLocator(mesh.vertices, self._faces)

    def _closest(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        location = self._locate(points)
        normals = unit(location.blend(self._mesh.normals, self._mesh.wedges))
        return location.blend(self._mesh.vertices, self._faces), normals

    def middles(self, mesh: CreasedMesh, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Points and normals halfway along edges between wedges."""
        points, normals, sags = _chords(mesh, edges)
        bent = np.flatnonzero(edge_lengths(mesh.normals, edges) > _FLAT)
        # The chord may be nearer to a thin wall's other side than to its own; the arc that the normals imply is not.
        closest, theirs = self._closest(points[bent] + sags[bent, None] * normals[bent])
        agrees = dot(normals[bent], theirs) > 0.7
        points[bent[agrees]], normals[bent[agrees]] = closest[agrees], theirs[agrees]
        return points, normals

    def nearer_another_sheet(self, mesh: CreasedMesh, edges: np.ndarray, least: float) -> np.ndarray:
        """The edges between wedges that sag so far that a thin wall's other side could be taken for their own."""
        points, normals, sags = _chords(mesh, edges)
        bent = np.flatnonzero(np.abs(sags) > least)
        return bent[dot(self._closest(points[bent] - sags[bent, None] / 2 * normals[bent])[1], normals[bent]) < -0.5]


def _chords(mesh: CreasedMesh, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For edges between wedges: their middles, the normals there, and how far above lies the arc that those imply."""
    (start, end), (first, second) = mesh.vertices[mesh.sources[edges.T]], mesh.normals[edges.T]
    return (start + end) / 2, unit(first + second), dot(end - start, second - first) / 8


def _split_long(mesh: CreasedMesh, longest: float, surface: _Surface) -> CreasedMesh:
    topology = Topology(mesh.faces)
    return _split(mesh, topology, edge_lengths(mesh.vertices, topology.edges) > longest, surface)


def _split(mesh: CreasedMesh, topology: Topology, halved: np.ndarray, surface: _Surface) -> CreasedMesh:
    """The edges in the mask `halved` get a vertex in the middle, and a wedge for each side of a crease."""
    sides = np.flatnonzero(halved[topology.side_edge])
    if not len(sides):
        return mesh
    between = Topology(mesh.wedges).sides[sides]
    keys, first = np.unique(edge_keys(between), return_index=True)
    normals = unit(mesh.normals[between[first]].sum(axis=1))
    sources = (np.cumsum(halved) - 1)[topology.side_edge[sides[first]]]
    added = mesh.vertices[topology.edges[halved]].mean(axis=1)
    inner = ~_is_feature(mesh, topology)[topology.side_edge[sides[first]]]
    added[sources[inner]], normals[inner] = surface.middles(mesh, between[first[inner]])
    vertices, sources = np.r_[mesh.vertices, added], np.r_[mesh.sources, len(mesh.vertices) + sources]
    done, waiting = [], mesh.wedges
    while len(waiting):
        own = Topology(waiting).sides
        place = np.searchsorted(keys, edge_keys(own)).clip(max=len(keys) - 1)
        lengths = np.where(keys[place] == edge_keys(own), edge_lengths(vertices, sources[own]), -1).reshape(-1, 3)
        done.append(waiting[lengths.max(axis=1) < 0])
        rows = np.flatnonzero(lengths.max(axis=1) >= 0)
        corner = lengths[rows].argmax(axis=1)
        start, end, apex = (waiting[rows, (corner + steps) % 3] for steps in range(3))
        middle = len(mesh.sources) + place[3 * rows + corner]
        waiting = np.r_[np.c_[start, middle, apex], np.c_[middle, end, apex]]
    return CreasedMesh(vertices, sources, np.r_[mesh.normals, normals], np.concatenate(done))


def _is_feature(mesh: CreasedMesh, topology: Topology) -> np.ndarray:
    """(E,) creases and boundary edges."""
    is_feature = np.ones(len(topology.edges), dtype=bool)
    is_feature[topology.side_edge[topology.joins[:, 0]]] = mesh.is_crease(topology)
    return is_feature


def _uprightness(mesh: CreasedMesh, wedges: np.ndarray) -> np.ndarray:
    """(F,) the cosine between each face's normal and the worst of its corners'; -1 for a face with no width."""
    faces = mesh.sources.take(wedges)
    vectors, sides = area_vectors(mesh.vertices, faces), edge_lengths(mesh.vertices, faces)
    areas = length(vectors)
    cosines = np.minimum.reduce([dot(vectors, mesh.normals.take(corner, axis=0)) for corner in wedges.T])
    return np.where(areas > 1e-5 * sides**2, cosines / (areas + 1e-300), -1)


def flipped(mesh: CreasedMesh, passes: int) -> CreasedMesh:
    """Towards a Delaunay triangulation of each region."""
    for _ in range(passes):
        topology = Topology(mesh.faces)
        joins = topology.joins[~mesh.is_crease(topology)]
        excess = (
            corner_angles(mesh.vertices, topology.faces).ravel()[topology.next_corner(joins, 2)].sum(axis=1) - np.pi
        )
        joins = joins[np.argsort(-excess)[: np.count_nonzero(excess > 0.05)]]
        before = np.minimum(*(_uprightness(mesh, mesh.wedges[side // 3]) for side in joins.T))
        after = np.minimum(*(_uprightness(mesh, new) for new in flipped_faces(mesh.wedges, joins)))
        joins = joins[after > np.minimum(before, np.cos(_LEAN))]
        if not len(joins):
            break
        mesh = replace(mesh, wedges=flip_edges(mesh.wedges, joins, topology.edges, mesh.sources))
    return mesh


def _collapsed(
    mesh: CreasedMesh, spacing: float, longest: float, lean: float, rng: np.random.Generator, enough: float
) -> CreasedMesh:
    """Rounds of collapses, until one removes less than the share `enough` of the vertices."""
    while True:
        count = len(mesh.vertices)
        for _ in range(2):
            mesh = _collapse_round(mesh, spacing, longest, lean, rng)
        mesh = flipped(mesh, 1)
        if len(mesh.vertices) >= (1 - 2 * enough) * count:
            return mesh


def _collapse_round(
    mesh: CreasedMesh, spacing: float, longest: float, lean: float, rng: np.random.Generator
) -> CreasedMesh:
    """Half-edge collapses: each of an independent set of vertices moves onto a neighbour."""
    topology, vertices, size = Topology(mesh.faces), mesh.vertices, len(mesh.vertices)
    is_feature = _is_feature(mesh, topology)
    targets = _targets(vertices, topology, is_feature, spacing, rng)
    corners = np.flatnonzero(targets[topology.faces.ravel()] >= 0)
    own, wedges = topology.faces.ravel()[corners], mesh.wedges.ravel()
    ahead, behind = topology.next_corner(corners), topology.next_corner(corners, 2)
    is_ahead, is_behind = (topology.faces.ravel()[other] == targets[own] for other in (ahead, behind))
    dies = is_ahead | is_behind
    # The faces that die say which wedge each wedge moves onto.
    onto = np.arange(len(mesh.sources))
    onto[wedges[corners[dies]]] = wedges[np.where(is_ahead, ahead, behind)[dies]]
    after = _uprightness(mesh, np.c_[onto[wedges[corners]], wedges[ahead], wedges[behind]][~dies])
    least, leaning = np.full(size, np.cos(lean)), np.isin(own, own[~dies][after <= np.cos(lean)], kind="table")
    np.minimum.at(least, own[leaning], _uprightness(mesh, mesh.wedges[corners[leaning] // 3]))
    refused = np.bincount(own[~dies], after <= np.maximum(least, 0)[own[~dies]], size) > 0
    # The link condition (Dey and others, 1999): the two ends share only the far corners of the faces between them.
    links = np.r_[topology.edges, topology.edges[:, ::-1]]
    links = links[(targets[links[:, 0]] >= 0) & (targets[links[:, 0]] != links[:, 1])]
    made, keys = np.c_[targets[links[:, 0]], links[:, 1]], edge_keys(topology.edges)
    place = np.searchsorted(keys, edge_keys(made)).clip(max=len(keys) - 1)
    exists = keys[place] == edge_keys(made)
    refused |= np.bincount(links[:, 0], exists, size) != np.bincount(own, dies, size)
    # Two creases may not fall onto each other, and no new edge may be too long.
    doubled = exists & is_feature[place] & is_feature[np.searchsorted(keys, edge_keys(links))]
    refused |= np.bincount(links[:, 0], doubled | (~exists & (edge_lengths(vertices, made) > longest)), size) > 0
    willing, ranks, chosen = rng.permutation(np.flatnonzero((targets >= 0) & ~refused)), np.full(size, -1), targets < -1
    ranks[willing] = np.arange(len(willing))
    rivals = np.sort(ranks[topology.edges], axis=1)
    chosen[willing[independent_set(rivals[rivals[:, 0] >= 0], len(willing))]] = True
    # Collapses far enough apart to be independent can still make the same edge.
    new = np.flatnonzero(chosen[links[:, 0]] & ~exists)
    chosen[links[np.delete(new, np.unique(edge_keys(made[new]), return_index=True)[1]), 0]] = False
    moved = np.where(chosen[mesh.sources], onto, np.arange(len(onto)))[mesh.wedges]
    kept, moved = compact(np.delete(moved, corners[dies & chosen[own]] // 3, axis=0))
    used, sources = compact(mesh.sources[kept])
    return CreasedMesh(vertices[used], sources, mesh.normals[kept], moved)


def _targets(
    vertices: np.ndarray, topology: Topology, is_feature: np.ndarray, spacing: float, rng: np.random.Generator
) -> np.ndarray:
    """(V,) a near neighbour that each vertex might move onto, or -1. A crease's vertex moves only along it."""
    edges, features, size = topology.edges, topology.edges[is_feature], len(vertices)
    degrees = np.bincount(features.ravel(), minlength=size)
    between = np.flatnonzero(degrees == 2)
    both = np.r_[features, features[:, ::-1]]
    both = both[degrees[both[:, 0]] == 2]
    before, after = vertices[both[np.argsort(both[:, 0]), 1].reshape(-1, 2).T]
    chord = before + along_segments(vertices[between], before, after)[:, None] * (after - before)
    slides = np.zeros(size, dtype=bool)
    slides[between] = length(chord - vertices[between]) < np.minimum(_OFF_LINE * spacing, length(after - before) / 8)
    lengths = edge_lengths(vertices, edges)
    short = np.flatnonzero(lengths < _SHORTEST * spacing)
    # Chance lets a vertex that was refused one neighbour try another in the next round.
    short = short[np.argsort(-lengths[short] * rng.uniform(0.4, 1, len(short)))]
    start, end = edges[short].ravel(), edges[short, ::-1].ravel()
    allowed = (degrees[start] == 0) | (np.repeat(is_feature[short], 2) & slides[start])
    targets = np.full(size, -1)
    targets[start[allowed]] = end[allowed]
    return targets
