"""Points that belong to no part of the manifold: isolated, or off the quadric through their neighbours."""

import numpy as np
import torch
from torch import Tensor

from gamla_core.numerics.blocks import in_blocks
from gamla_core.numerics.neighbours import NeighbourIndex
from gamla_core.numerics.ordering import distinct_rows, shuffled
from gamla_core.pointcloud.local_fits import LeastSquares, Planes, fewest_neighbours, gather, unit_frame
from gamla_core.pointcloud.noise_estimation import Scales, estimate_scales

_CLOSE = 6
_ABSURD = 10_000
_ROUND_THE_ORIGIN = 40
# Against the typical distance to the sixth neighbour.
_SPARSE = 1.8
# A neighbourhood whose misfit is above this share of its radius is no sheet.
_THICK = 0.2


def find_outliers(points: Tensor, dim: int, *, scales: Scales | None = None, seed: int = 0) -> Tensor:
    """(N,) bool. A sparse part of a scan is still thin and holds its own points, so it is not flagged."""
    scales = scales or estimate_scales(points, dim, seed=seed)
    centre, length = unit_frame(points.double())
    rows = (points - centre) / length
    first, copies = distinct_rows(rows)
    # A quadric runs through the middle of a thin part, so its points lie farther off than the noise puts them.
    rows, noise = rows[first], max(scales.noise, scales.thickness * scales.is_normal) / length
    size = fewest_neighbours(dim) * 3 // 2
    outliers = torch.zeros(len(rows), dtype=torch.bool, device=rows.device)
    if len(rows) < 2 * size:
        return outliers[copies]
    index = NeighbourIndex(rows)
    gaps, reach = in_blocks(lambda block: index.query(block, 1 + _CLOSE)[0][:, [1, -1]].unbind(1), rows, size=2**18)
    sparse = reach > _SPARSE * reach.median()
    suspects = (sparse | (gaps > 2 * gaps.median())).nonzero()[:, 0]
    if not len(suspects):
        return outliers[copies]
    # Under deep noise, compare with a reference sample so thin that a few of its points span the noise.
    reference = shuffled(len(rows), seed, rows.device, max(2 * size, len(rows) * 2 * size // scales.resolving))
    index = NeighbourIndex(rows[reference]) if len(reference) < len(rows) else index
    reference = reference if len(reference) < len(rows) else reference.sort().values

    beyond_noise = noise * (1 + 3.5 / (rows.shape[1] - dim) ** 0.5)

    def test(block: Tensor) -> tuple[Tensor]:
        near = index.query(rows[block], size)[1]
        others = reach[reference[near]].median(1).values
        alone = (reach[block] > max(4, 8 / dim) * others) & (reach[block] > 6 * noise + others)
        if len(reference) < len(rows):
            near = index.query(gather(index.points, near).mean(2), size)[1]
        near = reference[near]
        # Reference points that stand alone may be outliers themselves.
        weights = (1.5 * reach[near].median(1, keepdim=True).values / reach[near]).clamp_max(1) ** 4
        height, misfit, radius = _against_sheet(rows, block, near, weights, dim)
        off = (height > beyond_noise) & (height > 5 * misfit) & (height > 0.15 * radius)
        in_haze = (
            sparse[block] & (height + misfit > 1.5 * _THICK * radius) & (height + misfit > beyond_noise + 1.5 * noise)
        )
        return (alone | off | in_haze,)

    outliers[suspects] = in_blocks(test, suspects, size=8_192)[0]
    return (outliers & ~_on_sparse_sheet(rows, outliers, sparse, reach, dim))[copies]


def usual_ranges(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's median, and the width of the middle 90% of its values."""
    some = rows[:: rows.size // 300_000 + 1]
    some = some[np.isfinite(some).all(axis=1)]
    low, middle, high = np.quantile(some, [0.05, 0.5, 0.95], axis=0) if len(some) else np.zeros((3, rows.shape[1]))
    return middle, high - low


def is_absurd(rows: np.ndarray, standardize: bool) -> np.ndarray:
    """(N,) rows so far out, as with a code for a missing value, that they would flatten all the others."""
    middle, widths = usual_ranges(rows)
    widths = widths if standardize else np.full_like(widths, widths.max())
    reach = np.where(widths > 0, _ABSURD * widths, np.inf)
    return ((rows < middle - reach) | (rows > middle + reach)).any(axis=1)


def missing_returns(points: np.ndarray) -> np.ndarray:
    """(N,) the rows that a scanner writes where it saw nothing: zeros, or a code such as the largest float."""
    return _false_zeros(points) | is_absurd(points, standardize=False)


def _false_zeros(points: np.ndarray) -> np.ndarray:
    """None are, if the shape passes through the origin."""
    is_zero = points[:, 0] == 0
    is_zero[is_zero] = ~points[is_zero].any(axis=1)
    if not is_zero.any() or (~is_zero).sum() <= _ROUND_THE_ORIGIN:
        return np.zeros_like(is_zero)
    squares = np.square(points[~is_zero]).sum(axis=1)
    nearest, farther = np.partition(squares, [0, _ROUND_THE_ORIGIN])[[0, _ROUND_THE_ORIGIN]]
    return is_zero & (4 * nearest > farther)


def _against_sheet(rows: Tensor, tested: Tensor, near: Tensor, weights: Tensor, dim: int) -> tuple[Tensor, ...]:
    """Each point's height above the quadric through its neighbours, that quadric's misfit, and its radius."""
    weights = weights * (near != tested[:, None]) + 1e-9
    planes = Planes(gather(rows, near), weights, dim)
    fits = LeastSquares(planes.terms, weights)
    terms, heights = planes.place(rows[tested, :, None])
    basis = fits.to_monomials @ terms
    squares = (heights - fits.coefficients(planes.heights) @ basis).square().mean((1, 2))
    # Beyond its points a quadric is less sure of itself.
    doubt = 1 + basis.square().sum((1, 2)).clamp_max(3)
    misfit = fits.misfit(fits.residuals(planes.heights).square().mean(1))
    return (squares / doubt).sqrt(), misfit.sqrt(), planes.radii[:, 0, 0]


def _on_sparse_sheet(rows: Tensor, flagged: Tensor, sparse: Tensor, reach: Tensor, dim: int) -> Tensor:
    """Beside a dense part, the points of a sparse one look isolated; among themselves they make a sheet."""
    peers, tested = (sparse & ~flagged).nonzero()[:, 0], (flagged & sparse).nonzero()[:, 0]
    cleared, size = torch.zeros_like(flagged), fewest_neighbours(dim)
    if len(peers) < size or not len(tested):
        return cleared
    index = NeighbourIndex(rows[peers])

    def test(block: Tensor) -> tuple[Tensor]:
        distances, near = index.query(rows[block], size)
        height, misfit, radius = _against_sheet(rows, block, peers[near], torch.ones_like(distances), dim)
        return ((height + misfit < _THICK * 0.7 * radius) & (radius < 3 * reach[block]),)

    cleared[tested] = in_blocks(test, tested, size=8_192)[0]
    return cleared
