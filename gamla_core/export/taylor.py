"""The surface near a point as a polynomial, from R = 0 alone (GAMLA Eq. 7)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gamla_core.errors import InputError
from gamla_core.geometry import projection
from gamla_core.geometry.applicability import require
from gamla_core.model.manifold import Manifold

_HIGHEST_ORDER = 6
_EXTRA_ORDERS = 2
_RADIUS = 8.0
_GRID = np.cos(np.linspace(0, np.pi, 25))


@dataclass(frozen=True, eq=False)
class Taylor:
    """Coordinate `axis` as a function of the other two, in powers of their offsets from `origin`.

    coefficients: {(i, j): value}, in the user's units.
    radius: how far from the origin the surface was sampled.
    error: the largest gap, within that radius, between the surface and the polynomial of this order.
    """

    origin: np.ndarray
    axis: int
    coefficients: dict[tuple[int, int], float]
    radius: float
    error: float

    @property
    def variables(self) -> list[int]:
        return [axis for axis in range(3) if axis != self.axis]

    def table(self, threshold: float = 0.0) -> pd.DataFrame:
        """Every term, with whether its coefficient reaches `threshold`."""
        names = [f"x{axis + 1}" if self.origin[axis] == 0 else f"dx{axis + 1}" for axis in self.variables]
        terms = [_monomial(names, powers, "{}^{}") or "1" for powers in self.coefficients]
        values = np.array(list(self.coefficients.values()))
        orders = [sum(powers) for powers in self.coefficients]
        return pd.DataFrame(
            {"term": terms, "order": orders, "coefficient": values, "kept": np.abs(values) >= threshold}
        )

    def latex(self, threshold: float = 0.0) -> str:
        """The terms that reach `threshold`, as an equation."""
        names = [
            f"x_{axis + 1}" if self.origin[axis] == 0 else f"(x_{axis + 1} {-self.origin[axis]:+.10g})"
            for axis in self.variables
        ]
        terms = [
            f"{_latex_number(value, 4 if any(powers) else 10)}\\,{_monomial(names, powers, '{}^{{{}}}')}"
            for powers, value in self.coefficients.items()
            if abs(value) >= threshold
        ]
        return f"x_{self.axis + 1} \\approx {' '.join(terms).removeprefix('+') or 0}"


def _monomial(names: list[str], powers: tuple[int, int], raised: str) -> str:
    factors = zip(names, powers, strict=True)
    return " ".join(name if power == 1 else raised.format(name, power) for name, power in factors if power)


def _latex_number(value: float, digits: int) -> str:
    mantissa, _, exponent = f"{value:+.{digits}g}".partition("e")
    return f"{mantissa}\\cdot 10^{{{int(exponent)}}}" if exponent else mantissa


def taylor(manifold: Manifold, point: np.ndarray, order: int = 3, axis: int | None = None) -> Taylor:
    """Expand about `point`, in the user's frame; `axis` defaults to the one nearest to the normal.

    The terms are those of a polynomial, two orders higher, fitted to R = 0 over a few patches. Derivatives at one
    point would, from the third on, show the blend between patches rather than the shape.
    """
    control_mesh, frame = require(manifold, "levels"), manifold.frame
    origin = np.array(point, dtype=np.float64)
    if (
        origin.shape != (3,)
        or not np.isfinite(origin).all()
        or not 1 <= order <= _HIGHEST_ORDER
        or axis not in (None, 0, 1, 2)
    ):
        raise InputError(
            f"An expansion needs a point with 3 coordinates, an order from 1 to {_HIGHEST_ORDER}, "
            "and an axis from 0 to 2."
        )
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
    error = np.abs(terms[:, :shown] @ fitted[:shown] - heights).max() * units[axis]
    return Taylor(origin, axis, dict(zip(powers, values.tolist(), strict=False)), radius * frame.scale, float(error))


def _heights(
    manifold: Manifold, origin: np.ndarray, normal: np.ndarray, axis: int, offsets: np.ndarray
) -> np.ndarray | None:
    """Where R = 0 along `axis` at each offset; None unless the surface is a graph over them all."""
    lean = normal[axis] / np.linalg.norm(normal)
    if abs(lean) < 0.1:
        return None
    rise = -offsets @ np.delete(normal, axis) / normal[axis]
    points = manifold.tensor(origin + np.insert(offsets, axis, rise, axis=1))
    for _ in range(8):
        values, jacobians = manifold.equation.linearize(points)
        if not (jacobians[:, 0, axis] / jacobians[:, 0].norm(dim=1) / lean > 0.5).all():
            return None
        points[:, axis] -= values[:, 0] / jacobians[:, 0, axis]
    return points[:, axis].cpu().numpy()
