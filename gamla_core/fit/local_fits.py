"""Polynomial height functions over local tangent planes, fitted many at a time."""

from dataclasses import dataclass

import torch
from torch import Tensor

# Beyond this dimension a quadric has more terms than a neighbourhood can determine.
_MOST_CURVED_DIM = 5
_RIDGE = 1e-5


def term_count(dim: int) -> int:
    return 1 + dim + (dim * (dim + 1) // 2 if dim <= _MOST_CURVED_DIM else 0)


def fewest_neighbours(dim: int) -> int:
    """The smallest neighbourhood that leaves a fit enough freedom to show its own error."""
    return max(12, 5 * term_count(dim) // 2 + 1)


def _pairs(dim: int) -> list[tuple[int, int]]:
    """Squares first, then mixed products."""
    if dim > _MOST_CURVED_DIM:
        return []
    return [(a, a) for a in range(dim)] + [(a, b) for a in range(dim) for b in range(a)]


def monomials(along: Tensor) -> Tensor:
    """(S, dim, k) -> (S, terms, k)."""
    axes = along.unbind(1)
    return torch.stack([torch.ones_like(axes[0]), *axes, *(axes[a] * axes[b] for a, b in _pairs(len(axes)))], 1)


def taper(squared: Tensor) -> Tensor:
    """The weight of a point at this squared share of a neighbourhood's radius."""
    return (1 - squared.square()).clamp_min(0).square()


def principal_frames(around: Tensor, weights: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Means (S, n, 1), variances (S, n) and axes as rows (S, n, n), widest first, of neighbourhoods (S, n, k)."""
    shares = (weights / weights.sum(1, keepdim=True))[:, None]
    centres = (around * shares).sum(2, keepdim=True)
    offsets = around - centres
    variances, axes = torch.linalg.eigh((offsets * shares) @ offsets.mT)
    return centres, variances.flip(1).clamp_min(0), axes.flip(2).mT


@dataclass(frozen=True)
class LocalFits:
    """S fits. Lengths along a fit are in units of its radius; heights are in the points' own."""

    dim: int
    centres: Tensor  # (S, n, 1)
    frames: Tensor  # (S, n, n), tangent rows first
    radii: Tensor  # (S,)
    coefficients: Tensor  # (S, n - dim, terms)
    inverse_gram: Tensor  # (S, terms, terms)
    misfit: Tensor  # (S,) squared residual of one height, allowing for the terms fitted
    support: Tensor  # (S,) summed weight

    def place(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """Monomials (S, terms, k) and heights above the fits (S, n - dim, k) of points (S, n, k)."""
        local = self.frames @ (points - self.centres)
        terms = monomials(local[:, : self.dim] / self.radii[:, None, None])
        return terms, local[:, self.dim :] - self.coefficients @ terms

    def leverage(self, terms: Tensor) -> Tensor:
        return (self.inverse_gram @ terms * terms).sum(1)

    def slopes(self, terms: Tensor) -> Tensor:
        """Gradients (S, n - dim, dim, k) of the heights."""
        hessians = self.coefficients.new_zeros(*self.coefficients.shape[:2], self.dim, self.dim)
        for term, (a, b) in enumerate(_pairs(self.dim), 1 + self.dim):
            hessians[..., a, b] += self.coefficients[..., term]
            hessians[..., b, a] += self.coefficients[..., term]
        linear = self.coefficients[..., 1 : 1 + self.dim, None]
        return (linear + hessians @ terms[:, None, 1 : 1 + self.dim]) / self.radii[:, None, None, None]

    def bending(self) -> Tensor:
        """Half the Laplacian of the heights, (S, n - dim)."""
        return self.coefficients[..., 1 + self.dim : 1 + 2 * self.dim].sum(2) / self.radii[:, None].square()


def fit_locally(around: Tensor, weights: Tensor, dim: int) -> LocalFits:
    """Weighted least squares on neighbourhoods (S, n, k) with weights (S, k)."""
    weights = weights + 1e-6
    centres, variances, frames = principal_frames(around, weights)
    radii = (2 * variances[:, :dim].sum(1)).sqrt().clamp_min(1e-9)
    local = frames @ (around - centres)
    terms, heights = monomials(local[:, :dim] / radii[:, None, None]), local[:, dim:]
    weighted, support = terms * weights[:, None], weights.sum(1)
    gram = weighted @ terms.mT
    gram.diagonal(dim1=1, dim2=2).add_(_RIDGE * support[:, None])
    inverse = torch.linalg.inv_ex(gram).inverse
    coefficients = heights @ weighted.mT @ inverse
    freedom = support - (weighted @ weighted.mT * inverse).sum((1, 2))
    squares = ((heights - coefficients @ terms).square().mean(1) * weights).sum(1)
    return LocalFits(dim, centres, frames, radii, coefficients, inverse, squares / freedom.clamp_min(0.1), support)


def gather(points: Tensor, indices: Tensor) -> Tensor:
    """Rows (N, n) at indices (S, k), as neighbourhoods (S, n, k)."""
    return points.index_select(0, indices.flatten()).view(*indices.shape, -1).mT.contiguous()


def ball_weights(distances: Tensor) -> Tensor:
    """Weights (S, k) that fade to nearly nothing at the farthest neighbour."""
    return taper((distances / (1.1 * distances[:, -1:]).clamp_min(1e-12)).square())


def unit_frame(points: Tensor) -> tuple[Tensor, float]:
    """A centre and a length by which single precision is enough for local work."""
    some = points[:: max(1, len(points) // 4096)]
    centre = some.median(0).values
    return centre, float((some - centre).norm(dim=1).mean()) or 1.0


def shuffled(count: int, seed: int, device: torch.device, most: int | None = None) -> Tensor:
    """Up to `most` row numbers in an order that is the same on every device."""
    generator = torch.Generator().manual_seed(seed)
    if most is None or count <= 4 * most:
        return torch.randperm(count, generator=generator)[:most].to(device)
    drawn = torch.randint(count, (most,), generator=generator).unique()
    return drawn[torch.randperm(len(drawn), generator=generator)].to(device)
