"""Local polynomial regression of heights over PCA planes (jet fitting: Cazals and Pouget, 2005), many at a time."""

import math
from functools import cache
from itertools import combinations_with_replacement

import torch
from torch import Tensor

from gamla_core.numerics.eigen import principal_directions

# Beyond this dimension a quadric has more terms than a neighbourhood can determine.
_MOST_CURVED_DIM = 5
_RIDGE = 1e-5


class _Polynomials:
    """Polynomials in `dim` variables, lowest terms first."""

    def __init__(self, dim: int, degree: int, dtype: torch.dtype, device: torch.device) -> None:
        self.dim = dim
        self.factors = [
            term for order in range(degree + 1) for term in combinations_with_replacement(range(dim), order)
        ]
        derivatives = torch.zeros(dim, len(self), len(self))
        for row, term in enumerate(self.factors):
            for place, axis in enumerate(term):
                derivatives[axis, row, self.factors.index(term[:place] + term[place + 1 :])] += 1
        self.derivatives = derivatives.to(device, dtype)
        self.laplacian = (self.derivatives @ self.derivatives).sum(0)

    def __len__(self) -> int:
        return len(self.factors)

    def terms(self, along: Tensor) -> Tensor:
        """(S, dim, k) -> (S, terms, k)."""
        terms = along.new_ones(len(along), len(self), along.shape[2])
        for row, term in enumerate(self.factors[1:], 1):
            torch.mul(terms[:, self.factors.index(term[:-1])], along[:, term[-1]], out=terms[:, row])
        return terms


_polynomials = cache(_Polynomials)


def quadric_terms(dim: int) -> int:
    return math.comb(dim + 2, 2) if dim <= _MOST_CURVED_DIM else dim + 1


def fewest_neighbours(dim: int) -> int:
    """The smallest neighbourhood that leaves a quadric enough freedom to show its own error."""
    return max(12, 5 * quadric_terms(dim) // 2 + 1)


def ball_volume(dim: int) -> float:
    return math.pi ** (dim / 2) / math.gamma(dim / 2 + 1)


def principal_frames(around: Tensor, weights: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Means (S, n, 1), variances (S, n) and axes as rows (S, n, n), widest first, of neighbourhoods (S, n, k)."""
    shares = (weights / weights.sum(1, keepdim=True))[:, None]
    centres = (around * shares).sum(2, keepdim=True)
    offsets = around - centres
    return centres, *principal_directions((offsets * shares) @ offsets.mT)


class LeastSquares:
    """Monomials (S, terms, k) made orthonormal under weights (S, k), so that fitting is one product."""

    def __init__(self, terms: Tensor, weights: Tensor) -> None:
        self.weights, self.support = weights, weights.sum(1)
        gram = (terms * weights[:, None]) @ terms.mT
        gram.diagonal(dim1=1, dim2=2).mul_(1 + _RIDGE).add_(_RIDGE * self.support[:, None])
        identity = torch.eye(terms.shape[1], dtype=terms.dtype, device=terms.device)
        self.to_monomials = torch.linalg.solve_triangular(torch.linalg.cholesky_ex(gram).L, identity, upper=False)
        self.basis = self.to_monomials @ terms
        self._squares = self.basis.square()
        # What noise of unit variance puts into each coefficient, (S, 1, terms).
        self.noise = weights.square()[:, None] @ self._squares.mT

    def coefficients(self, heights: Tensor) -> Tensor:
        """In the orthonormal basis, (S, codimension, terms), for heights (S, codimension, k)."""
        return (heights * self.weights[:, None]) @ self.basis.mT

    def residuals(self, heights: Tensor) -> Tensor:
        return heights - self.coefficients(heights) @ self.basis

    def variance(self, kept: Tensor | float = 1.0) -> Tensor:
        """Of each fitted value, (S, k), under noise of unit variance, if this share of each coefficient is kept."""
        return ((self.noise * kept) @ self._squares)[:, 0]

    def leverage(self) -> Tensor:
        """The share that each point has in its own fitted value, (S, k)."""
        return self._squares.sum(1) * self.weights

    def mean(self, values: Tensor) -> Tensor:
        return (values * self.weights).sum(1) / self.support

    def misfit(self, squares: Tensor) -> Tensor:
        """The mean of squared residuals (S, k), allowing for what the fit absorbed."""
        return self.mean(squares) / (1 - self.noise.sum((1, 2)) / self.support).clamp_min(0.02)


class Planes:
    """The tangent planes of neighbourhoods (S, n, k), and polynomials over them in units of each one's radius."""

    def __init__(
        self, around: Tensor, weights: Tensor, dim: int, degree: int = 2, normals: Tensor | None = None
    ) -> None:
        """Given normals (S, n, k), each plane's axes follow the directions in which those turn most and least."""
        self.dim = dim
        self._polynomials = _polynomials(dim, degree if dim <= _MOST_CURVED_DIM else 1, around.dtype, around.device)
        self.centres, variances, self.frames = principal_frames(around, weights)
        if normals is not None:
            local = self.frames @ normals
            turn = principal_frames(local[:, :dim] * local[:, -1:].sign(), weights)[2]
            self.frames = torch.cat([turn @ self.frames[:, :dim], self.frames[:, dim:]], 1)
        self.radii = (2 * variances[:, :dim].sum(1)).sqrt().clamp_min(1e-9)[:, None, None]
        self.terms, self.heights = self.place(around)

    def place(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """Monomials (S, terms, k) and heights (S, n - dim, k) of points (S, n, k)."""
        local = self.frames @ (points - self.centres)
        return self._polynomials.terms(local[:, : self.dim] / self.radii), local[:, self.dim :]

    def slopes(self, monomial: Tensor, terms: Tensor) -> Tensor:
        """Gradients (S, codimension, dim, k) of the polynomials with coefficients (S, codimension, terms)."""
        derived = torch.einsum("sct,dtu->scdu", monomial / self.radii, self._polynomials.derivatives)
        return (derived.flatten(1, 2) @ terms).unflatten(1, (monomial.shape[1], self.dim))

    def bending(self, monomial: Tensor) -> Tensor:
        """Half their Laplacian at the planes' own points, (S, codimension, k)."""
        return (monomial / (2 * self.radii.square())) @ self._polynomials.laplacian @ self.terms


def quadric_misfits(points: Tensor, near: Tensor, dim: int) -> Tensor:
    """(S,) the standard deviation of one coordinate about the quadric through each neighbourhood (S, k) of indices."""
    weights = torch.ones_like(near, dtype=points.dtype)
    planes = Planes(gather(points, near), weights, dim)
    fits = LeastSquares(planes.terms, weights)
    return fits.misfit(fits.residuals(planes.heights).square().mean(1)).sqrt()


def projection_step(residuals: Tensor, gradients: Tensor) -> Tensor:
    """The short step (S, n, k), in each plane's frame, that takes points with these residuals onto the fit."""
    if residuals.shape[1] == 1:
        across = residuals / (1 + gradients[:, 0].square().sum(1, keepdim=True))
        return torch.cat([gradients[:, 0] * across, -across], 1)
    along = (gradients * residuals[:, :, None]).sum(1)
    squares = residuals.square().sum(1, keepdim=True)
    along = along * (squares / (squares + along.square().sum(1, keepdim=True)).clamp_min(1e-30))
    return torch.cat([along, (gradients * along[:, None]).sum(2) - residuals], 1)


def normals_of(gradients: Tensor, frames: Tensor) -> Tensor:
    """Unit normals (S, n, k); where there are several, the one nearest to each plane's last axis."""
    normals = frames[:, -1, :, None] - frames[:, : gradients.shape[2]].mT @ gradients[:, -1]
    return normals * normals.square().sum(1, keepdim=True).rsqrt()


def gather(points: Tensor, indices: Tensor) -> Tensor:
    """Rows (N, n) at indices (S, k), as neighbourhoods (S, n, k)."""
    return points.T.expand(len(indices), -1, -1).gather(2, indices[:, None].expand(-1, points.shape[1], -1))


def depth_in_ball(distances: Tensor) -> Tensor:
    """(S, k): one at the middle of each neighbourhood, and nearly nothing at its farthest point."""
    return 1 - (distances / (1.05 * distances[:, -1:]).clamp_min(1e-12)).square()


def unit_frame(points: Tensor) -> tuple[Tensor, float]:
    """A centre and a length that outliers do not disturb much."""
    some = points[:: max(1, len(points) // 4096)]
    centre = some.median(0).values
    return centre, float((some - centre).norm(dim=1).mean()) or 1.0
