"""Pack flat islands into the unit square by their outlines on a coarse grid. Coordinates are complex numbers.

The largest goes first, and each takes the free place and the quarter turn that grow the square least, as in xatlas.
"""

import numpy as np
import scipy
from PIL import Image, ImageDraw

from gamla_core.meshes.measures import as_pairs
from gamla_core.meshes.topology import groups

# Cells along the side of a square with the islands' area. The gutters are at least one cell wide.
_CELLS = 280
_WELL_FILLED = 0.62
# If whole islands pack badly, they are cut into tiles of at most these shares of that side.
_TILES = (np.inf, 0.7, 0.4, 0.25)
_ANGLES = np.exp(1j * np.radians(np.arange(0, 90, 1.5)))
_MOST_ALIGNED = 5_000


def packed(flat: np.ndarray, islands: np.ndarray) -> np.ndarray:
    """(F, 4) the quads' corners in the unit square, all at one scale and none mirrored."""
    flat = flat * _CELLS / np.sqrt(_area(flat))
    members = groups(np.arange(len(islands)), islands)
    for own in members:
        flat[own] = _aligned(flat[own])
    tries = []
    for tile in _TILES:
        tiles = [own[part] for own in members for part in _tiles(flat[own], tile * _CELLS)]
        # A long strip is not worth trying whole.
        longest = max(np.ptp(as_pairs(flat[own].ravel()), axis=0).max() for own in tiles)
        if longest > _CELLS / np.sqrt(_WELL_FILLED) and tile == np.inf:
            continue
        tries.append(_placed(flat, tiles))
        if _area(tries[-1]) > _WELL_FILLED:
            break
    return max(tries, key=_area)


def rasterized(polygons: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """For each cell [y, x] of a grid, one of the (F, k) polygons that touch it, or -1."""
    image = Image.new("I", shape[::-1], -1)
    draw = ImageDraw.Draw(image)
    for number, corners in enumerate(as_pairs(polygons).astype(np.float32)):
        draw.polygon(corners.ravel().tolist(), fill=number)
    return np.asarray(image)


def _area(flat: np.ndarray) -> float:
    return float(((flat[:, 2] - flat[:, 0]).conj() * (flat[:, 3] - flat[:, 1])).imag.sum() / 2)


def _at_origin(flat: np.ndarray) -> np.ndarray:
    return flat - complex(flat.real.min(), flat.imag.min())


def _aligned(flat: np.ndarray) -> np.ndarray:
    """Turned to have the smallest bounding box."""
    turned = _ANGLES[:, None] * flat[:: len(flat) // _MOST_ALIGNED + 1].ravel()
    return _at_origin(flat * _ANGLES[(np.ptp(turned.real, axis=1) * np.ptp(turned.imag, axis=1)).argmin()])


def _tiles(flat: np.ndarray, longest: float) -> list[np.ndarray]:
    """The quads of each of the equal tiles that cover an island."""
    extent = np.maximum(as_pairs(flat).max(axis=(0, 1)), 1e-300)
    counts = np.maximum(np.ceil(extent / longest), 1)
    tile = np.floor(as_pairs(flat.mean(axis=1)) / extent * counts) @ [counts[1], 1]
    return groups(np.arange(len(tile)), tile)


def _placed(flat: np.ndarray, tiles: list[np.ndarray]) -> np.ndarray:
    placed, side = np.empty_like(flat), 0
    masks = [_mask(_at_origin(flat[own])) for own in tiles]
    # For each cell, how many free cells follow in its row.
    room = np.zeros((0, 0), dtype=np.int16)
    for number in np.argsort([-sum(mask.shape) for mask in masks], kind="stable"):
        mask, corners = masks[number], _at_origin(flat[tiles[number]])
        reach = side + max(mask.shape)
        if reach > len(room):
            room = _room(np.pad(room > 0, (0, reach + _CELLS // 4 - len(room)), constant_values=True))
        options = []
        for _ in range(4):
            options.append((*_best_place(room[:reach, :reach], mask), mask, corners))
            mask, corners = mask[::-1].T, 1j * corners + len(mask)
        grown, y, x, mask, corners = min(options, key=lambda option: option[0])
        free = room[y : y + len(mask)] > 0
        free[:, x : x + mask.shape[1]] &= ~mask
        room[y : y + len(mask)] = _room(free)
        placed[tiles[number]], side = corners + complex(x, y), max(side, int(grown))
    placed = _at_origin(placed) + (1 + 1j) / 2
    return placed / (as_pairs(placed).max() + 0.5)


def _mask(flat: np.ndarray) -> np.ndarray:
    """The cells under an island, and one more above and to the right for the gutter."""
    width, height = as_pairs(flat).max(axis=(0, 1)).astype(int) + 2
    return scipy.ndimage.binary_dilation(rasterized(flat, (height, width)) >= 0, [[0, 0, 0], [0, 1, 1], [0, 1, 1]])


def _room(free: np.ndarray) -> np.ndarray:
    columns = np.arange(free.shape[1], dtype=np.int16)
    next_taken = np.minimum.accumulate(np.where(free, len(columns), columns)[:, ::-1], axis=1)[:, ::-1]
    return next_taken - columns


def _best_place(room: np.ndarray, mask: np.ndarray) -> tuple[float, int, int]:
    """The side of the square that holds the mask at its best free place, and that place's row and column."""
    height, width = mask.shape
    rows, columns = len(room) - height + 1, len(room) - width + 1
    fits = np.ones((rows, columns), dtype=bool)
    row, change = np.nonzero(np.diff(mask, axis=1, prepend=False, append=False))
    for y, start, end in zip(row[::2].tolist(), change[::2].tolist(), change[1::2].tolist(), strict=True):
        fits &= room[y : y + rows, start : start + columns] >= end - start
    # In each row the leftmost place is the best. Ties go to the place nearest to an axis.
    ys = np.flatnonzero(fits.any(axis=1))
    xs = fits.argmax(axis=1)[ys]
    sides = np.maximum(xs + width, ys + height) + np.minimum(xs + width, ys + height) / (len(room) + 1)
    best = sides.argmin()
    return float(sides[best]), int(ys[best]), int(xs[best])
