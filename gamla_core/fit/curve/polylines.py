"""Polylines, and where rows lie along them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline, make_interp_spline

from gamla_core.meshes.locate import Locator
from gamla_core.meshes.measures import arc_lengths, length, unit

SAMPLES = 4_000
_FEWEST_ROUNDED, _ROUNDED_A_VERTEX = 400, 8


@dataclass(frozen=True, eq=False)
class Polyline:
    """Vertices in order; a closed one does not repeat its first."""

    vertices: np.ndarray
    closed: bool

    @property
    def path(self) -> np.ndarray:
        """The vertices, back to the first if it is closed."""
        return np.r_[self.vertices, self.vertices[:1]] if self.closed else self.vertices

    @property
    def length(self) -> float:
        return float(arc_lengths(self.path)[-1])

    def at(self, shares: np.ndarray) -> np.ndarray:
        """The points at these shares of the way along."""
        # A line that doubles back may pass through one place twice in a row.
        arcs, distinct = np.unique(arc_lengths(self.path) / self.length, return_index=True)
        return make_interp_spline(arcs, self.path[distinct], k=1)(shares)

    def rounded(self) -> "Polyline":
        """Close-set points of the cubic spline through the vertices, by chord length."""
        path = self.path
        spline = CubicSpline(arc_lengths(path), path, bc_type="periodic" if self.closed else "natural")
        count = max(_FEWEST_ROUNDED, _ROUNDED_A_VERTEX * len(path))
        return Polyline(spline(np.linspace(0, spline.x[-1], count, endpoint=not self.closed)), self.closed)

    def extended(self, reach: np.ndarray | float) -> "Polyline":
        """Carried straight on past its first and last vertex, if it is open."""
        if self.closed:
            return self
        ends = self.vertices[[0, -1]]
        first, last = ends + np.reshape(reach, (-1, 1)) * unit(ends - self.vertices[[1, -2]])
        return Polyline(np.r_[[first], self.vertices, [last]], False)

    @property
    def steps(self) -> np.ndarray:
        return length(np.diff(self.path, axis=0))


class Places(NamedTuple):
    """For each row: its nearest line, its share of the way along that, and its distance from it."""

    line: np.ndarray
    along: np.ndarray
    distance: np.ndarray


class Strand(NamedTuple):
    """The rows of one component of a curve, their shares of the way along it, and its rough length."""

    rows: np.ndarray
    along: np.ndarray
    length: float
    closed: bool


def locate(lines: list[Polyline], points: np.ndarray, fewest_samples: int = SAMPLES) -> Places:
    # Even steps keep the search for the nearest segment exact.
    step = sum(line.length for line in lines) / max(fewest_samples, sum(len(line.vertices) for line in lines))
    shares = [np.linspace(0, 1, int(line.length / step) + 2) for line in lines]
    vertices = np.concatenate([line.at(each) for line, each in zip(lines, shares, strict=True)])
    owners = np.repeat(np.arange(len(lines)), [len(each) for each in shares])
    starts = np.flatnonzero(owners[:-1] == owners[1:])
    cells = np.c_[starts, starts + 1]
    location = Locator(vertices, cells)(points)
    return Places(owners[starts[location.cell]], location.blend(np.concatenate(shares), cells), location.distance)
