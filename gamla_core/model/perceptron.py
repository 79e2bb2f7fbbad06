"""A fully connected network, with its derivatives in closed form."""

from dataclasses import dataclass, replace
from typing import Literal, Self

from torch import Tensor

from gamla_core.numerics.backend import silu, xp


@dataclass(frozen=True, eq=False)
class Network:
    """Each layer is h @ weight + bias; all but the last are followed by the activation.

    Weights are (in, out) and biases (1, out). In training they have a leading axis, one entry for each start.
    """

    weights: tuple[Tensor, ...]
    biases: tuple[Tensor, ...]
    activation: Literal["tanh", "silu"]

    @property
    def parameters(self) -> tuple[Tensor, ...]:
        return self.weights + self.biases

    def __call__(self, values: Tensor) -> Tensor:
        return self.last_hidden(values) @ self.weights[-1] + self.biases[-1]

    def last_hidden(self, values: Tensor) -> Tensor:
        activate = xp.tanh if self.activation == "tanh" else silu
        for weight, bias in zip(self.weights[:-1], self.biases[:-1], strict=True):
            values = activate(values @ weight + bias)
        return values

    def jet(self, values: Tensor) -> tuple[Tensor, Tensor]:
        """Outputs (N, out), and their derivatives (N, in, out) along each input."""
        slopes = xp.broadcast_to(self.weights[0], (len(values), *self.weights[0].shape))
        values = values @ self.weights[0] + self.biases[0]
        for weight, bias in zip(self.weights[1:], self.biases[1:], strict=True):
            if self.activation == "tanh":
                values = xp.tanh(values)
                gain = 1 - values**2
            else:
                gate = (1 + xp.tanh(values / 2)) / 2
                values = values * gate
                gain = gate + values * (1 - gate)
            values, slopes = values @ weight + bias, (slopes * gain[:, None]) @ weight
        return values, slopes

    def fed_by(self, matrix: Tensor, shift: Tensor | None = None) -> Self:
        """The network x -> self(x @ matrix + shift)."""
        bias = self.biases[0] if shift is None else self.biases[0] + shift @ self.weights[0]
        return replace(self, weights=(matrix @ self.weights[0], *self.weights[1:]), biases=(bias, *self.biases[1:]))

    def followed_by(self, matrix: Tensor, shift: Tensor | float = 0.0) -> Self:
        """The network x -> self(x) @ matrix + shift."""
        weights = (*self.weights[:-1], self.weights[-1] @ matrix)
        return replace(self, weights=weights, biases=(*self.biases[:-1], self.biases[-1] @ matrix + shift))

    def start(self, which: int) -> Self:
        """One of the networks that were trained side by side, in float64."""
        weights, biases = (
            tuple(each[which].detach().double() for each in part) for part in (self.weights, self.biases)
        )
        return replace(self, weights=weights, biases=biases)
