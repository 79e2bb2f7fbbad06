"""The patches of a surface that are out of tolerance, and how deep each one is."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import scipy
from scipy.spatial import cKDTree

from gamla_core.meshes.measures import dot, length, tangent_frames, unit
from gamla_core.meshes.topology import component_labels, mean_by
from gamla_core.numerics.blocks import cores

_MOST_CELLS = 200_000
_NEIGHBOURS = 12
_PROBES, _LINE_WIDTH = 500, 0.3
_MOST_AVERAGED = 1_000
_SURPRISE = 5.0  # standard errors of a local median, which chance does not reach in _MOST_CELLS tries
_MOST_PROFILED = 20
# The power of the squared radius, and how abrupt the edge is: a bell, a smooth bump, a cap, a cone, two flat floors.
_PROFILES = ((1, 0.01), (1, 0.45), (1, 1), (0.5, 1), (2, 0.5), (8, 0.01))
_MOST_IN_PROFILE = 2_000
_CLEAR_OF_NOISE = 25  # depths of this many noise levels need no profile


@dataclass(frozen=True, eq=False)
class Cells:
    """Deviations at feet on the surface. In a large scan each cell averages the rows in a small cube.

    rows: one row of the scan for each cell.
    """

    rows: np.ndarray
    feet: np.ndarray
    normals: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray, feet: np.ndarray, normals: np.ndarray, values: np.ndarray, area: float) -> "Cells":
        """Cubes grow until a cell has neighbours on the next scan line, so that regions join across the lines."""
        cells, side = cls(rows, feet, normals, values), np.sqrt(area / min(len(rows), _MOST_CELLS / 1.5))
        if len(rows) > _MOST_CELLS:
            cells = cells._in_cubes(side)
        while cells._lie_in_lines:
            cells, side = cls(rows, feet, normals, values)._in_cubes(side), 1.5 * side
        return cells

    def _in_cubes(self, side: float) -> "Cells":
        cubes = ((self.feet - self.feet.min(axis=0)) / side).astype(np.int64)
        keys = np.ravel_multi_index(tuple(cubes.T), tuple(cubes.max(axis=0) + 1))
        _, first, cell = np.unique(keys, return_index=True, return_inverse=True)
        medians = pd.Series(self.values).groupby(cell).median().to_numpy()
        return Cells(self.rows[first], mean_by(cell, self.feet, len(first)), self.normals[first], medians)

    @property
    def _lie_in_lines(self) -> bool:
        if len(self.feet) < _PROBES:
            return False
        around = self.feet[self.tree.query(self.feet[:: len(self.feet) // _PROBES], _NEIGHBOURS)[1]]
        spreads = np.linalg.svdvals(around - around.mean(axis=1, keepdims=True))
        return bool(np.median(spreads[:, 1] - _LINE_WIDTH * spreads[:, 0]) < 0)

    @cached_property
    def tree(self) -> cKDTree:
        return cKDTree(self.feet)

    @cached_property
    def _nearest(self) -> tuple[np.ndarray, np.ndarray]:
        return self.tree.query(self.feet, list(range(1, min(_NEIGHBOURS, len(self.feet)) + 1)), workers=cores())

    @property
    def reach(self) -> float:
        """The usual radius of a cell's neighbourhood, which spans the gap between scan lines."""
        return float(np.median(self._nearest[0][:, -1]))

    @cached_property
    def smooth(self) -> np.ndarray:
        """Local medians, which single stray rows do not move."""
        return np.median(self.values[self._nearest[1]], axis=1)

    @cached_property
    def noise(self) -> float:
        """Of one cell's value, from its differences to a neighbour."""
        others = self._nearest[1][:, min(3, self._nearest[1].shape[1] - 1)]
        return float(1.48 * np.median(np.abs(self.values - self.values[others])) / 2**0.5)

    @cached_property
    def form_error(self) -> float:
        """Peak to valley of local medians. Each is taken at the scale where it stands out most from the noise."""
        extremes, counts = [(-self.smooth.min(), self.smooth.max())], [_NEIGHBOURS]
        while (count := 3 * counts[-1]) <= min(len(self.values) / 10, _MOST_AVERAGED):
            medians = np.median(
                self.values[self.tree.query(self.feet[:: count // 6], count, workers=cores())[1]], axis=1
            )
            extremes.append((-medians.min(), medians.max()))
            counts.append(count)
        surest = (extremes - _SURPRISE * 1.25 * self.noise / np.sqrt(counts)[:, None]).argmax(axis=0)
        return float(np.array(extremes)[surest, [0, 1]].sum())

    def regions(self, tolerance: float) -> pd.DataFrame:
        """A row a region, deepest first: its deepest `cell`, its signed `depth` and its `area` beyond the tolerance."""
        distances, near = self._nearest
        error = 1.25 * self.noise / np.sqrt(near.shape[1])
        # Regions are joined at a lower level than they are found at, so that noise does not break up their edges.
        level = max(tolerance - 2 * error, 2 * error, tolerance / 2)
        sides = np.sign(self.smooth) * (np.abs(self.smooth) > level)
        (off,) = np.nonzero(sides)
        cell, place = np.nonzero(sides[near[off]] == sides[off, None])
        labels = component_labels(np.c_[off[cell], near[off[cell], place]], len(near))
        beyond = (np.abs(self.smooth) > tolerance) & (sides != 0)
        shares = np.pi * distances[:, -1] ** 2 / max(near.shape[1] - 1, 1)
        cells = pd.DataFrame({"label": labels, "size": np.abs(self.smooth), "area": shares})[beyond]
        peaks = cells.groupby("label").agg(cell=("size", "idxmax"), size=("size", "max"), area=("area", "sum"))
        peaks = peaks[peaks["size"] > _SURPRISE * error].sort_values("size", ascending=False)
        places, depths = peaks["cell"].to_numpy(np.int64, copy=True), self.smooth[peaks["cell"].to_numpy(np.int64)]
        for at, label in enumerate(peaks.index[:_MOST_PROFILED]):
            places[at], depths[at] = self._deepest(places[at], np.flatnonzero(labels == label), shares)
        table = pd.DataFrame({"cell": places, "depth": depths, "area": peaks["area"].to_numpy(np.float64)})
        return table[np.abs(depths) > tolerance].sort_values("depth", key=np.abs, ascending=False, ignore_index=True)

    def _deepest(self, peak: int, members: np.ndarray, shares: np.ndarray) -> tuple[int, float]:
        """The deepest noisy value overstates a dent and an average understates it; a fitted profile does neither."""
        side, height = np.sign(self.smooth[peak]), abs(self.smooth[peak])
        if height > _CLEAR_OF_NOISE * self.noise:
            close = self._nearest[1][peak]
            # The very deepest may be a stray.
            deepest = close[np.argsort(side * self.values[close])[-min(2, len(close))]]
            return int(deepest), float(self.values[deepest])
        core = members[np.abs(self.smooth[members]) > height / 2]
        middle = core[length(self.feet[core] - self.feet[core].mean(axis=0)).argmin()]
        width = max(float(np.sqrt(shares[core].sum() / np.pi)), self._nearest[0][middle, -1])
        near = np.array(self.tree.query_ball_point(self.feet[middle], 2.2 * width, return_sorted=True))
        near = near[np.abs(self.values[near] - self.smooth[near]) < _SURPRISE * self.noise]  # without outliers
        near = near[:: len(near) // _MOST_IN_PROFILE + 1]
        offsets = self.feet[near] - self.feet[middle]
        across = np.stack([dot(offsets, axis[0]) for axis in tangent_frames(self.normals[[middle]])], axis=1)
        flat = unit(across) * length(offsets)[:, None] / width
        profile = _profile(flat, side * self.values[near] / height, self.noise / height)
        if profile is None or not 0.6 < profile[0] < 1.5:
            return peak, float(side * height)
        return int(near[length(flat - profile[1:3]).argmin()]), float(side * height * profile[0])


def _profile(places: np.ndarray, values: np.ndarray, noise: float) -> np.ndarray | None:
    """Depth and centre, averaged over elliptic `_PROFILES` by how well each fits; None if none does."""

    def residuals(terms: np.ndarray, power: float, edge: float) -> np.ndarray:
        squares = np.square((places - terms[1:3]) @ [[terms[3], 0], [terms[4], terms[5]]]).sum(axis=1)
        return (terms[0] * np.maximum(1 - (1 - 0.5**edge) * squares**power, 0) ** (1 / edge) - values) / noise

    if len(values) < 20:
        return None
    start, fits = [0.9, 0, 0, 1, 0, 1], []
    for shape in _PROFILES:
        fits.append(
            scipy.optimize.least_squares(
                residuals, start, loss="huber", f_scale=2.5, ftol=1e-4, max_nfev=15, args=shape
            )
        )
        start = fits[0].x
    costs = np.array([fit.cost for fit in fits])
    if 2 * costs.min() > 1.6 * len(values):
        return None
    return np.average([fit.x[:3] for fit in fits], axis=0, weights=np.exp(costs.min() - costs))
