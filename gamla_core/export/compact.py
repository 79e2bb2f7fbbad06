"""A compact network that stands in for a surface's R: its error, and its forms to take away."""

import textwrap
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from gamla_core.errors import printable
from gamla_core.export.formula import Written, formula, in_user_frame, written
from gamla_core.geometry import projection
from gamla_core.geometry.newton import project_to_level
from gamla_core.model.autoencoder import NetworkEquation
from gamla_core.model.manifold import Manifold
from gamla_core.model.perceptron import Network
from gamla_core.rows import Rows, in_model_order
from gamla_core.wording import length, percent

# In the model's frame. Newton's method is called done at 0.3% of its longest step, so it runs twice.
_LONGEST_STEPS = (0.15, 0.01)
_SAME_SHEET = 0.05
_BOX_POINTS = 4_000


@dataclass(frozen=True, eq=False)
class CompactFormula:
    """R(x) as one small tanh `network`, in the frame of the `surface` that it was trained on.

    probes: points spread over that surface, other than those that the network saw.
    """

    surface: Manifold
    network: Network
    probes: Tensor

    @property
    def n_features_in_(self) -> int:
        return self.surface.ambient_dim

    def equation(self, X: Rows) -> np.ndarray:
        """(N, 1) R(x), with the full model's sign. Near the surface it is the distance, on average."""
        return self.network(self._entered(X)).cpu().numpy() * self.surface.frame.scale

    def distance(self, X: Rows) -> np.ndarray:
        """(N,) from points near R = 0 to it, along R's gradient."""
        return self._distance(self._entered(X)) * self.surface.frame.scale

    @cached_property
    def errors(self) -> pd.DataFrame:
        """A row for the network, and one for the full model; in the data's unit."""
        own, report = self._distance(self.probes) * self.surface.frame.scale, self.surface.report
        assert report is not None
        rows = {
            "Compact network": (np.sqrt(np.square(own).mean()), np.quantile(own, 0.95), own.max(), "the full model"),
            "Full model": (report.rms, report.p95, report.maximum, "held-out points"),
        }
        return pd.DataFrame.from_dict(rows, "index", columns=["rms", "p95", "maximum", "distance from"])

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """How close the network is, and how much of its R = 0 is not the surface."""
        rms, p95, maximum, _ = self.errors.iloc[0]
        unit, share = self.surface.unit, self._share_elsewhere(p95 / self.surface.frame.scale)
        closeness = (
            f"The full model's surface lies {length(rms, unit)} (RMS) from this R = 0, and at most "
            f"{length(maximum, unit)}. The RMS is {percent(rms / self.surface.frame.scale)} of the data's RMS radius."
        )
        elsewhere = f"In the box round the surface, about {share:.0%} of R = 0 lies past its edges or on other sheets."
        return (
            closeness,
            elsewhere if share > 0.005 else "R = 0 may have other sheets outside the box round the surface.",
        )

    def formula(self) -> list[Any]:
        """As `Gamla.formula`."""
        return formula(self.surface, self.network)

    def written_equation(self) -> Written:
        """As `Gamla.written_equation`."""
        return written(self.surface, self.network)

    def to_numpy(self) -> str:
        """The source of a short module that needs only NumPy, with the weights in plain sight."""
        network, about = in_user_frame(self.surface, self.network), self.written_equation()
        lines = textwrap.wrap(" ".join([about.summary, about.legend, *self.notes]), 116)
        layers = "".join(
            "    (\n        [\n"
            + "".join(f"            {row},\n" for row in weight.tolist())
            + f"        ],\n        {bias[0].tolist()},\n    ),\n"
            for weight, bias in zip(network.weights, network.biases, strict=True)
        )
        return _MODULE.format(comment="\n".join(f"# {printable(line)}" for line in lines), layers=layers)

    def _entered(self, X: Rows) -> Tensor:
        return self.surface.tensor(self.surface.frame.enter(in_model_order(X, self.surface)))

    def _on_zero(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """The points that Newton's method reaches, and how far from R = 0 they still are, to first order."""
        equation = NetworkEquation(self.network)
        for longest in _LONGEST_STEPS:
            points = project_to_level(equation, points, longest).points
        values, slopes = equation.linearize(points)
        return points, values[:, 0].abs() / slopes[:, 0].norm(dim=1).clamp(min=1e-3)

    def _distance(self, points: Tensor) -> np.ndarray:
        reached, left = self._on_zero(points)
        return ((reached - points).norm(dim=1) + left.clamp(max=1)).cpu().numpy()

    def _share_elsewhere(self, p95: float) -> float:
        """By area: of random points of the box, those that lie in a thin shell round R = 0 are spread evenly on it."""
        low, high = self.probes.aminmax(dim=0)
        shares = torch.rand(_BOX_POINTS, len(low), generator=torch.Generator().manual_seed(0)).to(low)
        points = low + (high - low) * shares
        reached, left = self._on_zero(points)
        reached = reached[(reached - points).norm(dim=1) + left < _SAME_SHEET]
        if not len(reached):
            return 0.0
        gaps = (projection.project(self.surface, reached) - reached).norm(dim=1)
        return float((gaps > _SAME_SHEET + 2 * p95).double().mean())


_MODULE = '''"""A surface as R(x) = 0, fitted by GAMLA Explorer."""

{comment}

import numpy as np

# Each layer's weights (in, out) and biases.
LAYERS = [
{layers}]


def equation(points):
    """R(x): (N, 3) -> (N, 1), zero on the surface."""
    values = np.atleast_2d(points)
    for depth, (weights, biases) in enumerate(LAYERS):
        values = (np.tanh(values) if depth else values) @ np.array(weights) + biases
    return values
'''
