"""Round one as an autoencoder (GAMLA section 2.2), and the paper's round two as nodes added to it (section 2.3)."""

from dataclasses import dataclass

from torch import Tensor

from gamla_core.model.perceptron import Network
from gamla_core.model.protocols import Chart, Equation
from gamla_core.numerics.backend import norm, xp
from gamla_core.numerics.blocks import in_blocks
from gamla_core.numerics.linear import gauss_newton_step

_TANGENTS_AT_ONCE = 4_096


@dataclass(frozen=True, eq=False)
class Autoencoder(Chart):
    """The networks work on the data's components along the orthonormal rows of `basis` (k, n).

    G is the encoder, followed by `steps` of Levenberg-Marquardt, from this `damping`, to the nearest decoded point.
    """

    basis: Tensor
    encoder: Network
    decoder: Network
    steps: int
    damping: float = 0.1

    def encode(self, points: Tensor) -> Tensor:
        size = _TANGENTS_AT_ONCE // self.encoder.weights[-1].shape[1] + 1
        return in_blocks(self._encode, points @ self.basis.T, size=size)[0]

    def decode(self, coordinates: Tensor) -> Tensor:
        return self.decoder(coordinates) @ self.basis

    def jet(self, coordinates: Tensor) -> tuple[Tensor, Tensor]:
        points, tangents = self.decoder.jet(coordinates)
        return points @ self.basis, tangents @ self.basis

    def _encode(self, components: Tensor) -> tuple[Tensor]:
        coordinates = self.encoder(components)
        damping = xp.full_like(coordinates[:, 0], self.damping)
        for _ in range(self.steps):
            decoded, tangents = self.decoder.jet(coordinates)
            tried = coordinates + gauss_newton_step(tangents, components - decoded, damping)
            better = norm(components - self.decoder(tried)) < norm(components - decoded)
            coordinates = xp.where(better[:, None], tried, coordinates)
            damping = xp.where(better, damping / 3, damping * 10)
        return (coordinates,)


@dataclass(frozen=True, eq=False)
class NetworkEquation(Equation):
    """R is the output of `network`."""

    network: Network

    def __call__(self, points: Tensor) -> Tensor:
        return self.network(points)

    def linearize(self, points: Tensor) -> tuple[Tensor, Tensor]:
        values, slopes = self.network.jet(points)
        return values, slopes.mT


@dataclass(frozen=True, eq=False)
class AddedNodes(NetworkEquation):
    """`network` ends in the encoder's added bottleneck nodes. `decoder` takes the whole bottleneck (z, R)."""

    decoder: Network

    def beside(self, coordinates: Tensor, feet: Tensor, offsets: Tensor) -> Tensor:
        on, off = (self.decoder(xp.concat([coordinates, each], 1)) for each in (xp.zeros_like(offsets), offsets))
        return feet + off - on
