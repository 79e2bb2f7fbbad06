"""The surface near a point as a polynomial, from R = 0 alone (GAMLA Eq. 7)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gamla_core.errors import InputError
from gamla_core.geometry import projection
from gamla_core.geometry.applicability import require
from gamla_core.geometry.newton import project_to_level
from gamla_core.model.manifold import Manifold
from gamla_core.numerics import limits
from gamla_core.wording import length

_EXTRA_ORDERS = 2
_RADIUS = 8.0
_GRID = np.cos(np.linspace(0, np.pi, 25))
_DIGITS = 4


@dataclass(frozen=True, eq=False)
class Taylor:
    """Coordinate `axis` as a function of the other two, in powers of their offsets from `origin`.

    coefficients: {(i, j): value}, in the user's units.
    radius: how far from the origin the surface was sampled.
    significance: for each term, what a threshold is compared with. It is the coefficient's size for the surface
        scaled to an RMS radius of one, so it is the same in any unit. The constant's is its size over `radius`.
    offsets, heights: (K, 2) and (K,), the samples of the surface.
    """

    origin: np.ndarray
    axis: int
    coefficients: dict[tuple[int, int], float]
    radius: float
    significance: np.ndarray
    offsets: np.ndarray
    heights: np.ndarray
    unit: str | None = None

    @property
    def variables(self) -> list[int]:
        return [axis for axis in range(3) if axis != self.axis]

    @property
    def error(self) -> float:
        """The largest gap, within the radius, between the surface and all the terms in full precision."""
        return self._gap(self.coefficients)

    def error_at(self, threshold: float = 0.0) -> float:
        """The same for the formula as `latex` shows it."""
        return self._gap({powers: float(number) for powers, number in self._shown(threshold).items()})

    def accuracy(self, threshold: float = 0.0) -> str:
        """`error_at` as a sentence."""
        radius, error = (length(value, self.unit) for value in (self.radius, self.error_at(threshold)))
        return f"Up to {radius} from the point, this formula is within {error} of the surface."

    def table(self, threshold: float = 0.0) -> pd.DataFrame:
        """Every term, with its coefficient's unit if that is known, and whether it reaches `threshold`."""
        names = [f"x{axis + 1}" if self.origin[axis] == 0 else f"dx{axis + 1}" for axis in self.variables]
        terms = [_monomial(names, powers, "{}^{}") or "1" for powers in self.coefficients]
        orders, shown = [sum(powers) for powers in self.coefficients], self._shown(threshold)
        table = pd.DataFrame({"term": terms, "order": orders, "coefficient": list(self.coefficients.values())})
        if self.unit:
            low = {0: self.unit, 1: "1", 2: f"1/{self.unit}"}
            table["unit"] = [low.get(order, f"1/{self.unit}^{order - 1}") for order in orders]
        return table.assign(kept=[powers in shown for powers in self.coefficients])

    def latex(self, threshold: float = 0.0) -> str:
        """The terms that reach `threshold`, as an equation."""
        names = [
            f"(x_{axis + 1} {self._place(-self.origin[axis])})" if self.origin[axis] else f"x_{axis + 1}"
            for axis in self.variables
        ]
        terms = [
            f"{_latex_number(number)}\\,{_monomial(names, powers, '{}^{{{}}}')}"
            for powers, number in self._shown(threshold).items()
        ]
        return f"x_{self.axis + 1} \\approx {' '.join(terms).removeprefix('+') or 0}"

    def _shown(self, threshold: float) -> dict[tuple[int, int], str]:
        limits.THRESHOLD.check(threshold=threshold)
        return {
            powers: f"{value:+.{_DIGITS}g}" if any(powers) else self._place(value)
            for (powers, value), significance in zip(self.coefficients.items(), self.significance, strict=True)
            if significance >= threshold
        }

    def _place(self, value: float) -> str:
        """A coordinate, to a hundred-thousandth of the radius however far from zero it is."""
        return f"{value:+.{6 + int(np.log10(max(abs(value) / self.radius, 1)))}g}"

    def _gap(self, terms: dict[tuple[int, int], float]) -> float:
        values = sum(value * np.prod(self.offsets**powers, axis=1) for powers, value in terms.items())
        return float(np.abs(values - self.heights).max())


def _monomial(names: list[str], powers: tuple[int, int], raised: str) -> str:
    factors = zip(names, powers, strict=True)
    return " ".join(name if power == 1 else raised.format(name, power) for name, power in factors if power)


def _latex_number(number: str) -> str:
    mantissa, _, exponent = number.partition("e")
    return f"{mantissa}\\cdot 10^{{{int(exponent)}}}" if exponent else mantissa


def taylor(manifold: Manifold, point: np.ndarray, order: int = 3, axis: int | None = None) -> Taylor:
    """Expand about `point`, in the user's frame; `axis` defaults to the one nearest to the normal.

    The terms are those of a polynomial, two orders higher, fitted to R = 0 over a few patches. Derivatives at one
    point would, from the third on, show the blend between patches rather than the shape.
    """
    control_mesh, frame = require(manifold, "levels"), manifold.frame
    origin = np.array(point, dtype=np.float64)
    limits.TAYLOR_ORDER.check(order=order)
    if origin.shape != (3,) or not all(map(limits.NUMBER.allows, origin)) or axis not in (None, 0, 1, 2):
        raise InputError(f"An expansion needs 3 coordinates, each {limits.NUMBER}, and an axis from 0 to 2.")
    foot = projection.project(manifold, manifold.tensor(frame.enter(origin[None])))
    if np.linalg.norm(foot[0].cpu().numpy() - frame.enter(origin)) > control_mesh.spacing:
        origin = frame.leave(foot[0].cpu().numpy())
    normal = manifold.equation.linearize(foot)[1][0, 0].cpu().numpy()
    axis = int(np.abs(normal).argmax()) if axis is None else axis
    others = [other for other in range(3) if other != axis]
    grid = np.stack(np.meshgrid(_GRID, _GRID), axis=-1).reshape(-1, 2)
    grid = grid[np.square(grid).sum(axis=1) <= 1]
    powers = [(total - j, j) for total in range(order + _EXTRA_ORDERS + 1) for j in range(total + 1)]
    terms = np.prod(grid[:, None] ** np.array(powers), axis=2)
    for radius in _RADIUS * control_mesh.spacing / 2.0 ** np.arange(6):
        heights = _heights(manifold, frame.enter(origin), normal, axis, grid * radius)
        if heights is None:
            continue
        fitted = np.linalg.lstsq(terms, heights)[0]
        if np.abs(terms @ fitted - heights).max() < 2e-3 * radius:
            break
    if heights is None:
        raise InputError(
            f"Here the surface is too steep to be x{axis + 1} as a function of the rest: choose another axis."
        )
    units, shown = frame.spread * frame.scale, (order + 1) * (order + 2) // 2
    values = fitted[:shown] * units[axis] / np.prod((radius * units[others]) ** np.array(powers[:shown]), axis=1)
    origin[axis] = values[0] = values[0] + frame.centre[axis]
    significance = np.abs(fitted[:shown]) / radius ** np.sum(powers[:shown], axis=1)
    significance[0] = abs(values[0]) / (radius * units[axis])
    return Taylor(
        origin,
        axis,
        dict(zip(powers, values.tolist(), strict=False)),
        radius * frame.scale,
        significance,
        grid * radius * units[others],
        heights * units[axis] + frame.centre[axis],
        manifold.unit if manifold.is_shape else None,
    )


def _heights(
    manifold: Manifold, origin: np.ndarray, normal: np.ndarray, axis: int, offsets: np.ndarray
) -> np.ndarray | None:
    """Where R = 0 along `axis` at each offset; None unless the surface is a graph over them all."""
    lean = normal[axis] / np.linalg.norm(normal)
    if abs(lean) < 0.1:
        return None
    rise = -offsets @ np.delete(normal, axis) / normal[axis]
    points = manifold.tensor(origin + np.insert(offsets, axis, rise, axis=1))
    along = manifold.tensor(np.eye(3)[[axis] * len(points)])
    reached, slopes, converged = project_to_level(manifold.equation, points, manifold.mesh.spacing, along=along)
    is_graph = converged & (slopes[:, axis] / slopes.norm(dim=1) / lean > 0.5)
    return reached[:, axis].cpu().numpy() if is_graph.all() else None
