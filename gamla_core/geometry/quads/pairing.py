"""Join triangles into quads and pentagons, so that few vertices are irregular once those are split into quads."""

import numpy as np

from gamla_core.geometry.quads.draped import Draped

_WORST_CORNER = np.radians(160)


def polygons(mesh: Draped, angles: np.ndarray) -> list[np.ndarray]:
    """Triangles, quads and pentagons, as wedges. `angles` (F, 3) are the triangles'."""
    topology, wedges, angles = mesh.topology, mesh.wedges.ravel(), angles.ravel()
    on_curve = mesh.feature_numbers(topology.sides) >= 0
    joins = topology.joins[~on_curve[topology.joins[:, 0]]]
    # (J, 2) each: at the start and at the end of a join, the first face's corner and the second's.
    ends, others = np.c_[joins[:, 0], joins[:, 1]], topology.next_corner(joins[:, ::-1])
    merged = angles[ends] + angles[others]
    ears = on_curve[topology.next_corner(ends, 2)] & on_curve[others] & ~mesh.pinned[mesh.sources[wedges[ends]]]
    merged[ears] = np.maximum(merged[ears], (np.pi + merged[ears]) / 2)
    costs = np.square(np.c_[merged, angles[topology.next_corner(joins, 2)]] - np.pi / 2).sum(axis=1)
    order = np.argsort(costs, kind="stable")
    order = order[merged.max(axis=1)[order] < _WORST_CORNER]

    # A wedge is regular with a face for each right angle that it spans.
    wanted = np.maximum(np.round(np.bincount(wedges, angles) / (np.pi / 2)), 1)
    wanted = np.where(mesh.pinned[mesh.sources], wanted, np.where(mesh.tracks[mesh.sources] >= 0, 2, 4))
    excess = (np.bincount(wedges) - wanted).tolist()
    owners, rings = list(range(len(mesh.wedges))), mesh.wedges.tolist()
    candidates = list(zip((joins[order] // 3).tolist(), wedges[ends[order]].tolist(), strict=True))
    for corners, least in ((4, 0), (5, 1)):
        for (left, right), (start, end) in candidates:
            left, right = owners[left], owners[right]
            if left == right or len(rings[left]) + len(rings[right]) - 2 != corners:
                continue
            if min(excess[start], excess[end]) < least or excess[start] + excess[end] < 1:
                continue
            ring = _from(rings[left], end)[:-1] + _from(rings[right], start)[:-1]
            if len(set(ring)) == corners:
                rings[left], rings[right], owners[right] = ring, [], left
                excess[start] -= 1
                excess[end] -= 1
    return [np.array(group) for count in (3, 4, 5) if (group := [ring for ring in rings if len(ring) == count])]


def _from(ring: list[int], first: int) -> list[int]:
    at = ring.index(first)
    return ring[at:] + ring[:at]
