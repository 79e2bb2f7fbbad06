"""Round one as an autoencoder (GAMLA section 2.2), and the paper's round two as nodes added to it (section 2.3)."""

from dataclasses import dataclass

import torch
from torch import Tensor

from gamla_core.model.perceptron import Network
from gamla_core.numerics.blocks import in_blocks

_TANGENTS_AT_ONCE = 4_096
_DAMPING = 0.1


@dataclass(frozen=True, eq=False)
class Autoencoder:
    """The networks work on the data's components along the orthonormal rows of `basis` (k, n).

    G is the encoder, followed by `steps` damped Gauss-Newton steps towards the nearest decoded point.
    """

    basis: Tensor
    encoder: Network
    decoder: Network
    steps: int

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
        damping = torch.full_like(coordinates[:, :1], _DAMPING)
        for _ in range(self.steps):
            decoded, tangents = self.decoder.jet(coordinates)
            residuals = components - decoded
            gram = tangents @ tangents.mT + torch.diag_embed(damping.expand_as(coordinates))
            tried = coordinates + torch.linalg.solve_ex(gram, tangents @ residuals[..., None]).result[..., 0]
            better = ((components - self.decoder(tried)).norm(dim=1) < residuals.norm(dim=1))[:, None]
            coordinates = torch.where(better, tried, coordinates)
            damping = torch.where(better, damping / 3, damping * 10)
        return (coordinates,)


@dataclass(frozen=True, eq=False)
class AddedNodes:
    """R is `network`, the encoder's added bottleneck nodes. `decoder` takes the whole bottleneck (z, R)."""

    network: Network
    decoder: Network

    def __call__(self, points: Tensor) -> Tensor:
        return self.network(points)

    def linearize(self, points: Tensor) -> tuple[Tensor, Tensor]:
        values, slopes = self.network.jet(points)
        return values, slopes.mT

    def beside(self, coordinates: Tensor, offsets: Tensor) -> Tensor:
        """The points whose bottleneck holds these values."""
        return self.decoder(torch.cat([coordinates, offsets], dim=1))
