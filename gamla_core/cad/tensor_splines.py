"""Bicubic B-splines on uneven knots: penalized least squares, and closest points."""

import numpy as np
import torch
from scipy import sparse
from scipy.interpolate import BSpline, NdBSpline

from gamla_core.meshes.measures import dot, length, unit
from gamla_core.numerics.linear import gauss_newton_step
from gamla_core.numerics.sparse_solvers import solve_banded

Knots = tuple[np.ndarray, ...]

_GAUSS_NODES, _GAUSS_WEIGHTS = np.polynomial.legendre.leggauss(4)
_DAMPING = 0.02


def design_matrix(knots: Knots, coordinates: np.ndarray) -> sparse.csr_array:
    design = NdBSpline.design_matrix(np.ascontiguousarray(coordinates), knots, 3)
    design.resize(len(coordinates), (len(knots[0]) - 4) * (len(knots[1]) - 4))
    return design


def least_squares(knots: Knots, design: sparse.csr_array, wanted: np.ndarray, stiffness: float) -> NdBSpline:
    """With `stiffness` times the thin-plate energy, which carries the spline on past its data."""
    transposed = design.T.tocsr()
    weights = solve_banded(transposed @ design + _thin_plate(knots, stiffness), transposed @ wanted)
    return NdBSpline(knots, weights.reshape(len(knots[0]) - 4, len(knots[1]) - 4, 3), 3)


class Feet:
    """Where a spline comes closest to `points`, by one Gauss-Newton step from `coordinates` (Hoschek, 1988).

    coordinates: moved by at most `reach`. normals, distances: of the spline's tangent planes before the step.
    speeds: (N, 2) the lengths of its derivatives.
    """

    def __init__(self, surface: NdBSpline, coordinates: np.ndarray, points: np.ndarray, reach: float) -> None:
        tangents = np.stack([surface(coordinates, nu=orders) for orders in ((1, 0), (0, 1))], axis=1)
        residuals = points - surface(coordinates)
        moves = gauss_newton_step(torch.from_numpy(tangents), torch.from_numpy(residuals), _DAMPING).numpy()
        low, high = np.array([own[[0, -1]] for own in surface.t]).T
        self.coordinates = np.clip(coordinates + moves.clip(-reach, reach), low, high)
        self.normals = unit(np.cross(tangents[:, 0], tangents[:, 1]))
        self.distances, self.speeds = np.abs(dot(residuals, self.normals)), length(tangents)


def _thin_plate(knots: Knots, stiffness: float) -> sparse.csr_array:
    """The integral of S_uu² + 2 S_uv² + S_vv², as a sum of three Kronecker products with one pattern.

    Blocks above the diagonal are left out, since the solver does not read them.
    """
    (columns, first), (inner_columns, second) = map(_gram_rows, knots)
    entries = np.einsum(
        "iak,jbk->ijab", first[:, :4] * (stiffness * np.array([1, 2, 1])), second[..., ::-1], optimize=True
    )
    places = (columns[:, None, :4, None] * len(second) + inner_columns[:, None]).ravel()
    size = len(first) * len(second)
    return sparse.csr_array((entries.ravel(), places, entries[0, 0].size * np.arange(size + 1)), shape=(size, size))


def _gram_rows(knots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The seven basis functions round each one, and (B, 7, 3) the integrals of their products, by order of derivative.

    Past the ends, the last is repeated with zeros.
    """
    spans, numbers = np.diff(knots[3:-3])[:, None], np.arange(len(knots) - 4)
    places, weights = (knots[3:-4, None] + spans * (_GAUSS_NODES + 1) / 2).ravel(), (spans * _GAUSS_WEIGHTS / 2).ravel()
    basis = BSpline.construct_fast(knots, np.eye(len(numbers)), 3)
    values = np.stack([basis(places, order) for order in range(3)])
    around = numbers[:, None] + np.arange(-3, 4)
    columns = around.clip(0, numbers[-1])
    return columns, ((values.mT * weights) @ values).transpose(1, 2, 0)[numbers[:, None], columns] * (
        around == columns
    )[..., None]
