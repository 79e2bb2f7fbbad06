"""R for a surface: a partition of unity of least-squares patches (after Ohtake and others, 2003).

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

from torch import Tensor

from gamla_core.model.protocols import Equation, Guess
from gamla_core.numerics.backend import columns, contract, like, multiply_add, transposed, xp
from gamla_core.numerics.blocks import in_blocks
from gamla_core.numerics.neighbours import NeighbourIndex, nearby_together

_PATCH_BLOCK = 8_192
# In widths from the first Gaussian unit; all are below 1e-60 there.
_FADED = 20.0


@dataclass(frozen=True)
class Kernel:
    """The constants that define R. They are stored with each model, so new fits may change them.

    nodes, unit_width: the evenly spaced places and the width of the Gaussian units along u and v, in patch radii.
    blended: how many patches act at a point.
    blend_width, sheet_width, sheet_limit: s and t in patch spacings, and the bound on q.
    """

    nodes: tuple[float, ...]
    unit_width: float
    blended: int
    blend_width: float
    sheet_width: float
    sheet_limit: float

    @property
    def stride(self) -> float:
        """From one node to the next, in widths."""
        return (self.nodes[1] - self.nodes[0]) / self.unit_width

    def units(self, along: Tensor) -> Tensor:
        """The Gaussian units of one axis, (nodes, ...)."""
        offsets = along / self.unit_width - (like(along, self.nodes) / self.unit_width).reshape(-1, *[1] * along.ndim)
        return xp.exp(multiply_add(like(along, 0.0), offsets, offsets, -0.5))


KERNEL = Kernel((-0.75, -0.375, 0.0, 0.375, 0.75), 0.5625, 5, 0.38, 0.2, 6.0)


def height_features(u: Tensor, v: Tensor) -> Tensor:
    """(..., 6 + nodes^2): what a new patch's coefficients multiply."""
    units = KERNEL.units(u)[:, None] * KERNEL.units(v)
    return xp.concat([xp.stack([xp.ones_like(u), u, v, u * u, u * v, v * v]), units.flatten(0, 1)]).movedim(0, -1)


@dataclass(frozen=True, eq=False)
class Patches(Equation):
    """centres: (P, 3), about `spacing` apart. axes: (P, 3, 3) rows u, v, h. radii: (P,) the unit of u, v and g."""

    centres: Tensor
    axes: Tensor
    radii: Tensor
    reaches: Tensor
    coefficients: Tensor
    spacing: float
    orientable: bool
    kernel: Kernel = KERNEL

    @cached_property
    def _index(self) -> NeighbourIndex:
        return NeighbourIndex(self.centres)

    @cached_property
    def _table(self) -> Tensor:
        steps = self.kernel.stride * like(self.radii, list(range(len(self.kernel.nodes))))
        grid = self.coefficients[:, 6:] * xp.exp(-(steps[:, None] ** 2 + steps**2) / 2).reshape(-1)
        parts = self.centres, self.axes, self.radii, self.reaches, self.coefficients[:, :6], grid
        return transposed(xp.concat([part.reshape(len(part), -1) for part in parts], 1))

    def __call__(self, points: Tensor) -> Tensor:
        return nearby_together(lambda block: self.linearize(block)[:1], points)[0]

    def linearize(self, points: Tensor) -> tuple[Tensor, Tensor]:
        return self.blend(points, self._index.query(points, self.kernel.blended + 1)[1])

    def blend(self, points: Tensor, nearest: Tensor) -> tuple[Tensor, Tensor]:
        """R and its Jacobian from the `nearest` patches of each point; the last of them only fades the others out."""
        value, slope = in_blocks(self._blend, points, nearest, size=_PATCH_BLOCK)
        return value[:, None], slope[:, None]

    def guess_feet(self, points: Tensor, vertices: Tensor, spacing: float) -> Guess:
        """One step onto one patch each. Where that is far enough to be another sheet, a point stays."""

        def step(points: Tensor, patches: Tensor) -> tuple[Tensor]:
            table = columns(self._table, patches)
            distances, normals, _ = self._near_distances(points.T - table[:3], table)
            return (points - (normals * distances * (abs(distances) < self.kernel.sheet_width / 2 * self.spacing)).T,)

        # Unless patches lie closer than the control mesh's vertices, each vertex has the patch of its own number.
        patches = vertices if self.spacing == spacing else self._index.query(points, 1)[1][:, 0]
        feet = in_blocks(step, points, patches, size=self.kernel.blended * _PATCH_BLOCK)[0]
        return Guess(feet, xp.zeros_like(points), vertices < 0)

    def resolution(self, spacing: float) -> float:
        return self.spacing

    def _blend(self, points: Tensor, nearest: Tensor) -> tuple[Tensor, Tensor]:
        kernel, table, points = self.kernel, columns(self._table, nearest[:, :-1].T), transposed(points)
        offsets = points[:, None] - table[:3]
        squares = contract(offsets, offsets)
        distances, normals, h = self._near_distances(offsets, table)
        lean = h * (h**2 + self.spacing**2 / 4) ** -0.5
        plain = xp.sqrt(squares + 1e-30)
        farness = ((h / table[13]) ** 2) ** 2
        farness = farness / (1 + farness)
        distances = multiply_add(distances, farness, lean * plain - distances)
        normals = multiply_add(normals * (1 - farness), offsets, farness * lean / plain)
        if not self.orientable:
            side = xp.where((normals * normals[:, :1]).sum(0) < 0, -1.0, 1.0)
            distances, normals = distances * side, normals * side
        sharpness = 0.5 / (kernel.blend_width * self.spacing) ** 2
        remoteness = squares * sharpness
        off_sheet = distances**2 * (0.5 / (kernel.sheet_width * self.spacing) ** 2)
        costs = remoteness + off_sheet / (1 + off_sheet / kernel.sheet_limit)
        # A patch fades out as the first one left out draws level with it, so R has no jumps.
        left_out = ((points - columns(self._table[:3], nearest[:, -1])) ** 2).sum(0) * sharpness
        weights = xp.exp(xp.amin(costs, 0) - costs) * (-xp.expm1(remoteness - left_out)).clip(min=1e-12)
        weights = weights / weights.sum(0)
        slope = contract(normals.swapaxes(0, 1), weights)
        return (weights * distances).sum(0), (slope * (slope**2).sum(0).clip(min=1e-12) ** -0.5).T

    def _near_distances(self, offsets: Tensor, table: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each patch's f, its unit normal and h, at `offsets` (3, ...) from the centres in `table`."""
        count, width, stride = len(self.kernel.nodes), self.kernel.unit_width, self.kernel.stride
        axes, radii = table[3:12].reshape(3, 3, *table.shape[1:]), table[12]
        (c, cu, cv, cuu, cuv, cvv), grid = table[14:20], table[20:].reshape(count, count, *table.shape[1:])
        local = contract(axes.swapaxes(0, 1), offsets)
        places, h = local[:2] / radii, local[2]
        # Unit j is the first one times a constant, which is in the table, and the j-th power of exp(stride * offset).
        # So the grid is a polynomial, as in fast Gaussian gridding (Greengard and Lee, 2004).
        u, v = places
        a, b = apart = ((places - self.kernel.nodes[0]) / width).clip(-_FADED, _FADED)
        (r, s), first = xp.exp(stride * apart), xp.exp(-0.5 * contract(apart, apart))
        rows, rows_by_s = _horner(grid.swapaxes(0, 1), s)
        (total, by_r), by_s = _horner(rows, r), _horner(rows_by_s, r)[0]
        units, scale = first * total, first * (stride / width)
        rise_u, rise_v = multiply_add(multiply_add(cu, cuu, u), cuv, v), multiply_add(cv, cvv, v)
        height = multiply_add(multiply_add(units + c, u, rise_u), v, rise_v)
        slope_u = multiply_add(multiply_add(multiply_add(rise_u, cuu, u), a, units, -1 / width), scale, r * by_r)
        rise_v = multiply_add(multiply_add(rise_v, cvv, v), cuv, u)
        slope_v = multiply_add(multiply_add(rise_v, b, units, -1 / width), scale, s * by_s)
        shrink = (1 + contract((slope_u, slope_v), (slope_u, slope_v))) ** -0.5
        normals = multiply_add(multiply_add(axes[2], axes[0], slope_u, -1), axes[1], slope_v, -1)
        return multiply_add(h, height, radii, -1) * shrink, normals * shrink, h


def _horner(coefficients: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
    """A polynomial and its derivative. Its coefficients lie along the first axis, lowest power first."""
    value, slope = multiply_add(coefficients[-2], coefficients[-1], x), coefficients[-1]
    for power in range(len(coefficients) - 3, -1, -1):
        value, slope = multiply_add(coefficients[power], value, x), multiply_add(value, slope, x)
    return value, slope
