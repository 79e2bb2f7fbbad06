"""A smooth curve in space with a rotation-minimizing frame, and coordinates along and round it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy
from scipy.spatial import cKDTree

from gamla_core.meshes.measures import arc_lengths, dot, tangential, unit

_STATIONS = 128


@dataclass(frozen=True, eq=False)
class CentreLine:
    """Stations (K, 3) close together. The line goes on straight past both ends.

    Chainage is the length along the line from its first station. An offset is a complex number in the plane across
    the line; its angle turns by the right-hand rule.
    """

    stations: np.ndarray

    @classmethod
    def through(
        cls, places: np.ndarray, centres: np.ndarray, weights: np.ndarray, span: np.ndarray, tolerance: float
    ) -> "CentreLine":
        """The smoothest line within an RMS `tolerance` of the centres: straight, or by Whittaker's smoother (1923).

        `places` are the centres' rough chainages, and `span` those of the two ends.
        """
        weights, knots = weights / weights.sum(), np.linspace(span[0], span[1], max(_STATIONS, 2 * len(places)))
        slope, start = np.polyfit(places, centres, 1, w=np.sqrt(weights))
        stations, misses = start + knots[:, None] * slope, tangential(centres - start, unit(slope))
        design = scipy.interpolate.BSpline.design_matrix(places, np.r_[knots[0], knots, knots[-1]], 1).toarray()
        gram, right = design.T * weights @ design, design.T * weights @ centres
        # The third difference lets a bend go on to the ends, and a little of the second keeps those from curling.
        second, third = (each.T @ each for each in (np.diff(np.eye(len(knots)), order, axis=0) for order in (2, 3)))
        width = len(knots) / 4
        while weights @ dot(misses, misses) > tolerance**2 and width > 0.7 * len(knots) / len(places):
            stations = np.linalg.solve(gram + (width**6 * third + 0.02 * width**4 * second) / len(knots), right)
            misses = tangential(centres - design @ stations, unit(design @ np.gradient(stations, axis=0)))
            width /= 1.6
        chord = stations[-1] - stations[0]
        return cls(stations if chord[np.abs(chord).argmax()] > 0 else stations[::-1])

    @cached_property
    def chainages(self) -> np.ndarray:
        return arc_lengths(self.stations)

    @cached_property
    def _frames(self) -> np.ndarray:
        """(K, 3, 3) rows: the tangent, and the directions of the offsets 1 and i, carried along without twist."""
        tangents = unit(np.gradient(self.stations, axis=0, edge_order=2))
        # Angle zero faces the same way whatever the sample: x for a line along z, y along x, and z along y.
        across = [np.eye(3)[np.abs(tangents[0]).argmax() - 2]]
        for tangent in tangents:
            across.append(across[-1] - (across[-1] @ tangent) * tangent)
        zero = unit(np.array(across[1:]))
        return np.stack([tangents, zero, np.cross(tangents, zero)], axis=1)

    def frames(self, chainages: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Points (N, 3) of the line, and axes (N, 3, 3): rows are the tangent and the offsets 1 and i."""
        inside = np.clip(chainages, 0, self.chainages[-1])
        table = np.c_[self.stations, self._frames.reshape(-1, 9)]
        first, share = np.divmod(np.interp(inside, self.chainages, np.arange(len(table)) * (1 - 1e-12)), 1)
        rows = first.astype(int)
        values = table[rows] + share[:, None] * (table[rows + 1] - table[rows])
        axes = unit(values[:, 3:].reshape(-1, 3, 3))
        return values[:, :3] + (chainages - inside)[:, None] * axes[:, 0], axes

    def place(self, chainages: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """(N, 3): the inverse of `locate`."""
        centres, axes = self.frames(chainages)
        return centres + offsets.real[:, None] * axes[:, 1] + offsets.imag[:, None] * axes[:, 2]

    def locate(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each point's chainage and offset, by its closest point on the line."""
        nearest = cKDTree(self.stations).query(points)[1]
        chainages = self.chainages[nearest] + dot(points - self.stations[nearest], self._frames[nearest, 0])
        centres, axes = self.frames(chainages)
        along, real, imaginary = dot((points - centres)[:, None], axes).T
        return chainages + along, real + 1j * imaginary
