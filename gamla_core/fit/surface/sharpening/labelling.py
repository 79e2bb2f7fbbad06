"""The sheet that each vertex of a smooth mesh lies on.

Each vertex takes the soundest sheet that passes close by, as in a Kuwahara filter, and sheets are fitted again on their
own sides. That sharpens whatever it can, fillets too; `testing` says which of the edges so made are real.
"""

import numpy as np

from gamla_core.fit.surface.sharpening.sheets import Evidence, Sheets, assign, fit_sheets, nearby_sites
from gamla_core.meshes.measures import dot, vertex_areas
from gamla_core.meshes.topology import Topology, component_labels, link_matrix

# An edge is crossed where its ends' sheets differ by the first angle, on a crease that turns by the second.
FAINTEST, SHALLOWEST = np.radians([12, 20])
_ROUNDS = 3
_SPREADING_STEPS = 5
_VOTES = 4
# How far the smooth surface lies from either face at a crease, in grains.
_ROUNDING = 0.35
_SMALLEST_FACE = 4


def label_vertices(
    evidence: Evidence, vertices: np.ndarray, normals: np.ndarray, topology: Topology, trust: float
) -> Sheets:
    """`trust` is the cost of a sheet at right angles to a vertex's own normal."""
    edges, areas = topology.edges, vertex_areas(vertices, topology.faces)
    sheets, near = Sheets.tangent_to(vertices, normals), nearby_sites(evidence, vertices, normals)
    links, steps = edges, (1, 4, 14) if evidence.noise > 0.05 else (1, 4)
    for _ in range(_ROUNDS):
        owners = assign(evidence, sheets, vertices, near)
        sheets = fit_sheets(evidence, owners, vertices, sheets.at(vertices)[1], areas, links, steps)
        sheets = _soundest(sheets, vertices, normals, edges, trust)
        links = edges[turns(sheets, vertices, edges) < SHALLOWEST]
    return sheets


def turns(sheets: Sheets, vertices: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """(E,) the angle between the sheets of each edge's ends. Both are taken at its middle, so bending adds nothing."""
    middles = vertices[edges].mean(axis=1)
    return np.arccos(np.clip(dot(*(sheets.at(middles, end)[1] for end in edges.T)), -1, 1))


def _soundest(sheets: Sheets, vertices: np.ndarray, normals: np.ndarray, edges: np.ndarray, trust: float) -> Sheets:
    """Sheets spread from neighbour to neighbour, and are then voted on, as in a Potts model."""

    # A sheet that bends much may only be rounding an edge where points happen to be few.
    doubts = sheets.risks + np.square(0.1 * sheets.spreads) * np.square(sheets.forms[:, 1:, 1:]).sum(axis=(1, 2))

    def costs(own: np.ndarray, offered: np.ndarray) -> np.ndarray:
        heights, theirs = sheets.at(vertices[own], offered)
        offsets = vertices[own] - sheets.centres[offered]
        risks = doubts[offered] * (1 + dot(offsets, offsets) / (4 * sheets.spreads[offered])) ** 2
        return np.log(risks + 0.01**2) + (heights / _ROUNDING) ** 2 + trust * (1 - dot(theirs, normals[own]))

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
        is_crossed = turns(sheets.chosen(labels), vertices, edges) > FAINTEST
        crossed, regions = edges[is_crossed], component_labels(edges[~is_crossed], size)
        is_speck = np.bincount(regions)[regions] < _SMALLEST_FACE
        # Neighbours that vote at once may only trade places.
        voting = (np.bincount(crossed.ravel(), minlength=size) > 0) & (rng.random(size) < 0.6) | is_speck
        own, other = np.r_[links[voting[links[:, 0]]], np.flatnonzero(voting)[:, None].repeat(2, axis=1)].T
        offered = labels[other]
        ballots, neighbours = rings[own].nonzero()
        middles = (vertices[own[ballots]] + vertices[neighbours]) / 2
        apart = 1 - dot(sheets.at(middles, offered[ballots])[1], sheets.at(middles, labels[neighbours])[1])
        prices = costs(own, offered) + np.bincount(ballots, apart / (apart + 1 - np.cos(FAINTEST)), len(own))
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
