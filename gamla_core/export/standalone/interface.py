"""What an exported module offers, in the user's frame and units. It runs only there, on NumPy arrays."""

import base64
import io
from dataclasses import dataclass
from typing import Any

import numpy as np

from gamla_core.geometry.projection import decode as decode_in_frame
from gamla_core.geometry.projection import encode as encode_in_frame

METHODS = ("encode", "decode", "equation", "is_valid")


def unpacked(text: str) -> dict[str, np.ndarray]:
    return dict(np.load(io.BytesIO(base64.b85decode(text))))


@dataclass(frozen=True, eq=False)
class Parts:
    """As much of a `Manifold` as its evaluators need."""

    kind: str
    chart: Any
    equation: Any
    mesh: Any


@dataclass(frozen=True, eq=False)
class Exported:
    manifold: Any
    frame: Any
    ranges: np.ndarray
    valid_within: float | None

    def encode(self, points: np.ndarray) -> np.ndarray:
        """G(x): (N, n) -> (N, m) chart coordinates."""
        return encode_in_frame(self.manifold, self.frame.enter(np.atleast_2d(points))) * self.frame.scale

    def decode(self, coordinates: np.ndarray) -> np.ndarray:
        """(N, m) -> (N, n): back onto the manifold."""
        return self.frame.leave(decode_in_frame(self.manifold, np.atleast_2d(coordinates) / self.frame.scale))

    def equation(self, points: np.ndarray) -> np.ndarray:
        """R(x): (N, n) -> (N, n - m), zero on the manifold."""
        return self.manifold.equation(self.frame.enter(np.atleast_2d(points))) * self.frame.scale

    def is_valid(self, points: np.ndarray) -> np.ndarray:
        """(N,) whether points lie in the region that the data supports."""
        if self.valid_within is None:
            coordinates = self.encode(points)
            return np.all(coordinates.clip(*self.ranges.T) == coordinates, axis=1)
        return self.manifold.mesh.nearest_vertices(self.frame.enter(np.atleast_2d(points)))[0] <= self.valid_within
