"""Penalized least squares for B-splines of one or two coordinates: P-splines (Eilers and Marx, 1996)."""

import operator
from functools import partial, reduce

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from gamla_core.model.spline import Spline
from gamla_core.numerics.sparse_solvers import solve_banded


def blank_spline(coordinates: np.ndarray, step: float, outputs: int, margin: float) -> Spline:
    """Zero weights on a grid that reaches `margin` cells beyond the coordinates."""
    cells = np.ceil(np.ptp(coordinates, axis=0) / step + 2 * margin).astype(int)
    origin = (coordinates.min(axis=0) + coordinates.max(axis=0) - cells * step) / 2
    return Spline(torch.zeros(*(cells + 3), outputs, dtype=torch.float64), torch.from_numpy(origin), step)


def design_matrix(spline: Spline, coordinates: Tensor) -> sparse.csr_array:
    """(N, units): the value of every unit at each of the coordinates."""
    indices, along = spline.units(coordinates, 0)
    values = reduce(lambda first, second: (first[:, None] * second).flatten(0, 1), along[:, 0])
    starts = np.arange(0, indices.numel() + 1, len(indices))
    shape = len(coordinates), spline.weights[..., 0].numel()
    return sparse.csr_array((values.T.flatten().cpu().numpy(), indices.T.flatten().cpu().numpy(), starts), shape=shape)


def bending(grid: tuple[int, ...]) -> sparse.csr_array:
    """The thin-plate energy of a grid of weights, as a matrix."""

    def differences(size: int, order: int) -> sparse.csr_array:
        steps = np.diff(np.eye(size), order, axis=0)
        return sparse.csr_array(steps.T @ steps)

    terms = [((2,), 1)] if len(grid) == 1 else [((2, 0), 1), ((1, 1), 2), ((0, 2), 1)]
    kron = partial(sparse.kron, format="csr")
    return reduce(operator.add, (weight * reduce(kron, map(differences, grid, orders)) for orders, weight in terms))


def solve_spline(spline: Spline, coordinates: np.ndarray, points: np.ndarray, stiffness: float) -> Tensor:
    """Weights, shaped like those of `spline`, that map the coordinates to the points."""
    grid = spline.weights.shape[:-1]
    design = design_matrix(spline, torch.from_numpy(coordinates))
    # Numbered along the short side first, the equations have a narrow band.
    order = np.arange(design.shape[1]).reshape(grid).transpose(np.argsort(grid)[::-1]).ravel()
    system = (design.T @ design + stiffness * bending(grid)).tocsr()[order][:, order]
    weights = np.empty((len(order), points.shape[1]))
    weights[order] = solve_banded(system, (design.T @ points)[order])
    return torch.from_numpy(weights).view(spline.weights.shape)
