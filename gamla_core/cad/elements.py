"""The elements of a boundary representation, in the model's frame."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.interpolate import BSpline, NdBSpline

from gamla_core.cad.edges import Edge
from gamla_core.geometry.primitives.surfaces import Primitive


class Coedge(NamedTuple):
    """An edge as a face's loop runs along it. On a B-spline, `trim` is the same curve in the face's parameters."""

    edge: Edge
    is_forward: bool
    trim: BSpline | None = None


@dataclass(frozen=True, eq=False)
class Face:
    """`loops` keep the face on their left; with `has_outer_loop`, the first holds the others.

    agrees: whether the surface's own normal points out of the solid.
    start: the direction from a primitive's axis in which its angle is zero.
    facing: the mean outward normal of a primitive's face; for a B-spline, that of the plane of its parameters.
    area, rms, deviation: of the region that it stands for, and the RMS and largest distance from that.
    missed: the share of that region which is out of tolerance.
    gap: the farthest that an edge lies from the surface.
    """

    surface: Primitive | NdBSpline
    loops: list[list[Coedge]]
    has_outer_loop: bool
    agrees: bool
    start: np.ndarray | None
    facing: np.ndarray
    area: float
    rms: float
    deviation: float
    missed: float
    gap: float

    @property
    def kind(self) -> str:
        return self.surface.kind if isinstance(self.surface, Primitive) else "B-spline"


class Body(NamedTuple):
    """Shells, as lists of faces' numbers. A solid's first is its outside, and the others are cavities."""

    shells: list[list[int]]
    is_solid: bool
