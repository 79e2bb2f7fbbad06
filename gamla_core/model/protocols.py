"""What every chart and every equation can do, on float64 tensors in the model's frame.

Their evaluators are also the NumPy export's, so they keep to the operations of `numerics.backend`.
"""

from typing import NamedTuple, Protocol

from torch import Tensor

from gamla_core.numerics.backend import xp
from gamla_core.numerics.linear import normalized


class Chart(Protocol):
    """Round one: every chart of the atlas, laid side by side."""

    def encode(self, points: Tensor) -> Tensor:
        """G(x), GAMLA section 2.2: (N, n) -> (N, m)."""

    def encode_feet(self, feet: Tensor, vertices: Tensor) -> Tensor:
        """G of points on the manifold, whose nearest `vertices` of the control mesh are known."""
        return self.encode(feet)

    def decode(self, coordinates: Tensor) -> Tensor:
        """(N, m) -> (N, n)."""
        return self.jet(coordinates)[0]

    def jet(self, coordinates: Tensor) -> tuple[Tensor, Tensor]:
        """The decoded points, and the tangents (N, m, n) along each coordinate."""


class Guess(NamedTuple):
    """Where the search for closest points starts. Those marked `exact` need none, and have their `normals`."""

    feet: Tensor
    normals: Tensor
    exact: Tensor


class Equation(Protocol):
    """Round two. The methods with a body hold for any smooth R of one component."""

    def __call__(self, points: Tensor) -> Tensor:
        """R(x), GAMLA section 2.3: (N, n) -> (N, n - m)."""

    def linearize(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """R, and a Jacobian (N, n - m, n) that is close enough for Newton steps."""

    def normals(self, feet: Tensor) -> Tensor:
        """(N, n) unit vectors, the way that R grows. Curvature is their derivative."""
        return normalized(self.linearize(feet)[1][:, 0])

    def beside(self, coordinates: Tensor, feet: Tensor, offsets: Tensor) -> Tensor:
        """About where R = `offsets`, across the manifold from `feet`, whose `coordinates` are given."""
        return feet + offsets * self.normals(feet)

    def guess_feet(self, points: Tensor, vertices: Tensor, spacing: float) -> Guess:
        """`vertices` are the nearest of the control mesh, whose `spacing` is given."""
        return Guess(points + 0, xp.zeros_like(points), xp.zeros_like(vertices) > 0)

    def resolution(self, spacing: float) -> float:
        """The finest detail that R follows, given the control mesh's `spacing`."""
        return spacing
