"""R written out (GAMLA Eq. 6 and Table 1) where it is small, and described where it is not."""

import math
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
import torch

from gamla_core.dataset import default_names
from gamla_core.errors import NotApplicableError
from gamla_core.model.autoencoder import AddedNodes
from gamla_core.model.curved_mesh import CurvedMesh
from gamla_core.model.manifold import Manifold
from gamla_core.model.mesh_distance import MeshDistance
from gamla_core.model.patches import Patches
from gamla_core.model.perceptron import Network
from gamla_core.wording import length

_MOST_TERMS = 600
_MOST_NAMED = 64
_NO_UNIT = "the unit of the data"


@dataclass(frozen=True, eq=False)
class Written:
    """R's general form as LaTeX, a paragraph on it, its coefficients if they are few, and what x1..xn stand for."""

    latex: str
    summary: str
    coefficients: pd.DataFrame | None = None
    legend: str = ""

    def tex_source(self) -> str:
        """For a file: the formula, under its legend as a comment."""
        return f"% {self.legend}\n{self.latex}\n"

    def coefficient_rows(self) -> pd.DataFrame:
        """For a file: the coefficients with their labels as columns, and the formula and legend that they belong to."""
        table = pd.DataFrame() if self.coefficients is None else self.coefficients
        return table.reset_index().assign(formula=self.latex, legend=self.legend)


def legend(manifold: Manifold) -> str:
    """One line on the variables and their unit."""
    names = manifold.names or default_names(manifold.ambient_dim)
    if len(names) > _MOST_NAMED:
        variables = f"x1 to x{len(names)} are the columns in their order"
    else:
        variables = ", ".join(f"x{axis} is {' '.join(name.split())}" for axis, name in enumerate(names, 1))
    if (manifold.frame.spread != 1).any():
        return f"{variables}, each in its own unit; R is in standard deviations."
    return f"{variables}; lengths are in {manifold.unit or _NO_UNIT}."


def formula(manifold: Manifold) -> list[Any]:
    """One SymPy expression in x1..xn for each component of R."""
    import sympy

    network = _in_user_frame(manifold)
    if network is None or _term_count(network) > _MOST_TERMS:
        raise NotApplicableError(
            f"R has more than {_MOST_TERMS} terms, too many for a formula: export it as a NumPy module instead "
            "(to_numpy, or `gamla equation`), or fit with recipe='paper' and small layers."
        )
    values = sympy.Matrix([sympy.symbols(f"x1:{manifold.ambient_dim + 1}")])
    for layer, (weight, bias) in enumerate(zip(network.weights, network.biases, strict=True)):
        values = values.applyfunc(lambda value: sympy.tanh(value, evaluate=False)) if layer else values
        values = values * sympy.Matrix(weight.tolist()) + sympy.Matrix(bias.tolist())
    return list(values)


def written(manifold: Manifold) -> Written:
    return replace(_form(manifold), legend=legend(manifold))


def _form(manifold: Manifold) -> Written:
    equation, network = manifold.equation, _in_user_frame(manifold)
    if isinstance(equation, Patches):
        return Written(
            r"R(x) = \frac{\sum_i w_i f_i}{\sum_i w_i},"
            r"\quad f_i = \frac{h_i - g_i(u_i, v_i)}{\sqrt{1 + |\nabla g_i|^2}},"
            r"\quad w_i = e^{-|x - c_i|^2 / 2s^2 - \psi(f_i)}",
            f"R blends {len(equation.centres):,} local networks, "
            f"about {length(equation.spacing * manifold.frame.scale, manifold.unit)} apart. "
            f"Each is a height function g over its tangent plane (u, v): a quadric and "
            f"{len(equation.kernel.nodes) ** 2} Gaussian units, {equation.coefficients.numel():,} coefficients in all. "
            f"The nearest {equation.kernel.blended} act at any point, psi keeps "
            "the far side of a thin part out, and near the data R is the signed distance.",
        )
    if isinstance(equation, CurvedMesh):
        return Written(
            r"R(x) = d_T\Bigl(x - 4 \sum_{i<j} \lambda_i \lambda_j b_{ij}\Bigr)",
            f"R is the signed distance to {len(equation.wedges):,} quadratic triangles, which meet at an angle only "
            "along the creases. d is the signed distance to the flat triangles T, lambda the barycentric coordinates "
            "of the closest point on them, and b the bulge of each edge.",
        )
    if isinstance(equation, MeshDistance):
        return Written(
            r"R(x) = \operatorname{sign}\bigl(N(p) \cdot (x - p)\bigr)\,|x - p|,\quad p = \arg\min_{q \in T} |x - q|",
            f"R is the exact signed distance to the mesh T of {len(equation.wedges):,} triangles. N is the normal of "
            "the face, edge or vertex that holds the closest point p.",
        )
    if network is None:
        return Written(
            r"R(x) = Q(z)\,\bigl(x - \hat G(z)\bigr),\quad z = G(x)",
            "R is a row's offset from its reconstruction, in an orthonormal frame Q across the manifold, "
            f"of dimension {manifold.ambient_dim - manifold.dim:,}.",
        )
    widths = "-".join(str(width) for width in (manifold.ambient_dim, *(len(bias.T) for bias in network.biases)))
    summary = f"R is a tanh network with layers {widths}. Its value is a distance only on average, near the data."
    if len(network.weights) > 2 or network.weights[1].shape[1] > 1:
        layers = len(network.weights)
        return Written(
            rf"R(x) = W_{{{layers}}}\tanh(\cdots\tanh(W_1 x + b_1)\cdots) + b_{{{layers}}}",
            summary,
            _layer_table(network),
        )
    inner, outer = (weight.cpu().numpy() for weight in network.weights)
    table = pd.DataFrame(inner.T, columns=[f"a_i{j}" for j in range(1, len(inner) + 1)])
    table = table.assign(c_i=network.biases[0][0].tolist(), omega_i=outer[:, 0]).set_axis(
        pd.RangeIndex(1, len(table) + 1, name="i")
    )
    argument = rf"\sum_{{j=1}}^{{{len(inner)}}} a_{{ij}} x_j + c_i"
    latex = rf"R(x) = \sum_{{i=1}}^{{{len(table)}}} \omega_i \tanh\Bigl({argument}\Bigr)"
    return Written(f"{latex} {float(network.biases[1]):+.8g}", summary, table)


def _layer_table(network: Network) -> pd.DataFrame | None:
    if sum(parameter.numel() for parameter in network.parameters) > _MOST_TERMS:
        return None
    layers = {
        layer: pd.DataFrame(torch.cat([bias, weight]).T.tolist(), index=range(1, bias.numel() + 1)).rename(
            columns=lambda column: f"W_i{column}" if column else "b_i"
        )
        for layer, (weight, bias) in enumerate(zip(network.weights, network.biases, strict=True), 1)
    }
    return pd.concat(layers, names=["layer", "i"])


def _in_user_frame(manifold: Manifold) -> Network | None:
    if not isinstance(manifold.equation, AddedNodes):
        return None
    frame, network = manifold.frame, manifold.equation.network
    shrink = manifold.tensor(1 / (frame.spread * frame.scale))
    network = network.fed_by(torch.diag(shrink), -manifold.tensor(frame.centre) * shrink)
    return network.followed_by(frame.scale * torch.eye(manifold.ambient_dim - manifold.dim).to(shrink))


def _term_count(network: Network) -> int:
    """The tanh terms of R written out in full, where each unit repeats all those that feed it."""
    hidden = [len(weight) for weight in network.weights[1:]]
    return network.weights[-1].shape[1] * sum(math.prod(hidden[depth:]) for depth in range(len(hidden)))
