"""Which of the places where two sheets meet are creases.

A crease must explain the points as well as a smooth surface does, along a whole chain (after Fleishman, Cohen-Or and
Silva, 2005), and its angle must stand out from its sheets' error. So fillets and organic detail give none.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import laplacian
from scipy.sparse.linalg import spsolve

from gamla_core.fit.surface.sharpening.labelling import FAINTEST, SHALLOWEST, crossings, turns
from gamla_core.fit.surface.sharpening.sheets import Evidence, Sheets
from gamla_core.meshes.creases import crease_chains
from gamla_core.meshes.measures import dot
from gamla_core.meshes.topology import Topology, component_labels

Gains = Callable[[Sheets, np.ndarray, np.ndarray], np.ndarray]
"""For crossed edges and the places of crossing: from -1 where only a smooth surface fits, to 1 where only a crease."""

_WITNESSES = 8
# In crossed edges: how far evidence is shared along a crease, and the shortest crease.
_SHARED, _SHORTEST = 8, 10
# A crease is clear where its angle is this many times its sheets' error.
_CLEAR = 22.0


def crossed_edges(sheets: Sheets, vertices: np.ndarray, topology: Topology, gains_at: Gains) -> np.ndarray:
    """(E,) mask of the edges that a crease crosses."""
    inner = topology.side_edge[topology.joins[:, 0]]
    angles = turns(sheets, vertices, topology.edges[inner])
    # A crease runs from face to face, by steps across the edges.
    tried, steps, angles = (part[angles > FAINTEST] for part in (inner, topology.joined_faces, angles))
    crossed, edges = np.zeros(len(topology.edges), dtype=bool), topology.edges[tried]
    if not len(tried):
        return crossed
    gains = gains_at(sheets, edges, crossings(sheets, vertices, edges))
    clarity = np.log(angles / np.sqrt(sheets.risks[edges].max(axis=1)) / _CLEAR)
    at_face = sparse.csr_array((np.ones(steps.size), (np.arange(steps.size) // 2, steps.ravel())))
    along = sparse.eye_array(len(tried)) + _SHARED**2 * laplacian(at_face @ at_face.T)
    shared = spsolve(along.tocsc(), np.c_[gains, np.minimum(angles, 2 * SHALLOWEST)]).reshape(-1, 2)
    kept = np.flatnonzero((shared[:, 0] > -0.15) & (shared[:, 1] > SHALLOWEST))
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


def gains_over_smooth(
    evidence: Evidence,
    heights: Callable[[np.ndarray], np.ndarray],
    sheets: Sheets,
    edges: np.ndarray,
    places: np.ndarray,
) -> np.ndarray:
    """By the nearest points' distances from the two sheets, and their `heights` above the smooth surface."""
    near = evidence.tree.query(places, _WITNESSES)[1]
    first, second = (sheets.at(evidence.points[near], end[:, None])[0] for end in edges.T)
    # The two sheets meet as a maximum if the crease is convex, and as a minimum if not.
    sharp = np.minimum(*(np.square(meet(first, second)).mean(axis=1) for meet in (np.maximum, np.minimum)))
    used, place = np.unique(near, return_inverse=True)
    # The smooth surface has fitted some of the noise.
    rounded = np.square(heights(evidence.points[used]))[place].mean(axis=1) + 0.3 * evidence.noise**2
    return (rounded - sharp) / (rounded + sharp + 1e-12)


def gains_in_normals(evidence: Evidence, sheets: Sheets, edges: np.ndarray, places: np.ndarray) -> np.ndarray:
    """By the nearest points' normals, which lie between those of the two sheets only if the edge is round."""
    assert evidence.normals is not None
    theirs = evidence.normals[evidence.tree.query(places, _WITNESSES)[1]]
    first, second = (sheets.at(places, end)[1][:, None] for end in edges.T)
    cosines = dot(first, second)
    is_between = np.minimum(dot(theirs, first), dot(theirs, second)) > np.cos(0.75 * np.arccos(cosines.clip(-1, 1)))
    return 1 - 2 * np.minimum(3 * is_between.mean(axis=1), 1)
