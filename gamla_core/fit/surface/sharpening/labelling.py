"""Which edges of a smooth mesh a crease crosses.

Each vertex takes the soundest sheet that passes close by, as in a Kuwahara filter, and sheets are fitted again on their
own sides. That sharpens whatever it can; a crease is then kept only where its two sheets explain the points as well as
the smooth surface does (after Fleishman, Cohen-Or and Silva, 2005), so fillets and organic detail give none.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import laplacian
from scipy.sparse.linalg import spsolve

from gamla_core.fit.surface.sharpening.sheets import Evidence, Sheets, assign, fit_sheets, nearby_sites
from gamla_core.meshes.creases import crease_chains
from gamla_core.meshes.measures import dot, vertex_areas
from gamla_core.meshes.topology import Topology, component_labels, link_matrix

# An edge is crossed where its ends' sheets differ by the first angle, on a crease that turns by the second.
_FAINTEST, _SHALLOWEST = np.radians([12, 20])
_ROUNDS = 3
_SPREADING_STEPS = 5
_VOTES = 4
# How far the smooth surface lies from either face at a crease, in grains.
_ROUNDING = 0.35
_WITNESSES = 8
# Evidence is shared along a crease over about this many crossed edges.
_SHARED, _SHORTEST = 8, 10
# A crease is clear where its angle is this many times its sheets' error.
_CLEAR = 22.0
_SMALLEST_FACE = 4


def label_vertices(evidence: Evidence, vertices: np.ndarray, normals: np.ndarray, topology: Topology) -> Sheets:
    """The sheet that each vertex of the smooth mesh lies on."""
    edges, areas = topology.edges, vertex_areas(vertices, topology.faces)
    sheets, near = Sheets.tangent_to(vertices, normals), nearby_sites(evidence, vertices)
    links, steps = edges, (1, 4, 14) if evidence.noise > 0.05 else (1, 4)
    for _ in range(_ROUNDS):
        owners = assign(evidence, sheets, vertices, near)
        sheets = fit_sheets(evidence, owners, vertices, sheets.at(vertices)[1], areas, links, steps)
        sheets = _soundest(sheets, vertices, normals, edges)
        links = edges[turns(sheets, vertices, edges) < _SHALLOWEST]
    return sheets


def turns(sheets: Sheets, vertices: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """(E,) the angle between the sheets of each edge's ends. Both are taken at its middle, so bending adds nothing."""
    middles = vertices[edges].mean(axis=1)
    return np.arccos(np.clip(dot(*(sheets.at(middles, end)[1] for end in edges.T)), -1, 1))


def _soundest(sheets: Sheets, vertices: np.ndarray, normals: np.ndarray, edges: np.ndarray) -> Sheets:
    """Sheets spread from neighbour to neighbour, and are then voted on, as in a Potts model."""

    def costs(own: np.ndarray, offered: np.ndarray) -> np.ndarray:
        heights, theirs = sheets.at(vertices[own], offered)
        offsets = vertices[own] - sheets.centres[offered]
        risks = sheets.risks[offered] * (1 + dot(offsets, offsets) / (4 * sheets.spreads[offered])) ** 2
        return np.log(risks + 0.01**2) + (heights / _ROUNDING) ** 2 + 2 * (1 - dot(theirs, normals[own]))

    size, links = len(vertices), np.r_[edges, edges[:, ::-1]]
    labels, changed = np.arange(size), np.ones(size, dtype=bool)
    least = costs(labels, labels)
    for _ in range(_SPREADING_STEPS):
        own, other = links[changed[links[:, 1]]].T
        offered, before = labels[other], least.copy()
        prices = costs(own, offered)
        np.minimum.at(least, own, prices)
        labels[own[prices == least[own]]] = offered[prices == least[own]]
        changed = least < before

    rings, rng = link_matrix(edges, size), np.random.default_rng(0)
    for _ in range(_VOTES):
        is_crossed = turns(sheets.chosen(labels), vertices, edges) > _FAINTEST
        crossed, regions = edges[is_crossed], component_labels(edges[~is_crossed], size)
        is_speck = np.bincount(regions)[regions] < _SMALLEST_FACE
        # Neighbours that vote at once may only trade places.
        voting = (np.bincount(crossed.ravel(), minlength=size) > 0) & (rng.random(size) < 0.6) | is_speck
        own, other = np.r_[links[voting[links[:, 0]]], np.flatnonzero(voting)[:, None].repeat(2, axis=1)].T
        offered = labels[other]
        ballots, neighbours = rings[own].nonzero()
        middles = (vertices[own[ballots]] + vertices[neighbours]) / 2
        apart = 1 - dot(sheets.at(middles, offered[ballots])[1], sheets.at(middles, labels[neighbours])[1])
        prices = costs(own, offered) + np.bincount(ballots, apart / (apart + 1 - np.cos(_FAINTEST)), len(own))
        prices, least = prices + 5 * is_speck[other], np.full(size, np.inf)
        np.minimum.at(least, own, prices)
        labels[own[prices == least[own]]] = offered[prices == least[own]]
    return sheets.chosen(labels)


def crossings(sheets: Sheets, vertices: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """(E, 3) about where the crease crosses each edge: where its two sheets are equally far."""
    ends = vertices[edges]
    start, end = (sheets.at(ends, edges[:, :1])[0] - sheets.at(ends, edges[:, 1:])[0]).T
    share = np.where(start * end < 0, np.abs(start) / np.maximum(np.abs(start - end), 1e-12), 0.5).clip(0.2, 0.8)
    return ends[:, 0] + share[:, None] * (ends[:, 1] - ends[:, 0])


def crossed_edges(
    evidence: Evidence,
    sheets: Sheets,
    vertices: np.ndarray,
    topology: Topology,
    smooth: Callable[[np.ndarray], np.ndarray],
) -> np.ndarray:
    """(E,) mask. `smooth` gives the distances of points from the smooth surface."""
    inner = topology.side_edge[topology.joins[:, 0]]
    angles = turns(sheets, vertices, topology.edges[inner])
    # A crease runs from face to face, by steps across the edges.
    tried, steps, angles = (part[angles > _FAINTEST] for part in (inner, topology.joined_faces, angles))
    crossed, edges = np.zeros(len(topology.edges), dtype=bool), topology.edges[tried]
    if not len(tried):
        return crossed
    gains = _gains(evidence, sheets, vertices, edges, smooth)
    clarity = np.log(angles / np.sqrt(sheets.risks[edges].max(axis=1)) / _CLEAR)
    at_face = sparse.csr_array((np.ones(steps.size), (np.arange(steps.size) // 2, steps.ravel())))
    along = sparse.eye_array(len(tried)) + _SHARED**2 * laplacian(at_face @ at_face.T)
    shared = spsolve(along.tocsc(), np.c_[gains, np.minimum(angles, 2 * _SHALLOWEST)]).reshape(-1, 2)
    kept = np.flatnonzero((shared[:, 0] > -0.15) & (shared[:, 1] > _SHALLOWEST))
    at_boundary = topology.on_boundary[topology.faces].any(axis=1)
    while len(kept) and (doubtful := _doubtful(steps[kept], gains[kept], clarity[kept], at_boundary)).any():
        kept = kept[~doubtful]
    crossed[tried[kept]] = True
    is_reached = np.bincount(steps[kept].ravel(), minlength=len(topology.faces)) == 1
    crossed[topology.side_edge[topology.open_sides[is_reached[topology.open_sides // 3]]]] = True
    return crossed


def _doubtful(steps: np.ndarray, gains: np.ndarray, clarity: np.ndarray, at_boundary: np.ndarray) -> np.ndarray:
    """The steps of chains that chance could give. One with a loose end must stand by itself."""
    size, chains = len(at_boundary), crease_chains(steps)
    networks = component_labels(steps, size)[steps[:, 0]]
    is_loose = ((np.bincount(steps.ravel(), minlength=size) == 1) & ~at_boundary)[steps].any(axis=1)
    count, loose, gain, clear = (np.bincount(chains, part)[chains] for part in (None, is_loose, gains, clarity))
    weak = np.where(loose > 0, (count < _SHORTEST) | (clear < 0) | (gain < 0), (count > _SHORTEST) & (gain < 0))
    count, loose, clear = (np.bincount(networks, part)[networks] for part in (None, is_loose, clarity > 0))
    # A small closed one, such as a hole's edge, is believed on a surface that has creases elsewhere.
    return weak | np.where(loose > 0, clear < 2 * _SHORTEST, count < _SHORTEST) | (clear.max() < 4 * _SHORTEST)


def _gains(
    evidence: Evidence,
    sheets: Sheets,
    vertices: np.ndarray,
    edges: np.ndarray,
    smooth: Callable[[np.ndarray], np.ndarray],
) -> np.ndarray:
    """(E,) from -1 where only the smooth surface explains the points at a crossing, to 1 where only the crease does."""
    places = crossings(sheets, vertices, edges)
    near = evidence.tree.query(places, _WITNESSES)[1]
    first, second = (sheets.at(evidence.points[near], end[:, None])[0] for end in edges.T)
    normals = [sheets.at(places, end)[1] for end in edges.T]
    is_convex = dot(normals[1] - normals[0], vertices[edges[:, 1]] - vertices[edges[:, 0]]) > 0
    sharp = np.square(np.where(is_convex[:, None], np.maximum(first, second), np.minimum(first, second))).mean(axis=1)
    used, place = np.unique(near, return_inverse=True)
    rounded = np.square(smooth(evidence.points[used]))[place].mean(axis=1) + 0.3 * evidence.noise**2
    return (rounded - sharp) / (rounded + sharp + 1e-12)
