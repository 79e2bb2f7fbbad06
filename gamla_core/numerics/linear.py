"""Small linear problems, many at a time."""

from torch import Tensor

from gamla_core.numerics.backend import contract, like, norm, solve, whitened, xp


def normalized(rows: Tensor) -> Tensor:
    return rows / norm(rows).clip(min=1e-12)[..., None]


def identity(example: Tensor, size: int) -> Tensor:
    return like(example, xp.eye(size))


def orthonormal(rows: Tensor) -> Tensor:
    """Gram-Schmidt on the rows of each (m, n) matrix, as Cholesky QR done twice."""
    eye = identity(rows, rows.shape[-2])
    for _ in range(2):
        gram = rows @ rows.mT
        rows = whitened(gram + eye * (gram * 1e-15 + 1e-200), rows)
    return rows


def gauss_newton_step(tangents: Tensor, residuals: Tensor, damping: Tensor | float = 1e-12) -> Tensor:
    """(N, m): the mix of `tangents` (N, m, n) nearest to `residuals` (N, n), with Levenberg's `damping` (N,)."""
    if tangents.shape[1:] != (2, 3):
        ridge = like(tangents, damping)[..., None, None] * identity(tangents, tangents.shape[1])
        return solve(tangents @ tangents.mT + ridge, tangents @ residuals[..., None])[..., 0]
    # Cramer's rule is many times faster, and surfaces come with millions of points.
    first, second = tangents[:, 0].T, tangents[:, 1].T
    a, b, c = contract(first, first) + damping, contract(first, second), contract(second, second) + damping
    d, e = contract(first, residuals.T), contract(second, residuals.T)
    return (xp.stack([c * d - b * e, a * e - b * d]) / (a * c - b * b)).T
