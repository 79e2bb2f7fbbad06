"""R for a surface: a soft-max blend of small local networks.

Patch i has a centre c, tangent axes for (u, v), a normal for h, and a height function g(u, v): a quadric plus a
grid of Gaussian units. Its distance is f = (h - g) / sqrt(1 + |grad g|^2), and

    R(x) = sum(w f) / sum(w),    w = exp(-|x - c|^2 / 2 s^2 - q / (1 + q / 6)),    q = f^2 / 2 t^2.

Moving x along the normal scales all w alike, so the same patches serve far from the surface and no coarse term is
needed beneath them. The term in f keeps the far side of a thin part out of the blend; it is bounded, or patches
whose extension happens to pass by would outweigh the nearest. Above its reach, where its normals would cross,
a patch's f gives way to the plain distance from its centre.
"""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from gamla_core.numerics.blocks import columns, contract, in_blocks
from gamla_core.numerics.neighbours import NeighbourIndex, nearby_together

UNITS = 5
UNIT_WIDTH = 0.5625
NODES = 0.375 * (torch.arange(UNITS, dtype=torch.float64) - UNITS // 2)
BLENDED = 5
BLEND_WIDTH = 0.38
SHEET_WIDTH = 0.2
SHEET_LIMIT = 6.0
_BLOCK = 8_192


def gaussian_units(along: Tensor) -> tuple[Tensor, Tensor]:
    """The units of one axis, (UNITS, ...), and each one's offset in widths."""
    offsets = along / UNIT_WIDTH - (NODES.to(along) / UNIT_WIDTH).view(-1, *[1] * along.ndim)
    return torch.addcmul(along.new_zeros(()), offsets, offsets, value=-0.5).exp_(), offsets


def height_features(u: Tensor, v: Tensor) -> Tensor:
    """(..., 6 + UNITS^2): what a patch's coefficients multiply."""
    units = gaussian_units(u)[0][:, None] * gaussian_units(v)[0]
    return torch.cat([torch.stack([torch.ones_like(u), u, v, u * u, u * v, v * v]), units.flatten(0, 1)]).movedim(0, -1)


@dataclass(frozen=True, eq=False)
class Patches:
    """centres: (P, 3), about `spacing` apart. axes: (P, 3, 3) rows u, v, h. radii: (P,) the unit of u, v and g."""

    centres: Tensor
    axes: Tensor
    radii: Tensor
    reaches: Tensor
    coefficients: Tensor
    spacing: float
    orientable: bool

    @cached_property
    def _index(self) -> NeighbourIndex:
        return NeighbourIndex(self.centres)

    @cached_property
    def _table(self) -> Tensor:
        scalars = torch.stack([self.radii, self.reaches])
        return torch.cat([self.centres.T, self.axes.flatten(1).T, scalars, self.coefficients.T]).contiguous()

    def __call__(self, points: Tensor) -> Tensor:
        return nearby_together(lambda block: self.linearize(block)[:1], points)[0]

    def linearize(self, points: Tensor) -> tuple[Tensor, Tensor]:
        value, slope = in_blocks(self._blend, points, self._index.query(points, BLENDED + 1)[1], size=_BLOCK)
        return value[:, None], slope[:, None]

    def nearest(self, points: Tensor) -> Tensor:
        return self._index.query(points, 1)[1][:, 0]

    def rough_feet(self, points: Tensor, patches: Tensor) -> Tensor:
        """One step onto one patch each. Where that is far enough to be another sheet, a point stays."""

        def step(points: Tensor, patches: Tensor) -> tuple[Tensor]:
            table = columns(self._table, patches)
            axes = table[3:12].unflatten(0, (3, 3))
            u, v, h = contract(axes.unbind(1), points.T - table[:3])
            distances, normals = _near_distances(u, v, h, axes, table[12], table[14:])
            return (points - (normals * distances * (distances.abs() < SHEET_WIDTH / 2 * self.spacing)).T,)

        return in_blocks(step, points, patches, size=BLENDED * _BLOCK)[0]

    def _blend(self, points: Tensor, nearest: Tensor) -> tuple[Tensor, Tensor]:
        # Points run along the last axis, where element-wise work is fastest.
        chosen = nearest[:, :-1].T
        table, points = columns(self._table, chosen), points.T.contiguous()
        offsets = points[:, None] - table[:3]
        axes, squares = table[3:12].unflatten(0, (3, 3)), contract(offsets, offsets)
        u, v, h = contract(axes.unbind(1), offsets)
        distances, normals = _near_distances(u, v, h, axes, table[12], table[14:])
        lean = h * (h.square() + self.spacing**2 / 4).rsqrt()
        plain = (squares + 1e-30).sqrt()
        farness = (h / table[13]).square().square()
        farness = farness / (1 + farness)
        distances = distances + farness * (lean * plain - distances)
        normals = torch.addcmul(normals * (1 - farness), offsets, farness * lean / plain)
        if not self.orientable:
            side = torch.where((normals * normals[:, :1]).sum(0) < 0, -1.0, 1.0)
            distances, normals = distances * side, normals * side
        sharpness = 0.5 / (BLEND_WIDTH * self.spacing) ** 2
        remoteness = squares * sharpness
        off_sheet = distances.square() * (0.5 / (SHEET_WIDTH * self.spacing) ** 2)
        weights = torch.softmax(-remoteness - off_sheet / (1 + off_sheet / SHEET_LIMIT), dim=0)
        # A patch fades out as the first one left out draws level with it, so R has no jumps.
        left_out = (points - columns(self._table[:3], nearest[:, -1])).square().sum(0) * sharpness
        weights = weights * (-torch.expm1(remoteness - left_out)).clamp(min=1e-12)
        weights = weights / weights.sum(0)
        slope = contract(normals.unbind(1), weights)
        return (weights * distances).sum(0), (slope * slope.square().sum(0).clamp(min=1e-12).rsqrt()).T


def _near_distances(
    u: Tensor, v: Tensor, h: Tensor, axes: Tensor, radii: Tensor, coefficients: Tensor
) -> tuple[Tensor, Tensor]:
    u, v = u / radii, v / radii
    c, cu, cv, cuu, cuv, cvv = coefficients[:6]
    grid = coefficients[6:].unflatten(0, (UNITS, UNITS))
    (units_u, offsets_u), (units_v, offsets_v) = gaussian_units(u), gaussian_units(v)
    by_u = contract(grid.unbind(1), units_v) * units_u
    by_v = contract(grid, units_u) * units_v
    rise_u, rise_v = cu.addcmul(cuu, u).addcmul_(cuv, v), cv.addcmul(cvv, v)
    height = by_u.sum(0).add_(c).addcmul_(u, rise_u).addcmul_(v, rise_v)
    slope_u = rise_u.addcmul(cuu, u).sub_(contract(by_u, offsets_u), alpha=1 / UNIT_WIDTH)
    slope_v = rise_v.addcmul(cvv, v).addcmul_(cuv, u).sub_(contract(by_v, offsets_v), alpha=1 / UNIT_WIDTH)
    shrink = slope_u.square().addcmul_(slope_v, slope_v).add_(1).rsqrt_()
    normals = axes[2].addcmul(slope_u, axes[0], value=-1).addcmul_(slope_v, axes[1], value=-1)
    return h.addcmul(height, radii, value=-1) * shrink, normals * shrink
