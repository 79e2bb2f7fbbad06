"""A cloud as discs with a normal and a radius each, which the viewer lights. It asks for as many as it can draw."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakValueDictionary

import numpy as np
from threadpoolctl import threadpool_info

from gamla_core.figures.coloring import HIGHLIGHT, Coloring, rgb_of
from gamla_core.isolating.regions import on_screen

_NEIGHBOURS = 14
# Discs of this share of the distance to this neighbour cover a grid, and 97% of a surface sampled at random.
_COVER, _COVER_NEIGHBOUR = 0.78, 6
# A lone point would be a huge disc, so radii stop at so many medians, and at this share of the cloud's size.
_LARGEST_IN_MEDIANS, _LARGEST_IN_SIZES = 2.5, 0.012
# A zoomed view's sample reaches this far past its edges, and keeps this share of its points for all the rest.
_PAST_THE_EDGE, _SHARE_OUT_OF_VIEW = 1.15, 0.15
_BLOCK = 50_000
_OVERVIEWS_KEPT = 3


class Discs:
    """The geometry of a cloud's samples, which outlasts a change of colours. `rows` numbers the points."""

    _in_use: WeakValueDictionary[str, "Discs"] = WeakValueDictionary()

    def __init__(self, points: np.ndarray, rows: np.ndarray, id: str) -> None:
        self.points, self.rows, self.id = points, rows, id
        self._overviews: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    @classmethod
    def of(cls, points: np.ndarray, rows: np.ndarray) -> "Discs":
        """Those of an equal cloud, if a scene still holds one."""
        id = _digest(points, rows)
        return cls._in_use.setdefault(id, cls(points, rows, id))

    @cached_property
    def order(self) -> np.ndarray:
        """The complete points, shuffled, so that every sample holds the smaller ones."""
        return np.random.default_rng(0).permutation(np.flatnonzero(np.isfinite(self.points).all(axis=1)))

    def overview(self, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A sample's places in `points`, its normals and its radii."""
        chosen, known = self.order[:count], self._overviews
        shading = known.get(count) or normals_and_radii(self.points[chosen])
        self._overviews = dict([*known.items(), (count, shading)][-_OVERVIEWS_KEPT:])
        return chosen, *shading

    def detail(self, count: int, view: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """As `overview`, but most of the points are in the `view`."""
        in_view = (np.abs(on_screen(self.points, view)) < _PAST_THE_EDGE).all(axis=1)[self.order]
        outside = self.order[~in_view][: int(_SHARE_OUT_OF_VIEW * count)]
        parts = [part for part in (self.order[in_view][: count - len(outside)], outside) if len(part)]
        normals, radii = map(np.concatenate, zip(*(normals_and_radii(self.points[p]) for p in parts), strict=True))
        shuffled = np.random.default_rng(0).permutation(len(radii))
        return np.concatenate(parts)[shuffled], normals[shuffled], radii[shuffled]


@dataclass(frozen=True, eq=False)
class Splats:
    """Discs in their colours. origin: of the scene. The rest is as in `Scene.cloud`."""

    discs: Discs
    origin: np.ndarray
    color: Coloring | str
    marked: np.ndarray | None = None
    start: np.ndarray | None = None
    total: int | None = None

    @cached_property
    def id(self) -> str:
        """Alike for clouds that look alike, so that a browser need not fetch one again."""
        look = self.color.essence if isinstance(self.color, Coloring) else (self.color,)
        return _digest(self.discs.id, self.origin, self.marked, self.start, *look)

    def sample(self, count: int, view: np.ndarray | None = None) -> bytes:
        """Arrays of one row a point: value (f8), row (i4), place and radius (4 f4), colour and normal (4 bytes each).

        With a `start`, the way back to it follows (3 f4).
        """
        discs, color = self.discs, self.color
        chosen, normals, radii = discs.overview(count) if view is None else discs.detail(count, view)
        colors = color.rgb(chosen) if isinstance(color, Coloring) else np.tile(rgb_of(color), (len(chosen), 1))
        if self.marked is not None:
            colors[self.marked[chosen]] = rgb_of(HIGHLIGHT)
        spare = np.zeros(len(chosen))
        arrays = [
            (color.numbers(chosen) if isinstance(color, Coloring) else spare).astype("<f8"),
            discs.rows[chosen].astype("<i4"),
            np.c_[discs.points[chosen] - self.origin, radii].astype("<f4"),
            np.c_[colors, spare].astype("u1"),
            np.rint(np.c_[127 * normals, spare]).astype("i1"),
        ]
        if self.start is not None:
            arrays.append((self.start[chosen] - discs.points[chosen]).astype("<f4"))
        return b"".join(array.tobytes() for array in arrays)


def _digest(*parts: object) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(np.ascontiguousarray(part).data if isinstance(part, np.ndarray) else repr(part).encode())
    return digest.hexdigest()


def normals_and_radii(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Unoriented normals by local PCA (Hoppe and others, 1992), and the radii of discs that would close the gaps."""
    from scipy.spatial import cKDTree

    # `cores()` would load torch before the first picture. Loaded pools follow the same settings, or report 0.
    workers = max([1, *(pool["num_threads"] for pool in threadpool_info())])
    size = float(np.linalg.norm(np.ptp(points, axis=0))) or 1.0
    scaled = (points - points[0]) / size
    tree, k = cKDTree(scaled, balanced_tree=False), min(_NEIGHBOURS, len(points))
    normals, reach = np.empty_like(scaled), np.empty(len(points))
    # In the tree's own order, each query lies near the one before.
    for block in np.array_split(tree.indices, len(points) // _BLOCK + 1):
        distances, neighbours = tree.query(scaled[block], range(1, k + 1), workers=workers)
        reach[block] = distances[:, min(_COVER_NEIGHBOUR, k - 1)]
        offsets = scaled[neighbours]
        offsets -= offsets.mean(axis=1, keepdims=True)
        normals[block] = _thinnest_direction(offsets.mT @ offsets)
    return normals, size * np.minimum(
        _COVER * np.minimum(reach, _LARGEST_IN_MEDIANS * np.median(reach)), _LARGEST_IN_SIZES
    )


def _thinnest_direction(scatter: np.ndarray) -> np.ndarray:
    """Two steps of inverse iteration, with the adjugate: near enough for light, and far quicker than `eigh`."""
    scatter = scatter / (np.trace(scatter, axis1=1, axis2=2)[:, None, None] + 1e-300) + 1e-6 * np.eye(3)
    adjugate = np.cross(scatter[:, [1, 2, 0]], scatter[:, [2, 0, 1]])
    start = adjugate[np.arange(len(scatter)), np.diagonal(adjugate, axis1=1, axis2=2).argmax(axis=1)]
    direction = np.einsum("nij,nj->ni", adjugate, start)
    return direction / np.linalg.norm(direction, axis=1, keepdims=True)
