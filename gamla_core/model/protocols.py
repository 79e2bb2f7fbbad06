"""What every chart and every equation can do, on float64 tensors in the model's frame."""

from typing import Protocol

from torch import Tensor


class Chart(Protocol):
    """Round one: every chart of the atlas, laid side by side."""

    def encode(self, points: Tensor) -> Tensor:
        """G(x), GAMLA section 2.2: (N, n) -> (N, m)."""

    def decode(self, coordinates: Tensor) -> Tensor:
        """(N, m) -> (N, n)."""

    def jet(self, coordinates: Tensor) -> tuple[Tensor, Tensor]:
        """The decoded points, and the tangents (N, m, n) along each coordinate."""


class Equation(Protocol):
    """Round two."""

    def __call__(self, points: Tensor) -> Tensor:
        """R(x), GAMLA section 2.3: (N, n) -> (N, n - m)."""

    def linearize(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """R, and a differentiable Jacobian (N, n - m, n), close enough for Newton steps and for normals."""
