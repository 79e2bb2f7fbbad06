"""Lay a quad mesh flat in islands that neither fold nor overlap. Flat coordinates are complex numbers."""

import numpy as np

from gamla_core.meshes.crossings import overlapping_balls
from gamla_core.meshes.measures import area_vectors, as_pairs, dot, length, tangent_frames, unit
from gamla_core.meshes.topology import Topology, component_labels, mean_by, sum_by

_MOST_STRETCH = 3
# Of an edge's length: where its two quads disagree by more on where it lies, it is a seam.
_TORN = 0.5
_SMALLEST_ISLAND = 8
_FEW_FAULTS = 0.15


def unwrap(
    vertices: np.ndarray, quads: np.ndarray, uv: np.ndarray, spanning: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(F, 4) flat corners at about true scale, and (F,) each quad's island. Islands may lie on one another.

    The chart coordinates `uv` are kept wherever they serve. The other quads are projected onto planes, and so is
    the whole of a span, marked by `spanning`, that the charts do not reach across.
    """
    topology, corners = Topology(quads), vertices[quads]
    (first, second), (left, right) = topology.joins.T, topology.joined_faces.T
    ends, other_ends = np.c_[first, topology.next_corner(first)], np.c_[topology.next_corner(second), second]
    gaps = np.abs(uv.ravel()[ends] - uv.ravel()[other_ends]).max(axis=1)
    seams = topology.inconsistent | (gaps > _TORN * length(np.diff(corners.reshape(-1, 3)[ends], axis=1)[:, 0]))
    spans = component_labels(topology.joined_faces[spanning[left] & spanning[right]], len(quads))
    loose = np.zeros(len(quads), dtype=bool)
    while True:
        cut = seams | loose[left] | loose[right]
        wedges, islands = topology.fans(cut), component_labels(topology.joined_faces[~cut], len(quads))
        flat = mean_by(wedges.ravel(), uv.ravel(), wedges.max() + 1)[wedges]
        flat = np.where((np.bincount(islands, _turns(flat).sum(axis=1)) < 0)[islands, None], flat.conj(), flat)
        faulty = _faulty(corners, flat, wedges, islands, ~loose) | (np.bincount(islands) < _SMALLEST_ISLAND)[islands]
        if not (faulty & ~loose).any():
            break
        loose |= np.isin(spans, spans[faulty])
    if loose.any():
        flat[loose], islands[loose] = _projected(vertices, quads[loose], spanning[loose])
        islands[loose] += len(quads)
    return flat, np.unique(islands, return_inverse=True)[1]


def spans_beside(flat: np.ndarray, islands: np.ndarray, spanning: np.ndarray, charts: np.ndarray) -> np.ndarray:
    """The `spanning` quads of `unwrap`. Their own islands go in a row above the (U, 2) coordinates of the `charts`."""
    are_charts = np.bincount(islands, ~spanning) > 0
    flat, islands = flat[spanning], islands[spanning]
    gutter = np.abs(flat[:, 0] - flat[:, 2]).max(initial=0)
    start = complex(charts[:, 0].min(), charts[:, 1].max() + 2 * gutter)
    for island in np.flatnonzero(~are_charts):
        own = flat[islands == island]
        flat[islands == island] = own - complex(own.real.min(), own.imag.min()) + start
        start += np.ptp(own.real) + gutter
    return flat


def _projected(vertices: np.ndarray, quads: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Connected groups on their mean planes. A group sheds its faulty quads if they are few, and is halved if not."""
    topology, corners, vectors = Topology(quads), vertices[quads], area_vectors(vertices, quads)
    left, right = topology.joined_faces.T
    while True:
        cut = topology.inconsistent | (groups[left] != groups[right])
        islands = component_labels(topology.joined_faces[~cut], len(quads))
        counts = np.bincount(islands)
        first, second = tangent_frames(unit(sum_by(islands, vectors, len(counts))))
        flat = dot(corners, (first + 1j * second)[islands, None])
        faulty = _faulty(corners, flat, topology.fans(cut), islands, np.ones(len(quads), dtype=bool))
        alone = faulty & (counts == 1)[islands]
        if np.array_equal(faulty, alone):
            flat[alone] = _rectangles(corners[alone])
            return flat, islands
        for island in np.flatnonzero(np.bincount(islands, faulty & ~alone) > _FEW_FAULTS * counts):
            own = islands == island
            faulty[own] = _half(corners[own].mean(axis=1), unit(vectors[own]))
        groups = 2 * islands + faulty


def _half(centres: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """A mask of half of the quads, by their normals where those differ much, and otherwise by their places."""
    offsets = centres - centres.mean(axis=0)
    features = np.c_[normals - normals.mean(axis=0), offsets / max(length(offsets).max(), 1e-300)]
    along = features @ np.linalg.eigh(features.T @ features)[1][:, -1]
    return along.argsort().argsort() < len(along) / 2


def _rectangles(corners: np.ndarray) -> np.ndarray:
    sides = length(np.roll(corners, -1, axis=1) - corners)
    width, height = (sides[:, :2] + sides[:, 2:]).T[..., None] / 2
    return width * [0, 1, 1, 0] + 1j * height * [0, 0, 1, 1]


def _turns(flat: np.ndarray) -> np.ndarray:
    """(F, 4) twice the signed area of the triangle at each corner."""
    sides = np.roll(flat, -1, axis=1) - flat
    return (np.roll(sides, 1, axis=1).conj() * sides).imag


def _faulty(
    corners: np.ndarray, flat: np.ndarray, wedges: np.ndarray, islands: np.ndarray, among: np.ndarray
) -> np.ndarray:
    """(F,) the quads `among` that are concave, folded or much stretched, or where an outline crosses itself."""
    spans, sides = np.roll(corners, -1, axis=1) - corners, np.roll(flat, -1, axis=1) - flat
    areas = length(np.cross(spans, np.roll(spans, 1, axis=1))).sum(axis=1, keepdims=True)
    ratios = np.c_[np.abs(sides), _turns(flat).sum(axis=1)] / np.maximum(np.c_[length(spans), areas], 1e-300)
    is_sound = ((ratios > 1 / _MOST_STRETCH) & (ratios < _MOST_STRETCH)).all(axis=1) & (_turns(flat) > 0).all(axis=1)
    faulty = among & ~is_sound

    outline = Topology(wedges).open_sides
    outline = outline[(among & is_sound)[outline // 4]]
    if len(outline):
        start, span = flat.ravel()[outline], sides.ravel()[outline]
        apart = 2 * np.abs(span).max() * islands[outline // 4]
        a, b = overlapping_balls(np.c_[as_pairs(start + span / 2), apart], np.abs(span) / 2).T
        turn = (span[a].conj() * span[b]).imag
        on_a, on_b = (((start[b] - start[a]).conj() * span[other]).imag for other in (b, a))
        crossing = np.maximum(np.abs(2 * on_a - turn), np.abs(2 * on_b - turn)) < (1 - 1e-6) * np.abs(turn)
        crossing &= np.abs(turn) > 1e-6 * np.abs(span[a] * span[b])
        faulty[outline[np.r_[a[crossing], b[crossing]]] // 4] = True
    return faulty
